package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

const (
	changeDataRecipe = "Change data to a live total"
	localDaysRecipe  = "Local days"
	// postgresRecipe is run under the tag peers.
	postgresRecipe = "Results into PostgreSQL"
)

// Each job is run as the page shows, and then live on untidy traffic, against a direct computation.
func TestTheRecipes(t *testing.T) {
	t.Parallel()
	checks := map[string]func(*recipe, *rand.Rand){
		changeDataRecipe:         checkChangeData,
		"Enrichment":             checkEnrichment,
		"A funnel":               checkFunnel,
		localDaysRecipe:          checkLocalDays,
		"Percentiles":            checkPercentiles,
		"A slow service":         checkSlowService,
		"From `try` to a broker": checkGoingLive,
		"A backfill":             checkBackfill,
	}
	require.ElementsMatch(t, append(slices.Collect(maps.Keys(checks)), postgresRecipe), slices.Collect(maps.Keys(recipeSections(t))))
	// They mostly wait, so they run all at once. With t.Parallel they would take turns, as many as there are cores.
	var running sync.WaitGroup
	for heading, check := range checks {
		running.Go(func() {
			t.Run(heading, func(t *testing.T) { check(openRecipe(t, kafkatest.New(t), heading), rand.New(rand.NewPCG(1, 2))) })
		})
	}
	running.Wait()
}

// orderTable is a database's table, whose changes go to a topic as Debezium keys them.
type orderTable struct {
	cluster *kafkatest.Cluster
	topic   string
	rows    map[int]capturedOrder
}

type capturedOrder struct {
	shop, status string
	cents        int
}

func newOrderTable(cluster *kafkatest.Cluster) *orderTable {
	o := &orderTable{cluster, cluster.Name("") + "shop.public.orders", map[int]capturedOrder{}}
	cluster.CreateTopic(o.topic, 4)
	return o
}

// change inserts, updates and deletes orders at random. It leaves orders only in north, which is hot, and in the shops that it is given.
func (o *orderTable) change(random *rand.Rand, shops ...string) {
	var records []*kgo.Record
	record := func(id int, value []byte) {
		records = append(records, &kgo.Record{Topic: o.topic, Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: value})
	}
	remove := func(id int) {
		delete(o.rows, id)
		record(id, fmt.Appendf(nil, `{"op":"d","before":{"id":%d}}`, id))
		record(id, nil)
	}
	for range 1000 {
		id, op := random.IntN(200), "c"
		if _, exists := o.rows[id]; exists {
			op = "u"
		}
		if op == "u" && random.IntN(5) == 0 {
			remove(id)
			continue
		}
		row := capturedOrder{hotOr(random, "north", shops...), hotOr(random, "paid", "open"), random.IntN(1000)}
		o.rows[id] = row
		record(id, fmt.Appendf(nil, `{"op":%q,"after":{"id":%d,"shop":%q,"status":%q,"cents":%d}}`, op, id, row.shop, row.status, row.cents))
	}
	for id, row := range o.rows {
		if row.shop != "north" && !slices.Contains(shops, row.shop) {
			remove(id)
		}
	}
	o.cluster.Produce(records...)
}

func (o *orderTable) revenue() (rows []string) {
	orders, cents := map[string]int{}, map[string]int{}
	for _, row := range o.rows {
		if row.status == "paid" {
			orders[row.shop]++
			cents[row.shop] += row.cents
		}
	}
	for _, shop := range slices.Sorted(maps.Keys(orders)) {
		rows = append(rows, fmt.Sprintf(`{"shop":%q,"orders":%d,"cents":%d}`, shop, orders[shop], cents[shop]))
	}
	return rows
}

func checkChangeData(r *recipe, random *rand.Rand) {
	r.follow()
	orders := newOrderTable(r.cluster)
	orders.change(random, "south", "east")
	j := r.goLive("revenue.yaml")
	j.awaitRows("revenue", orders.revenue())
	orders.change(random, "south", "west")
	j.settlesAt("revenue", orders.revenue())
}

func checkEnrichment(r *recipe, random *rand.Rand) {
	r.follow()
	products := r.cluster.Name("products")
	r.cluster.CreateTopic(products, 3)
	product := func(sku, name string) *kgo.Record {
		return &kgo.Record{Topic: products, Key: []byte(sku), Value: fmt.Appendf(nil, `{"sku":%q,"name":%q}`, sku, name)}
	}
	r.cluster.Produce(product("T1", "Tea"), product("C1", "Cake"), product("B1", "Bun"), product("T1", "Green tea"), &kgo.Record{Topic: products, Key: []byte("B1")})
	names := map[string]string{"T1": `"Green tea"`, "C1": `"Cake"`, "B1": "null", "X9": "null"}
	var sales, want []string
	for id := range 1000 {
		sku := hotOr(random, "T1", "C1", "B1", "X9")
		sales = append(sales, fmt.Sprintf(`{"id":%d,"sku":%q}`, id, sku))
		want = append(want, fmt.Sprintf(`{"id":%d,"sku":%q,"name":%s}`, id, sku, names[sku]))
	}
	require.Len(r.t, r.runsLive("enrich.yaml", random, "sales", sales).settlesAt("named-sales", want), len(want))
}

// runsLive sends half of a stream before the members start, and the rest once both are at work.
func (r *recipe) runsLive(file string, random *rand.Rand, topic string, values []string) liveJob {
	r.t.Helper()
	first, second := r.unkeyed(random, topic, values)
	r.send(first)
	j := r.goLive(file)
	r.send(second)
	return j
}

// nearly gives a time up to 8 s after an offset from the start of a Saturday, which the default lateness covers.
func nearly(random *rand.Rand, offset time.Duration) time.Time {
	return time.Date(2026, 3, 28, 0, 0, random.IntN(9), 0, time.UTC).Add(offset)
}

func checkFunnel(r *recipe, random *rand.Rand) {
	r.follow()
	const count, gap = 4000, 3 * time.Second
	var events []string
	times := map[string]map[string][]time.Time{"view": {}, "cart": {}, "buy": {}, "scroll": {}}
	for i := range count {
		visitor, step := hotOr(random, "crawler", fmt.Sprint("visitor-", random.IntN(200))), []string{"view", "cart", "buy"}[random.IntN(3)]
		if i >= count-50 {
			step = "scroll" // nothing is drained, so only later traffic lets the last steps through
		}
		at := nearly(random, time.Duration(i)*gap)
		times[step][visitor] = append(times[step][visitor], at)
		events = append(events, fmt.Sprintf(`{"visitor":%q,"step":%q,"at":%q}`, visitor, step, at.Format(time.RFC3339)))
	}
	// takes says whether a visitor takes the steps in order, between two times.
	var takes func(visitor string, from, to time.Time, steps []string) bool
	takes = func(visitor string, from, to time.Time, steps []string) bool {
		return len(steps) == 0 || slices.ContainsFunc(times[steps[0]][visitor], func(at time.Time) bool {
			return !at.Before(from) && !at.After(to) && takes(visitor, at, to, steps[1:])
		})
	}
	var want []string
	for step, afterView := range map[string][]string{"view": nil, "cart": {"cart"}, "buy": {"cart", "buy"}} {
		visitors := 0
		for visitor, views := range times["view"] {
			if slices.ContainsFunc(views, func(at time.Time) bool { return takes(visitor, at, at.Add(time.Hour), afterView) }) {
				visitors++
			}
		}
		want = append(want, fmt.Sprintf(`{"step":%q,"visitors":%d}`, step, visitors))
	}
	r.runsLive("funnel.yaml", random, "events", events).settlesAt("funnel", want)
}

func checkLocalDays(r *recipe, random *rand.Rand) {
	r.follow()
	summer := time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC)
	var sales, want []string
	totals := map[[2]string]int{}
	for range 2000 {
		shop, cents, at := hotOr(random, "north", "south", "east"), random.IntN(1000), nearly(random, time.Duration(random.IntN(7*24*60))*time.Minute)
		local := at.Add(2 * time.Hour)
		if at.Before(summer) {
			local = at.Add(time.Hour)
		}
		totals[[2]string{shop, local.Format(time.DateOnly)}] += cents
		sales = append(sales, fmt.Sprintf(`{"shop":%q,"cents":%d,"at":%q}`, shop, cents, at.Format(time.RFC3339)))
	}
	for key, cents := range totals {
		want = append(want, fmt.Sprintf(`{"shop":%q,"day":%q,"cents":%d}`, key[0], key[1], cents))
	}
	r.runsLive("days.yaml", random, "till", sales).settlesAt("daily", want)
}

func checkPercentiles(r *recipe, random *rand.Rand) {
	r.follow()
	const closedMinutes = 3
	var requests, want []string
	closed := map[[2]string][]int{}
	for offset := time.Duration(0); offset < closedMinutes*time.Minute+30*time.Second; offset += 50 * time.Millisecond {
		route, ms, at := hotOr(random, "/cart", "/pay", "/help"), random.IntN(2000), nearly(random, offset)
		if at.Minute() < closedMinutes {
			key := [2]string{route, at.Truncate(time.Minute).Format(time.RFC3339)}
			closed[key] = append(closed[key], ms)
		}
		requests = append(requests, fmt.Sprintf(`{"route":%q,"ms":%d,"at":%q}`, route, ms, at.Format(time.RFC3339)))
	}
	for key, ms := range closed {
		slices.Sort(ms)
		percentile := func(percent int) int { return ms[(len(ms)*percent+99)/100-1] }
		want = append(want, fmt.Sprintf(`{"route":%q,"window_start":%q,"requests":%d,"p50":%d,"p99":%d}`, key[0], key[1], len(ms), percentile(50), percentile(99)))
	}
	require.Len(r.t, r.runsLive("latency.yaml", random, "requests", requests).settlesAt("latency", want), len(want))
}

// riskService takes 50 ms to give the length of a customer's name. It turns away the first call for each, and does not know nobody.
type riskService struct {
	mu          sync.Mutex
	asked       map[string]bool
	calls, most int
}

func (s *riskService) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	customer := request.FormValue("customer")
	s.mu.Lock()
	askedBefore := s.asked[customer]
	s.asked[customer] = true
	s.calls++
	s.most = max(s.most, s.calls)
	s.mu.Unlock()
	time.Sleep(50 * time.Millisecond)
	s.mu.Lock()
	s.calls--
	s.mu.Unlock()
	switch {
	case !askedBefore:
		w.WriteHeader(http.StatusServiceUnavailable)
	case customer == "nobody":
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprint(w, len(customer))
	}
}

func checkSlowService(r *recipe, random *rand.Rand) {
	service := &riskService{asked: map[string]bool{}}
	server := httptest.NewServer(service)
	r.t.Cleanup(server.Close)
	r.env = append(r.env, "RISK_URL="+server.URL)
	r.follow()
	orders, want := []string{`{"id":-1,"customer":"nobody"}`}, []string(nil)
	for id := range 1000 {
		customer := hotOr(random, "ann", "robert", "b and q")
		orders = append(orders, fmt.Sprintf(`{"id":%d,"customer":%q}`, id, customer))
		want = append(want, fmt.Sprintf(`{"id":%d,"customer":%q,"risk":%d}`, id, customer, len(customer)))
	}
	require.Len(r.t, r.runsLive("score", random, "orders", orders).settlesAt("scored", want), len(want))
	letters := r.cluster.ReadCommitted(r.cluster.Name("score-dead-letters"))
	require.Len(r.t, letters, 1)
	require.Equal(r.t, orders[0], string(letters[0].Value))
	service.mu.Lock()
	defer service.mu.Unlock()
	require.Greater(r.t, service.most, 16, "calls under way at once")
}

func checkGoingLive(r *recipe, _ *rand.Rand) {
	days := openRecipe(r.t, r.cluster, localDaysRecipe)
	// The last command never ends, so the shell goes on to wait for the end of its input.
	shell, stdout, stderr := days.shell(strings.TrimSpace(r.commands) + " &\ncat\ntest $(jobs -r | wc -l) = 3")
	input, err := shell.StdinPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, shell.Start())
	defer func() {
		require.NoError(r.t, input.Close())
		require.NoError(r.t, shell.Wait(), "%s\n%s", stdout, stderr)
	}()
	kafkatest.Eventually(r.t, "tail to print what try does", func() bool {
		return maps.Equal(r.lastRecords(days.result), r.lastRecords(stdout.String()))
	})
}

func checkBackfill(r *recipe, _ *rand.Rand) {
	r.folder = openRecipe(r.t, r.cluster, localDaysRecipe).folder
	r.follow()
	var want []string
	for _, line := range strings.Fields(r.result)[1:] {
		cells := strings.Split(line, ",")
		want = append(want, fmt.Sprintf(`{"shop":%q,"day":%q,"cents":%s}`, cells[0], cells[1], cells[2]))
	}
	require.Equal(r.t, want, lastValues(r.cluster.ReadCommitted(r.cluster.Name("daily"))))
	require.Equal(r.t, want, lastValues(r.cluster.ReadCommitted(r.cluster.Name("redo")+"-"+r.cluster.Name("daily"))))
}

//go:build peers

package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/tools/demodata"
)

func newFlightsJob(t *testing.T) *job {
	j := newJob(t)
	j.pipeline, j.input = "../../examples/flights/hourly.yaml", "flights"
	j.cluster.CreateTopic(j.input, 6)
	return j
}

// flightFeeder returns a function that sends the next few real flights.
func flightFeeder(j *job) func() {
	flights, err := demodata.Flights()
	require.NoError(j.t, err)
	return func() {
		var records []*kgo.Record
		for ; len(flights) > 0 && len(records) < 40; flights = flights[1:] {
			value, err := json.Marshal(flights[0])
			require.NoError(j.t, err)
			records = append(records, &kgo.Record{Topic: j.input, Key: fmt.Append(nil, flights[0].Flight), Value: value})
		}
		j.cluster.Produce(records...)
	}
}

func TestDashboardFollowsThreeMembers(t *testing.T) {
	t.Parallel()
	j := newFlightsJob(t)
	var members []*process
	for range 3 {
		members = append(members, j.start("run", "--http", "0", "--barrier-interval", "2s"))
	}
	page := openDashboard(t, members[0])
	page.shows("#members", `^(\S+ [0-9a-f]{12} 2 partitions Ready P\d lag 0 P\d lag 0 ?){3}$`)
	for _, member := range members {
		require.Contains(t, page.text("#members"), strings.TrimPrefix(urlOf(member), "http://"))
	}
	require.ElementsMatch(t, strings.Fields("P0 P1 P2 P3 P4 P5"), strings.Fields(page.text(".partitions b")))

	feed := flightFeeder(j)
	page.meanwhile = feed
	page.shows(`[data-node="flights"] .rate`, `^out [1-9]`)
	page.shows(`[data-node="busiest_out"] .rate`, `^in [1-9]`)
	page.shows("#time", `hourly 2013-01-\d\d \S+ UTC flights, partition \d`)
	page.shows("#state", `hourly [1-9]\d* [\d.]+ \w*B`)
	page.shows("#epochs tbody", `^\d+ Complete \S+ \S+ UTC 0 [0-9a-f]{12} \d+ Complete`)
	page.shows(`[data-chart="rows_in_per_second"]`, `peak [1-9]`)
	page.shows(`[data-chart="state_bytes"]`, `peak [1-9]`)
	page.shows(`[data-chart="lag"]`, `peak \d`)
	page.until(`document.querySelector("#history .whole").getBBox().width > 0`)
	page.meanwhile = func() {
		// An airline has no open window in the small hours.
		if feed(); strings.HasPrefix(page.text("#verdict"), "No such key") {
			page.do(chromedp.KeyEvent("\r"))
		}
	}
	page.lookUp("UA", `rows? of hourly as of the last commit`)
	page.photograph("three")
	page.becomePhoneInTheDark()
	require.Equal(t, 390, evaluate[int](page, `document.documentElement.scrollWidth`))
	page.photograph("phone")

	page.meanwhile = func() {}
	members[2].signal(syscall.SIGKILL)
	page.shows("#members", `No answer`)
	require.NotEmpty(t, page.text("#members p.bad"))
	page.shows("#notice", `leave out 1 member`)
	require.NotContains(t, page.text(".rate"), "-")
	require.Regexp(t, `hourly ≤ .* Unknown: no answer from partitions \d, \d`, page.text("#time"))
	require.Regexp(t, `Lag, in records ≥ \d+ State ≥ `, page.text("#summary"))
	page.photograph("partial")
	page.lookUp("", `There is no answer just now`)
	members[0].signal(syscall.SIGKILL)
	page.shows("#notice", `These figures are stale`)
}

func TestDashboardShowsVersions(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 2)
	doubled := j.edited("sum(amount)", "sum(amount * 2)")
	first, second := j.version(), doubled.version()
	page := openDashboard(t, j.start("run", "--http", "0", "--barrier-interval", "0"))
	page.shows("#members", first+` 2 partitions Ready`)
	j.start("cut").succeeds()

	other := doubled.start("run", "--http", "0", "--barrier-interval", "0")
	page.shows("#members", second+` 1 partition Ready`)
	page.shows("#notice", `Members run 2 versions: .*`+second)
	j.start("cut").succeeds()
	page.shows("#epochs tbody", fmt.Sprintf(`^2 Complete .* 0 %s %s 1 Complete .* 0 %s$`, min(first, second), max(first, second), first))
	page.photograph("versions")
	page.becomePhoneInTheDark()
	require.Equal(t, 390, evaluate[int](page, `document.documentElement.scrollWidth`))

	other.signal(syscall.SIGTERM).succeeds()
	page.shows("#pulse", `^Live$`)
}

func TestDashboardBeforeThereIsData(t *testing.T) {
	t.Parallel()
	j := newFlightsJob(t)
	page := openDashboard(t, j.start("run", "--http", "0", "--barrier-interval", "0"))
	page.shows("#members", `6 partitions Ready`)
	page.shows(`[data-node="flights"] .rate`, `^out 0/s$`)
	page.shows("#state", `No state yet`)
	page.shows("#epochs", `^No epochs yet`)
	page.shows("#letters", `None since`)
	page.lookUp("", `hourly holds no rows`)
	page.photograph("empty")

	for _, partition := range []int32{0, 1, 2, 3, 5} {
		j.cluster.ProduceTo(j.input, partition, `{"time":"2013-01-01T12:00:00Z","carrier":"UA"}`)
	}
	page.shows("#time", `hourly Waiting for a first row flights, partition 4`)
	j.cluster.ProduceTo(j.input, 4, `{"time":"2013-01-01T11:00:00Z","carrier":"UA"}`)
	page.shows("#time", `hourly 2013-01-01 10:50:00 UTC flights, partition 4`)

	t.Log("a member that joins, restarts or leaves moves no rate")
	require.Equal(t, []float64{-1, 10, 10, 10, 15, 10}, evaluate[[]float64](page, `import("/assets/rates.js").then(({Rates}) => {
		const rates = new Rates();
		const member = ([id, n]) => ({id, status: {commits: {count: 1}, nodes: [{node: "n", in: n, out: n}]}});
		return [{a: 0}, {a: 10}, {a: 20, b: 1e9}, {a: 30, b: 5}, {a: 40, b: 10}, {a: 50}]
			.map((counts, second) => rates.update(Object.entries(counts).map(member), second * 1000).get("n")?.in ?? -1);
	})`))
}

func TestDashboardLooksUpKeysBehindAToken(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>&a=#`
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 1)
	j.cluster.ProduceTo(j.input, 0, `{"id":"big","amount":9007199254740993}`, `{"id":"`+markup+`","amount":7}`,
		`{"amount":3}`, `{"id":"","amount":4}`, `{"id":"bad","amount":"<b>ten</b>"}`)
	page := openDashboard(t, call{env: []string{"VARVE_HTTP_TOKEN=sesame", "VARVE_LOG_ROWS=true"}}.start(t,
		"run", j.pipeline, "--brokers", j.brokers(), "--state", j.state, "--http", "0", "--barrier-interval", "0", "--keep-epochs", "1"))

	page.shows("#sign-in", `needs its token`)
	require.Empty(t, page.text("main"))
	page.typeIn("#token", "barley\r")
	page.shows("#token-error", `refused that token`)
	page.typeIn("#token", "sesame\r")
	page.shows("#members", `Ready`)
	page.do(chromedp.Reload())
	page.shows("#state", `balances 4 `)
	require.Equal(t, []int{1, 0}, evaluate[[]int](page, `[sessionStorage.length, localStorage.length]`))

	page.shows("#letters", `<b>ten</b>`)
	page.shows(`[data-node="entries"]`, `1 bad`)
	page.lookUp(markup, `^1 row of balances`)
	require.Equal(t, markup+" 7", page.text("#rows tbody"))
	require.Zero(t, evaluate[int](page, `document.querySelectorAll("main img, #letters .data *").length`))
	page.do(chromedp.KeyEvent("x"))
	require.Empty(t, page.text("#verdict, #rows"), "the answer is to another key")
	page.lookUp("nobody", `^No such key`)
	page.lookUp("", `^4 rows of balances`)
	for match, row := range map[string]string{"null": "null 3", "empty": "4"} {
		page.choose("#key select", match)
		page.do(chromedp.Click(chromedp.CSS("#lookup button")))
		page.shows("#rows tbody", "^"+row+"$")
	}
	page.choose("#key select", "value")

	t.Log("polls leave half a key, and its focus, alone")
	page.typeIn("#key input", "bi")
	j.start("cut").succeeds()
	page.shows("#epoch option", `Epoch \d+`)
	epoch := regexp.MustCompile(`\d+`).FindString(page.text("#epoch option"))
	j.cluster.ProduceTo(j.input, 0, `{"id":"big","amount":2}`, `{"id":"new","amount":1}`)
	page.shows("#state", `balances 5 `)
	page.do(chromedp.KeyEvent("g\r"))
	page.shows("#rows tbody", `^big 9007199254740995$`)
	page.choose("#epoch", epoch)
	require.Empty(t, page.text("#verdict, #rows"), "the answer is of another time")
	page.lookUp("big", `^1 row of balances at epoch `+epoch)
	require.Equal(t, "big 9007199254740993", page.text("#rows tbody"))

	j.start("cut").succeeds()
	page.shows("#epoch option", `Epoch `+epoch+` · no longer kept`)
	page.lookUp("big", `^Epoch `+epoch+` is no longer kept`)
}

const paymentsPipeline = `name: payments
nodes:
  orders:
    source: {topic: orders, columns: {shop: string, id: int64, price: "decimal(18,2)"}}
  payments:
    source: {topic: payments, columns: {shop: string, id: int64, card: string}}
  cards:
    from: payments
    filter: card != "none"
  paid:
    from: [orders, cards]
    join: {by: [shop, id], within: 1h}
  out:
    from: paid
    sink: {topic: paid}
`

func TestDashboardLooksUpNamedStateByTwoColumns(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.pipeline = writeFile(t, "payments.yaml", paymentsPipeline)
	for topic, value := range map[string]string{"orders": `{"shop":"a","id":1,"price":9007199254740993.10}`, "payments": `{"shop":"a","id":1,"card":"visa"}`} {
		j.cluster.CreateTopic(topic, 1)
		j.cluster.ProduceTo(topic, 0, value)
	}
	page := openDashboard(t, j.start("run", "--http", "0", "--barrier-interval", "1s"))
	page.shows("#state", `paid 2 `)
	page.shows("#members", `P0 lag 0`)
	require.IsIncreasing(t, evaluate[[]float64](page, `["payments", "cards", "paid", "out"].map(name => document.querySelector("[data-node=" + name + "]").getBoundingClientRect().y)`))

	page.lookUp("a", `^Give id too`)
	page.typeIn("#key .column:last-child input", "one\r")
	page.shows("#verdict", `^The lookup failed: .*one`)
	page.typeIn("#key .column:last-child input", "1\r")
	page.shows("#verdict", `^2 rows`)
	require.Contains(t, page.text("#rows"), "9007199254740993.10")
	page.photograph("join")
	page.choose("#state-name", evaluate[string](page, `document.querySelector("#state-name option:last-child").value`))
	page.lookUp("a", `^1 row`)

	t.Log("new epochs stay out of a list that is in use")
	page.do(chromedp.Focus(chromedp.CSS("#epoch")))
	offered, listed := page.text("#epoch option"), strings.Count(page.text("#epochs"), "Complete")
	page.shows("#epochs", fmt.Sprintf(`(Complete.*){%d}`, listed+1))
	require.Equal(t, offered, page.text("#epoch option"))
}

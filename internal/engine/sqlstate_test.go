package engine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/topology"
)

const queriedSources = timedStreams + `
  orders: {source: {topic: orders, columns: &table {id: int64, k: int64, n: int64}, changes: upsert, primary_key: [id]}}
  shops: {source: {topic: shops, columns: *table, changes: upsert, primary_key: [id]}}`

// queriedInput has each partition's first records of a longer input.
func queriedInput(most int) map[string][][]record.In {
	random := rand.New(rand.NewPCG(1, 20))
	inputs := map[string][][]record.In{"a": untidyStream(random, 60), "b": untidyStream(random, 60)}
	for _, topic := range []string{"orders", "shops"} {
		inputs[topic] = make([][]record.In, 3)
		for range 90 {
			id := random.IntN(12)
			change := record.In{Offset: int64(len(inputs[topic][id%3])), Key: fmt.Appendf(nil, `{"id":%d}`, id), TimestampMs: 1}
			if random.IntN(6) > 0 {
				change.Value = fmt.Appendf(nil, `{"id":%d,"k":%d,"n":%s}`, id, random.IntN(5), pickOne(random, "1", "2", "5", "9", "null"))
			}
			inputs[topic][id%3] = append(inputs[topic][id%3], change)
		}
	}
	for _, partitions := range inputs {
		for i, log := range partitions {
			partitions[i] = log[:min(most, len(log))]
		}
	}
	return inputs
}

// storedQuery is a job at an epoch in the middle of its input.
type storedQuery struct {
	Nodes   string
	Shapes  map[string]plan.Shape
	Topics  []string
	Members []storedMember
}

type storedMember struct {
	Offsets map[string]int
	State   map[string][]byte
	Clock   json.RawMessage
	Output  []record.Out
}

func finishEpoch(c *cluster, drain bool) {
	for _, m := range c.members {
		for _, topic := range c.plan.Inputs {
			for m.offsets[topic] < len(c.logs[topic][m.index]) && !m.AwaitsTable(slices.Index(c.plan.Inputs, topic)) {
				c.feed(m, topic, 100)
			}
		}
		c.commit(m)
	}
	if drain {
		c.settle(100)
	}
	c.startEpoch(drain)
	c.stumbleThroughDrain()
}

func storeQuery(t *testing.T, query string) storedQuery {
	stored := storedQuery{Nodes: queriedSources + queryNodes("q", query)}
	c := newCluster(t, rand.New(rand.NewPCG(1, 20)), planOf(t, "fail", stored.Nodes), queriedInput(15), 3, 1<<20)
	defer c.close()
	finishEpoch(c, false)
	stored.Shapes, stored.Topics = c.plan.Shapes(), c.plan.Repartitions
	for _, m := range c.members {
		at := m.epochs[c.lastEpoch]
		maps.DeleteFunc(at.offsets, func(topic string, _ int) bool { return slices.Contains(stored.Topics, topic) })
		stored.Members = append(stored.Members, storedMember{at.offsets, at.state, at.clock, at.output})
	}
	return stored
}

// refusalOf is why a plan cannot take the state over, if it cannot.
func (s storedQuery) refusalOf(next *plan.Plan) error {
	_, err := next.Claims(s.Shapes)
	return errors.Join(err, next.CheckLineage(plan.Lineage{}, s.Shapes))
}

// requireResumes reads the rest of the input, and compares the output with that of a job which read it all.
func (s storedQuery) requireResumes(t *testing.T, next *plan.Plan) {
	require.NoError(t, s.refusalOf(next))
	require.Empty(t, next.RefillAfter(s.Shapes, progress.Clock{}).Mirrors)
	require.Equal(t, s.Topics, next.Repartitions)
	var tables []map[string]int
	for _, members := range [][]storedMember{nil, s.Members} {
		c := newCluster(t, rand.New(rand.NewPCG(2, 20)), next, queriedInput(100), 3, 1<<20)
		defer c.close()
		for i, was := range members {
			m := c.members[i]
			m.committed.offsets, m.committed.state, m.committed.clock, m.committed.output = was.Offsets, was.State, was.Clock, was.Output
			c.reload(m)
		}
		c.lastEpoch = 1
		finishEpoch(c, true)
		tables = append(tables, c.table("q"))
	}
	require.NotEmpty(t, tables[0])
	require.Equal(t, tables[0], tables[1])
}

const revenueQuery = `SELECT s.k AS region, count(*) AS lines, sum(o.n * s.n) AS total FROM orders o JOIN shops s ON s.id = o.k WHERE o.n > 1 GROUP BY 1`

func TestAQueryKeepsItsStateWhenItIsReformatted(t *testing.T) {
	stored := storeQuery(t, revenueQuery)
	stored.requireResumes(t, planOf(t, "fail", queriedSources+queryNodes("q", `
		-- By region.
		select S.K as region,
		       COUNT(*) as lines, /* so far */ SUM((o.n * s.n)) as total
		from Orders AS o inner join shops s on (s.id = o.k)
		where o.n>1 group by 1;`)))
	reordered := `SELECT sum(o.n * s.n) AS total, count(*) AS lines, s.k AS region FROM orders o JOIN shops s ON s.id = o.k WHERE o.n > 1 GROUP BY 3`
	require.NoError(t, stored.refusalOf(planOf(t, "fail", queriedSources+queryNodes("q", reordered))))
}

func TestAChangedQueryIsRefusedWithTheDifference(t *testing.T) {
	stored := storeQuery(t, revenueQuery)
	for nodes, words := range map[string][]string{
		queryNodes("q", strings.Replace(revenueQuery, "> 1", "> 2", 1)):                   {"> 1", "> 2"},
		queryNodes("q", `SELECT k AS region, id AS lines, n AS total FROM orders`):        {"its query had"},
		queryNodes("q", `WITH x AS (SELECT DISTINCT k FROM a) SELECT k AS region FROM x`): {"its query had"},
		"\n  q: {from: orders, select: [id]}":                                             {"it was a query, and its kind is now select"},
	} {
		_, err := planOf(t, "fail", queriedSources+nodes, "drop_state: []").Claims(onlyOf(stored.Shapes, "q"))
		require.Error(t, err, nodes)
		require.NotContains(t, err.Error(), "\n", "it is said once")
		for _, word := range append(words, `node "q"`, "drop_state: [q]") {
			require.ErrorContains(t, err, word)
		}
	}
}

func onlyOf(shapes map[string]plan.Shape, owner string) map[string]plan.Shape {
	shapes = maps.Clone(shapes)
	maps.DeleteFunc(shapes, func(name string, _ plan.Shape) bool { return plan.OwnerOf(name) != owner })
	return shapes
}

func TestAQueryIsRefusedWhenItsInputsChangeItsPlan(t *testing.T) {
	const query = `SELECT k, count(*) AS c FROM plain_a GROUP BY k`
	asTable := strings.Replace(queriedSources, "plain_a: {source: {topic: a,", "plain_a: {source: {topic: c, changes: upsert, primary_key: [id],", 1)
	_, err := planOf(t, "fail", asTable+queryNodes("q", query)).Claims(onlyOf(storeQuery(t, query).Shapes, "q"))
	require.ErrorContains(t, err, "its parts were (aggregate) and are now (aggregate, aggregate:rows)")
}

func TestAQuerysStateCanBeRenamedOrDropped(t *testing.T) {
	shapes := onlyOf(storeQuery(t, revenueQuery).Shapes, "q")
	claims, err := planOf(t, "fail", queriedSources+fmt.Sprintf("\n  revenue: {renamed_from: q, sql: %q}", revenueQuery)).Claims(shapes)
	require.NoError(t, err)
	require.Len(t, claims, len(shapes))
	require.Equal(t, "revenue:aggregate:rows", claims["q:aggregate:rows"])

	claims, err = planOf(t, "fail", queriedSources+queryNodes("r", revenueQuery), "drop_state: [q]").Claims(shapes)
	require.NoError(t, err)
	require.Empty(t, claims)
}

func TestAQueryWithoutStateCanChange(t *testing.T) {
	next := planOf(t, "fail", queriedSources+queryNodes("q", `SELECT id, n * 3 AS n FROM orders WHERE k > 1`))
	stored := storeQuery(t, `SELECT id, n * 2 AS n FROM orders`)
	require.NoError(t, stored.refusalOf(next))
	require.Equal(t, []string{"q-out:rows"}, next.RefillAfter(stored.Shapes, progress.Clock{}).Mirrors)
}

var recordQueries = flag.Bool("record-queries", false, "add to testdata the state of the queries that it lacks")

// guardedQueries have every kind of inner node between them. What has been released is never recorded again.
func guardedQueries() []string {
	queries := []string{
		revenueQuery,
		`SELECT k, count(DISTINCT n) AS kinds, avg(n) FILTER (WHERE id > 3) AS mean, percentile_cont(0.5) WITHIN GROUP (ORDER BY n) AS middle FROM a GROUP BY k`,
		`SELECT count(*) AS c, sum(n) / count(*) AS mean FROM orders`,
		`SELECT o.id, s.id AS shop FROM orders o FULL JOIN shops s ON s.k = o.k AND s.n < o.n`,
		`SELECT x.id, y.id AS other FROM plain_a x JOIN plain_b y ON x.k = y.k AND x.n = y.n AND x.id < 9`,
		`SELECT x.id, y.n FROM a x LEFT JOIN as_of(b) y ON x.k = y.k`,
		`SELECT id FROM orders o WHERE n >= (SELECT avg(n) FROM orders i WHERE i.k = o.k) AND NOT EXISTS (SELECT FROM shops s WHERE s.k = o.k AND s.n > o.n + 4)`,
		`SELECT id, n IN (SELECT n FROM shops) AS known, (SELECT s.n FROM shops s WHERE s.id = o.k) AS theirs FROM orders o WHERE k NOT IN (SELECT k + 3 FROM shops)`,
		`WITH totals AS (SELECT k, sum(n) AS total FROM orders GROUP BY k) SELECT k FROM totals WHERE total = (SELECT max(total) FROM totals)`,
		`SELECT k, n, count(*) AS c FROM orders GROUP BY ROLLUP (k, n)`,
		`SELECT k FROM orders EXCEPT ALL SELECT k + 2 FROM shops UNION SELECT 7`,
		`SELECT DISTINCT ON (k) k, id FROM orders ORDER BY k, n DESC, id`,
		`SELECT id FROM a ORDER BY n, id DESC LIMIT 3 OFFSET 1`,
		`SELECT id, item FROM orders, unnest(ARRAY[k, n]) AS item`,
		`SELECT id, rank() OVER w AS place, sum(n) OVER (w ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS near FROM orders WINDOW w AS (PARTITION BY k ORDER BY n, id)`,
	}
	for _, name := range []string{"funnel", "full", "tumble", "session", "top of a window", "busiest keys", "change between windows", "moving sum"} {
		queries = append(queries, boundedQueries[name])
	}
	return queries
}

// A failure here means that the planner has changed what released queries store. It must go on planning these as it did.
func TestStateThatQueriesStoredOpensUnderTodaysPlanner(t *testing.T) {
	const path = "testdata/queries.json.gz"
	fixture := map[string]storedQuery{}
	if packed, err := os.ReadFile(path); err == nil {
		text, err := gzip.NewReader(bytes.NewReader(packed))
		require.NoError(t, err)
		require.NoError(t, json.NewDecoder(text).Decode(&fixture))
	}
	for i, query := range guardedQueries() {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			if _, isStored := fixture[query]; !isStored && *recordQueries {
				fixture[query] = storeQuery(t, query)
			}
			require.Contains(t, slices.Collect(maps.Keys(fixture)), query, "record it with -record-queries")
			fixture[query].requireResumes(t, planOf(t, "fail", fixture[query].Nodes))
		})
	}
	if *recordQueries {
		var packed bytes.Buffer
		text := gzip.NewWriter(&packed)
		require.NoError(t, errors.Join(json.NewEncoder(text).Encode(fixture), text.Close(), os.WriteFile(path, packed.Bytes(), 0o644)))
	}
}

func TestAQuerysMistakeHasTheFilesLineAndColumn(t *testing.T) {
	const head = "name: job\nnodes:\n  sales: {source: {topic: sales, columns: {shop: string, cents: int64}}}\n  q:\n"
	for node, want := range map[string]string{
		"    sql: |\n      SELECT shop,\n\n        sum(cent) FROM sales GROUP BY 1":           `job.yaml:8:13: node "q": `,
		"    sql: >\n      SELECT 'é' AS e,\n      shop + 1 FROM sales":                       `job.yaml:7:12: node "q": `,
		"    sql: SELECT shop FROM sale":                                                      `job.yaml:5:27: node "q": `,
		"    sql: 'SELECT ''x'' AS x, nope FROM sales'":                                       `job.yaml:5:30: node "q": `,
		"    sql: \"SELECT \\\"shop\\\"\\nFROM sales WHERE\"":                                 `job.yaml:5:43: node "q": `,
		"    sql: |\r\n      SELECT shop\r\n      FROM sales s ASOF JOIN sales t ON true\r\n": `job.yaml:7:`,
		"    from: sales\n    sql: SELECT shop FROM sales":                                    `job.yaml:5: node "q": a query names the nodes that it reads`,
		"    sql: SELECT * FROM r\n  r: {sql: SELECT * FROM q}":                               `makes a cycle`,
	} {
		_, err := topology.ParsePipeline("job.yaml", []byte(head+node))
		require.ErrorContains(t, err, want, node)
		require.NotContains(t, err.Error(), "\njob.yaml", "one mistake has no echoes")
	}
}

func TestASinkHasTheKeyThatAQueryImplies(t *testing.T) {
	for query, key := range map[string][]string{
		`SELECT DISTINCT ON (k) * FROM a ORDER BY k, t DESC`:                                         {"k"},
		`SELECT k, count(*) AS c FROM a GROUP BY 1 ORDER BY 2 DESC LIMIT 3`:                          {"k"},
		`SELECT id, n FROM orders ORDER BY n LIMIT 3`:                                                {"id"},
		`SELECT window_end, k, count(*) AS c FROM tumble(a, INTERVAL '1 h') GROUP BY 1, 2`:           {"k", "window_end"},
		`SELECT window_start, max(t - window_start) AS c FROM tumble(a, INTERVAL '1 h') GROUP BY 1`:  {"window_start"},
		`SELECT window_start, count(*) AS c FROM tumble(a, INTERVAL '1 h') GROUP BY window_start, k`: nil,
		`SELECT id, n FROM a ORDER BY n LIMIT 3`:                                                     nil,
		`SELECT o.id, s.n FROM orders o JOIN shops s ON s.k = o.k`:                                   nil,
	} {
		require.Equal(t, key, planOf(t, "fail", queriedSources+queryNodes("q", query)).Named("q").Out.TableKey(), query)
	}
}

func TestOnlyTheLengthOfARepartitionsNameIsItsOwnMistake(t *testing.T) {
	const nodes = "\nnodes:\n  s: {source: {topic: s, columns: {k: int64}}}\n  %[1]s: {sql: SELECT 1 AS n FROM (SELECT k FROM s GROUP BY k) %[2]s}"
	long := strings.Repeat("x", 100)
	_, err := topology.ParsePipeline("job.yaml", fmt.Appendf(nil, "name: é"+nodes, "q", "t"))
	require.ErrorContains(t, err, "the job needs a name")
	require.NotContains(t, err.Error(), "repartition")
	_, err = topology.ParsePipeline("job.yaml", fmt.Appendf(nil, "name: "+long+strings.Replace(nodes, "(SELECT k FROM s GROUP BY k)", "(SELECT s.k FROM s JOIN s %[2]s ON true)", 1), long, long[:30]))
	require.ErrorContains(t, err, "shorten the job's name or the node's")
}

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
	_ "github.com/varve-stream/varve/internal/engine/sql"
)

// Each stream is read twice: a and b have event times, and plain_a and plain_b, to which t is any other column, do not.
const timedStreams = `
  a: {source: {topic: a, columns: &columns {id: int64, k: int64, n: int64, t: timestamp}, event_time: {column: t, lateness: 5s}}}
  b: {source: {topic: b, columns: *columns, event_time: {column: t, lateness: 5s}}}
  plain_a: {source: {topic: a, columns: *columns}}
  plain_b: {source: {topic: b, columns: *columns}}`

func queryNodes(name, query string) string {
	return fmt.Sprintf("\n  %s: {sql: %q}\n  %[1]s-out: {from: %[1]s, sink: {topic: %[1]s, changes: debezium}}", name, query)
}

// untidyStream has whole seconds, so that rows fall on the bounds, with nulls, a hot key and an empty partition.
func untidyStream(random *rand.Rand, count int) [][]record.In {
	partitions := make([][]record.In, 3)
	for id := range count {
		at, to := time.Unix(1_700_000_000+int64(id+random.IntN(4)), 0).UTC(), random.IntN(2)
		value := fmt.Sprintf(`{"id":%d,"k":%s,"n":%s,"t":%q}`, id, pickOne(random, "1", "1", "1", "2", "3", "null"), pickOne(random, "1", "2", "5", "9", "null"), at.Format(time.RFC3339))
		partitions[to] = append(partitions[to], record.In{Offset: int64(len(partitions[to])), Value: []byte(value), TimestampMs: at.UnixMilli()})
	}
	return partitions
}

var (
	streamName     = regexp.MustCompile(`\b([ab])\b`)
	windowFunction = regexp.MustCompile(`(tumble|hop)\((\w+), (INTERVAL '[^']+')(?:, (INTERVAL '[^']+'))?\)`)
)

// withoutTime spells a query so that nothing in it can go by event time.
func withoutTime(query string) string {
	query = windowFunction.ReplaceAllStringFunc(query, func(call string) string {
		parts := windowFunction.FindStringSubmatch(call)
		size, step := parts[3], parts[len(parts)-1]
		if step == "" {
			step = size
		}
		return fmt.Sprintf(`(SELECT id, k, n, t, s AS window_start, s + %s AS window_end
			FROM (SELECT *, date_bin(%s, t, '1970-01-01') - i * %[2]s AS s FROM %s, unnest(ARRAY[0, 1, 2, 3]) AS i) panes WHERE s + %[1]s > t)`, size, step, parts[2])
	})
	query = strings.ReplaceAll(query, "session(a, INTERVAL '3 s')", `(SELECT *, min(t) OVER s AS window_start, max(t) OVER s + INTERVAL '3 s' AS window_end FROM (
		SELECT *, sum(begins) OVER (PARTITION BY k ORDER BY t) AS run FROM (
		SELECT *, CASE WHEN t - lag(t) OVER (PARTITION BY k ORDER BY t) < INTERVAL '3 s' THEN 0 ELSE 1 END AS begins FROM a) marked) runs WINDOW s AS (PARTITION BY k, run))`)
	return streamName.ReplaceAllString(query, "plain_$1")
}

// boundedQueries must keep no row for ever.
var boundedQueries = map[string]string{
	"between":         `SELECT x.id, y.id AS other FROM a x JOIN b y ON x.k = y.k AND y.t BETWEEN x.t AND x.t + INTERVAL '4 s'`,
	"strict in where": `SELECT x.id, y.id AS other FROM a x, b y WHERE x.k = y.k AND y.t > x.t - INTERVAL '6 s' AND x.t - y.t > INTERVAL '2 s' AND x.n < y.n`,
	"no key":          `SELECT x.id, y.id AS other FROM a x JOIN b y ON y.t >= x.t + INTERVAL '1 s' AND y.t < x.t + INTERVAL '3 s'`,
	"equal times":     `SELECT x.id, y.id AS other FROM a x JOIN b y ON x.t = y.t`,
	"left":            `SELECT x.id, y.id AS other, y.k FROM a x LEFT JOIN b y ON x.k = y.k AND y.n > 2 AND y.t > x.t AND y.t <= x.t + INTERVAL '3 s'`,
	"right":           `SELECT x.id, y.id AS other FROM a x RIGHT JOIN b y ON x.k = y.k AND y.t BETWEEN x.t + INTERVAL '2 s' AND x.t + INTERVAL '3 s'`,
	"full":            `SELECT x.id, x.k, y.id AS other, y.k AS theirs FROM a x FULL JOIN b y ON x.k = y.k AND y.t BETWEEN x.t - INTERVAL '3 s' AND x.t - INTERVAL '1 s'`,
	"funnel": `SELECT x.id, y.id AS second, z.id AS third FROM a x JOIN b y ON y.k = x.k AND y.t BETWEEN x.t AND x.t + INTERVAL '4 s'
		JOIN a z ON z.k = y.k AND z.t BETWEEN y.t AND x.t + INTERVAL '4 s'`,
	"after a left join": `SELECT x.id, y.id AS second, z.id AS third FROM a x LEFT JOIN b y ON y.k = x.k AND y.t BETWEEN x.t + INTERVAL '1 s' AND x.t + INTERVAL '2 s'
		JOIN a z ON z.t BETWEEN x.t AND x.t + INTERVAL '1 s'`,
	"union":           `SELECT x.id, y.id AS other FROM (SELECT * FROM a UNION ALL SELECT * FROM b) x JOIN b y ON x.k = y.k AND y.t BETWEEN x.t AND x.t + INTERVAL '1 s'`,
	"tumble":          `SELECT window_start, k, count(*) AS c, sum(n) AS s FROM tumble(a, INTERVAL '10 s') w WHERE n > 1 GROUP BY 1, 2`,
	"tumble distinct": `SELECT DISTINCT window_end, k FROM tumble(a, INTERVAL '10 s') w`,
	"bounds in sums":  `SELECT window_start, max(extract(epoch FROM t - window_start)) AS last FROM tumble(a, INTERVAL '10 s') w GROUP BY 1`,
	"rollup":          `SELECT window_start, k, count(*) AS c FROM tumble(a, INTERVAL '10 s') w GROUP BY window_start, ROLLUP (k)`,
	"distinct sum":    `SELECT window_start, sum(DISTINCT n) AS s FROM tumble(a, INTERVAL '10 s') w GROUP BY 1`,
	"hop":             `SELECT window_end, window_start + INTERVAL '1 s' AS later, count(DISTINCT k) AS c FROM hop(a, INTERVAL '10 s', INTERVAL '4 s') w WHERE extract(second FROM window_end) > 10 GROUP BY 1, 2`,
	"hop's rows":      `SELECT id, window_start, window_end FROM hop(a, INTERVAL '10 s', INTERVAL '4 s') w`,
	"session":         `SELECT k, window_start, window_end, count(*) AS c FROM session(a, INTERVAL '3 s') w GROUP BY 1, 2, 3`,
	"top of a window": `SELECT id, place FROM (SELECT id, row_number() OVER (PARTITION BY window_start, k ORDER BY n DESC, id) AS place FROM tumble(a, INTERVAL '10 s') w) r WHERE place <= 2`,
	"join of windows": `SELECT x.id, y.id AS other FROM tumble(a, INTERVAL '5 s') x JOIN tumble(b, INTERVAL '5 s') y ON x.k = y.k AND x.window_start = y.window_start`,
	"busiest keys": `WITH counts AS (SELECT window_start, k, count(*) AS c FROM hop(a, INTERVAL '10 s', INTERVAL '4 s') w GROUP BY 1, 2)
		SELECT counts.* FROM counts JOIN (SELECT window_start, max(c) AS most FROM counts GROUP BY 1) m ON m.window_start = counts.window_start AND c >= most`,
	"dearest rows": `SELECT x.id FROM a x JOIN (SELECT window_end, max(n) AS most FROM tumble(a, INTERVAL '10 s') w GROUP BY 1) m
		ON x.n = m.most AND x.t >= m.window_end - INTERVAL '10 s' AND x.t < m.window_end`,
	"change between windows": `SELECT k, window_start, c - lag(c) OVER (PARTITION BY k ORDER BY window_start) AS change
		FROM (SELECT window_start, k, count(*) AS c FROM tumble(a, INTERVAL '5 s') w GROUP BY 1, 2) counts`,
	"moving sum": `SELECT id, sum(n) OVER (PARTITION BY k ORDER BY t RANGE BETWEEN INTERVAL '3 s' PRECEDING AND CURRENT ROW) AS s FROM a`,
}

// unboundedQueries look as if they could go by time, and must not.
var unboundedQueries = map[string]string{
	"two bounds": `SELECT k, window_end AS s FROM tumble(a, INTERVAL '5 s') w INTERSECT SELECT k, window_start FROM tumble(a, INTERVAL '5 s') w`,
	"two hops": `SELECT s, sum(c) AS c FROM (SELECT window_start AS s, count(*) AS c FROM hop(a, INTERVAL '10 s', INTERVAL '5 s') w GROUP BY 1
		UNION ALL SELECT window_start, count(*) FROM hop(b, INTERVAL '20 s', INTERVAL '5 s') w GROUP BY 1) u GROUP BY s`,
	"one bound":           `SELECT x.id, y.id AS other FROM a x JOIN b y ON x.k = y.k AND x.n = y.n AND y.t > x.t`,
	"either bound":        `SELECT x.id, y.id AS other FROM a x JOIN b y ON x.k = y.k AND x.n = y.n AND (y.t BETWEEN x.t AND x.t + INTERVAL '1 s' OR x.n = 9)`,
	"left with a residue": `SELECT x.id, y.id AS other FROM a x LEFT JOIN b y ON x.k = y.k AND x.n < y.n AND y.t BETWEEN x.t AND x.t + INTERVAL '2 s'`,
	"windows of a table":  `SELECT window_start, count(*) AS c FROM tumble(a, INTERVAL '10 s') w WHERE n IN (SELECT n FROM b GROUP BY n HAVING count(*) > 9) GROUP BY 1`,
}

func TestQueriesByEventTimeEqualThoseWithout(t *testing.T) {
	for isBounded, queries := range map[bool]map[string]string{true: boundedQueries, false: unboundedQueries} {
		for name, query := range queries {
			t.Run(name, func(t *testing.T) {
				compiled := planOf(t, "fail", timedStreams+queryNodes("timed", query)+queryNodes("plain", withoutTime(query)))
				keepsRows := func(n *plan.Node) bool { return plan.OwnerOf(n.Name) == "timed" && n.State != nil && !n.Fires() }
				require.Equal(t, isBounded, !slices.ContainsFunc(compiled.Graph, keepsRows))
				for seed := range 1 + *seedCount/100 {
					requireTimeChangesNothing(t, compiled, rand.New(rand.NewPCG(seed, uint64(len(query)))))
				}
			})
		}
	}
}

func requireTimeChangesNothing(t *testing.T, compiled *plan.Plan, random *rand.Rand) {
	c := newCluster(t, random, compiled, map[string][][]record.In{"a": untidyStream(random, 60), "b": untidyStream(random, 60)}, 2, 1<<20)
	defer c.close()
	c.step = pickOne(random, 0, time.Nanosecond)
	c.stumble(150, 8)
	c.rescale(3)
	c.settle(8)
	c.startEpoch(true)
	c.stumbleThroughDrain()
	require.NotEmpty(t, c.table("plain"))
	require.Equal(t, c.table("plain"), c.table("timed"))
}

// table counts the rows that a topic's change events leave.
func (c *cluster) table(topic string) map[string]int {
	sent := committed{Output: slices.Clone(c.earlier.output)}
	for _, m := range c.members {
		sent.Output = append(sent.Output, m.committed.output...)
	}
	return applyEvents(c.t, sent.records(topic))
}

func TestARowWithNoTimeIsInNoWindow(t *testing.T) {
	for from, rows := range map[string]int{"tumble(a, INTERVAL '10 s')": 1, "hop(a, INTERVAL '10 s', INTERVAL '5 s')": 2} {
		j := start(t, planOf(t, "dead_letter", timedStreams+queryNodes("out", "SELECT id, window_start FROM "+from+" w")))
		done := j.send("a", `{"id":1,"t":null}`, `{"id":2,"t":"2020-01-01T00:00:00Z"}`).commit()
		require.Len(t, done.records("out"), rows, from)
		require.Len(t, done.records(deadLetters), 1, from)
	}
}

func TestAJoinOfVersionsTakesOnlyTheirKey(t *testing.T) {
	for on, isRefused := range map[string]bool{
		"y.k = x.k AND x.n > 1": false, "y.k = x.k WHERE y.n > x.n": false,
		"y.k = x.k AND y.n = 5": true, "y.k IS NOT DISTINCT FROM x.k": true, "y.k IN (x.k, x.n)": true,
	} {
		for _, method := range []string{"as_of", "lookup"} {
			_, err := tryPlan("fail", timedStreams+queryNodes("out", "SELECT x.id, y.id AS other FROM a x JOIN "+method+"(b) y ON "+on))
			if isRefused {
				require.ErrorContains(t, err, "takes only = between", on)
			} else {
				require.NoError(t, err, on)
			}
		}
	}
}

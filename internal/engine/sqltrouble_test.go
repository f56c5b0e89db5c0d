package engine_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

// derivedSources has a formula between each table and the queries.
func derivedSources(formula string) string {
	return timedStreams + fmt.Sprintf(`
  all_orders: {source: {topic: orders, columns: &table {id: int64, k: int64, n: int64}, changes: upsert, primary_key: [id]}}
  all_shops: {source: {topic: shops, columns: *table, changes: upsert, primary_key: [id]}}
  orders: {from: all_orders, derive: {%s}}
  shops: {from: all_shops, derive: {%[1]s}}
  orders-out: {from: orders, sink: {topic: orders-out}}
  shops-out: {from: shops, sink: {topic: shops-out}}`, formula)
}

func queriesOfTables() []string {
	return append(slices.DeleteFunc(guardedQueries(), regexp.MustCompile(`\b(plain_)?[ab]\b`).MatchString),
		`SELECT 1 AS one`,
		`SELECT count(*) AS c FROM orders WHERE n > 100`,
		`SELECT id, n * 100 / (SELECT count(*) + 1 FROM shops) AS share FROM orders`,
		`SELECT k, 100 / count(*) AS part FROM (SELECT k FROM orders UNION ALL SELECT k FROM shops) u GROUP BY k HAVING 10 / count(*) > 0`,
		`SELECT k, n FROM orders INTERSECT SELECT k, n FROM shops`,
		`SELECT x.k, x.n, x.c, y.c AS theirs FROM (SELECT k, n, count(*) AS c FROM orders GROUP BY 1, 2) x
			JOIN (SELECT k, n, count(*) AS c FROM shops GROUP BY 1, 2) y ON x.k = y.n AND x.n = y.k`,
		`SELECT x.z, x.c, y.c AS theirs FROM (SELECT k AS z, n AS v, count(*) AS c FROM orders GROUP BY 1, 2) x
			FULL JOIN (SELECT k, n, count(*) AS c FROM shops GROUP BY 1, 2) y ON x.z = y.k AND x.v IS NOT DISTINCT FROM y.n`,
		`SELECT o.id, s.id AS shop, t.id AS other FROM orders o LEFT JOIN shops s ON s.n = o.n LEFT JOIN shops t ON t.n = s.n AND t.id < 4`,
		`SELECT k, c, rank() OVER (ORDER BY c) AS place, 100 * c / sum(c) OVER () AS share FROM (SELECT k, count(*) AS c FROM orders GROUP BY k) g`,
		`SELECT place, count(*) AS c FROM (SELECT dense_rank() OVER (PARTITION BY k ORDER BY total) AS place FROM
			(SELECT k, sum(n) OVER (PARTITION BY k ORDER BY id) AS total FROM orders) x) y GROUP BY 1`,
		`SELECT o.id, o.place, s.id AS shop FROM (SELECT id, k, row_number() OVER (PARTITION BY k ORDER BY id) AS place FROM orders) o JOIN shops s USING (k)`,
	)
}

func TestQueriesEndAsInACalmJobAfterDeploysCrashesPagingAndRescales(t *testing.T) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	right, wrong := derivedSources("n: n + 0"), derivedSources("n: n % 2 + 1, k: k % 3")
	for i, query := range queriesOfTables() {
		compiled := planOf(t, "fail", right+queryNodes("q", query))
		calm := newCluster(t, rand.New(rand.NewPCG(1, 20)), compiled, queriedInput(100), 1, 1<<20)
		finishEpoch(calm, true)
		pasts := []*plan.Plan{compiled, planOf(t, "fail", right), planOf(t, "fail", wrong+queryNodes("q", query))}
		for seed := range 1 + *seedCount/300 {
			t.Run(fmt.Sprint(i, "/", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, uint64(i)))
				repartitions := pickOne(random, 1, 2, 3)
				c := newCluster(t, random, pasts[(i+int(seed))%len(pasts)], queriedInput(100), repartitions, 1<<20)
				defer c.close()
				if c.step = pickOne(random, 0, time.Nanosecond); random.IntN(3) == 0 {
					c.budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
				}
				c.stumble(150, 8)
				for _, m := range c.members {
					c.catchUp(m)
				}
				c.startEpoch(false)
				c.stumbleThroughDrain()
				c.deploy(compiled, repartitions)
				c.stumble(150, 8)
				c.rescale(pickOne(random, 1, 5))
				c.stumble(100, 8)
				c.settle(8)
				c.startEpoch(true)
				c.stumbleThroughDrain()
				require.Equal(t, calm.table("q"), c.table("q"), query)
			})
		}
	}
}

var register = sync.OnceValue(func() error { return scalar.Register("scaled", func(n int64) int64 { return 100 / n }) })

func TestAQueryTreatsAGoFunctionAsUsersCode(t *testing.T) {
	require.NoError(t, register())
	for _, query := range []string{`SELECT k, sum(%s(n)) AS total FROM orders GROUP BY k`, `SELECT count(*) AS c FROM orders WHERE %s(n) > 2`, `SELECT k, %s(count(*)) AS c FROM orders GROUP BY k`} {
		own, builtIn := planOf(t, "fail", queriedSources+queryNodes("q", fmt.Sprintf(query, "scaled"))), planOf(t, "fail", queriedSources+queryNodes("q", fmt.Sprintf(query, "abs")))
		isPaced := func(n *plan.Node) bool { return n.StepRows > 0 }
		require.True(t, slices.ContainsFunc(own.Graph, isPaced), "it may be slow, and may change with the program: %s", query)
		require.False(t, slices.ContainsFunc(builtIn.Graph, isPaced), query)
	}
}

func TestRowsThatFailDoNotHoldUpCommitsWhenTheyAreOnDisk(t *testing.T) {
	require.NoError(t, register())
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	j := start(t, planOf(t, "skip", textSource+queryNodes("q", `SELECT k, scaled(count(*) - 1) AS c FROM "in" GROUP BY k`)))
	j.env.Budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
	const count = 20
	for k := range count {
		j.send("in", fmt.Sprintf(`{"k":"%d"}`, k))
	}
	j.commit()
	j.env.Step = time.Nanosecond
	j.crash()
	defer func() { j.Close() }()
	j.commit()
	for commits := 0; j.IsBehind(); commits++ {
		require.Less(t, commits, 3*count)
		require.NoError(t, j.Evict())
		require.NoError(t, j.CatchUp(t.Context()))
	}
	bad := int64(0)
	for commits, isAligned := 0, false; !isAligned; commits++ {
		require.Less(t, commits, 5*count)
		sealed := j.sealFor(exec.Sealing{Epoch: 1})
		bad, isAligned = bad+sealed.Counts.Bad, sealed.Aligned
	}
	require.EqualValues(t, count, bad)
}

func TestALetterFromAQueryIsRetriedAfterTheQueryIsMended(t *testing.T) {
	j := startTicketed(t, textSource+countAll+queryNodes("parse", `SELECT k FROM "in" WHERE v::int > 0`)+countGood)
	letters := j.send("in", row("1"), row("x")).commit().records(deadLetters)
	j.mend(textSource + countAll + queryNodes("parse", `SELECT k FROM "in"`) + countGood)
	require.Equal(t, control.Tally{Sent: 1}, j.retry(letters))
	j.commit()
	j.requireCount("all", 2)
	j.requireCount("good", 2)
}

func TestALetterFromOneBranchOfAQueryIsRetriedOnlyInThatQuery(t *testing.T) {
	const counted = "\n  counted: {from: q, aggregate: {by: k, values: {n: count()}}}"
	job := func(v, first, second string) string {
		return textSource + "\n  d: {from: in, derive: {v: " + v + "}}" + counted +
			queryNodes("q", fmt.Sprintf(`WITH x AS (SELECT k FROM d WHERE %s), y AS (SELECT k FROM d WHERE %s) TABLE x UNION ALL TABLE y`, first, second))
	}
	j := startTicketed(t, job("v", "v::int > 0", "v <> ''"))
	letters := j.send("in", row("x")).commit().records(deadLetters)
	j.mend(job("v", "v <> ''", "v = '1'"))
	requireLeft(t, j.retry(letters), 1, `the query of node "q" has changed`)
	j.mend(job(`"'1'"`, "v::int > 0", "v <> ''"))
	require.Equal(t, control.Tally{Sent: 1}, j.retry(letters))
	j.commit()
	j.requireCount("counted", 2)
}

func TestAQueryIsRefilledWhenItsTextComesToMeanOtherColumns(t *testing.T) {
	job := func(columns string) *plan.Plan {
		return planOf(t, "fail", strings.Replace(queriedSources, "columns: *table", "columns: {"+columns+"}", 1)+
			queryNodes("q", `SELECT sum(n) AS total FROM (SELECT * FROM orders UNION ALL SELECT * FROM shops) u`)+
			queryNodes("named", `SELECT sum(n) AS total FROM shops`))
	}
	refill := job("id: int64, n: int64, k: int64").RefillAfter(job("id: int64, k: int64, n: int64").Shapes(), progress.Clock{})
	require.Equal(t, []string{"q:aggregate:rows"}, refill.Mirrors)
}

func TestARowThatFailsDoesNotKeepOutTheInputThatMendsIt(t *testing.T) {
	j := start(t, planOf(t, "fail", textSource+queryNodes("q", `SELECT k, 1 / (count(*) - 1) AS share FROM "in" GROUP BY k`)))
	j.send("in", row("1")).commit()
	_, err := j.Seal(t.Context(), exec.Sealing{Epoch: 1})
	require.ErrorContains(t, err, "division by zero")
	j.crash()
	require.False(t, j.sealFor(exec.Sealing{Epoch: 1, Inherited: true}).Aligned)
	require.True(t, j.HasGivenUp(1))
	require.True(t, j.send("in", row("1")).sealFor(exec.Sealing{Epoch: 2}).Aligned)
}

package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/join"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// projection gives k and n in one of several ways, each of which moves or drops a column that may be a key.
func (g *graph) projection(in relation) relation {
	patient := g.random.IntN(2) == 0
	switch g.random.IntN(5) {
	case 0:
		return in.then(g.project(in.name, patient, "k=n", "n=k"), func(r pair) []pair { return []pair{{r.n, r.k}} })
	case 1:
		return in.then(g.project(in.name, patient, "k=n", "n=n"), func(r pair) []pair { return []pair{{r.n, r.n}} })
	case 2:
		return in.then(g.project(g.project(in.name, patient), patient, "k:1", "n:2"), func(pair) []pair { return []pair{{1, 2}} })
	case 3:
		return in.then(g.project(in.name, patient, "k:17 % (k ?? 5)", "n=k"), func(r pair) []pair {
			if r.k == none {
				return []pair{{2, none}}
			}
			return []pair{{17 % max(1, r.k), r.k}}[:bit(r.k != 0)]
		})
	}
	return in.then(g.project(g.project(in.name, patient, "a=k", "b=n"), false, "k=a", "n=b"), func(r pair) []pair { return []pair{r} })
}

func (g *graph) countBy(in relation) relation {
	name := g.step(&aggregate.Aggregate{By: []string{"k"}, Values: []op.Assignment{{Name: "n", Expression: "count()"}}}, in.name)
	return in.byKey(name, false, func(k int64, rows []pair) []pair { return []pair{{k, int64(len(rows))}} })
}

func TestProjectionsKeepTablesWholeAndTheirKeysAtHome(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		in := g.anySource()
		if g.random.IntN(2) == 0 {
			in = in.then(g.add(in.name, "repartition: {by: ["+pickOne(g.random, "k", "k, n")+"]}"), func(r pair) []pair { return []pair{r} })
		}
		out := g.projection(g.countBy(g.projection(g.countBy(g.projection(in)))))
		g.events(out.name)
		g.requireEpochs(plan.Skip, out.rows)
	})
}

func TestATombstoneFindsItsKeyThroughAProjection(t *testing.T) {
	g := newGraph(t, nil)
	orders := g.add("", "source: {topic: orders, columns: {k: int64}}")
	prices := g.add("", "source: {topic: prices, columns: {id: int64, k: int64}}")
	g.step(&sink.Sink{Topic: "out"}, g.step(&join.Join{By: []string{"k"}, Lookup: true}, orders, g.project(prices, false, "k=id", "n=k")))
	changes := []record.In{{Value: []byte(`{"id":1,"k":10}`)}, {Value: []byte(`{"id":2,"k":20}`), Offset: 1}, {Key: []byte("1"), Offset: 2}}
	c := newCluster(t, rand.New(rand.NewPCG(1, 20)), g.compile(plan.Fail), map[string][][]record.In{"prices": {changes}, "orders": oneLog(`{"k":1}`, `{"k":2}`)}, 3, 1<<20)
	c.settle(4)
	c.collect()
	require.Equal(t, []string{`- {"k":2,"n":20}`}, committed{Output: c.earlier.output}.lines("out"))
}

// Each k's two counts are equal at every epoch, and reach the join apart.
func TestARowThatFailsOnlyBetweenEpochsIsNoBadRecord(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		in := g.anySource()
		counts, again := g.countBy(in), g.project(g.countBy(in).name, false, "k=k", "m=n")
		both := g.step(&join.Join{By: []string{"k"}, NullsMatch: []string{"k"}, Type: join.Full}, counts.name, again)
		g.events(g.project(both, true, "k=k", "n:n + 7 % ((n ?? 0) == (m ?? 0) ? 1 : 0)"))
		g.requireEpochs(plan.Fail, counts.rows)
	})
}

func TestARowThatStillFailsAtAnEpochIsABadRecordOnce(t *testing.T) {
	for _, policy := range []plan.Policy{plan.DeadLetter, plan.Fail} {
		g := newGraph(t, nil)
		in := g.add("", "source: {topic: in, columns: {k: int64, n: int64}, changes: upsert, primary_key: [k]}")
		g.step(&sink.Sink{Topic: "out"}, g.project(in, true, "k=k", "n:7 % n"))
		j := start(t, g.compile(policy))
		j.env.Budget = tinyBudget(t)
		j.crash()
		require.Equal(t, []string{`1 {"k":1,"n":3}`}, j.send("in", `{"k":1,"n":4}`, `{"k":2,"n":0}`).commit().lines("out"))
		failing := j.send("in", `{"k":1,"n":0}`).commit()
		require.Equal(t, []string{"1 -"}, failing.lines("out"))
		require.Zero(t, failing.Counts.Bad)
		j.crash()
		require.Equal(t, []string{`2 {"k":2,"n":2}`}, j.send("in", `{"k":2,"n":5}`).commit().lines("out"))
		require.NoError(t, j.Evict())
		if policy == plan.Fail {
			_, err := j.Seal(t.Context(), exec.Sealing{Epoch: 1})
			require.ErrorContains(t, err, `cannot use the row {"k":1}: n: `)
			j.Close()
			continue
		}
		letters := j.sealFor(exec.Sealing{Epoch: 1}).records(deadLetters)
		require.Len(t, letters, 1)
		require.Equal(t, `{"k":1}`, string(letters[0].Value))
		require.Contains(t, headersOf(letters[0])["varve-error"], "zero")
		j.Close()
		j.crash()
		require.Empty(t, slices.Concat(j.sealFor(exec.Sealing{Epoch: 2}).Output, j.sealFor(exec.Sealing{Epoch: exchange.NoEpoch}).Output))
		j.Close()
	}
}

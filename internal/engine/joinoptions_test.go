package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/join"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// pairUp calls each for a join's rows, with nil for a side that has no match.
func pairUp(lefts, rights []pair, kind join.Type, matches func(l, r pair) bool, each func(l, r *pair)) {
	for _, l := range lefts {
		for _, r := range rights {
			if matches(l, r) {
				each(&l, &r)
			}
		}
		if (kind == join.Left || kind == join.Full) && !slices.ContainsFunc(rights, func(r pair) bool { return matches(l, r) }) {
			each(&l, nil)
		}
	}
	for _, r := range rights {
		if (kind == join.Right || kind == join.Full) && !slices.ContainsFunc(lefts, func(l pair) bool { return matches(l, r) }) {
			each(nil, &r)
		}
	}
}

func (g *graph) anyJoinType() join.Type {
	return pickOne(g.random, join.Inner, join.Left, join.Right, join.Full)
}

// joinOnBoth joins by k and n, and gives k and a digit for each side that is there.
func (g *graph) joinOnBoth(left, right relation, nullsMatch ...string) relation {
	kind := g.anyJoinType()
	name := g.step(&join.Join{By: []string{"n", "k"}, NullsMatch: nullsMatch, Type: kind},
		g.project(left.name, false, "k=k", "n=n", "l:1"), g.project(right.name, false, "k=k", "n=n", "r:10"))
	equal := func(column string, a, b int64) bool {
		return a == b && (a != none || slices.Contains(nullsMatch, column))
	}
	return relation{g.project(name, false, "k=k", "n:(l ?? 0) + (r ?? 0)"), func(read readSoFar) (rows []pair) {
		pairUp(left.rows(read), right.rows(read), kind, func(l, r pair) bool { return equal("k", l.k, r.k) && equal("n", l.n, r.n) }, func(l, r *pair) {
			rows = append(rows, pair{map[bool]*pair{true: l, false: r}[l != nil].k, int64(bit(l != nil) + 10*bit(r != nil))})
		})
		return rows
	}}
}

func TestNullEqualsNullInTheColumnsThatAJoinNames(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		side := func() relation {
			in := g.anySource()
			return in.then(g.project(in.name, false, "k=k", "n:n > 6 ? 1 : nil"), func(r pair) []pair { return []pair{{r.k, int64(2*bit(r.n > 6) - 1)}} })
		}
		out := g.joinOnBoth(side(), side(), pickOne(g.random, []string{"k"}, []string{"n"}, []string{"k", "n"})...)
		g.events(out.name)
		g.requireEpochs(plan.Fail, out.rows)
	})
}

func TestAJoinLeavesAnInputWhereItsKeyHasPutIt(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		placed := func(in relation) relation {
			return in.then(g.add(in.name, "repartition: {by: [k, n]}"), func(r pair) []pair { return []pair{r} })
		}
		left, right := placed(g.anySource()), placed(g.anySource())
		isSwapped := g.random.IntN(2) == 0
		if isSwapped {
			right = right.then(g.project(right.name, false, "k=n", "n=k"), func(r pair) []pair { return []pair{{r.n, r.k}} })
		}
		out := g.joinOnBoth(left, right)
		g.events(out.name)
		var sides []string
		for _, n := range g.compile(plan.Fail).Graph {
			if n.Repartition != nil && n.Repartition.Side != "" {
				sides = append(sides, n.Repartition.Side)
			}
		}
		require.Equal(t, []string{"-right"}[:bit(isSwapped)], append([]string{}, sides...))
		g.requireEpochs(plan.Fail, out.rows)
	})
}

func TestAJoinPairsRowsInAnyIntervalAndItsRowsAreNeverLate(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		var sides [2][]pair // n is the time, in seconds
		var names []string
		for side, topic := range []string{"l", "r"} {
			g.inputs[topic] = make([][]record.In, 2)
			for i := range 40 {
				row, log := pair{g.random.Int64N(3), int64(3*i) + g.random.Int64N(8)}, &g.inputs[topic][i%2]
				*log = append(*log, record.In{Value: fmt.Appendf(nil, `{"k":%d,"%s":%d}`, row.k, topic, row.n), TimestampMs: 1000 * (1000 + row.n), Offset: int64(len(*log))})
				sides[side] = append(sides[side], row)
			}
			names = append(names, g.add("", fmt.Sprintf("source: {topic: %s, columns: {k: int64, %[1]s: int64}}", topic)))
		}
		from := g.random.Int64N(60) - 40
		to, kind := from+g.random.Int64N(25)-1, g.anyJoinType()
		joined := g.step(&join.Join{By: []string{"k"}, Type: kind, Earliest: new(time.Duration(from) * time.Second), Within: new(time.Duration(to) * time.Second)}, names...)
		counted := g.step(&aggregate.Aggregate{By: []string{"l", "r"}, Values: []op.Assignment{{Name: "n", Expression: "count()"}}, Window: &op.Window{Size: time.Second}}, joined)
		g.step(&sink.Sink{Topic: "out"}, g.project(counted, false, "l=l", "r=r", "n=n"))
		c := newCluster(t, g.random, g.compile(plan.Fail), g.inputs, 3, 1<<20)
		defer c.close()
		if g.random.IntN(2) == 0 {
			c.budget = tinyBudget(t)
		}
		c.stumble(300, 4)
		c.settle(4)
		c.startEpoch(true)
		c.stumbleThroughDrain()
		c.collect()
		counts := map[pair]int{}
		pairUp(sides[0], sides[1], kind, func(l, r pair) bool { return l.k == r.k && r.n-l.n >= from && r.n-l.n <= to }, func(l, r *pair) {
			times := pair{none, none}
			if l != nil {
				times.k = l.n
			}
			if r != nil {
				times.n = r.n
			}
			counts[times]++
		})
		var want []string
		for times, count := range counts {
			want = append(want, fmt.Sprintf(`- {"l":%s,"r":%s,"n":%d}`, spellCell(times.k), spellCell(times.n), count))
		}
		require.ElementsMatch(t, want, committed{Output: c.earlier.output}.lines("out"))
		require.Zero(t, c.earlier.counts.Late)
	})
}

// No batch that the second join is given makes too much, but all that the first makes of one does.
func TestJoinsInOnePartitionDoNotMultiplyTheWorkOfACall(t *testing.T) {
	j := start(t, planOf(t, "fail", `
  a: {source: {topic: a, columns: {k: int64}}}
  b: {source: {topic: b, columns: {k: int64}}}
  c: {source: {topic: c, columns: {k: int64, pad: string}}}
  ab: {from: [a, b], join: {by: [k]}}
  abc: {from: [ab, c], join: {by: [k]}}
  out: {from: abc, sink: {topic: out}}`))
	j.env.Step, j.env.KeepsClock = time.Hour, true
	j.crash()
	arrive := func(topic, row string, count int) {
		for _, r := range j.send(topic, slices.Repeat([]string{row}, count)...).commit().Output {
			_, err := j.Receive(t.Context(), r.Topic, []record.In{{Value: r.Value}}, exchange.NoEpoch)
			require.NoError(t, err)
		}
	}
	clear(j.env.Limits)
	arrive("c", `{"k":1,"pad":"`+strings.Repeat("x", 1000)+`"}`, 2)
	arrive("b", `{"k":1}`, 1000)
	arrive("a", `{"k":1}`, 50)
	require.Less(t, j.BufferedBytes(), 48<<20)
	written := j.commit().Counts.Written
	for j.IsBehind() {
		require.NoError(t, j.CatchUp(t.Context()))
		written += j.commit().Counts.Written
	}
	require.EqualValues(t, 50*1000*2, written)
}

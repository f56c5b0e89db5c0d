package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

const latestByID = `
  in: {source: {topic: in, partitioned_by: [id], columns: {id: int64, x: int64}}}
  latest: {from: in, aggregate: {by: [id], values: {x: last(x)}}}
  plain: {from: latest, sink: {topic: plain}}`

// scaledSink is a sink of a table that has lost its key, so that it keeps what it has sent.
func scaledSink(condition, formula string) string {
	return latestByID + fmt.Sprintf(`
  some: {from: latest, filter: %q}
  scaled: {from: some, derive: {id: id + 100, y: %q}}
  out: {from: scaled, sink: {topic: out, key: [id]}}`, condition, formula)
}

func (c *cluster) deploy(next *plan.Plan, repartitions int) {
	for _, m := range c.members {
		if m.committed.writer == nil {
			m.committed.writer = c.plan
		}
		for epoch, saved := range m.epochs {
			if saved.writer == nil {
				saved.writer = c.plan
			}
			m.epochs[epoch] = saved
		}
	}
	c.plan = next
	for _, topic := range next.Repartitions {
		if c.logs[topic] == nil {
			c.logs[topic] = make([][]record.In, repartitions)
		}
	}
	for _, m := range c.members {
		c.reload(m)
	}
}

// lastByKey is for a topic in which one partition writes each key.
func (c *cluster) lastByKey(topic string) map[string]string {
	return c.writeOver(map[string]string{}, topic)
}

// writeOver applies the output to rows that the topic already has.
func (c *cluster) writeOver(rows map[string]string, topic string) map[string]string {
	for _, m := range c.members {
		for _, r := range m.committed.output {
			if r.Topic == topic && r.Value == nil {
				delete(rows, string(r.Key))
			} else if r.Topic == topic {
				rows[string(r.Key)] = string(r.Value)
			}
		}
	}
	return rows
}

func (c *cluster) countOutput(topic string) (count int) {
	for _, m := range c.members {
		count += len(committed{Output: m.committed.output}.records(topic))
	}
	return count
}

func TestADeployRefillsATablesSink(t *testing.T) {
	const rows, partitions = 5000, 2
	inputs := make([][]record.In, partitions)
	for id := range rows {
		log := &inputs[id%partitions]
		*log = append(*log, record.In{Value: fmt.Appendf(nil, `{"id":%d,"x":%d}`, id, id%10), Offset: int64(len(*log))})
	}
	expect := func(least, factor int) map[string]string {
		want := map[string]string{}
		for id := range rows {
			if x := id % 10; x >= least {
				want[fmt.Sprint(id+100)] = fmt.Sprintf(`{"id":%d,"x":%d,"y":%d}`, id+100, x, x*factor)
			}
		}
		return want
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := newCluster(t, rand.New(rand.NewPCG(seed, 1)), planOf(t, "fail", latestByID), map[string][][]record.In{"in": inputs}, partitions, 0)
			if seed%2 == 1 {
				dir := t.TempDir()
				disk, err := pebblespill.Open(dir, 1<<20, nil)
				require.NoError(t, err)
				defer disk.Close()
				c.budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
			}
			c.settle(2000)
			c.step = time.Nanosecond
			plain := c.countOutput("plain")
			for _, v := range []struct{ least, factor int }{{3, 2}, {3, 5}, {6, 5}, {1, 5}} {
				c.deploy(planOf(t, "fail", scaledSink(fmt.Sprint("x >= ", v.least), fmt.Sprint("x * ", v.factor))), partitions)
				for _, m := range c.members {
					require.True(t, m.IsBehind())
					require.NoError(t, m.CatchUp(t.Context()))
					c.commit(m)
					require.NotEmpty(t, m.Clock().Refills, "one step is not all of it")
					c.reload(m)
				}
				c.complete = nil
				c.stumble(30, 100)
				c.startEpoch(false)
				c.settle(2000)
				require.Equal(t, expect(v.least, v.factor), c.lastByKey("out"))
				require.Equal(t, plain, c.countOutput("plain"))
			}
		})
	}
}

func TestAnUnchangedTableIsNotRefilled(t *testing.T) {
	nodes := scaledSink("x > 0", "x * 2")
	j := start(t, planOf(t, "fail", nodes))
	j.send("in", `{"id":1,"x":1}`).commit()
	renamed := strings.NewReplacer("latest: {", "newest: {renamed_from: latest, ", "from: latest", "from: newest", "out: {", "written: {renamed_from: out, ").Replace(nodes)
	require.NoError(t, j.redeploy(planOf(t, "fail", renamed)))
	require.False(t, j.IsBehind())
}

func TestARefillLeavesAFiltersOwnSinkItsTombstones(t *testing.T) {
	nodes := func(condition string) string {
		return latestByID + `
  some: {from: latest, filter: "` + condition + `"}
  passed: {from: some, sink: {topic: passed}}
  events: {from: some, sink: {topic: events, changes: debezium}}`
	}
	j := start(t, planOf(t, "fail", nodes("x > 0")))
	j.send("in", `{"id":1,"x":1}`).commit()
	require.NoError(t, j.redeploy(planOf(t, "fail", nodes("x > 5"))))
	require.NoError(t, j.CatchUp(t.Context()))
	refilled := j.commit()
	require.Len(t, refilled.Output, 1)
	require.Contains(t, refilled.lines("events")[0], `"op":"d"`)
	require.Equal(t, []string{"1 -"}, j.send("in", `{"id":1,"x":2}`).commit().lines("passed"))
}

func TestANewFilterRemovesKeysThatWereSentBeforeIt(t *testing.T) {
	const some = "some: {from: latest, filter: x > 0}\n  "
	behind := func(nodes string) string {
		return strings.Replace(latestByID, "plain: {from: latest,", nodes+"plain: {from: some,", 1)
	}
	const passed = "passed: {from: some, sink: {topic: passed}}\n  "
	for name, c := range map[string]struct{ before, after string }{
		"new":           {latestByID, behind(some)},
		"behind others": {latestByID, behind("first: {from: latest, filter: x > 0}\n  some: {from: first, filter: x < 100}\n  ")},
		"moved":         {latestByID + "\n  " + some + passed, behind(some + passed)},
		"on a new value": {
			latestByID, strings.Replace(behind("some: {from: latest, filter: x / n > 0}\n  "), "{x: last(x)}", "{x: last(x), n: count()}", 1),
		},
	} {
		j := start(t, planOf(t, "fail", c.before))
		j.send("in", `{"id":1,"x":10}`, `{"id":2,"x":0}`).commit()
		require.NoError(t, j.redeploy(planOf(t, "fail", c.after)))
		require.NoError(t, j.CatchUp(t.Context()), name)
		require.Empty(t, j.commit().Output, name)
		j.crash()
		require.False(t, j.IsBehind(), name)
		require.Equal(t, []string{"1 -", "2 -"}, j.send("in", `{"id":1,"x":0}`, `{"id":2,"x":-1}`, `{"id":3,"x":0}`).commit().lines("plain"), name)
	}
}

func TestANewTopicLearnsNoKeyThatItsFilterDrops(t *testing.T) {
	j := start(t, planOf(t, "fail", latestByID))
	j.send("in", `{"id":1,"x":0}`).commit()
	require.NoError(t, j.redeploy(planOf(t, "fail", latestByID+"\n  some: {from: latest, filter: x > 0}\n  shared: {from: some, sink: {topic: shared}}")))
	require.NoError(t, j.CatchUp(t.Context()))
	require.Empty(t, j.send("in", `{"id":1,"x":0}`).commit().lines("shared"))
}

func TestADeployOverATableIsJudged(t *testing.T) {
	const two = latestByID + `
  first: {from: in, aggregate: {by: [id], values: {x: first(x)}}}`
	const windows = `
  in: {source: {topic: in, partitioned_by: [id], event_time: at, columns: {id: int64, at: timestamp}}}
  hourly: {from: in, aggregate: {by: [id], window: {tumble: 1h, emit: updates}, values: {n: count()}}}
  plain: {from: hourly, sink: {topic: plain}}`
	sinkOf := func(from string) string {
		return "\n  out: {from: " + from + ", sink: {topic: out, changes: debezium}}"
	}
	merged := func(inputs string) string {
		return two + "\n  both: {from: [" + inputs + "], merge: {}}" + sinkOf("both")
	}
	for name, c := range map[string]struct {
		before, after, setting string
		outcome                plan.Outcome
		reason                 string
	}{
		"added":               {before: two, after: two + sinkOf("latest"), outcome: plan.Refilled},
		"the same":            {before: two + sinkOf("latest"), after: two + sinkOf("latest"), outcome: plan.Keeps},
		"over a new table":    {before: latestByID, after: two + sinkOf("first"), outcome: plan.StartsEmpty},
		"over closed windows": {before: windows, after: windows + sinkOf("hourly"), outcome: plan.Refused, reason: "closed windows"},
		"another holder":      {before: two + sinkOf("latest"), after: two + sinkOf("first"), outcome: plan.Refused, reason: "drop_state: [out]"},
		"a reordered merge":   {before: merged("latest, first"), after: merged("first, latest"), outcome: plan.Refused, reason: "never be removed"},
		"removed":             {before: two + sinkOf("latest"), after: two, outcome: plan.Refused, reason: "drop_state: [out]"},
		"dropped":             {before: two + sinkOf("latest"), after: two, setting: "drop_state: [out]", outcome: plan.Dropped},
		"no longer held back": {
			before: two + "\n  out: {from: latest, sink: {topic: out, emit: epochs}}", after: two + "\n  out: {from: latest, sink: {topic: out}}",
			outcome: plan.Refused, reason: "`cut`",
		},
		"no longer netted": {before: two + sinkOf("latest"), after: two + "\n  out: {from: latest, sink: {topic: out}}"},
	} {
		t.Run(name, func(t *testing.T) {
			before, after, fits := planOf(t, "fail", c.before), planOf(t, "fail", c.after, c.setting), plan.Fits{}
			fits.Add(after, before.Shapes(), plan.Lineage{}, progress.Clock{}, 0)
			var out plan.Fit
			for _, fit := range fits.List(after) {
				require.NotContains(t, fit.Node+strings.Join(fit.Reasons, ""), ":rows")
				if fit.Node == "out" {
					out = fit
				}
			}
			require.Equal(t, c.outcome, out.Outcome)
			flow, err := exec.Open(after, exec.Environment{})
			require.NoError(t, err)
			if err = flow.Load(t.Context(), before.Shapes(), progress.Clock{}, nil); c.outcome == plan.Refused {
				require.ErrorContains(t, err, c.reason)
			} else {
				require.NoError(t, err)
			}
		})
	}
}

func TestADroppedSinkCannotBeginAgain(t *testing.T) {
	with := planOf(t, "fail", scaledSink("x > 0", "x"))
	require.ErrorContains(t, with.CheckLineage(plan.Lineage{Dropped: []string{"out"}}, nil), `dropped the state of node "out"`)
}

func TestOnlyAChangeBehindARepartitionCannotRoll(t *testing.T) {
	nodes := func(before, after string) *plan.Plan {
		return planOf(t, "fail", latestByID+`
  near: {from: latest, derive: {y: `+before+`}}
  moved: {from: near, repartition: {by: [x]}}
  far: {from: moved, derive: {z: `+after+`}}
  out: {from: far, sink: {topic: out}}`)
	}
	old := nodes("x + 1", "x + 1")
	clock := start(t, old).Clock()
	require.Empty(t, nodes("x + 2", "x + 1").RefillsRemotely(old.Shapes(), clock))
	require.Equal(t, "out", nodes("x + 1", "x + 2").RefillsRemotely(old.Shapes(), clock))
}

func TestAnEpochEndsThoughItsSinkNeedsManySteps(t *testing.T) {
	j := start(t, planOf(t, "skip", `
  in: {source: {topic: in, partitioned_by: [k], columns: {k: int64, id: int64}}}
  counts: {from: in, aggregate: {by: [k, id], values: {n: count()}}}
  out: {from: counts, sink: {topic: out, key: [k], emit: epochs}}`))
	const rows = 6000
	var texts []string
	for id := range rows {
		texts = append(texts, fmt.Sprintf(`{"k":%d,"id":%d}`, id/3, id))
	}
	require.Empty(t, j.send("in", texts...).commit().Output)
	j.env.Step = time.Nanosecond
	j.crash()
	sent, bad, isAligned := 0, int64(0), false
	for commits := 0; !isAligned; commits++ {
		require.Less(t, commits, 10)
		sealed := j.sealFor(exec.Sealing{Epoch: 1})
		sent, bad, isAligned = sent+len(sealed.Output), bad+sealed.Nodes["out"].Bad, sealed.Aligned
		require.NotContains(t, sealed.Nodes, "out:rows")
	}
	require.Equal(t, rows/3, sent)
	require.EqualValues(t, rows-rows/3, bad)
}

func TestARefillDoesNotBringBackARowThatIsHalfRemoved(t *testing.T) {
	nodes := func(formula string) string {
		return `
  l: {source: {topic: l, changes: upsert, primary_key: [id], columns: {id: int64, k: int64}}}
  r: {source: {topic: r, changes: upsert, primary_key: [k], columns: {k: int64, pad: string}}}
  both: {from: [l, r], join: {by: [k]}}
  sized: {from: both, derive: {size: ` + formula + `}}
  few: {from: sized, select: [id, k, size]}
  out: {from: few, sink: {topic: out}}`
	}
	c := joinCluster(t, nodes("len(pad)"), nil)
	const rows = 200
	for id := range rows {
		c.addTo("l", values(fmt.Sprintf(`{"id":%d,"k":1}`, id))...)
	}
	c.addTo("r", values(`{"k":1,"pad":"`+strings.Repeat("x", 100_000)+`"}`)...)
	c.settle(rows)
	require.Len(t, c.lastByKey("out"), rows)
	c.addTo("r", record.In{Key: []byte("1")})
	c.stopAmongPairs()
	c.commit(c.members[0])
	c.deploy(planOf(t, "fail", nodes("len(pad) + 1")), 1)
	c.settle(rows)
	require.Empty(t, c.lastByKey("out"))
}

func TestAnInnerNodeIsKnownByItsOwnersName(t *testing.T) {
	j := start(t, planOf(t, "dead_letter", `
  in: {source: {topic: in, changes: upsert, primary_key: [id], columns: {id: int64}}, private: true}
  out: {from: in, sink: {topic: out}}`))
	sealed := j.send("in", `{"id":1}`, `{"id":"x"}`).commit()
	require.Equal(t, "in", headersOf(sealed.records(deadLetters)[0])["varve-node"])
	require.Len(t, sealed.Nodes, 2)
	in := sealed.Nodes["in"]
	require.Equal(t, []int64{2, 1, 1, 1}, []int64{in.In, in.Out, in.Bad, sealed.Nodes["out"].In})
	require.Equal(t, []string{`{"id":1}`}, j.dump("out"))
	copied, err := j.plan.Catalog("out")
	require.NoError(t, err)
	require.False(t, copied.Shown[0].Queryable, "it has a private node's rows")
}

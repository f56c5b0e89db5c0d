package engine_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/over"
	"github.com/varve-stream/varve/internal/engine/pipeline"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

const (
	readingsTable  = "columns: {id: int64, a: int64, k: int64, o: int64, s: bytes}, changes: upsert, primary_key: [id]"
	readingsStream = "columns: {id: int64, a: int64, k: int64, o: int64, s: bytes}"
	readingsInTime = "columns: {id: int64, a: int64, k: int64, o: timestamp(s), s: bytes}, event_time: {column: o, lateness: 5s}"
)

// pacedOver takes few rows in a step, unless that is zero, so that small partitions are left in the middle too.
type pacedOver struct {
	over.Over
	stepRows int
}

func (p *pacedOver) Plan(in []op.Edge, report op.Reporter) op.Props {
	props := p.Over.Plan(in, report)
	props.StepRows = p.stepRows
	return props
}

// plan runs the step as the node "over", after a derive.
func (m overModel) plan(t *testing.T, source, derive string, edits ...func(*plan.Definition)) *plan.Plan {
	names := []string{"id"}
	for _, c := range m.Calls {
		names = append(names, c.Name)
	}
	text := fmt.Sprintf(`name: job
on_error: dead_letter
nodes:
  in: {source: {topic: in, %s}}
  derived: {from: in, derive: {%s}}
  over: {from: derived, select: [id]}
  results: {from: over, select: [%s]}
  out: {from: results, sink: {topic: out, changes: debezium}}`, source, derive, strings.Join(names, ", "))
	compiled, err := pipeline.Compile("job.yaml", []byte(text), func(d *plan.Definition) {
		d.Nodes[2].Step = &pacedOver{*m.Over, m.stepRows}
		for _, edit := range edits {
			edit(d)
		}
	})
	require.NoError(t, err)
	return compiled
}

func (m overModel) record(r reading) record.In {
	order := base64.StdEncoding.EncodeToString(op.AppendOrdered(nil, m.place(r)))
	return record.In{
		Key: fmt.Appendf(nil, `{"id":%d}`, r.id), TimestampMs: 1e12,
		Value: fmt.Appendf(nil, `{"id":%d,"a":%s,"k":%s,"o":%s,"s":%q}`, r.id, spellCell(r.a), spellCell(r.k), spellCell(r.o), order),
	}
}

// overRun is a random step over random input.
type overRun struct {
	overModel
	source string
	// rows has the reading of each record in logs.
	logs [][]record.In
	rows [][]reading
}

func newOverRun(random *rand.Rand, source string) *overRun {
	partitions := pickOne(random, 1, 3)
	r := &overRun{overModel: randomOver(random, source == readingsInTime), source: source, logs: make([][]record.In, partitions), rows: make([][]reading, partitions)}
	if !r.InTime {
		r.stepRows = pickOne(random, 0, 7)
	}
	keys, places, ids := pickOne[int64](random, 1, 2, 9), pickOne[int64](random, 4, 40, 150), pickOne(random, 10, 120, 120)
	for i := range int64(240) {
		row := reading{id: int(i), a: random.Int64N(7) - 1, k: random.Int64N(keys) - 1, o: random.Int64N(places) - 1}
		switch source {
		case readingsTable:
			row.id = random.IntN(ids)
		case readingsInTime:
			row.o = 1000 + i*places/100 + random.Int64N(4)
		}
		partition := row.id % partitions
		next := r.record(row)
		next.Offset = int64(len(r.logs[partition]))
		const nullLast = math.MaxInt64
		row.tie = map[string][]int64{
			readingsTable: {row.a & nullLast, row.k & nullLast, row.o & nullLast, int64(row.id)}, readingsStream: {row.a & nullLast, int64(row.id)},
			readingsInTime: {int64(partition), next.Offset},
		}[source]
		if source == readingsTable && random.IntN(5) == 0 {
			next.Value = nil
		}
		r.logs[partition], r.rows[partition] = append(r.logs[partition], next), append(r.rows[partition], row)
	}
	return r
}

// upTo returns the rows that some records of each partition leave.
func (r *overRun) upTo(offset func(partition int) int) []reading {
	rows := map[int]reading{}
	for partition := range r.rows {
		for i, row := range r.rows[partition][:offset(partition)] {
			if rows[row.id] = row; r.logs[partition][i].Value == nil {
				delete(rows, row.id)
			}
		}
	}
	return slices.Collect(maps.Values(rows))
}

// lookUpAll asks each running partition for the results of all its keys.
func (r *overRun) lookUpAll(c *cluster) map[string]int {
	described, err := c.plan.Catalog("over")
	require.NoError(c.t, err)
	shown, found := op.NamesIn(c.plan.Named("results").Out.Columns), map[string]int{}
	for _, m := range c.members {
		keys := map[string][]byte{}
		require.NoError(c.t, m.view.EachKey(c.t.Context(), described, []string{""}, func(key []byte) { keys[string(key)] = slices.Clone(key) }))
		_, err := m.view.Read(c.t.Context(), described, []string{""}, slices.Collect(maps.Values(keys)), func(_ string, rows *columnar.Batch) error {
			schema := shown.Of(rows.Schema)
			for row := range rows.Rows {
				found[string(jsoncodec.NewEncoder(schema).AppendRow(nil, op.Pick(rows, schema.Names()), row))]++
			}
			return nil
		})
		require.NoError(c.t, err)
	}
	return found
}

func forEachOverRun(t *testing.T, count uint64, sources []string, test func(*testing.T, *rand.Rand, *overRun)) {
	first := uint64(0)
	if *onlySeed >= 0 {
		first, count = uint64(*onlySeed), 1
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 20))
			r := newOverRun(random, pickOne(random, sources...))
			defer func() {
				if t.Failed() {
					t.Logf("replay with -seed %d: %+v", seed, r.Over)
				}
			}()
			test(t, random, r)
		})
	}
}

// spellResults spells whole floats as the model does.
func spellResults(rows map[string]int) map[string]int {
	spelt := map[string]int{}
	for row, count := range rows {
		spelt[strings.NewReplacer(".0,", ",", ".0}", "}").Replace(row)] = count
	}
	return spelt
}

func TestWindowFunctionsEqualTheirDefinitionsThroughCrashesPagingAndRescales(t *testing.T) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	forEachOverRun(t, *seedCount/2, []string{readingsTable, readingsStream, readingsInTime, readingsInTime}, func(t *testing.T, random *rand.Rand, r *overRun) {
		c := newCluster(t, random, r.plan(t, r.source, "a: a"), map[string][][]record.In{"in": r.logs}, pickOne(random, 1, 3), 1<<20)
		defer c.close()
		c.step, c.queried = pickOne(random, 0, time.Nanosecond), true
		if random.IntN(2) == 0 {
			c.budget = &spill.Budget{Limit: pickOne[int64](random, 1, 4000), Dir: dir, NewStore: disk.NewStore}
		}
		for _, m := range c.members {
			c.reload(m)
		}
		largestBatch := pickOne(random, 4, 20)
		if c.stumble(150, largestBatch); random.IntN(3) == 0 {
			c.rescale(pickOne(random, 2, 5))
			c.queried = true
			for _, m := range c.members {
				c.reload(m)
			}
		}
		c.stumble(100, largestBatch)
		c.settle(largestBatch)
		c.startEpoch(true)
		c.stumbleThroughDrain()
		want := r.results(r.upTo(func(partition int) int { return len(r.rows[partition]) }))
		if !r.InTime {
			require.Equal(t, want, spellResults(r.lookUpAll(c)))
		}
		c.collect()
		require.Equal(t, want, spellResults(applyEvents(t, committed{Output: c.earlier.output}.records("out"))))
		require.Zero(t, c.earlier.counts.Late+c.earlier.counts.Bad)
	})
}

func TestWindowFunctionsOfATableFollowEachSmallCommit(t *testing.T) {
	forEachOverRun(t, *seedCount, []string{readingsTable}, func(t *testing.T, random *rand.Rand, r *overRun) {
		// Only a large partition is computed in part, and one call's changes make the others look further.
		r.By, r.Calls = pickOne(random, nil, nil, r.By), r.Calls[:pickOne(random, 1, 1, len(r.Calls))]
		if frame := &r.Calls[0].Frame; random.IntN(3) == 0 {
			frame.Start = fromTheStart.Start
		}
		r.logs, r.rows = [][]record.In{slices.Concat(r.logs...)}, [][]reading{slices.Concat(r.rows...)}
		c := newCluster(t, random, r.plan(t, r.source, "a: a"), map[string][][]record.In{"in": r.logs}, 1, 1<<20)
		m := c.members[0]
		for commits := 1; m.offsets["in"] < len(r.logs[0]); commits++ {
			c.feed(m, "in", 1+random.IntN(4))
			c.commit(m)
			if commits%16 == 0 {
				c.startEpoch(false)
				c.stumbleThroughDrain()
				require.Equal(t, r.results(r.upTo(func(int) int { return m.offsets["in"] })), spellResults(applyEvents(t, m.committed.output)))
			}
			for _, topic := range c.plan.Repartitions {
				c.feed(m, topic, math.MaxInt)
			}
		}
	})
}

func TestADeployRefillsWindowFunctionsAndWhatFollowsThem(t *testing.T) {
	forEachOverRun(t, *seedCount/8, []string{readingsTable}, func(t *testing.T, random *rand.Rand, r *overRun) {
		c := newCluster(t, random, r.plan(t, r.source, "a: a % 2"), map[string][][]record.In{"in": r.logs}, 3, 1<<20)
		c.settle(20)
		c.deploy(r.plan(t, r.source, "a: a"), 3)
		c.settle(20)
		c.startEpoch(false)
		c.stumbleThroughDrain()
		c.collect()
		require.Equal(t, r.results(r.upTo(func(partition int) int { return len(r.rows[partition]) })), spellResults(applyEvents(t, c.earlier.output)))
	})
}

func back(unit over.Unit, offset int64) over.Frame {
	return over.Frame{Unit: unit, Start: over.Bound{Offset: big.NewRat(offset, 1)}}
}

var fromTheStart = over.Frame{Start: over.Bound{Unbounded: true}}

func overKey(inTime bool, calls ...over.Call) overModel {
	for i := range calls {
		calls[i].Name, calls[i].Argument = fmt.Sprint("f", i), "a"
	}
	return overModel{Over: &over.Over{By: []string{"k"}, Order: "s", Along: "o", InTime: inTime, Calls: calls}}
}

func (m overModel) send(j *job, rows ...reading) committed {
	for _, r := range rows {
		require.NoError(j.t, j.process("in", m.record(r)))
	}
	return j.commit()
}

func TestOnlyTheRowsWhoseResultsChangeAreEmittedAndStored(t *testing.T) {
	m := overKey(false, over.Call{Function: "lag", N: 1}, over.Call{Function: "rank"}, over.Call{Function: "sum", Frame: back(over.Rows, 2)})
	j := start(t, m.plan(t, strings.Replace(readingsTable, "[id]", "[k, id], partitioned_by: [k]", 1), "id: id"))
	var rows []reading
	for id := range 500 {
		rows = append(rows, reading{id: id, a: int64(id), o: int64(id)})
	}
	m.send(j, rows...)
	j.crash()
	require.EqualValues(t, 3, m.send(j, reading{id: 200, a: 7, o: 200}).Nodes["over"].Out)
	require.EqualValues(t, 1, m.send(j, reading{id: 500, a: 7, o: 500}).Nodes["over"].Out)
	require.Zero(t, m.send(j, rows[100]).ChangedRows)
}

func TestOneRowsChangeIsSpreadOverCommitsAndOutlivesCrashes(t *testing.T) {
	const count = 10 * op.BatchRows
	m := overKey(false, over.Call{Function: "row_number"})
	j := start(t, m.plan(t, strings.Replace(readingsTable, "[id]", "[k, id], partitioned_by: [k]", 1), "id: id"))
	rows, want := []reading{}, map[string]int{`{"id":0,"f0":1}`: 1}
	for id := 1; id <= count; id++ {
		rows, want[fmt.Sprintf(`{"id":%d,"f0":%d}`, id, id+1)] = append(rows, reading{id: id, o: int64(id)}), 1
	}
	sent := m.send(j, rows...).Output
	j.env.Step = time.Nanosecond
	j.crash()
	for commits, sealed := 0, m.send(j, reading{}); ; commits++ {
		require.LessOrEqual(t, max(sealed.Nodes["over"].Out, int64(sealed.ChangedRows)/3), int64(3*op.BatchRows))
		if sent = append(sent, sealed.Output...); sealed.Aligned {
			break
		}
		if commits < 3 {
			j.crash()
		}
		sealed = j.sealFor(exec.Sealing{Epoch: 1})
	}
	require.Equal(t, want, applyEvents(t, sent))
	require.Len(t, sent, 2*count+1)
}

func TestRowsMayLeaveWhileAChangeIsBeingSpread(t *testing.T) {
	forEachOverRun(t, *seedCount/4, []string{readingsTable}, func(t *testing.T, random *rand.Rand, r *overRun) {
		r.By, r.stepRows = []string{"k"}, 7
		compiled := r.plan(t, readingsStream+", partitioned_by: [k]", "id: id", func(d *plan.Definition) {
			d.Nodes[1].Step = &aggregate.Aggregate{By: []string{"k", "id"}, TTL: time.Minute, Values: []op.Assignment{
				{Name: "a", Expression: "max(a)"}, {Name: "o", Expression: "max(o)"}, {Name: "s", Expression: "max(s)"},
			}}
		})
		j, wall, sent, kept := start(t, compiled), time.Unix(2e9, 0), []record.Out{}, []reading{}
		j.env.Now = func() time.Time { return wall }
		j.crash()
		// Row i expires at second 60 + i/4, whatever the window functions are doing.
		for id, row := range slices.Concat(r.rows...)[:100] {
			row.id, row.k, wall = id, 0, time.Unix(2e9+int64(id/4), 0)
			row.tie = []int64{row.a & math.MaxInt64, row.o & math.MaxInt64, int64(id)}
			if sent = append(sent, r.send(j, row).Output...); id >= 40 {
				kept = append(kept, row)
			}
		}
		j.env.Step = time.Nanosecond
		j.crash()
		for second := range int64(10) {
			wall = time.Unix(2e9+60+second, 0)
			for range random.IntN(6) {
				require.NoError(t, j.CatchUp(t.Context()))
			}
			if sent = append(sent, j.commit().Output...); random.IntN(3) == 0 {
				j.crash()
			}
		}
		for isAligned := false; !isAligned; {
			sealed := j.sealFor(exec.Sealing{Epoch: 1})
			sent, isAligned = append(sent, sealed.Output...), sealed.Aligned
		}
		require.Equal(t, r.results(kept), spellResults(applyEvents(t, committed{Output: sent}.records("out"))))
	})
}

func TestInTimeAKeyKeepsOnlyWhatLaterRowsNeed(t *testing.T) {
	for name, test := range map[string]struct {
		call       over.Call
		rows, keys int
	}{
		"lag":     {over.Call{Function: "lag", N: 2}, 2, 1},
		"rows":    {over.Call{Function: "avg", Frame: back(over.Rows, 5)}, 5, 1},
		"groups":  {over.Call{Function: "sum", Frame: back(over.Groups, 2)}, 4, 1},
		"range":   {over.Call{Function: "max", Frame: back(over.Range, int64(time.Minute))}, 0, 0},
		"running": {over.Call{Function: "max", Frame: fromTheStart}, 0, 1},
		"rank":    {over.Call{Function: "rank"}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			m := overKey(true, test.call)
			j := start(t, m.plan(t, readingsInTime+", partitioned_by: [k]", "id: id"))
			for id := range 200 {
				m.send(j, reading{id: id, a: int64(id), o: int64(id / 2)})
			}
			require.NoError(t, j.AdvanceEventTime(t.Context(), int64(time.Hour)))
			j.commit()
			j.crash()
			state := strings.Join(j.dump("over"), "\n")
			require.Equal(t, test.rows, strings.Count(state, `"__state":"rows"`))
			require.Equal(t, test.rows+test.keys, strings.Count(state, `"__state"`))
			require.Len(t, m.send(j, reading{id: 200, o: 3000}).records(lateRows), 1)
		})
	}
}

func TestARowWhoseSumDoesNotFitIsABadOne(t *testing.T) {
	rows := []reading{{id: 1, a: math.MaxInt64, o: 1}, {id: 2, a: 1, o: 2}, {id: 3, a: 2, o: 3}}
	want := map[string]int{`{"id":1,"f0":9223372036854775807}`: 1, `{"id":3,"f0":3}`: 1}
	for _, source := range []string{readingsInTime, readingsStream} {
		m := overKey(source == readingsInTime, over.Call{Function: "sum", Frame: back(over.Rows, 1)})
		j := start(t, m.plan(t, source+", partitioned_by: [k]", "id: id"))
		sent := m.send(j, append(rows, reading{id: 4, k: 1, a: none, o: 100})...)
		if !m.InTime {
			want[`{"id":4,"f0":null}`] = 1
		}
		require.Equal(t, want, applyEvents(t, sent.records("out")))
		require.Len(t, sent.records(deadLetters), 1)
		require.Contains(t, headersOf(sent.records(deadLetters)[0])["varve-error"], "the sum does not fit in int64")
	}
}

func TestWindowFunctionsTakeMorePeersThanABatchHolds(t *testing.T) {
	const count = 2*op.BatchRows + 1
	for _, source := range []string{readingsInTime, readingsStream} {
		m := overKey(source == readingsInTime, over.Call{Function: "sum", Frame: back(over.Groups, 1)}, over.Call{Function: "lag", N: 1})
		rows, want := []reading{{id: count, k: 1, a: none, o: 100}}, map[string]int{}
		for id := range count {
			rows = slices.Insert(rows, id, reading{id: id, a: int64(id)})
			want[fmt.Sprintf(`{"id":%d,"f0":%d,"f1":%s}`, id, count*(count-1)/2, spellCell(int64(id-1)))] = 1
		}
		got := applyEvents(t, m.send(start(t, m.plan(t, source+", partitioned_by: [k]", "id: id")), rows...).records("out"))
		delete(got, fmt.Sprintf(`{"id":%d,"f0":null,"f1":null}`, count)) // it only moves the watermark
		require.Equal(t, want, got)
	}
}

func TestAListHasItsFramesItemsInTheirRowsOrder(t *testing.T) {
	m := overKey(false, over.Call{Function: accumulator.List, Frame: back(over.Rows, 1)})
	m.Calls[0].Argument = "pair"
	j := start(t, m.plan(t, "columns: {id: int64, k: int64, o: int64, s: bytes, pair: 'struct<key: bytes, item: int64>'}, partitioned_by: [k]", "id: id"))
	for id, pair := range []string{`null`, `{"key":"","item":9}`, `{"key":"","item":3}`, `{"key":"","item":null}`, `null`} {
		r := m.record(reading{id: id, o: int64(id)})
		j.send("in", strings.TrimSuffix(string(r.Value), "}")+`,"pair":`+pair+"}")
	}
	want := map[string]int{`{"id":0,"f0":null}`: 1, `{"id":1,"f0":[9]}`: 1, `{"id":2,"f0":[9,3]}`: 1, `{"id":3,"f0":[3,null]}`: 1, `{"id":4,"f0":[null]}`: 1}
	require.Equal(t, want, applyEvents(t, j.commit().records("out")))
}

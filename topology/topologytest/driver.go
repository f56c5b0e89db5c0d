// Package topologytest runs a job inside a test, with no broker and no sleeps.
//
// The driver has one partition of every topic, and two clocks that move only
// when told. It runs the same engine as a member, and keeps any schemas to itself.
package topologytest

import (
	"crypto/rand"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/topology"
)

// Driver is a running job. Its methods fail the test when the job would stop.
type Driver struct {
	t    testing.TB
	plan *plan.Plan
	flow *exec.Partition
	now  time.Time

	// inputs is every record sent, in order, and output every record committed.
	inputs    []input
	offsets   map[string]int64
	output    map[string][]record.Out
	committed Epoch
	epochs    int64
	// deployed says that the committed state is another plan's.
	deployed bool
	fence    scope.Fence
	registry codec.Scratch
	budget   *spill.Budget
}

type input struct {
	topic string
	record.In
}

// Epoch is a job's state, and the input that gave it.
type Epoch struct {
	state  map[string][]byte
	plan   *plan.Plan
	clock  progress.Clock
	inputs int
}

// budget is nil, except when this package's own tests are run again with state on disk.
var budget *spill.Budget

// New builds the job and starts it, with the wall clock at the real time.
func New(t testing.TB, job *topology.Builder) *Driver {
	t.Helper()
	d := &Driver{t: t, now: time.Now().UTC().Truncate(time.Second), offsets: map[string]int64{}, output: map[string][]record.Out{}}
	d.fence.Job, d.budget = rand.Text(), budget
	d.Redeploy(job)
	return d
}

func (d *Driver) must(err error) {
	if err != nil {
		d.t.Helper()
		d.t.Fatal(err)
	}
}

// Send gives the job rows on one of its input topics. A row is a [Record], or a struct, which
// is written in the source's format. Nothing is committed until output or state is read.
func (d *Driver) Send(topic string, rows ...any) {
	d.t.Helper()
	if !slices.Contains(d.plan.Inputs, topic) {
		d.t.Fatalf("the job does not read topic %q: it reads %q", topic, d.plan.Inputs)
	}
	d.loadTablesFor(topic)
	sent := len(d.inputs)
	for _, row := range rows {
		r, isRaw := row.(Record)
		if !isRaw {
			text, formats := d.encode(row), d.plan.FormatsOf(topic)
			r.Key, r.Value = d.respell(formats.Key, text), d.respell(formats.Value, text)
		}
		if r.Timestamp.IsZero() {
			r.Timestamp = d.now
		}
		in := record.In{Key: r.Key, Value: r.Value, Offset: d.offsets[topic], TimestampMs: r.Timestamp.UnixMilli()}
		for _, h := range r.Headers {
			in.Headers = append(in.Headers, record.Header(h))
		}
		d.inputs = append(d.inputs, input{topic, in})
		d.offsets[topic]++
	}
	d.process(d.inputs[sent:])
}

// loadTablesFor lets the rows that were sent to a table arrive before the first that look things up in it.
func (d *Driver) loadTablesFor(topic string) {
	d.t.Helper()
	if !d.flow.AwaitsTable(slices.Index(d.plan.Inputs, topic)) {
		return
	}
	d.flow.EndTables()
	d.Commit()
}

func (d *Driver) encode(row any) []byte {
	d.t.Helper()
	if row == nil || !rowtype.IsStruct(reflect.TypeOf(row)) {
		d.t.Fatalf("a row is a struct or a Record, not %T", row)
	}
	rowType, err := rowtype.Of(reflect.TypeOf(row), "")
	d.must(err)
	batch := columnar.NewBatch(rowType.Schema)
	d.must(rowType.Write(reflect.ValueOf(row), batch.Columns))
	return jsoncodec.NewEncoder(batch.Schema).AppendRow(nil, batch.Columns, 0)
}

// respell writes a row of JSON in a format, which may be nil.
func (d *Driver) respell(format *codec.Format, row []byte) []byte {
	d.t.Helper()
	if format == nil {
		return nil
	}
	transcoder, err := format.NewTranscoder(d.t.Context())
	d.must(err)
	spelt, err := transcoder.FromJSON(row)
	d.must(err)
	return spelt
}

// process makes one batch of each run of records from the same topic.
func (d *Driver) process(inputs []input) {
	d.t.Helper()
	var batch []record.In
	for i, in := range inputs {
		batch = append(batch, in.In)
		if i+1 < len(inputs) && inputs[i+1].topic == in.topic {
			continue
		}
		if at := slices.Index(d.plan.Inputs, in.topic); at >= 0 {
			d.must(d.flow.Process(d.t.Context(), at, batch))
		}
		batch = nil
	}
}

// AdvanceEventTime moves every input's watermark up to a time, and commits.
func (d *Driver) AdvanceEventTime(to time.Time) {
	d.t.Helper()
	d.must(d.flow.AdvanceEventTime(d.t.Context(), to.UnixNano()))
	d.Commit()
}

// Now returns the job's wall clock.
func (d *Driver) Now() time.Time { return d.now }

// AdvanceWallClock commits, lets time pass with nothing to read, and commits again.
func (d *Driver) AdvanceWallClock(by time.Duration) {
	d.t.Helper()
	d.Commit()
	d.now = d.now.Add(by)
	// The second look finds what the first has sent through the repartitions.
	for range 2 {
		_, err := d.flow.Observe(d.t.Context(), d.now, nil)
		d.must(err)
		d.Commit()
	}
}

// Commit commits everything sent, through every stage.
func (d *Driver) Commit() {
	d.t.Helper()
	d.commit(false)
}

// Cut commits, and returns an epoch to restore.
func (d *Driver) Cut() Epoch {
	d.t.Helper()
	return d.commit(false)
}

// Drain commits, and closes every window and timer, as `run --drain` does.
func (d *Driver) Drain() {
	d.t.Helper()
	d.commit(true)
}

func (d *Driver) commit(drain bool) Epoch {
	d.t.Helper()
	d.epochs++
	d.must(d.flow.BelieveLeaps(d.t.Context()))
	// Like a member, it stores changes after what it has, and everything after a deploy.
	state := map[string][]byte{}
	if !d.deployed {
		maps.Copy(state, d.committed.state)
	}
	for {
		sealed, err := d.flow.Seal(d.t.Context(), exec.Sealing{WholeState: d.deployed, Epoch: d.epochs, Drain: drain})
		d.must(err)
		d.deployed = false
		d.fence.Commit++
		for _, writes := range sealed.Writes {
			d.must(writes.Apply(d.t.Context(), d.fence))
		}
		for node, changes := range sealed.State {
			state[node] = slices.Concat(state[node], changes)
		}
		for node, spool := range sealed.Cold {
			cold, err := spool.Bytes()
			d.must(err)
			state[node] = slices.Concat(state[node], cold)
		}
		if d.flow.IsFull() {
			d.must(d.flow.Evict())
		}
		for r := range sealed.Output.All() {
			if !slices.Contains(d.plan.Repartitions, r.Topic) {
				d.output[r.Topic] = append(d.output[r.Topic], r)
				continue
			}
			_, err := d.flow.Receive(d.t.Context(), r.Topic, []record.In{{Value: r.Value}}, exchange.NoEpoch)
			d.must(err)
		}
		if sealed.Aligned {
			d.committed = Epoch{state, d.plan, sealed.Clock, len(d.inputs)}
			return d.committed
		}
	}
}

// Crash loses all that is not committed. The job then loads its state and reads the rest again.
func (d *Driver) Crash() {
	d.t.Helper()
	d.Restore(d.committed)
}

// CommitAndCrash commits, and starts again from what was stored.
func (d *Driver) CommitAndCrash() {
	d.t.Helper()
	d.Restore(d.Cut())
}

// Restore goes back to an epoch, and reads again what was sent after it. That output is sent again.
// External tables do not go back.
func (d *Driver) Restore(epoch Epoch) {
	d.t.Helper()
	var err error
	d.flow.Close()
	d.flow, err = exec.Open(d.plan, exec.Environment{Partitions: 1, Now: d.Now, Budget: d.budget})
	d.must(err)
	if epoch.plan != nil {
		d.must(d.flow.Load(d.t.Context(), epoch.plan.Shapes(), epoch.clock, maps.Clone(epoch.state)))
		d.flow.TakeLoadedWrites() // each commit's were applied with it
		d.reread(epoch)
	}
	d.committed, d.deployed = epoch, epoch.plan != d.plan || d.flow.NeedsBase()
	d.process(d.inputs[epoch.inputs:])
}

// reread gives a new node the earlier rows of its broadcast or its right side, or refuses it, as a member does.
func (d *Driver) reread(epoch Epoch) {
	d.t.Helper()
	if epoch.plan == d.plan {
		return
	}
	stored, earlier, read := epoch.plan.Shapes(), d.inputs[:epoch.inputs], map[string]int64{}
	for _, in := range earlier {
		if slices.Contains(epoch.plan.Inputs, in.topic) {
			read[in.topic]++
		}
	}
	for _, n := range d.plan.Graph {
		d.must(d.plan.CheckKeptStream(n, stored, epoch.clock, read, func(string) []string { return nil }))
	}
	topics := d.plan.Rereads(stored, epoch.clock)
	d.process(slices.DeleteFunc(slices.Clone(earlier), func(in input) bool { return !slices.Contains(topics, in.topic) }))
}

// Redeploy commits, and hands the state to another version of the job.
func (d *Driver) Redeploy(job *topology.Builder) {
	d.t.Helper()
	if d.flow != nil {
		d.Commit()
	}
	built, err := job.Build(dataflow.UseRegistry(d.t.Context(), &d.registry))
	d.must(err)
	d.plan = dataflow.PlanOf(built)
	d.must(d.plan.CheckTables(d.t.Context()))
	d.Crash()
}

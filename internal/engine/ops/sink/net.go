package sink

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// net keeps the row last sent under each of a sink's keys, at that key's owner, and passes on only what differs.
// When a key goes from one row to another, the two updates may come from different partitions, in either order.
type net struct {
	by               []string
	events, atEpochs bool
	// sharedIn, unless empty, is a topic in which rows may share a key, provided that it is not compacted.
	sharedIn string

	// rest is the part of the updates' key that the sink's lacks.
	key, rest, values columnar.Schema
}

// flagField says why a row is waiting.
var flagField = columnar.Field{Name: "__flag", Type: op.Int64Type}

// The flags of a waiting row. They are stored.
const (
	upsert = iota
	removal
	reported
	// shadowed is a row that was written, and whose key a later window now has.
	shadowed
)

func netted(in op.Edge, n *net) []op.Inner {
	return append(changes.KeyedBy(in, n.by, "places"), op.Inner{Role: "rows", Step: n})
}

func (*net) Kind() op.Kind { return op.Kind{Name: "sink"} }

func (n *net) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, inKey := inputs[0], func(f columnar.Field) bool { return slices.Contains(n.by, f.Name) }
	n.key, n.rest = in.Fields(n.by, report), slices.DeleteFunc(in.Fields(in.UpdateKey, report), inKey)
	n.values = slices.DeleteFunc(slices.Concat(in.Columns, op.Names{}.With(in.WindowEnd).Of(in.Hidden)), inKey)
	hidden := op.Names{}.With(n.by...).Of(in.Hidden)
	props := op.Props{
		Out:    op.Edge{Columns: in.Columns, Hidden: hidden, Topics: in.Topics, PlacedBy: in.PlacedBy, UpdateKey: append([]string{}, n.by...), Retracts: true, WindowEnd: in.WindowEnd},
		Keyed:  &op.Keying{By: n.by, Local: len(n.rest) == 0 || in.Keeps(n.by)},
		State:  &op.State{Key: n.key, Parts: parts.Keyed(n.key, nil).RowKey(n.rest).Fields(n.values), Mirrors: true, Withholds: n.atEpochs, Sweeps: in.WindowEnd != ""},
		Clocks: op.Clocks{AtEpochs: true, AtCommits: !n.atEpochs, Sliced: true},
	}
	if n.events {
		props.Out = eventsOf(props.Out)
		parts.Parts(props.State.Parts).Events()
	} else {
		props.State.Identity = props.Out.UpdateKey
	}
	return props
}

func (n *net) Needs(op.Names) op.Names { return op.NamesIn(n.key, n.rest, n.values) }

func (n *net) Open(at *op.Context) (op.Operator, error) {
	values := op.HeldSchema(n.values)
	operator := &netOperator{
		Context: at, net: n, of: columnar.NewColumn(op.BytesType), heldOf: columnar.NewColumn(op.BytesType), groups: keyed.New("groups", n.key, nil),
		sent:    at.NewTable("sent", n.key, append(slices.Clip(values), changes.OfField)),
		waiting: at.NewTable("waiting", append(slices.Clip(n.key), changes.OfField), append(slices.Clip(values), flagField)),
	}
	operator.rows, operator.sentRows = op.NewBatch(operator.waiting.Schema()), op.NewBatch(operator.sent.Schema())
	operator.out = newNetOutput(at, operator.sent, operator.rows, n.events)
	operator.sentEnd, operator.waitingEnd = op.WindowEnds(operator.sent, at.In[0].WindowEnd), op.WindowEnds(operator.waiting, at.In[0].WindowEnd)
	operator.sweeper, operator.closed = op.NewSweeper(at, operator.sent), eventtime.Never
	if n.sharedIn != "" && !at.Detached {
		operator.isShared = !at.LimitsOf(n.sharedIn).MayCompact()
	}
	return operator, nil
}

// Invariant: waiting has the latest update of each row that sent does not reflect. Once a key is settled, any
// that are left are further rows under it.
type netOperator struct {
	*op.Context
	*net
	sent, waiting *keyed.Table
	hasNews       bool
	// isShared says that each update takes its key from whichever row has it.
	isShared bool
	// queue has the waiting rows that are yet to be settled, by key and then by window, and next those of this step.
	queue, next []queued
	out         *netOutput
	// sentEnd and waitingEnd are nil without windows. Closed is how far those had closed when the queue was filled.
	sentEnd, waitingEnd func(id int32) int64
	closed              int64
	sweeper             *op.Sweeper

	of             *columnar.Column
	groups         *keyed.Table
	rows, sentRows *op.Batch
	ids, sentIDs   []int32
	twice, settled []int32
	// heldOf and isSettled are by the rows of a step: which row held its key before, and that it need wait no longer.
	heldOf    *columnar.Column
	isSettled []bool
	// unsorted and starts are scratch space for the queue, which lies in sorted.
	unsorted, sorted []queued
	starts           []int32
}

type queued struct {
	group, id int32
	// end is that of its window, or 0.
	end int64
}

func (n *netOperator) Push(_ int, in *op.Batch) error {
	changes.Spell(n.of, nil, op.Pick(&in.Batch, n.rest.Names()), in.Rows)
	n.ids = op.Resize(n.ids, in.Rows)
	n.waiting.Intern(append(op.Pick(&in.Batch, n.by), n.of), n.ids)
	n.waiting.Touch(n.ids...)
	for i, f := range n.values {
		n.waiting.Values[i].Scatter(n.ids, in.Column(f.Name))
	}
	flags := n.flags()
	for row, id := range n.ids {
		flags.Ints[id], flags.Valid[id] = upsert, true
		if in.IsDeleted(row) {
			flags.Ints[id] = removal
		}
	}
	n.hasNews, n.queue = true, nil
	return nil
}

func (n *netOperator) flags() *keyed.Cells { return n.waiting.Values[len(n.values)] }

func (n *netOperator) Flush() error {
	if n.atEpochs || n.IsPaced() {
		return nil
	}
	if n.hasNews || n.closed != n.WindowsClosed() {
		n.hasNews = false
		for n.fillQueue(); len(n.queue) > 0; {
			if _, err := n.settleNext(op.BatchRows, false); err != nil {
				return err
			}
		}
		n.waiting.Discard(n.settled)
		n.settled = n.settled[:0]
	}
	n.sweeper.Sweep(n.closed)
	return nil
}

func (n *netOperator) Settle(most int, atEpoch bool) (rows int, done bool, err error) {
	if len(n.queue) == 0 {
		n.fillQueue()
	}
	rows, err = n.settleNext(most, atEpoch)
	n.waiting.DeleteAll(n.settled)
	n.settled = n.settled[:0]
	if len(n.queue) == 0 {
		n.sweeper.Sweep(n.closed)
	}
	return rows, len(n.queue) == 0, err
}

func (n *netOperator) Index(rows func(*keyed.Table) []int32) {
	n.sweeper.Index(rows)
	if len(rows(n.waiting)) > 0 {
		n.hasNews, n.queue = true, nil
	}
}

func (n *netOperator) Forget() { n.queue, n.unsorted, n.sorted, n.starts = nil, nil, nil, nil }

func (n *netOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if table != n.waiting {
		return n.sweeper.Dues(table)
	}
	return func(id int32) keyed.Dues {
		if why := n.flags().Ints[id]; why == reported || why == shadowed {
			return op.FiresAt(keyed.Never)
		}
		return op.FiresAt(0)
	}
}

func (n *netOperator) Show(each func(*columnar.Batch) error) error {
	shown := op.NewProjection(n.sentRows.Schema, n.Out.Columns)
	for ids := range n.sent.All(op.BatchRows) {
		n.sentRows.Reset()
		n.sent.Gather(&n.sentRows.Batch, ids)
		if err := each(&shown.Of(n.sentRows).Batch); err != nil {
			return err
		}
	}
	return nil
}

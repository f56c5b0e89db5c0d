package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// BatchOperator is a user's own step. topology.BatchOperator has the contract.
type BatchOperator interface {
	Process(ctx context.Context, in, out *columnar.Batch) ([]columnar.RowError, error)
}

type snapshotter interface {
	Snapshot() ([]byte, error)
	Restore(snapshot []byte) error
}

const snapshotTable = "snapshot"

var snapshotSchema = columnar.Schema{{Name: "snapshot", Type: op.BytesType}}

// Custom runs a user's operator.
type Custom struct {
	Reads         []string
	Columns       columnar.Schema
	PartitionedBy []string
	// EventTime names the output column that holds each row's time, if any does.
	EventTime string
	New       func(partition int32) BatchOperator

	input    columnar.Schema
	stateful bool
}

// Kind implements op.Step.
func (*Custom) Kind() op.Kind { return op.Kind{Name: "operator"} }

// Plan implements op.Step.
func (c *Custom) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in := inputs[0]
	in.RequireAppendOnly(report)
	c.input = in.Columns
	if len(c.Reads) > 0 {
		c.input = in.Fields(c.Reads, report)
	}
	for _, f := range c.Columns {
		op.CheckColumnName(f.Name, report)
	}
	// Only an operator can tell whether it holds state.
	var err error
	if _, c.stateful, err = c.create(0); err != nil {
		report.Errorf("%v", err)
	}
	out := op.Edge{Columns: c.Columns, Topics: in.Topics, PlacedBy: op.SortedUnion(c.PartitionedBy)}
	out.Fields(c.PartitionedBy, report)
	out.Hidden, out.MayBeLate = op.OrderSchema, in.MayBeLate
	if c.EventTime != "" {
		out.RequireTimestamp(c.EventTime, report)
		out.Hidden, out.MayBeLate, out.EventColumn = op.TimeSchema, true, c.EventTime
	}
	props := op.Props{Out: out, Places: true, StepRows: op.BatchRows, Clocks: op.Clocks{OwnTimes: true}}
	if c.stateful {
		props.State = &op.State{Parts: map[string]string{}, Opaque: true}
	}
	return props
}

func (c *Custom) create(partition int32) (made BatchOperator, stateful bool, err error) {
	defer fatal.Recover(&err)
	if made = c.New(partition); made == nil {
		return nil, false, errors.New("its New function must return an operator")
	}
	_, saves := made.(interface{ Snapshot() ([]byte, error) })
	_, restores := made.(interface{ Restore([]byte) error })
	if saves != restores {
		return nil, false, fmt.Errorf("%T has only one of Snapshot and Restore, so its state would be lost: add the other", made)
	}
	return made, saves, nil
}

// Needs implements op.Step.
func (c *Custom) Needs(op.Names) op.Names { return op.NamesIn(c.input) }

// Open implements op.Step.
func (c *Custom) Open(at *op.Context) (op.Operator, error) {
	if at.Detached { // without making or restoring the user's operator
		at.NewTable(snapshotTable, nil, snapshotSchema)
		return &customOperator{}, nil
	}
	user, stateful, err := c.create(at.Partition)
	if err != nil {
		return nil, err
	}
	if stateful != c.stateful {
		return nil, fmt.Errorf("its New function returned a %T, and at first another kind: return one with Snapshot and Restore always, or never", user)
	}
	operator := &customOperator{
		Context: at, user: user,
		input: op.NewProjection(at.InputSchema(), c.input), buffers: columnar.NewBatch(c.Columns), carry: op.NewProjection(c.Columns, at.Carried),
		eventTime: c.EventTime, hidden: op.NewStamps(at.Carried),
	}
	if !c.stateful {
		return operator, nil
	}
	table := at.NewTable(snapshotTable, nil, snapshotSchema)
	return &statefulOperator{customOperator: operator, state: operator.user.(snapshotter), table: table}, nil
}

type customOperator struct {
	*op.Context
	op.NoFlush
	user         BatchOperator
	input, carry *op.Projection
	// buffers are the columns that out starts each call with. The operator may put
	// an input column in the place of one, and that must never be truncated.
	buffers *columnar.Batch
	out     op.Batch
	single  op.Selection

	eventTime string
	hidden    *op.Stamps
}

// Push finds the rows that fail a stateless operator by trying each alone.
func (c *customOperator) Push(_ int, in *op.Batch) error {
	in = c.input.Of(in)
	failed, cause := c.callPatiently(in)
	switch {
	case cause == nil:
		return c.finish(in, failed)
	case c.Ctx().Err() != nil:
		return c.Ctx().Err()
	}
	for row := range in.Rows {
		one := c.single.Keep(in, []int32{int32(row)})
		if failed, cause = c.callPatiently(one); cause != nil {
			if err := c.Ctx().Err(); err != nil {
				return err
			}
			c.resetOutput()
			failed = []columnar.RowError{{Err: cause}}
		}
		if err := c.finish(one, failed); err != nil {
			return err
		}
	}
	return nil
}

// callPatiently waits out a fault that passes, but that of one row among others only once the row is alone.
// If it is stopped, the context has ended.
func (c *customOperator) callPatiently(in *op.Batch) (failed []columnar.RowError, cause error) {
	attempt := func() (err error) {
		failed, err = c.call(in)
		return err
	}
	cause, stopped := c.Retry(attempt(), func(err error) bool { return isRetriable(err) && (in.Rows == 1 || len(failed) == 0) }, attempt)
	return failed, cmp.Or(stopped, cause)
}

// call fails as a whole for a rejected row that may yet pass.
func (c *customOperator) call(in *op.Batch) (failed []columnar.RowError, err error) {
	defer func() {
		if err != nil { // it may have left them in any state
			c.buffers = columnar.NewBatch(c.buffers.Schema)
		}
	}()
	defer fatal.Recover(&err)
	c.resetOutput()
	failed, err = c.user.Process(c.Ctx(), &in.Batch, &c.out.Batch)
	if at := slices.IndexFunc(failed, func(f columnar.RowError) bool { return isRetriable(f.Err) }); err == nil && at >= 0 {
		err = failed[at].Err
	}
	return failed, err
}

func (c *customOperator) resetOutput() {
	c.buffers.Truncate(0)
	c.out.Batch = columnar.Batch{Schema: c.buffers.Schema, Columns: append(c.out.Columns[:0], c.buffers.Columns...)}
}

// finish checks what the operator returned before anything else trusts it.
func (c *customOperator) finish(in *op.Batch, failed []columnar.RowError) error {
	declared := func(column *columnar.Column, f columnar.Field) bool {
		return column != nil && column.Type.Equal(f.Type)
	}
	if !slices.EqualFunc(c.out.Columns, c.buffers.Schema, declared) {
		return fmt.Errorf("node %q gave other columns than the (%s) that it declares: append to those in out", c.Name, c.buffers.Schema)
	}
	for i, column := range c.out.Columns {
		if i == 0 {
			c.out.Rows = column.Len()
		}
		if column.Len() != c.out.Rows {
			return fmt.Errorf("node %q gave %d rows in column %q and %d in %q: append to every column for each row",
				c.Name, c.out.Rows, c.out.Schema[0].Name, column.Len(), c.out.Schema[i].Name)
		}
	}
	for _, f := range failed {
		if f.Row < 0 || f.Row >= in.Rows || f.Err == nil {
			return fmt.Errorf("node %q rejected row %d of %d: each rejection needs a row of the input and an error", c.Name, f.Row, in.Rows)
		}
	}
	if err := c.Reject(in, op.FirstPerRow(failed)); err != nil {
		return err
	}
	out := c.carry.Of(&c.out)
	c.hidden.Reset()
	for row := range out.Rows {
		if times := c.out.Column(c.eventTime); times != nil && !times.IsNull(row) && !times.IsClamped(row) {
			c.hidden.Add(times.Ints[row], nil)
		} else {
			c.hidden.AddTimeless()
		}
	}
	return c.Emit(c.hidden.Onto(out))
}

// statefulOperator keeps the user's snapshot as the one row of a table.
type statefulOperator struct {
	*customOperator
	op.Unindexed
	state   snapshotter
	table   *keyed.Table
	changed bool
}

func (s *statefulOperator) Push(_ int, in *op.Batch) error {
	in, s.changed = s.input.Of(in), true
	failed, err := s.call(in)
	if err != nil {
		return fmt.Errorf("node %q failed, and its state may be half changed, so nothing more is committed: %w", s.Name, redact.Mark(err))
	}
	return s.finish(in, failed)
}

func (s *statefulOperator) Flush() error {
	if !s.changed {
		return nil
	}
	snapshot, err := s.snapshot()
	if err != nil {
		return fmt.Errorf("taking a snapshot of node %q: %w", s.Name, redact.Mark(err))
	}
	var id [1]int32
	s.table.Intern(nil, id[:])
	s.table.Touch(id[0])
	s.table.Values[0].SetBytes(id[0], snapshot)
	s.changed = false
	return nil
}

func (s *statefulOperator) snapshot() (_ []byte, err error) {
	defer fatal.Recover(&err)
	return s.state.Snapshot()
}

func (s *statefulOperator) Loaded() (err error) {
	defer fatal.Recover(&err)
	var id [1]int32
	s.table.Find(nil, id[:])
	if id[0] == keyed.Missing {
		return nil
	}
	return redact.Mark(s.state.Restore(append([]byte{}, s.table.Values[0].Bytes(id[0])...)))
}

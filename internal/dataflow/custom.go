package dataflow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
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

var snapshotSchema = columnar.Schema{{Name: "snapshot", Type: bytesType}}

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

func (*Custom) kind() string { return "operator" }

func (c *Custom) describe(inputs []edge, report reporter) edge {
	in := inputs[0]
	in.requireAppendOnly(report)
	if c.input = in.columns; len(c.Reads) > 0 {
		c.input = in.fields(c.Reads, report)
	}
	for _, f := range c.Columns {
		checkColumnName(f.Name, report)
	}
	// Only an operator can tell whether it holds state.
	var err error
	if _, c.stateful, err = c.create(0); err != nil {
		report.errorf("%v", err)
	}
	out := edge{columns: c.Columns, topics: in.topics, placedBy: sortedUnion(c.PartitionedBy)}
	out.fields(c.PartitionedBy, report)
	if out.hidden, out.mayBeOvertaken = orderSchema, in.mayBeOvertaken; c.EventTime != "" {
		out.requireTimestamp(c.EventTime, report)
		out.hidden, out.mayBeOvertaken = timeSchema, true
	}
	return out
}

func (c *Custom) create(partition int32) (made BatchOperator, stateful bool, err error) {
	defer recoverInto(&err)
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

func (c *Custom) needs(*node, names) names { return names{}.with(c.input.Names()...) }

func (c *Custom) stateParts(*node) map[string]string {
	if !c.stateful {
		return nil
	}
	return map[string]string{}
}

func (c *Custom) open(at *site) (operator, error) {
	user, stateful, err := c.create(at.partition.env.Partition)
	if err != nil {
		return nil, err
	}
	if stateful != c.stateful {
		return nil, fmt.Errorf("its New function returned a %T, and at first another kind: return one with Snapshot and Restore always, or never", user)
	}
	op := &customOperator{
		site: at, user: user,
		input: newView(at.inputSchema(), c.input), buffers: columnar.NewBatch(c.Columns), carry: newView(c.Columns, at.carried),
		eventTime: c.EventTime, hidden: newStamps(at),
	}
	if !c.stateful {
		return op, nil
	}
	table := at.newTable(snapshotTable, nil, snapshotSchema)
	return &statefulOperator{customOperator: op, state: op.user.(snapshotter), table: table}, nil
}

type customOperator struct {
	*site
	user         BatchOperator
	input, carry *view
	// buffers are the columns that out starts each call with. The operator may put
	// an input column in the place of one, and that must never be truncated.
	buffers *columnar.Batch
	out     rows
	single  sieve

	eventTime string
	hidden    *stamps
}

// push finds the rows that fail a stateless operator by trying each alone.
func (c *customOperator) push(_ int, in *rows) error {
	in = c.input.of(in)
	failed, cause := c.call(in)
	switch {
	case cause == nil:
		return c.finish(in, failed)
	case c.partition.ctx.Err() != nil:
		return c.partition.ctx.Err()
	}
	for row := range in.Rows {
		one := c.single.keep(in, []int32{int32(row)})
		if failed, cause = c.call(one); cause != nil {
			if err := c.partition.ctx.Err(); err != nil {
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

func (c *customOperator) call(in *rows) (_ []columnar.RowError, err error) {
	defer func() {
		if err != nil { // it may have left them in any state
			c.buffers = columnar.NewBatch(c.buffers.Schema)
		}
	}()
	defer recoverInto(&err)
	c.resetOutput()
	return c.user.Process(c.partition.ctx, &in.Batch, &c.out.Batch)
}

func (c *customOperator) resetOutput() {
	c.buffers.Truncate(0)
	c.out.Batch = columnar.Batch{Schema: c.buffers.Schema, Columns: append(c.out.Columns[:0], c.buffers.Columns...)}
}

// finish checks what the operator returned before anything else trusts it.
func (c *customOperator) finish(in *rows, failed []columnar.RowError) error {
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
	if err := c.reject(in, firstPerRow(failed)); err != nil {
		return err
	}
	out := c.carry.of(&c.out)
	c.hidden.reset()
	for row := range out.Rows {
		if times := c.out.Column(c.eventTime); times != nil && !times.IsNull(row) {
			c.hidden.add(times.Ints[row], nil)
		} else {
			c.hidden.addTimeless()
		}
	}
	return c.emit(c.hidden.onto(out))
}

// statefulOperator keeps the user's snapshot as the one row of a table.
type statefulOperator struct {
	*customOperator
	state   snapshotter
	table   *keyed.Table
	changed bool
}

func (s *statefulOperator) push(_ int, in *rows) error {
	in, s.changed = s.input.of(in), true
	failed, err := s.call(in)
	if err != nil {
		return fmt.Errorf("node %q failed, and its state may be half changed, so nothing more is committed: %w", s.Name, err)
	}
	return s.finish(in, failed)
}

func (s *statefulOperator) flush() error {
	if !s.changed {
		return nil
	}
	snapshot, err := s.snapshot()
	if err != nil {
		return fmt.Errorf("taking a snapshot of node %q: %w", s.Name, err)
	}
	var id [1]int32
	s.table.Intern(nil, id[:])
	s.table.Touch(id[0])
	s.table.Values[0].SetBytes(id[0], snapshot)
	s.changed = false
	return nil
}

func (s *statefulOperator) snapshot() (_ []byte, err error) {
	defer recoverInto(&err)
	return s.state.Snapshot()
}

func (s *statefulOperator) loaded() (err error) {
	defer recoverInto(&err)
	var id [1]int32
	if s.table.Find(nil, id[:]); id[0] == keyed.Missing {
		return nil
	}
	return s.state.Restore(append([]byte{}, s.table.Values[0].Bytes(id[0])...))
}

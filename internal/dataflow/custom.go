package dataflow

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/keyed"
)

// BatchOperator is a user's own step. topology.BatchOperator has the contract.
type BatchOperator interface {
	Process(ctx context.Context, in, out *columnar.Batch) ([]columnar.RowError, error)
}

type snapshotter interface {
	Snapshot() ([]byte, error)
	Restore(snapshot []byte) error
}

// Custom runs a user's operator.
type Custom struct {
	Reads         []string
	Columns       columnar.Schema
	PartitionedBy []string
	New           func(partition int32) BatchOperator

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
	if err := c.probe(); err != nil {
		report.errorf("%v", err)
	}
	out := edge{columns: c.Columns, topics: in.topics, placedBy: sortedUnion(c.PartitionedBy)}
	out.fields(c.PartitionedBy, report)
	return out
}

// probe makes one operator to learn whether it holds state.
func (c *Custom) probe() (err error) {
	defer recoverInto(&err)
	made := c.New(0)
	if made == nil {
		return fmt.Errorf("its New function must return an operator")
	}
	_, c.stateful = made.(snapshotter)
	_, saves := made.(interface{ Snapshot() ([]byte, error) })
	_, restores := made.(interface{ Restore([]byte) error })
	if saves != restores {
		return fmt.Errorf("%T has only one of Snapshot and Restore, so its state would be lost: add the other", made)
	}
	return nil
}

func (c *Custom) needs(*node, names) names { return names{}.with(c.input.Names()...) }

func (c *Custom) stateParts(*node) map[string]string {
	if !c.stateful {
		return nil
	}
	return map[string]string{}
}

func (c *Custom) open(at *site) (operator, error) {
	op := &customOperator{
		site: at, user: c.New(at.partition.env.Partition),
		input: newView(at.inputSchema(), c.input), out: newRows(c.Columns), carry: newView(c.Columns, at.carried),
	}
	if !c.stateful {
		return op, nil
	}
	table := at.newTable("snapshot", nil, columnar.Schema{{Name: "snapshot", Type: bytesType}})
	return &statefulOperator{customOperator: op, state: op.user.(snapshotter), table: table}, nil
}

type customOperator struct {
	*site
	user         BatchOperator
	input, carry *view
	out          *rows
	single       sieve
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
			c.out = newRows(c.out.Schema)
			failed = []columnar.RowError{{Err: cause}}
		}
		if err := c.finish(one, failed); err != nil {
			return err
		}
	}
	return nil
}

func (c *customOperator) call(in *rows) (_ []columnar.RowError, err error) {
	defer recoverInto(&err)
	c.out.Truncate(0)
	return c.user.Process(c.partition.ctx, &in.Batch, &c.out.Batch)
}

// finish checks what the operator returned before anything else trusts it.
func (c *customOperator) finish(in *rows, failed []columnar.RowError) error {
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
			return fmt.Errorf("node %q rejected row %d of %d with the error %v: give a row of the input and an error", c.Name, f.Row, in.Rows, f.Err)
		}
	}
	if err := c.reject(in, firstPerRow(failed)); err != nil {
		return err
	}
	return c.emit(c.carry.of(c.out))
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
	snapshot, err := s.state.Snapshot()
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

func (s *statefulOperator) loaded() error {
	var id [1]int32
	if s.table.Find(nil, id[:]); id[0] == keyed.Missing {
		return nil
	}
	return s.state.Restore(append([]byte{}, s.table.Values[0].Bytes(id[0])...))
}

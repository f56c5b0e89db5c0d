package dataflow

import (
	"github.com/varve-stream/varve/internal/keyed"
)

// combine aggregates rows before they are repartitioned, so that a key costs
// its owner one row per sender and commit, however hot it is. It keeps nothing
// across a commit.
type combine struct{ of *Aggregate }

func (*combine) kind() string { return "combine" }

func (c *combine) describe(inputs []edge, _ reporter) edge {
	return edge{columns: partialSchema(c.of.groupKey(), c.of.measures), topics: inputs[0].topics}
}

func (c *combine) needs(*node, names) names { return c.of.rowNeeds() }

func (c *combine) open(at *site) (operator, error) {
	in, err := newIntake(at, c.of.groupKey(), c.of.measures, false)
	return &combineOperator{
		intake: in, spans: newSpanner(c.of.Window), groups: newGroups(c.of.measures, c.of.groupKey(), nil, keyed.New),
		out: newRows(at.out.columns),
	}, err
}

type combineOperator struct {
	*intake
	spans  *spanner
	groups *groups
	single sieve
	out    *rows
}

// maxCombined bounds the groups that wait for the commit.
const maxCombined = 1 << 16

func (c *combineOperator) push(_ int, in *rows) error {
	shaped, err := c.take(in, c.spans.of(in, never, never)...)
	if err != nil {
		return err
	}
	before := len(c.groups.table.Changed())
	if c.groups.foldAllOrNone(shaped, c.groups.intern(shaped), false) == nil {
		if c.groups.table.Len() >= maxCombined {
			return c.flush()
		}
		return nil
	}
	// Huge numbers travel alone, so that an overflow at the owner costs only that row.
	c.groups.remove(c.groups.table.Changed()[before:]...)
	for row := range shaped.Rows {
		if err := c.flush(); err != nil {
			return err
		}
		one := c.single.keep(shaped, []int32{int32(row)})
		c.groups.fold(one, c.groups.intern(one), false) // one row always fits an empty sum
	}
	return c.flush()
}

func (c *combineOperator) flush() error {
	for ids := range c.groups.table.All(batchRows) {
		if err := c.emit(c.groups.export(c.out, ids)); err != nil {
			return err
		}
	}
	c.groups.reset()
	return nil
}

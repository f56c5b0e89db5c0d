package dataflow

import (
	"math/bits"
	"slices"

	"github.com/varve-stream/varve/internal/state/keyed"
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
	scratch := func() *groups { return newGroups(c.of.measures, c.of.groupKey(), nil, keyed.New) }
	return &combineOperator{intake: in, spans: newSpanner(c.of.Window), groups: scratch(), lone: scratch(), out: newRows(at.out.columns)}, err
}

type combineOperator struct {
	*intake
	spans *spanner
	// lone is for a row that travels alone.
	groups, lone *groups
	single       sieve
	out          *rows
}

// maxCombined bounds the groups, and the distinct values, that wait for the commit.
const maxCombined = 1 << 16

func (c *combineOperator) push(_ int, in *rows) error {
	shaped, err := c.take(in, c.spans.of(in, never, never)...)
	if err != nil {
		return err
	}
	if x := c.exchange(); !x.Singly && !c.mayBeLate(shaped) && c.combine(shaped) {
		if !slices.ContainsFunc(c.groups.tables, func(t *keyed.Table) bool { return t.Len() >= maxCombined }) {
			return nil
		}
		return c.flush()
	}
	for row := range shaped.Rows {
		if err := c.pushOne(c.single.keep(shaped, []int32{int32(row)})); err != nil {
			return err
		}
	}
	return nil
}

func (c *combineOperator) exchange() *exchange { return c.next[0].to.operator.(*exchange) }

// mayBeLate reports that an owner may have closed a row's window, as it can once the lateness has been raised.
func (c *combineOperator) mayBeLate(shaped *rows) bool {
	ends := shaped.Column(spanSchema[1].Name)
	return ends != nil && shaped.Rows > 0 && slices.Min(ends.Ints) <= c.exchange().Told
}

// combine adds all the rows or, if a sum would grow large, none.
func (c *combineOperator) combine(shaped *rows) bool {
	before := len(c.groups.table.Changed())
	ids := c.groups.intern(shaped)
	if !c.groups.staysSmall(shaped, ids) {
		c.groups.remove(c.groups.table.Changed()[before:]...)
		return false
	}
	c.groups.foldUnchecked(shaped, ids, false)
	return true
}

func (g *groups) staysSmall(shaped *rows, ids []int32) bool {
	return g.spareBits(shaped, ids, false)-bits.Len(uint(len(ids))) >= combinerSpareBits
}

func (c *combineOperator) pushOne(one *rows) error {
	x := c.exchange()
	if !x.Singly && !c.mayBeLate(one) {
		if c.combine(one) {
			return nil
		}
		if err := c.flush(); err != nil || c.combine(one) {
			return err
		}
	}
	defer c.lone.reset()
	ids := c.lone.intern(one)
	// A large row must not overtake rows that another sender is still combining.
	if !x.parks && (!x.Singly || !x.othersGoSingly()) && !c.lone.staysSmall(one, ids) {
		if err := c.flush(); err != nil {
			return err
		}
		if err := x.goSingly(); err != nil {
			return err
		}
	}
	c.lone.foldUnchecked(one, ids, false) // one row always fits an empty sum
	out := c.lone.export(c.out, ids)
	out.places = append(out.places, c.partition.placeOf(one, 0))
	return c.emit(out)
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

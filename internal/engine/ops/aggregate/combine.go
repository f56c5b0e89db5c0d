package aggregate

import (
	"math/bits"
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// combine aggregates rows before they are repartitioned, so that a key costs
// its owner one row per sender and commit, however hot it is. It keeps nothing
// across a commit.
type combine struct{ of *Aggregate }

func (*combine) Kind() op.Kind { return op.Kind{Name: "combine"} }

func (c *combine) Plan(inputs []op.Edge, _ op.Reporter) op.Props {
	return op.Props{Out: op.Edge{Columns: partialSchema(c.of.groupKey(), c.of.measures), Topics: inputs[0].Topics}}
}

func (c *combine) Needs(op.Names) op.Names { return c.of.rowNeeds() }

func (c *combine) Open(at *op.Context) (op.Operator, error) {
	in, err := newIntake(at, c.of.groupKey(), c.of.measures, false)
	measures := slices.Clone(c.of.measures)
	for i := range measures {
		measures[i].Relays = true
	}
	scratch := func() *groups { return newGroups(measures, c.of.groupKey(), nil, keyed.New) }
	return &combineOperator{intake: in, spans: window.NewAssigner(c.of.Window, at), groups: scratch(), lone: scratch(), out: op.NewBatch(at.Out.Columns)}, err
}

type combineOperator struct {
	*intake
	spans *window.Assigner
	// lone is for a row that travels alone.
	groups, lone *groups
	single       op.Selection
	out          *op.Batch
}

// The bits that a sum must have to spare: in a combiner, and at an owner that takes combined rows.
const combinerSpareBits, ownerSpareBits = 12, 3

// maxCombined bounds the groups, and the distinct values, that wait for the commit.
const maxCombined = 1 << 16

func (c *combineOperator) Push(_ int, in *op.Batch) error {
	shaped, err := c.take(in, c.spans.Spans(in, eventtime.Never)...)
	if err != nil {
		return err
	}
	if w := c.spans.Window; w != nil && w.Amend > 0 && shaped.Rows > 0 {
		c.Shuffle.NoteWindow(w.Expiry(slices.Max(shaped.Column(op.SpanSchema[1].Name).Ints)))
	}
	if !c.Shuffle.IsSingly() && !c.mayBeLate(shaped) && c.combine(shaped) {
		if !slices.ContainsFunc(c.groups.tables, func(t *keyed.Table) bool { return t.Len() >= maxCombined }) {
			return nil
		}
		return c.Flush()
	}
	for row := range shaped.Rows {
		if err := c.pushOne(c.single.Keep(shaped, []int32{int32(row)})); err != nil {
			return err
		}
	}
	return nil
}

// mayBeLate reports that an owner may have closed a row's window, as it can once the lateness has been raised.
func (c *combineOperator) mayBeLate(shaped *op.Batch) bool {
	ends := shaped.Column(op.SpanSchema[1].Name)
	return ends != nil && shaped.Rows > 0 && c.spans.Expiry(slices.Min(ends.Ints)) <= c.Shuffle.Promised()
}

// combine adds all the rows or, if a sum would grow large, none.
func (c *combineOperator) combine(shaped *op.Batch) bool {
	before := len(c.groups.table.Changed())
	ids := c.groups.intern(shaped)
	if !c.groups.staysSmall(shaped, ids) {
		c.groups.remove(c.groups.table.Changed()[before:]...)
		return false
	}
	c.groups.foldUnchecked(shaped, ids, false)
	return true
}

func (g *groups) staysSmall(shaped *op.Batch, ids []int32) bool {
	return g.spareBits(shaped, ids, false)-bits.Len(uint(len(ids))) >= combinerSpareBits
}

func (c *combineOperator) pushOne(one *op.Batch) error {
	if !c.Shuffle.IsSingly() && !c.mayBeLate(one) {
		if c.combine(one) {
			return nil
		}
		if err := c.Flush(); err != nil || c.combine(one) {
			return err
		}
	}
	defer c.lone.reset()
	ids := c.lone.intern(one)
	if !c.Shuffle.TakesLarge() && !c.lone.staysSmall(one, ids) {
		if err := c.Flush(); err != nil {
			return err
		}
		if err := c.Shuffle.GoSingly(); err != nil {
			return err
		}
	}
	c.lone.foldUnchecked(one, ids, false) // one row always fits an empty sum
	out := c.lone.export(c.out, ids)
	out.Places = append(out.Places, c.PlaceOf(one, 0))
	return c.Emit(out)
}

func (c *combineOperator) Flush() error {
	for ids := range c.groups.table.All(op.BatchRows) {
		if err := c.Emit(c.groups.export(c.out, ids)); err != nil {
			return err
		}
	}
	c.groups.reset()
	return nil
}

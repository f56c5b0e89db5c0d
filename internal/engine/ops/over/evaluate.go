package over

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// evaluator is a function at work.
type evaluator struct {
	function
	argument, otherwise *keyed.Cells
	// picked has, for each key, the value of the dropped row that the function would pick.
	picked *keyed.Cells
	// slider is nil but for an aggregate.
	slider *slider
}

// evaluate appends a row's result, and reports whether that is null only because it is too large.
func (p *partition) evaluate(c *evaluator, row int, into *columnar.Column) (overflows bool) {
	switch c.family {
	case numbering, dividing:
		p.number(c, row, into)
	case shifting:
		if other := row + c.shift(); other >= 0 && other < p.size {
			appendCell(into, c.argument, p.at(other))
		} else {
			appendCell(into, c.otherwise, p.at(row))
		}
	case picking:
		p.pick(c, row, into)
	case listing:
		p.list(c, row, into)
	case aggregating:
		start := p.find(&c.start, row)
		c.slider.slide(p, start, max(start, p.find(&c.end, row)))
		c.slider.evaluate(into, p.key)
		return into.IsNull(into.Len()-1) && c.slider.Overflows(p.key)
	}
	return false
}

func (c *evaluator) overflowError() error {
	return fmt.Errorf("%s: the sum does not fit in %s: sum a wider type", c.Name, c.result)
}

func appendCell(into *columnar.Column, from *keyed.Cells, id int32) {
	if from == nil {
		into.AppendNull()
	} else {
		from.Gather(into, []int32{id})
	}
}

func (p *partition) number(c *evaluator, row int, into *columnar.Column) {
	rows, groups := p.dropped()
	switch c.Function {
	case "row_number":
		into.Ints = append(into.Ints, int64(rows+row+1))
	case "rank":
		into.Ints = append(into.Ints, int64(rows+p.peersOf(row)[0]+1))
	case "dense_rank":
		into.Ints = append(into.Ints, int64(groups+p.groupOf(row)+1))
	case "percent_rank":
		into.Floats = append(into.Floats, float64(p.peersOf(row)[0])/float64(max(1, p.size-1)))
	case "cume_dist":
		into.Floats = append(into.Floats, float64(p.peersOf(row)[1])/float64(p.size))
	case "ntile":
		// The first few buckets have one row more than the rest.
		each, larger := int64(p.size)/c.N, int64(p.size)%c.N
		bucket := int64(row) / (each + 1)
		if bucket >= larger {
			bucket = (int64(row) - larger) / each
		}
		into.Ints = append(into.Ints, bucket+1)
	}
}

// list has the frame's order, and not that of the items' own sort keys.
func (p *partition) list(c *evaluator, row int, into *columnar.Column) {
	ids := p.appendRows(nil, p.find(&c.start, row), p.find(&c.end, row))
	if ids = slices.DeleteFunc(ids, func(id int32) bool { return !c.argument.Valid[id] }); len(ids) == 0 {
		into.AppendNull()
		return
	}
	pairs := columnar.NewColumn(c.folded.Argument)
	c.argument.Gather(pairs, ids)
	into.Children[0].AppendRange(pairs.Children[1], 0, len(ids))
	into.Offsets = append(into.Offsets, int32(into.Children[0].Len()))
}

// pick gives dropped rows the positions below zero.
func (p *partition) pick(c *evaluator, row int, into *columnar.Column) {
	start, end := p.find(&c.start, row), p.find(&c.end, row)
	if c.start.Unbounded {
		dropped, _ := p.dropped()
		start = -dropped
	}
	switch chosen := c.choose(start, end); {
	case chosen < start || chosen >= end:
		into.AppendNull()
	case chosen < 0:
		appendCell(into, c.picked, p.key)
	default:
		appendCell(into, c.argument, p.at(chosen))
	}
}

// choose returns the position that a function picks from a frame, which may not have it.
func (f *function) choose(start, end int) int {
	switch f.Function {
	case "last_value":
		return end - 1
	case "nth_value":
		return start + int(min(f.N, farthest)) - 1
	}
	return start
}

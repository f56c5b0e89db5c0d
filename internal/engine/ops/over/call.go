package over

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// Call is one of PostgreSQL's own window functions, or a function of package accumulator over a frame.
type Call struct {
	Name, Function string
	// Argument and Default name columns, or are empty.
	Argument, Default string
	// N is the offset of lag and lead, or the number that ntile and nth_value take. Fraction is a percentile's.
	N        int64
	Fraction float64
	Frame    Frame
}

// Frame says which rows of its partition a row's result is made from.
type Frame struct {
	Unit       Unit
	Start, End Bound
}

// Unit is what a frame's offsets count.
type Unit uint8

// The units.
const (
	Rows Unit = iota
	Range
	Groups
)

// Bound is one end of a frame. With neither Unbounded nor an Offset it is the current row.
type Bound struct {
	Unbounded, Following bool
	// Offset is not negative. Along dates and times it is in nanoseconds.
	Offset *big.Rat
}

// MaxListed bounds a list's frame, since each row has a list of its own.
const MaxListed = 100

// IsShort reports that it never has more than MaxListed rows.
func (f Frame) IsShort() bool {
	length := new(big.Rat).Sub(f.End.signed(), f.Start.signed())
	return f.Unit == Rows && !f.Start.Unbounded && !f.End.Unbounded && length.Cmp(big.NewRat(MaxListed, 1)) < 0
}

// signed returns a new offset, which is negative for a bound that precedes.
func (b Bound) signed() *big.Rat {
	offset := new(big.Rat).Set(cmp.Or(b.Offset, new(big.Rat)))
	if b.Following {
		return offset
	}
	return offset.Neg(offset)
}

func (f Frame) spell() string {
	spell := func(b Bound) string { return parts.Bound(b.Unbounded, b.Following, b.Offset) }
	return parts.Frame(int(f.Unit), spell(f.Start), spell(f.End))
}

// family groups the functions that depend on the same rows.
type family uint8

const (
	aggregating family = iota // on a frame's values
	listing                   // on those and their order
	picking                   // on one row of a frame
	shifting                  // on a row at some distance
	numbering                 // on how many come before
	dividing                  // on that, and on how many there are
)

var families = map[string]family{
	accumulator.List: listing, "first_value": picking, "last_value": picking, "nth_value": picking, "lag": shifting, "lead": shifting,
	"row_number": numbering, "rank": numbering, "dense_rank": numbering, "percent_rank": dividing, "cume_dist": dividing, "ntile": dividing,
}

// farthest is more rows than a partition can have had, and leaves room for sums.
const farthest = 1 << 60

// shift is how far after its own row that of lag or lead is.
func (c Call) shift() int {
	n := int(min(max(c.N, -farthest), farthest))
	if c.Function == "lag" {
		return -n
	}
	return n
}

// LookBack reports that no call's result depends on a row that comes after its own row's peers.
func LookBack(calls []Call) bool {
	return !slices.ContainsFunc(calls, func(c Call) bool {
		switch families[c.Function] {
		case numbering:
			return false
		case dividing:
			return true
		case shifting:
			return c.shift() > 0
		}
		return c.Frame.Start.Following || c.Frame.End.Following
	})
}

// function is a call that has been checked.
type function struct {
	Call
	family     family
	result     columnar.Type
	start, end edge
	// folded and state are an aggregate's.
	folded accumulator.Call
	state  columnar.Schema
}

func (f *function) hasFrame() bool { return f.family <= picking }

// isCumulative reports that a row counts for every one that is far enough after it.
func (f *function) isCumulative() bool {
	return f.family == numbering || f.hasFrame() && f.start.Unbounded
}

func (o *Over) check(call Call, in op.Edge, report op.Reporter) (f function, err error) {
	f = function{Call: call, family: families[call.Function], result: typeOf(call.Argument, in, report)}
	if f.hasFrame() {
		if f.start, f.end, err = o.edgesOf(call.Frame, typeOf(o.Along, in, report)); err != nil {
			return f, err
		}
	}
	switch {
	case (call.Function == "ntile" || call.Function == "nth_value") && call.N < 1:
		return f, fmt.Errorf("%s takes a number above zero", call.Function)
	case call.Function == "percent_rank", call.Function == "cume_dist":
		f.result = op.Float64Type
	case f.family == numbering, f.family == dividing:
		f.result = op.Int64Type
	case call.Argument == "" && call.Function != "count":
		return f, fmt.Errorf("%s needs an argument", call.Function)
	case call.Default != "" && !typeOf(call.Default, in, report).Equal(f.result):
		return f, errors.New("its default must have the type of its argument")
	case f.family == listing && !call.Frame.IsShort():
		return f, fmt.Errorf("a list needs a frame of at most %d rows", MaxListed)
	case f.family == aggregating, f.family == listing:
		return f, f.planAggregate(o.InTime)
	}
	return f, nil
}

// planAggregate takes the accumulators that follow a table. They give rows back, and are exact, so that a result
// does not depend on how its frame was reached. An extreme that never has to give one back need not keep its values.
func (f *function) planAggregate(inTime bool) error {
	if err := accumulator.CheckName(f.Function); err != nil {
		return err
	}
	onlyGrows := inTime && f.isCumulative() && f.isExtreme()
	f.folded = accumulator.Call{Function: f.Function, Name: f.Name, Argument: f.result, Text: f.Argument, Fraction: f.Fraction, Weighted: !onlyGrows}
	planned, err := accumulator.Plan(f.folded)
	f.result, f.state = planned.Result, planned.State
	return err
}

func (f *function) isExtreme() bool { return f.Function == "min" || f.Function == "max" }

// countField is a number that is stored beside a result.
func (f *function) countField(what string) columnar.Field {
	return columnar.Field{Name: "__" + f.Name + "__" + what + "__count", Type: op.Int64Type}
}

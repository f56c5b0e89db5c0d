package over

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// edge is a bound that has been checked. It finds the first row of a frame, or the first after it.
type edge struct {
	Bound
	unit Unit
	// past is 1 for the end of a frame, and 0 for its start.
	past int
	// The offset is negative for a bound that precedes. Exact is in the units that the column Along holds, and is rounded into the frame.
	steps   int
	exact   decimal128.Num
	inexact float64
	// hint is where it last was.
	hint int
}

func (o *Over) edgesOf(frame Frame, along columnar.Type) (start, end edge, err error) {
	start, end = edge{Bound: frame.Start, unit: frame.Unit}, edge{Bound: frame.End, unit: frame.Unit, past: 1}
	if start.Unbounded && start.Following || end.Unbounded && !end.Following {
		return start, end, errors.New("a frame cannot start at the end of its partition, or end at the start")
	}
	for _, e := range []*edge{&start, &end} {
		switch {
		case e.Offset != nil:
			err = cmp.Or(err, e.measure(along))
		case o.Order == "" && e.unit != Rows:
			e.Unbounded = true
		}
	}
	return start, end, err
}

func (e *edge) measure(along columnar.Type) error {
	if e.Offset.Sign() < 0 {
		return errors.New("a frame's offset cannot be negative")
	}
	offset := e.signed()
	switch kind := along.Kind; {
	case e.unit != Range, kind == columnar.Int32, kind == columnar.Int64, kind == columnar.Uint64, kind == columnar.Timestamp:
	case kind == columnar.Float64:
		nearest, _ := offset.Float64()
		e.inexact = min(max(nearest, -math.MaxFloat64), math.MaxFloat64)
	case kind == columnar.Decimal:
		offset.Mul(offset, new(big.Rat).SetInt(decimal128.GetScaleMultiplier(along.Scale).BigInt()))
	case kind == columnar.Date:
		offset.Quo(offset, big.NewRat(int64(24*time.Hour), 1))
	default:
		return fmt.Errorf("a range with an offset needs an order by one number, date or time, and not %s", along)
	}
	whole := new(big.Int).Div(offset.Num(), offset.Denom())
	if e.past == 0 && !offset.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	e.exact = decimal128.FromBigInt(within(whole, decimal128.New(math.MaxInt64, math.MaxUint64).BigInt()))
	e.steps = int(within(whole, big.NewInt(math.MaxInt64)).Int64())
	if e.unit != Range {
		e.steps = min(max(e.steps, -farthest), farthest)
	}
	return nil
}

func within(n, limit *big.Int) *big.Int {
	if n.CmpAbs(limit) <= 0 {
		return n
	}
	return limit.Mul(limit, big.NewInt(int64(n.Sign())))
}

// find gives a position that never goes back as the row's goes on.
func (p *partition) find(e *edge, row int) int {
	switch {
	case e.Unbounded:
		return e.past * p.size
	case e.unit == Rows:
		return min(max(row+e.steps+e.past, 0), p.size)
	case e.Offset == nil:
		return p.peersOf(row)[e.past]
	case e.unit == Groups:
		return p.startOfGroup(p.groupOf(row) + e.steps + e.past)
	}
	own := p.at(row)
	e.hint = p.search(e.hint, func(other int) bool { return p.compareTo(e, own, p.at(other)) >= e.past })
	return e.hint
}

// compareTo is -1, 0 or 1 as another row is before, at or after the place that an edge's offset leads to from a row.
func (ps *partitions) compareTo(e *edge, own, other int32) int {
	along := ps.along
	isFloat := along.Field.Type.Kind == columnar.Float64
	switch {
	// Null and NaN are at no distance from their peers, and at any from other rows.
	case !along.Valid[own] || !along.Valid[other] || isFloat && (math.IsNaN(along.Floats[own]) || math.IsNaN(along.Floats[other])):
		return ps.compareOrder(other, own)
	case isFloat && ps.descending:
		return cmp.Compare(along.Floats[own]-e.inexact, along.Floats[other])
	case isFloat:
		return cmp.Compare(along.Floats[other], along.Floats[own]+e.inexact)
	case ps.descending:
		own, other = other, own
	}
	from, to := ps.exactly(own), ps.exactly(other)
	if distance := to.Sub(from); distance.Sign() == to.Cmp(from) {
		return distance.Cmp(e.exact)
	}
	return to.Cmp(from) // the distance has wrapped around
}

func (ps *partitions) exactly(id int32) decimal128.Num {
	switch along := ps.along; {
	case along.Field.Type.Kind == columnar.Decimal:
		return along.Decimals[id]
	case along.Field.Type.Kind == columnar.Uint64:
		return decimal128.FromU64(uint64(along.Ints[id]))
	case along.HasClamped():
		column := columnar.NewColumn(along.Field.Type)
		along.Gather(column, []int32{id})
		t := column.Time(0)
		return decimal128.FromI64(t.Unix()).Mul(decimal128.FromI64(int64(time.Second))).Add(decimal128.FromI64(int64(t.Nanosecond())))
	default:
		return decimal128.FromI64(along.Ints[id])
	}
}

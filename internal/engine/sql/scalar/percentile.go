package scalar

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func (a aggregation) percentile(*rel.Expr) (*rel.Expr, error) {
	x := Settle(a.Order[0].Expr)
	given, err := castTo(a.Args[0], held[double])
	spelt, _ := cmp.Or(given, Null(0)).Value.(string)
	fraction, notNumber := strconv.ParseFloat(spelt, 64)
	if err != nil || notNumber != nil || !(fraction >= 0 && fraction <= 1) {
		return nil, rel.Errorf(a.Args[0].At, "a percentile's fraction must be one constant from 0 to 1")
	}
	if a.Name == "percentile_cont" {
		return a.interpolated(x, fraction)
	}
	if a.Order[0].Descending {
		return nil, rel.Errorf(x.At, "percentile_disc takes no DESC: order ascending, and take the fraction from the other end")
	}
	return a.picked(rel.Measure{Function: accumulator.Discrete, Argument: x, Fraction: fraction})
}

func (a aggregation) interpolated(x *rel.Expr, fraction float64) (*rel.Expr, error) {
	t := held[double]
	switch {
	case !is(x, numbers...):
		return nil, a.needs("numbers, as in extract(epoch FROM x) for an interval", x)
	case is(x, double):
		x = apply("finite only", t, x)
	}
	if !a.Order[0].Descending {
		return a.measure(rel.Measure{Function: "percentile", Argument: x, Fraction: fraction}, t), nil
	}
	opposite := a.measure(rel.Measure{Function: "percentile", Argument: apply(rel.Minus, t, cast(x, t)), Fraction: fraction}, t)
	return apply(rel.Minus, t, cast(rel.Int(0), t), opposite), nil
}

// finiteOnly keeps from a percentile the values that its accumulator would place or mix differently.
func finiteOnly(x float64) (float64, error) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, fmt.Errorf("a percentile cannot take %v: filter it out", x)
	}
	return x, nil
}

package scalar

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// collect gives a group's values as a list, in the call's order or else their own.
func (a aggregation) collect(x *rel.Expr) (*rel.Expr, error) {
	if err := canBeItem(x); err != nil {
		return nil, err
	}
	order := a.Order
	if len(order) == 0 {
		order = []rel.Order{{Expr: x}}
	}
	if a.Distinct {
		if err := hasOrder(x.Type); err != nil {
			return nil, err
		}
		if len(order) > 1 || Settle(order[0].Expr).String() != x.String() {
			return nil, fmt.Errorf("with DISTINCT, %s can be ordered only by its argument", a.Name)
		}
	}
	pair := columnar.Type{Kind: columnar.Struct, Fields: columnar.Schema{{Name: "key", Type: held[bytea].Type}, {Name: "item", Type: x.Type.Type}}}
	return a.of(accumulator.List, apply("keyed item", rel.Type{Type: pair}, SortKey(order), x), listOf(x.Type)), nil
}

func makePair(out *column, in []*column, row int) error {
	for i, field := range out.Children {
		field.AppendRange(in[i], row, row+1)
	}
	return nil
}

func (a aggregation) join(*rel.Expr) (*rel.Expr, error) {
	x, separator := Settle(a.Args[0]), Settle(a.Args[1])
	switch {
	case !is(x, text):
		return nil, a.needs("text", x)
	case !is(separator, text) || !isConstant(separator):
		return nil, rel.Errorf(separator.At, "the separator of string_agg must be a constant text")
	case isNull(separator):
		separator = rel.Text("")
	}
	conditions := []*rel.Expr{rel.Test(rel.Not, rel.Test(rel.IsNull, x))}
	if a.Filter != nil {
		conditions = slices.Insert(conditions, 0, a.Filter)
	}
	a.Filter = rel.All(conditions)
	list, err := a.collect(x)
	if err != nil {
		return nil, err
	}
	return Call("array_to_string", a.At, list, separator)
}

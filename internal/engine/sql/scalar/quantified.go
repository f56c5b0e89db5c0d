package scalar

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// itemTest is the comparison of x = ANY(list), over the columns of [overItems].
func itemTest(e *rel.Expr) (*rel.Expr, error) {
	name, _, _ := strings.Cut(e.Name, " ")
	return Call(name, e.At, rel.Ref(rel.Column{Name: "other", Type: e.Args[0].Type}), rel.Ref(rel.Column{Name: "item", Type: Item(e.Args[1].Type)}))
}

func checkQuantified(e *rel.Expr) (_ *rel.Expr, err error) {
	x, list := e.Args[0], e.Args[1]
	if is(list, unknown) {
		t := Settle(x).Type
		if is(x, numeric) {
			return nil, errors.New("write the numbers as an array, as in ARRAY[1.5, 2]")
		}
		if list, err = convert(list, listOf(t)); err != nil {
			return nil, err
		}
	}
	switch {
	case !is(list, array):
		return nil, fmt.Errorf("ANY and ALL take an array or a subquery, not %s", typeName(list.Type))
	case e.Name == "= any" && list.Is("array") && len(list.Args) > 0:
		return call(rel.In, e.At, append([]*rel.Expr{x}, list.Args...))
	case is(x, unknown):
		if x, err = coerce(x, classOf(Item(list.Type))); err != nil {
			return nil, err
		}
	}
	e.Args = []*rel.Expr{x, list}
	_, err = itemTest(e)
	return e, err
}

// overItems evaluates an expression for each item of one row's list, as the column "item", beside that row's "other".
func overItems(e *rel.Expr, list, other rel.Type) func(list, other *column, row int) (*column, error) {
	batch := columnar.NewBatch(columnar.Schema{{Name: "item", Type: Item(list).Type}, {Name: "other", Type: other.Type}})
	program, err := expr.CompileTree(Tree(e, func(name string) string { return name }), batch.Schema)
	return func(list, other *column, row int) (*column, error) {
		if err != nil {
			return nil, err
		}
		start, end := items(list, row)
		batch.Truncate(0)
		batch.Columns[0].AppendRange(list.Children[0], start, end)
		for batch.Rows = 0; batch.Rows < end-start; batch.Rows++ {
			if other != nil {
				batch.Columns[1].AppendRange(other, row, row+1)
			}
		}
		results, failures := program.Eval(batch)
		if len(failures) > 0 {
			return nil, failures[0].Err
		}
		return results, nil
	}
}

func quantified(e *rel.Expr) expr.RowFunc {
	test, _ := itemTest(e) // It was checked.
	evaluate, decisive := overItems(test, e.Args[1].Type, e.Args[0].Type), strings.HasSuffix(e.Name, "any")
	return func(out *column, in []*column, row int) error {
		results, err := evaluate(in[1], in[0], row)
		if err != nil {
			return err
		}
		for i, result := range results.Ints {
			if !results.IsNull(i) && result != 0 == decisive {
				appendBool(out, decisive)
				return nil
			}
		}
		if in[1].IsNull(row) || slices.Contains(results.Nulls, true) {
			out.AppendNull()
		} else {
			appendBool(out, !decisive)
		}
		return nil
	}
}

func castEachItem(e *rel.Expr) expr.RowFunc {
	from := e.Args[0].Type
	evaluate := overItems(cast(rel.Ref(rel.Column{Name: "item", Type: Item(from)}), Item(e.Type)), from, rel.BoolType)
	return func(out *column, in []*column, row int) error {
		results, err := evaluate(in[0], nil, row)
		if err != nil {
			return err
		}
		out.Children[0].AppendRange(results, 0, results.Len())
		return endList(out)
	}
}

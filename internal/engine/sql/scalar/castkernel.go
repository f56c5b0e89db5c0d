package scalar

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// castBody checks the range of an integer, which arithmetic does not.
func castBody(from, to rel.Type) body {
	wide := conversion(from, to)
	if classOf(to) != integer || classOf(from) == integer || classOf(from) == boolean {
		return wide
	}
	return body{tree: func(e *rel.Expr, args []*expr.Tree) *expr.Tree {
		return try1(within[int32]).tree(e, []*expr.Tree{wide.tree(e, args).Spelt(e.String)})
	}}
}

func conversion(from, to rel.Type) body {
	source, target := classOf(from), classOf(to)
	plain := body{tree: func(_ *rel.Expr, args []*expr.Tree) *expr.Tree { return expr.Cast(args[0], to.Type) }}
	switch isText := from.Kind == columnar.String; {
	case isText && (target == text || source == jsonb && target == rawJSON):
	case source == array && !sameType(from, to):
		return rowwise(castEachItem)
	case source == jsonb && target == boolean:
		return try1(func(j string) (bool, error) {
			if typeOfJSON(j) != "boolean" {
				return false, fmt.Errorf("the JSON is of type %s, and not a boolean", typeOfJSON(j))
			}
			return j == "true", nil
		})
	case isText && source != target:
		parse := parserOf(to)
		return rowwise(stateless(func(out *column, in []*column, row int) error { return parse(out, textAt(in[0], row)) }))
	case target == text:
		spell := spellerOf(from)
		return rowwise(stateless(func(out *column, in []*column, row int) error {
			out.Data = spell(out.Data, in[0], row)
			out.AppendBytes(nil)
			return nil
		})).safe()
	case source == double && to.Kind == columnar.Decimal:
		return try1(func(x float64) (decimal128.Num, error) { return parseDecimal(fifteenDigits(x), to) })
	case source == double && sameType(to, inexact):
		return try1(func(x float64) (float64, error) { return strconv.ParseFloat(fifteenDigits(x), 64) })
	case from.Equal(to.Type):
	case from.Kind == columnar.Float64 && to.Kind == columnar.Int64:
		return try1(func(x float64) (int64, error) { return wholeOf(math.RoundToEven(x)) })
	case from.Kind == columnar.Decimal && to.Kind == columnar.Int64:
		return body{tree: func(_ *rel.Expr, args []*expr.Tree) *expr.Tree {
			return expr.Cast(expr.Call("round", args[0]), to.Type)
		}}
	case target == boolean:
		return pure1(func(n int64) bool { return n != 0 })
	case to.Kind == columnar.Decimal:
		if digits := decimalFor(&rel.Expr{Type: from}); wholeDigits(to) < wholeDigits(digits) || to.Scale < digits.Scale {
			return plain
		}
		return plain.safe()
	case from.Kind == columnar.Uint64:
		return plain
	default:
		return plain.safe()
	}
	return body{tree: func(_ *rel.Expr, args []*expr.Tree) *expr.Tree { return args[0] }, isSafe: true}
}

// fifteenDigits are those that PostgreSQL keeps of a float that becomes a numeric.
func fifteenDigits(x float64) string { return strconv.FormatFloat(x, 'e', 14, 64) }

func wholeOf(x float64) (int64, error) {
	if x >= -(1<<63) && x < 1<<63 {
		return int64(x), nil
	}
	return 0, errOverflow
}

func within[T int16 | int32](n int64) (int64, error) {
	if n != int64(T(n)) {
		return 0, errOverflow
	}
	return n, nil
}

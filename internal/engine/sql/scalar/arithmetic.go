package scalar

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func arithmetic() (functions table) {
	add := functions.add
	for _, symbol := range []string{"+", "-", "*", "%"} {
		add(symbol+"(T, T) T", operator(symbol), integer, bigint)
		add(symbol+"(T, T) T", body{check: checkNumerics, tree: numericTree}, numeric)
		if symbol != "%" {
			add(symbol+"(T, T) T", operator(symbol), double)
		}
	}
	add("/(T, T) T", try2(divide), integer, bigint)
	add("/(T, T) T", operator("/").checked(checkNumerics), numeric)
	add("/(T, T) T", operator("/"), double)
	add("mod(T, T) T", alias("%"), integer, bigint, numeric)
	add("+(T) T", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return e.Args[0], nil }), numbers...)
	add("-(T) T", operator("-"), integer, bigint)
	add("-(T) T", operator("-").checked(checkNumerics), numeric)
	add("-(T) T", pure1(func(x float64) float64 { return -x }), double)
	add("abs(T) T", pipelined("abs"), integer, bigint)
	add("abs(T) T", pipelined("abs").checked(checkNumerics), numeric)
	add("abs(T) T", pipelined("abs").safe(), double)
	add("&(T, T) T", pure2(func(a, b int64) int64 { return a & b }), integer, bigint)
	add("|(T, T) T", pure2(func(a, b int64) int64 { return a | b }), integer, bigint)
	add("#(T, T) T", pure2(func(a, b int64) int64 { return a ^ b }), integer, bigint)
	add("~(T) T", pure1(func(a int64) int64 { return ^a }), integer, bigint)
	add("int2(T) integer", try1(within[int16]), bigint)

	for name, r := range roundings {
		add(name+"(T) T", pure1(r.ofFloat), double)
		add(name+"(T) T", body{check: checkRounding, tree: r.tree}, numeric)
		if name == "round" || name == "trunc" {
			add(name+"(T, bigint) T", body{check: checkRounding, tree: r.tree}, numeric)
		}
	}
	add("ceiling(T) T", alias("ceil"), double, numeric)
	return functions
}

func divide(a, b int64) (int64, error) {
	switch {
	case b == 0:
		return 0, errZero
	case b == -1 && a == math.MinInt64:
		return 0, errOverflow
	}
	return a / b, nil
}

// checkNumerics holds the operands in one kind, and types the result.
func checkNumerics(e *rel.Expr) (*rel.Expr, error) {
	e.Type = commonNumeric(e.Args)
	isDecimal := e.Type.Kind == columnar.Decimal
	e.Args = rel.Map(e.Args, func(arg *rel.Expr) *rel.Expr {
		if isDecimal {
			return cast(arg, decimalFor(arg))
		}
		return cast(arg, e.Type)
	})
	switch a, b := e.Args[0].Type, e.Args[len(e.Args)-1].Type; {
	case e.Name == "/":
		e.Type = inexact
	case !isDecimal || len(e.Args) == 1:
	case e.Name == "%":
		e.Type = decimal(min(wholeDigits(a), wholeDigits(b)), e.Type.Scale)
	case e.Name != "*":
		e.Type = decimal(max(wholeDigits(a), wholeDigits(b))+1, e.Type.Scale)
	case a.Scale+b.Scale > columnar.MaxPrecision:
		return nil, fmt.Errorf("the product has %d digits after the point, and a decimal holds %d: round one side, or cast it to float8", a.Scale+b.Scale, columnar.MaxPrecision)
	default:
		e.Type = decimal(wholeDigits(a)+wholeDigits(b), a.Scale+b.Scale)
	}
	return e, nil
}

func numericTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	result := expr.Binary(e.Name, args[0], args[1])
	if e.Type.Kind == columnar.Decimal {
		return expr.Cast(result, e.Type.Type) // It is free if the types agree.
	}
	return result
}

// rounding is a way to drop digits. PostgreSQL rounds the half of a float to even, and that of a numeric away from zero.
type rounding struct{ ofFloat, ofNumeric func(float64) float64 }

var roundings = map[string]rounding{
	"round": {math.RoundToEven, math.Round}, "trunc": {math.Trunc, math.Trunc}, "floor": {math.Floor, math.Floor}, "ceil": {math.Ceil, math.Ceil},
}

func digitsOf(e *rel.Expr) int {
	if len(e.Args) == 1 {
		return 0
	}
	digits, _ := e.Args[1].Value.(int64)
	return int(digits)
}

func checkRounding(e *rel.Expr) (*rel.Expr, error) {
	x, digits := e.Args[0], digitsOf(e)
	switch {
	case len(e.Args) > 1 && isNull(e.Args[1]):
		return rel.Null(x.Type), nil
	case !all(e.Args[1:], isConstant) || digits > columnar.MaxPrecision || digits < x.Type.Scale-columnar.MaxPrecision:
		return nil, fmt.Errorf("the digits of %s decide its type, so they must be a constant, and within %d", e.Name, columnar.MaxPrecision)
	case x.Type.Kind == columnar.Float64:
		e.Type = decimal(columnar.MaxPrecision, max(digits, 0))
		return e, nil
	case digits == x.Type.Scale:
		return x, nil
	}
	x = cast(x, decimalFor(x))
	e.Args[0], e.Type = x, decimal(wholeDigits(x.Type)+1, max(digits, 0))
	if digits >= x.Type.Scale {
		return cast(x, e.Type), nil
	}
	return e, nil
}

func (r rounding) tree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	from, digits := e.Args[0].Type, digitsOf(e)
	zeros := int32(max(0, -digits))
	switch {
	case from.Kind == columnar.Float64:
		return try1(func(x float64) (decimal128.Num, error) { return r.ofInexact(x, digits) }).tree(e, args[:1])
	case e.Name == "trunc" || digits < 0:
		isNearest := e.Name == "round"
		return try1(func(x decimal128.Num) (decimal128.Num, error) {
			return x.ReduceScaleBy(int32(from.Scale-digits), isNearest).IncreaseScaleBy(zeros), nil
		}).tree(e, args[:1])
	case e.Name == "round":
		return expr.Cast(args[0], e.Type.Type)
	}
	return expr.Cast(expr.Call(e.Name, args[0]), e.Type.Type)
}

// ofInexact takes a float that is within its own error of a whole or a half for exactly that, as 0.285 * 100 is in PostgreSQL.
func (r rounding) ofInexact(x float64, digits int) (decimal128.Num, error) {
	const roundoff, sure = 1e-15, 1e13
	x = x * math.Pow10(max(0, digits)) / math.Pow10(max(0, -digits))
	if half := math.Round(2*x) / 2; math.Abs(x) < sure && math.Abs(x-half) <= roundoff*math.Abs(x) {
		x = half
	}
	if x = r.ofNumeric(x); math.Abs(x) < sure && digits >= 0 {
		return decimal128.FromI64(int64(x)), nil
	}
	return spelling.ParseDecimal([]byte(strconv.FormatFloat(x, 'f', -1, 64)+strings.Repeat("0", max(0, -digits))), columnar.MaxPrecision, 0)
}

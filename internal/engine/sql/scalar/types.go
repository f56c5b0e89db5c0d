package scalar

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// class is a type of PostgreSQL, by the name that signatures and errors use.
type class string

const (
	unknown  class = "unknown"
	boolean  class = "boolean"
	integer  class = "integer"
	bigint   class = "bigint"
	numeric  class = "numeric"
	double   class = "float8"
	text     class = "text"
	bytea    class = "bytea"
	date     class = "date"
	local    class = "timestamp"
	instant  class = "timestamptz"
	interval class = "interval"
	rawJSON  class = "json"
	jsonb    class = "jsonb"
	array    class = "array"
	mapping  class = "map"
	record   class = "struct"
)

func formed(kind columnar.Kind, form rel.Form) rel.Type {
	return rel.Type{Type: columnar.Type{Kind: kind}, Form: form}
}

// held has the usual type of each class. A numeric may also be a decimal, a uint64 or inexact.
var held = map[class]rel.Type{
	unknown: formed(columnar.String, rel.Unknown), boolean: rel.BoolType,
	integer: formed(columnar.Int64, rel.Integer), bigint: rel.IntType,
	numeric: formed(columnar.Int64, rel.Numeric), double: formed(columnar.Float64, rel.Plain),
	text: formed(columnar.String, rel.Plain), bytea: formed(columnar.Bytes, rel.Plain),
	date: formed(columnar.Date, rel.Plain), local: formed(columnar.Timestamp, rel.Local), instant: formed(columnar.Timestamp, rel.Plain),
	interval: formed(columnar.Bytes, rel.Interval), rawJSON: formed(columnar.String, rel.JSON), jsonb: formed(columnar.String, rel.JSONB),
}

// inexact is a numeric that no decimal holds, such as a quotient.
var inexact = formed(columnar.Float64, rel.Numeric)

var (
	classOfForm = map[rel.Form]class{
		rel.Unknown: unknown, rel.Numeric: numeric, rel.Interval: interval, rel.JSON: rawJSON, rel.JSONB: jsonb, rel.Integer: integer, rel.Local: local,
	}
	classOfKind = map[columnar.Kind]class{
		columnar.Bool: boolean, columnar.Int32: integer, columnar.Int64: bigint, columnar.Uint64: numeric, columnar.Decimal: numeric, columnar.Float64: double,
		columnar.String: text, columnar.Bytes: bytea, columnar.Date: date, columnar.Timestamp: instant, columnar.Struct: record,
	}
)

func classOf(t rel.Type) class {
	switch {
	case t.IsMap():
		return mapping
	case t.Kind == columnar.List:
		return array
	}
	return cmp.Or(classOfForm[t.Form], classOfKind[t.Kind])
}

func is(e *rel.Expr, classes ...class) bool { return slices.Contains(classes, classOf(e.Type)) }

// Each class of these converts unasked to those after it.
var (
	numbers = []class{integer, bigint, numeric, double}
	times   = []class{date, local, instant}
)

func among(classes []class, a, b class) bool {
	return slices.Contains(classes, a) && slices.Contains(classes, b)
}

func widens(from, to class) bool {
	for _, ladder := range [][]class{numbers, times} {
		if among(ladder, from, to) {
			return slices.Index(ladder, from) <= slices.Index(ladder, to)
		}
	}
	return from == to || from == unknown
}

func sameType(a, b rel.Type) bool { return a.Form == b.Form && a.Equal(b.Type) }

func listOf(item rel.Type) rel.Type {
	return rel.Type{Type: columnar.ListOf(item.Type), Form: item.Form}
}

// Item is the type of a list's items.
func Item(list rel.Type) rel.Type { return rel.Type{Type: list.Fields[0].Type, Form: list.Form} }

func typeName(t rel.Type) string {
	if classOf(t) == array {
		return typeName(Item(t)) + "[]"
	}
	return string(classOf(t))
}

func decimal(wholeDigits, scale int) rel.Type {
	return rel.Type{Type: columnar.Type{Kind: columnar.Decimal, Precision: max(1, min(wholeDigits+scale, columnar.MaxPrecision)), Scale: scale}}
}

func wholeDigits(t rel.Type) int { return t.Precision - t.Scale }

// decimalFor is the type that holds all values of an exact number.
func decimalFor(e *rel.Expr) rel.Type {
	if n, ok := e.Value.(int64); ok {
		return decimal(len(strings.TrimPrefix(strconv.FormatInt(n, 10), "-")), 0)
	}
	switch e.Type.Kind {
	case columnar.Decimal:
		return e.Type
	case columnar.Uint64:
		return decimal(20, 0)
	}
	return decimal(19, 0)
}

// common is the type that alternatives take, as in CASE and UNION.
func common(exprs []*rel.Expr) (rel.Type, error) {
	top := held[unknown]
	for _, e := range exprs {
		switch {
		case widens(classOf(top), classOf(e.Type)):
			top = e.Type
		case !widens(classOf(e.Type), classOf(top)):
			return top, rel.Errorf(e.At, "%s and %s cannot be matched: cast one of them", typeName(top), typeName(e.Type))
		}
	}
	var typed []*rel.Expr
	for _, e := range exprs {
		if e.Value != nil && is(e, unknown) && classOf(top) == numeric {
			number, err := coerce(e, numeric)
			if err != nil {
				return top, err
			}
			typed = append(typed, number)
		} else if !is(e, unknown) {
			typed = append(typed, e)
		}
	}
	other := slices.IndexFunc(typed, func(e *rel.Expr) bool { return !sameType(e.Type, top) })
	switch c := classOf(top); {
	case c == unknown:
		return held[text], nil
	case other < 0:
		return top, nil
	case c == numeric:
		return commonNumeric(typed), nil
	case c == array:
		item, err := common(rel.Map(typed, func(e *rel.Expr) *rel.Expr { return &rel.Expr{Type: Item(e.Type), At: e.At} }))
		return listOf(item), err
	case c == mapping || c == record:
		return top, rel.Errorf(typed[other].At, "%s and %s cannot be matched: pick their parts", typed[other].Type, top)
	}
	return held[classOf(top)], nil
}

func commonNumeric(exprs []*rel.Expr) rel.Type {
	whole, scale, needsDecimal := 0, 0, false
	for _, e := range exprs {
		if e.Type.Kind == columnar.Float64 {
			return inexact
		}
		t := decimalFor(e)
		whole, scale = max(whole, wholeDigits(t)), max(scale, t.Scale)
		needsDecimal = needsDecimal || e.Type.Kind == columnar.Decimal || e.Type.Kind == columnar.Uint64
	}
	if needsDecimal {
		return decimal(whole, scale)
	}
	return held[numeric]
}

// Unify converts expressions to one type, as for UNION and VALUES. If all are unknown, that is text.
func Unify(at int, exprs ...*rel.Expr) ([]*rel.Expr, error) {
	t, err := common(exprs)
	if err != nil {
		return nil, rel.Errorf(at, "%v", err)
	}
	return each(exprs, func(e *rel.Expr) (*rel.Expr, error) { return convert(e, t) })
}

func each(exprs []*rel.Expr, change func(*rel.Expr) (*rel.Expr, error)) (changed []*rel.Expr, err error) {
	changed = make([]*rel.Expr, len(exprs))
	for i := 0; i < len(exprs) && err == nil; i++ {
		changed[i], err = change(exprs[i])
	}
	return changed, err
}

// Settle makes an unknown literal text, as every column and operand of a node needs.
func Settle(e *rel.Expr) *rel.Expr {
	if !is(e, unknown) {
		return e
	}
	return &rel.Expr{Kind: rel.Constant, Type: held[text], Value: e.Value, At: e.At}
}

// Condition checks that an expression is a boolean.
func Condition(e *rel.Expr) (*rel.Expr, error) {
	if !is(e, boolean, unknown) {
		return nil, rel.Errorf(e.At, "a condition must be a boolean, not %s: compare it, as in x > 0 or x IS NOT NULL", typeName(e.Type))
	}
	return convert(e, rel.BoolType)
}

// Output is an expression as it leaves the query: intervals and JSON become text.
func Output(e *rel.Expr) *rel.Expr {
	switch form := e.Type.Form; {
	case form != rel.Interval && form != rel.JSON && form != rel.JSONB:
		return Settle(e)
	case is(e, array):
		return cast(e, listOf(held[text]))
	}
	return cast(e, held[text])
}

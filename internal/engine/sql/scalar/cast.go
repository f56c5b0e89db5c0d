package scalar

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var classOfName = map[string]class{
	"bool": boolean, "boolean": boolean, "int2": integer, "int4": integer, "int": integer, "integer": integer, "int8": bigint, "bigint": bigint,
	"numeric": numeric, "decimal": numeric, "float4": double, "real": double, "float8": double, "text": text, "varchar": text, "bytea": bytea,
	"date": date, "timestamp": local, "timestamptz": instant, "interval": interval, "json": rawJSON, "jsonb": jsonb,
}

// fieldOfMask reads the parser's modifier for INTERVAL '1' DAY.
var fieldOfMask = map[int]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

// Cast takes a type as the parser names it, without pg_catalog and with [] for an array, and the parser's modifiers, an interval's too.
func Cast(e *rel.Expr, typeName string, mods []int, at int) (*rel.Expr, error) {
	name, isList := strings.CutSuffix(typeName, "[]")
	convert := castByName
	if isList {
		convert = castItems
	}
	converted, err := convert(e, name, mods)
	return converted, placed(at, err)
}

func castByName(e *rel.Expr, name string, mods []int) (_ *rel.Expr, err error) {
	to, known := classOfName[name]
	switch {
	case name == "bpchar":
		return nil, errors.New("char(n), which pads with spaces, is not supported: use text or varchar")
	case !known:
		return nil, fmt.Errorf("the type %q is not supported: %s", name, suggest.Among(name, slices.Sorted(maps.Keys(classOfName))))
	case len(mods) == 0 && to == numeric:
		return castToNumeric(e)
	case len(mods) == 0 && name == "int2":
		if e, err = castTo(e, rel.IntType); err != nil {
			return nil, err
		}
		return Call(name, e.At, e)
	case len(mods) == 0 && to == integer && is(e, unknown):
		wide, err := convert(e, rel.IntType)
		if err != nil {
			return nil, err
		}
		return cast(wide, held[to]), nil
	case len(mods) == 0:
		return castTo(e, held[to])
	case to == numeric && len(mods) <= 2:
		precision, scale := mods[0], append(mods[1:len(mods):len(mods)], 0)[0]
		if precision < 1 || precision > columnar.MaxPrecision || scale < 0 || scale > precision {
			return nil, fmt.Errorf("a numeric has 1 to %d digits, of which none to all are after the point", columnar.MaxPrecision)
		}
		return castTo(e, decimal(precision-scale, scale))
	case name == "varchar" && len(mods) == 1 && mods[0] > 0:
		if e, err = castTo(e, held[text]); err != nil {
			return nil, err
		}
		return Call("left", e.At, e, rel.Int(int64(mods[0])))
	case to == interval:
		count, _ := e.Value.(string)
		if _, err := strconv.Atoi(count); err != nil || len(mods) > 1 || fieldOfMask[mods[0]] == "" || !is(e, unknown) {
			return nil, errors.New("put the interval's units inside the quotes, as in INTERVAL '1 day 2 hours'")
		}
		return readLiteral(Literal(count+" "+fieldOfMask[mods[0]], e.At), held[interval])
	}
	return nil, fmt.Errorf("%s with these modifiers is not supported: leave them out", name)
}

func castToNumeric(e *rel.Expr) (*rel.Expr, error) {
	switch {
	case is(e, double):
		return castTo(e, inexact)
	case is(e, text, jsonb) && isConstant(e):
		return coerce(&rel.Expr{Kind: rel.Constant, Type: held[unknown], Value: e.Value, At: e.At}, numeric)
	case is(e, text, jsonb):
		return nil, errors.New("a column needs a fixed number of digits: give them, as in numeric(18, 2), or cast to float8")
	case is(e, unknown, integer, bigint, numeric):
		return coerce(e, numeric)
	}
	return castTo(e, held[numeric])
}

func castItems(e *rel.Expr, name string, mods []int) (_ *rel.Expr, err error) {
	sample, err := castByName(Null(e.At), name, mods)
	switch {
	case err != nil:
		return nil, err
	case is(sample, interval) || name == "int2" || is(sample, numeric) != (len(mods) > 0):
		return nil, fmt.Errorf("this array of %s is not supported: cast each item, as in ARRAY[x::%[1]s]", name)
	}
	return castTo(e, listOf(sample.Type))
}

// castTo makes any conversion that a query may ask for.
func castTo(e *rel.Expr, t rel.Type) (_ *rel.Expr, err error) {
	switch from, to := classOf(e.Type), classOf(t); {
	case e.Is("array") && to == array:
		list := &rel.Expr{Kind: rel.Call, Name: e.Name, Type: t, At: e.At}
		list.Args, err = each(e.Args, func(item *rel.Expr) (*rel.Expr, error) { return castTo(item, Item(t)) })
		return list, err
	case from == array && to == array:
		_, err = castTo(&rel.Expr{Type: Item(e.Type)}, Item(t))
		return cast(e, t), err
	case sameType(e.Type, inexact) && to == text:
		return nil, errors.New("this numeric is held as a float64, whose text would have other digits: round it first, as in round(x, 2)")
	case from == jsonb && (to == integer || to == bigint):
		return cast(cast(e, decimal(columnar.MaxPrecision, 0)), t), nil
	case from == unknown, from == to, among(numbers, from, to), among(times, from, to), among([]class{boolean, integer, bigint}, from, to),
		from == text && to != array, to == text && !is(e, array, mapping, record),
		among([]class{rawJSON, jsonb}, from, to), from == jsonb && (to == boolean || to == numeric || to == double):
		return convert(e, t)
	}
	return nil, fmt.Errorf("cannot cast %s to %s", typeName(e.Type), typeName(t))
}

// coerce converts an argument that suits a parameter.
func coerce(e *rel.Expr, to class) (*rel.Expr, error) {
	switch {
	case to == anything || is(e, to) || is(e, integer) && to == bigint:
		return e, nil
	case to == numeric && is(e, unknown) && e.Value != nil:
		return numericLiteral(e.Value.(string), e.At)
	}
	return convert(e, typeOf(to))
}

// convert is for a conversion that exists. Only a literal can be refused.
func convert(e *rel.Expr, t rel.Type) (*rel.Expr, error) {
	if is(e, unknown) {
		return readLiteral(e, t)
	}
	return cast(e, t), nil
}

// cast is convert for an expression that has a type.
func cast(e *rel.Expr, t rel.Type) *rel.Expr {
	if e.Is(rel.Cast) && sameType(e.Type, held[numeric]) && is(e.Args[0], integer, bigint) {
		e = e.Args[0] // That cast changed no value.
	}
	if sameType(e.Type, t) {
		return e
	}
	if sameType(e.Type, inexact) && t.Kind != columnar.Float64 && classOf(t) != text {
		e = apply("round", decimal(columnar.MaxPrecision, t.Scale), e, rel.Int(int64(t.Scale)))
		return cast(e, t)
	}
	return apply(rel.Cast, t, e)
}

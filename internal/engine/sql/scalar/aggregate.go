package scalar

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// Aggregation is a call of an aggregate function.
type Aggregation struct {
	Name string
	At   int
	// Args are none for count(*).
	Args     []*rel.Expr
	Distinct bool
	// Filter is nil without FILTER.
	Filter *rel.Expr
	// Order is that of WITHIN GROUP if WithinGroup is set, and else the one among the arguments.
	Order       []rel.Order
	WithinGroup bool
}

// aggregation is one that is being built.
type aggregation struct {
	Aggregation
	add func(rel.Measure) *rel.Expr
}

// aggregates build a result from their argument, which is nil only for count(*).
var aggregates map[string]func(a aggregation, x *rel.Expr) (*rel.Expr, error)

func init() {
	aggregates = map[string]func(aggregation, *rel.Expr) (*rel.Expr, error){
		"count": aggregation.count, "sum": aggregation.sum, "avg": aggregation.average, "min": aggregation.extreme, "max": aggregation.extreme,
		"bool_and": aggregation.logical, "every": aggregation.logical, "bool_or": aggregation.logical,
		"variance": aggregation.spread, "var_samp": aggregation.spread, "var_pop": aggregation.spread,
		"stddev": aggregation.spread, "stddev_samp": aggregation.spread, "stddev_pop": aggregation.spread,
		"percentile_cont": aggregation.percentile, "percentile_disc": aggregation.percentile,
		"array_agg": aggregation.collect, "string_agg": aggregation.join,
	}
}

// unsupportedAggregates are known by name, so that the refusal says what they are.
var unsupportedAggregates = strings.Fields(`json_agg jsonb_agg json_object_agg jsonb_object_agg mode any_value
	bit_and bit_or bit_xor corr covar_pop covar_samp regr_slope regr_intercept regr_r2 regr_count`)

// IsAggregate reports whether a name is that of an aggregate function.
func IsAggregate(name string) bool {
	return aggregates[name] != nil || slices.Contains(unsupportedAggregates, name)
}

// Aggregate gives the expression for a call's result. It hands add each measure that it needs, named for its spelling, and add returns what reads it.
func Aggregate(call Aggregation, add func(rel.Measure) *rel.Expr) (_ *rel.Expr, err error) {
	build, isOrderedSet := aggregates[call.Name], strings.HasPrefix(call.Name, "percentile")
	switch {
	case build == nil:
		return nil, rel.Errorf(call.At, "the aggregate function %s is not supported: use one of %s", call.Name, strings.Join(slices.Sorted(maps.Keys(aggregates)), ", "))
	case isOrderedSet && (!call.WithinGroup || len(call.Args) != 1 || len(call.Order) != 1 || call.Distinct):
		return nil, rel.Errorf(call.At, "write %s(0.5) WITHIN GROUP (ORDER BY x)", call.Name)
	case call.WithinGroup && !isOrderedSet:
		return nil, rel.Errorf(call.At, "%s takes no WITHIN GROUP: remove it", call.Name)
	case call.Name == "string_agg":
		if len(call.Args) != 2 {
			return nil, rel.Errorf(call.At, "string_agg takes a text and a separator")
		}
	case len(call.Args) > 1 || len(call.Args) == 0 && call.Name != "count":
		return nil, rel.Errorf(call.At, "%s takes one argument", call.Name)
	}
	if call.Filter != nil {
		if call.Filter, err = Condition(call.Filter); err != nil {
			return nil, err
		}
	}
	var x *rel.Expr
	if len(call.Args) > 0 {
		if x = Settle(call.Args[0]); areUntyped(call.Args) {
			x = rel.Null(held[integer])
		}
	}
	result, err := build(aggregation{call, add}, x)
	return result, placed(call.At, err)
}

// measure adds one, and reads it.
func (a aggregation) measure(m rel.Measure, t rel.Type) *rel.Expr {
	if a.Filter != nil {
		x := cmp.Or(m.Argument, rel.Bool(true))
		m.Argument = rel.Apply(rel.Case, x.Type, a.Filter, x, rel.Null(x.Type))
	}
	m.Distinct = a.Distinct
	m.Column = rel.Column{Name: rel.NameFor(m.Spell()), Type: t}
	read := *a.add(m)
	read.Type, read.At = t, a.At
	return &read
}

func (a aggregation) of(function string, x *rel.Expr, t rel.Type) *rel.Expr {
	return a.measure(rel.Measure{Function: function, Argument: x}, t)
}

func (a aggregation) needs(what string, x *rel.Expr) error {
	return fmt.Errorf("%s takes %s, not %s: cast its argument", a.Name, what, typeName(x.Type))
}

func (a aggregation) count(x *rel.Expr) (*rel.Expr, error) {
	switch {
	case a.Distinct && x != nil:
		if err := hasOrder(x.Type); err != nil {
			return nil, err
		}
		x = Key(x)
	case x != nil && isConstant(x) && !isNull(x):
		x = nil
	}
	return a.of("count", x, rel.IntType), nil
}

func (a aggregation) sum(x *rel.Expr) (*rel.Expr, error) {
	t := x.Type
	switch {
	case is(x, interval) && !a.Distinct:
		part := func(name string) *rel.Expr { return a.of("sum", apply("interval "+name, rel.IntType, x), rel.IntType) }
		return apply("interval of", t, part("months"), part("days"), part("micros")), nil
	case !is(x, numbers...):
		return nil, a.needs("a number, or an interval without DISTINCT", x)
	case is(x, integer):
		t = rel.IntType
	case is(x, bigint):
		t = held[numeric]
	case t.Kind == columnar.Decimal || t.Kind == columnar.Uint64:
		t = decimal(columnar.MaxPrecision, t.Scale)
	}
	return a.of("sum", x, t), nil
}

// meanOf is the type of an average or a spread.
func meanOf(x *rel.Expr) rel.Type {
	if is(x, double) {
		return held[double]
	}
	return inexact
}

func (a aggregation) average(x *rel.Expr) (*rel.Expr, error) {
	if is(x, numbers...) {
		return a.of("avg", x, meanOf(x)), nil
	}
	total, err := a.sum(x)
	if err != nil {
		return nil, err
	}
	return Call("/", a.At, total, a.of("count", x, rel.IntType))
}

func (a aggregation) extreme(x *rel.Expr) (*rel.Expr, error) {
	a.Distinct = false
	return a.picked(rel.Measure{Function: a.Name, Argument: x})
}

// picked is for a measure that gives one of its values, by their order.
func (a aggregation) picked(m rel.Measure) (*rel.Expr, error) {
	x := m.Argument
	switch {
	case is(x, rawJSON, jsonb, array, mapping, record):
		return nil, a.needs("numbers, text, times or intervals", x)
	case is(x, double): // The accumulators do not put NaN last.
		m.Argument = apply("float rank", rel.IntType, x)
		return apply("float of rank", x.Type, a.measure(m, rel.IntType)), nil
	}
	return a.measure(m, x.Type), nil
}

func (a aggregation) logical(*rel.Expr) (*rel.Expr, error) {
	x, err := Condition(a.Args[0])
	if err != nil {
		return nil, err
	}
	a.Distinct = false
	return a.of(map[bool]string{false: "min", true: "max"}[a.Name == "bool_or"], x, rel.BoolType), nil
}

func (a aggregation) spread(x *rel.Expr) (*rel.Expr, error) {
	if !is(x, numbers...) {
		return nil, a.needs("a number", x)
	}
	t, isRoot := meanOf(x), strings.HasPrefix(a.Name, "stddev")
	sample := a.of(map[bool]string{false: "variance", true: "stddev"}[isRoot], x, t)
	if !strings.HasSuffix(a.Name, "_pop") {
		return sample, nil
	}
	count := a.of("count", x, rel.IntType)
	share := apply("/", t, cast(apply(rel.Minus, rel.IntType, count, rel.Int(1)), t), cast(apply("nullif", rel.IntType, count, rel.Int(0)), t))
	if isRoot {
		share = apply("sqrt", t, share)
	}
	// One value has no sample spread. That of its population is zero, or NaN if it is not finite.
	mean := a.of("avg", x, t)
	return apply(rel.Coalesce, t, apply("*", t, sample, share), apply(rel.Minus, t, mean, mean)), nil
}

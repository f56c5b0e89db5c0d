package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

// These kinds exist only while compiling.
const (
	nilKind      columnar.Kind = 30
	durationKind columnar.Kind = 31
)

var (
	boolType      = columnar.Type{Kind: columnar.Bool}
	intType       = columnar.Type{Kind: columnar.Int64}
	uintType      = columnar.Type{Kind: columnar.Uint64}
	floatType     = columnar.Type{Kind: columnar.Float64}
	stringType    = columnar.Type{Kind: columnar.String}
	bytesType     = columnar.Type{Kind: columnar.Bytes}
	dateType      = columnar.Type{Kind: columnar.Date}
	timestampType = columnar.Type{Kind: columnar.Timestamp}
	durationType  = columnar.Type{Kind: durationKind}
)

// kinds is a set of kinds.
type kinds uint32

const (
	bools      kinds = 1 << columnar.Bool
	signed     kinds = 1<<columnar.Int32 | 1<<columnar.Int64
	unsigned   kinds = 1 << columnar.Uint64
	floats     kinds = 1 << columnar.Float64
	decimals   kinds = 1 << columnar.Decimal
	texts      kinds = 1 << columnar.String
	binaries   kinds = 1 << columnar.Bytes
	dates      kinds = 1 << columnar.Date
	timestamps kinds = 1 << columnar.Timestamp
	lists      kinds = 1 << columnar.List
	structs    kinds = 1 << columnar.Struct
	nils       kinds = 1 << nilKind
	durations  kinds = 1 << durationKind

	integers = signed | unsigned
	exacts   = integers | decimals
	numbers  = exacts | floats
	times    = dates | timestamps
	scalars  = bools | numbers | texts | binaries | times
)

func (n *node) is(set kinds) bool { return set&(1<<n.typ.Kind) != 0 }

func both(a, b *node, set kinds) bool { return a.is(set) && b.is(set) }

func either(a, b *node, set kinds) bool { return a.is(set) || b.is(set) }

// String names the node's type, for errors.
func (n *node) String() string {
	switch {
	case n.is(nils):
		return "nil"
	case n.is(durations):
		return "duration"
	}
	return n.typ.String()
}

func typeNames(args []*node) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.String()
	}
	return strings.Join(names, ", ")
}

func (n *node) isLiteral(set kinds) bool { return n.is(set) && n.value != nil && !n.value.IsNull(0) }

// literalText returns the text of a string that is a literal.
func (n *node) literalText() string { return string(n.value.Bytes(0)) }

func (n *node) isNeverNegative() bool {
	return n.is(unsigned) || n.isLiteral(signed) && n.value.Ints[0] >= 0
}

func decimalType(wholeDigits, scale int) columnar.Type {
	return columnar.Type{Kind: columnar.Decimal, Precision: max(1, min(wholeDigits+scale, columnar.MaxPrecision)), Scale: scale}
}

func wholeDigits(t columnar.Type) int { return t.Precision - t.Scale }

// mismatch words the error for operands that an operator does not take.
func mismatch(operator string, a, b *node) error {
	fix := "convert one side with int(), float(), string(), timestamp() or date()"
	switch {
	case either(a, b, nils):
		fix = "test for null with == nil, or replace it with ??"
	case either(a, b, lists|structs):
		fix = "pick an element with [0] or a field with .name"
	case both(a, b, times):
		fix = "for the time between them, subtract unix_ms() of each"
	case either(a, b, times) && either(a, b, numbers):
		fix = `use a duration("5m"), a time in quotes or unix_ms()`
	case either(a, b, durations):
		fix = "a duration can only be added to a time or subtracted from it"
	}
	return fmt.Errorf("%s cannot take %s and %s: %s", operator, a, b, fix)
}

// withLiterals calls build once it is known whether literals such as 0.1 among
// args are decimals or floats. If all of args are literals, that is left open.
func withLiterals(build func(args []*node) (*node, error), args ...*node) (*node, error) {
	typed := func(set kinds) bool {
		return slices.ContainsFunc(args, func(n *node) bool { return n.is(set) && !n.untyped })
	}
	exactly := func() (*node, error) {
		exact := slices.Clone(args)
		for i, arg := range args {
			if arg.exact != nil {
				var err error
				if exact[i], err = arg.exact(); err != nil {
					return nil, err
				}
			}
		}
		return build(exact)
	}
	if typed(exacts) && !typed(floats) {
		return exactly()
	}
	built, err := build(args)
	if err != nil || typed(^nils) || !built.is(numbers) {
		return built, err
	}
	open := *built
	open.untyped = true
	if slices.ContainsFunc(args, func(n *node) bool { return n.exact != nil }) {
		open.exact = exactly
	}
	return &open, nil
}

// readLiteral reads n as a time or as bytes, if it is a string literal beside one.
func readLiteral(n, beside *node) (*node, error) {
	switch {
	case !n.isLiteral(texts):
		return n, nil
	case beside.is(binaries):
		return relabel(n, bytesType), nil
	case beside.is(timestamps):
		return checkLiteral(toTimestamp(n), n)
	case beside.is(dates):
		return checkLiteral(toDate(n), n)
	}
	return n, nil
}

// checkLiteral refuses a cast of a string literal that would fail every row.
func checkLiteral(cast, from *node) (*node, error) {
	if cast.broken != nil && from.isLiteral(texts) {
		return nil, fmt.Errorf("cannot read %q as %s: %w", from.literalText(), cast, cast.broken)
	}
	return cast, nil
}

func readLiterals(a, b *node) (left, right *node, err error) {
	if left, err = readLiteral(a, b); err != nil {
		return nil, nil, err
	}
	right, err = readLiteral(b, a)
	return left, right, err
}

// unify converts two alternatives to one type.
func unify(operator string, a, b *node) (left, right *node, err error) {
	if a, b, err = readLiterals(a, b); err != nil {
		return nil, nil, err
	}
	switch {
	case a.typ.Equal(b.typ):
		return a, b, nil
	case a.is(nils):
		return nullConstant(b.typ), b, nil
	case b.is(nils):
		return a, nullConstant(a.typ), nil
	case both(a, b, times):
		return toTimestamp(a), toTimestamp(b), nil
	case both(a, b, numbers):
		left, right = unifyNumbers(a, b)
		return left, right, nil
	}
	return nil, nil, mismatch(operator, a, b)
}

func unifyNumbers(a, b *node) (left, right *node) {
	switch {
	case either(a, b, floats):
		return toFloat(a), toFloat(b)
	case both(a, b, signed):
		return relabel(a, intType), relabel(b, intType)
	case a.isNeverNegative() && b.isNeverNegative():
		return relabel(a, uintType), relabel(b, uintType)
	}
	a, b = widen(a), widen(b)
	t := decimalType(max(wholeDigits(a.typ), wholeDigits(b.typ)), max(a.typ.Scale, b.typ.Scale))
	return rescale(a, t, refuse), rescale(b, t, refuse)
}

package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// outcome is a comparison's result for less, equal, greater and unordered (NaN).
type outcome [4]int64

var outcomes = map[string]outcome{
	"==": {0, 1, 0, 0}, "!=": {1, 0, 1, 1},
	"<": {1, 0, 0, 0}, "<=": {1, 1, 0, 0},
	">": {0, 0, 1, 0}, ">=": {0, 1, 1, 0},
}

// orderOf indexes an [outcome], without a branch.
func orderOf[T int64 | uint64 | float64](a, b T) int64 {
	return (3 - 3*bit(a < b) - 2*bit(a == b) - bit(a > b)) & 3
}

func compare(operator string, a, b *node) (*node, error) {
	if either(a, b, nils) && (operator == "==" || operator == "!=") {
		if a.is(nils) {
			a = b
		}
		return nullTest(a, operator == "=="), nil
	}
	a, b, err := readLiterals(a, b)
	if err != nil {
		return nil, err
	}
	want := outcomes[operator]
	switch {
	case both(a, b, signed), a.typ.Kind == b.typ.Kind && a.is(scalars):
	case both(a, b, times):
		a, b = halfDays(a), halfDays(b)
	case a.isNeverNegative() && b.isNeverNegative():
		a, b = relabel(a, uintType), relabel(b, uintType)
	case both(a, b, exacts):
		a, b = widen(a), widen(b)
	case a.is(integers) && !a.untyped && b.is(floats):
		return compareWithFloat(a, b, want), nil
	case b.is(integers) && !b.untyped && a.is(floats):
		want[0], want[2] = want[2], want[0]
		return compareWithFloat(b, a, want), nil
	case both(a, b, numbers):
		a, b = toFloat(a), toFloat(b)
	default:
		return nil, mismatch(operator, a, b)
	}
	order := comparer(a.typ, b.typ)
	return vector(boolType, func(_ *frame, out *column, in []*column) { order(out.Ints, in[0], in[1], &want) }, a, b), nil
}

// comparer returns the kernel for two types that are held in the same way.
func comparer(left, right columnar.Type) func(out []int64, a, b *column, want *outcome) {
	switch left.Kind {
	case columnar.Float64:
		return func(out []int64, a, b *column, want *outcome) { compareAs[float64](out, a.Floats, b.Floats, want) }
	case columnar.Uint64:
		return func(out []int64, a, b *column, want *outcome) { compareAs[uint64](out, a.Ints, b.Ints, want) }
	case columnar.Decimal:
		return newAligner(left.Scale, right.Scale).compare
	case columnar.String, columnar.Bytes:
		return func(out []int64, a, b *column, want *outcome) {
			for row := range out {
				out[row] = want[1+bytes.Compare(a.Bytes(row), b.Bytes(row))]
			}
		}
	case columnar.Timestamp:
		return compareTimes
	default:
		return func(out []int64, a, b *column, want *outcome) { compareAs[int64](out, a.Ints, b.Ints, want) }
	}
}

func compareTimes(out []int64, a, b *column, want *outcome) {
	if !a.HasClamped() && !b.HasClamped() {
		compareAs[int64](out, a.Ints, b.Ints, want)
		return
	}
	for row := range out {
		out[row] = want[1+a.Time(row).Compare(b.Time(row))]
	}
}

func compareAs[As, T int64 | uint64 | float64](out []int64, a, b []T, want *outcome) {
	a, b = a[:len(out)], b[:len(out)]
	for row := range out {
		out[row] = want[orderOf(As(a[row]), As(b[row]))]
	}
}

// compareWithFloat is exact even for integers that float64 would round.
func compareWithFloat(integer, float *node, want outcome) *node {
	isUnsigned := integer.is(unsigned)
	return mapped(boolType, func(in []*column, row int) (int64, error) {
		i, x := in[0].Ints[row], in[1].Floats[row]
		if isUnsigned {
			return want[orderAgainstFloat(uint64(i), x, math.MaxUint64)], nil
		}
		return want[orderAgainstFloat(i, x, math.MaxInt64)], nil
	}, integer, float)
}

// orderAgainstFloat takes as limit the power of two just above the largest T.
func orderAgainstFloat[T int64 | uint64](i T, x, limit float64) int64 {
	switch {
	case x >= limit:
		return 0
	case float64(i) == x:
		return orderOf(i, T(x))
	}
	return orderOf(float64(i), x)
}

// membership builds x in [literals] and x in low..high.
func (c *compiler) membership(sought, among *Tree) (*node, error) {
	x, err := c.compile(sought)
	if err != nil {
		return nil, err
	}
	if among.form == binaryForm && among.name == ".." {
		return c.inRange(x, among)
	}
	if among.form != listForm {
		return nil, errors.New(`in takes a list of literals such as ["a", "b"] or a range such as 1..9: for part of a string use contains`)
	}
	if !x.is(scalars) {
		return nil, fmt.Errorf("in cannot look for %s: give it a number, string, time or bool", x)
	}
	members := columnar.NewColumn(x.typ)
	for _, item := range among.args {
		if err := c.addMember(members, x, item); err != nil {
			return nil, item.locate(err)
		}
	}
	switch {
	case x.is(texts | binaries):
		return inTexts(x, members), nil
	case x.is(timestamps):
		return inTimes(x, members), nil
	case x.is(floats):
		return inSet[float64](x, members), nil
	case x.is(decimals):
		return inSet[decimal128.Num](x, members), nil
	}
	return inSet[int64](x, members), nil
}

// addMember converts a literal to the type of x, and leaves it out if no x can equal it.
func (c *compiler) addMember(members *column, x *node, item *Tree) error {
	member, err := c.compile(item)
	if err != nil {
		return err
	}
	if member.value == nil || member.value.IsNull(0) {
		return errors.New("the list after in takes only literals other than nil: compare anything else with ==")
	}
	if member, err = readLiteral(member, x); err != nil {
		return err
	}
	if x.is(exacts) && member.exact != nil {
		if member, err = member.exact(); err != nil {
			return err
		}
	}
	switch {
	case x.is(floats) && member.is(numbers):
		member = toFloat(member)
	case x.is(decimals) && member.is(exacts):
		member = rescale(widen(member), x.typ, refuse)
	case x.is(integers) && member.is(exacts):
		member = toInteger(member, x.typ, refuse)
	case x.typ.Kind != member.typ.Kind:
		return mismatch("in", x, member)
	}
	if member.value != nil {
		members.AppendRange(member.value, 0, 1)
	}
	return nil
}

func inSet[T slot](x *node, members *column) *node {
	set := map[T]int64{}
	for _, member := range slots[T](members) {
		set[member] = 1
	}
	return vector(boolType, func(_ *frame, out *column, in []*column) {
		for row, v := range slots[T](in[0]) {
			out.Ints[row] = set[v]
		}
	}, x)
}

func inTimes(x *node, members *column) *node {
	set := map[time.Time]int64{} // A column's times are all in UTC, so == tells them apart.
	for row := range members.Len() {
		set[members.Time(row)] = 1
	}
	return mapTimes(x, boolType, func(t time.Time) int64 { return set[t] })
}

func inTexts(x *node, members *column) *node {
	set := map[string]int64{}
	for row := range members.Len() {
		set[string(members.Bytes(row))] = 1
	}
	return vector(boolType, func(_ *frame, out *column, in []*column) {
		for row := range out.Ints {
			out.Ints[row] = set[string(in[0].Bytes(row))]
		}
	}, x)
}

func (c *compiler) inRange(x *node, tree *Tree) (*node, error) {
	bounds, err := c.compileAll(tree.args)
	if err != nil {
		return nil, err
	}
	if !x.is(integers) || !both(bounds[0], bounds[1], integers) {
		return nil, fmt.Errorf("a range holds integers, but this is %s in %s..%s: write low <= x <= high", x, bounds[0], bounds[1])
	}
	first, again := shared(x)
	above, lowErr := compare(">=", first, bounds[0])
	below, highErr := compare("<=", again, bounds[1])
	if err := errors.Join(lowErr, highErr); err != nil {
		return nil, err
	}
	return logical("and", above, below)
}

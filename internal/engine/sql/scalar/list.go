package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func listFunctions() []function {
	making := withNulls(stateless(makeList)).safe()
	functions := []function{
		{"array() text[]", making},
		{"array(any...) any", making.checked(checkList)},
		{"subscript(any, any) any", body{check: checkSubscript, tree: subscriptTree, isSafe: true}},
		{"cardinality(array) integer", pipelined("len").safe()},
		{"array_length(array, bigint) integer", rowwise(stateless(arrayLength)).safe()},
		{"array_to_string(array, text) text", rowwise(stateless(joinItems)).safe().checked(checkJoinItems)},
		{"string_to_array(text, text) text[]", withNulls(stateless(splitToList)).safe()},
		{"string_to_table(text, text) text[]", alias("string_to_array")},
		{"regexp_split_to_table(any...) text[]", alias("regexp_split_to_array")},
		{"unnest(array) any", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return e.Args[0], nil })},
		{"generate_series(integer, integer) integer[]", alias("generate_series", &rel.Expr{Kind: rel.Constant, Type: held[integer], Value: int64(1)})},
		{"generate_series(bigint, bigint) bigint[]", alias("generate_series", rel.Int(1))},
		{"generate_series(integer, integer, integer) integer[]", try3(countUp)},
		{"generate_series(bigint, bigint, bigint) bigint[]", try3(countUp)},
		{"generate_series(timestamptz, timestamptz, interval) timestamptz[]", try3(stepOn)},
		{"generate_series(timestamp, timestamp, interval) timestamp[]", try3(stepOn)},
	}
	for _, name := range append(slices.Collect(maps.Keys(comparisonOf)), "!=", "~~", "~~*", "!~~", "!~~*") {
		for _, word := range []string{" any", " all"} {
			functions = append(functions, function{name + word + "(any, any) boolean", withNulls(quantified).checked(checkQuantified)})
		}
	}
	return functions
}

var setFunctions = strings.Fields(`unnest generate_series string_to_table regexp_split_to_table json_array_elements jsonb_array_elements
	json_array_elements_text jsonb_array_elements_text json_object_keys jsonb_object_keys`)

// IsSet reports whether a function gives rows, as unnest and generate_series do. [Call] gives a list of them.
func IsSet(name string) bool { return slices.Contains(setFunctions, name) }

func checkList(e *rel.Expr) (_ *rel.Expr, err error) {
	if e.Args, err = Unify(e.At, e.Args...); err != nil {
		return nil, err
	}
	if is(e.Args[0], array, mapping, interval) {
		return nil, fmt.Errorf("an array of %s is not supported", typeName(e.Args[0].Type))
	}
	e.Type = listOf(e.Args[0].Type)
	return e, nil
}

func makeList(out *column, in []*column, row int) error {
	for _, item := range in {
		out.Children[0].AppendRange(item, row, row+1)
	}
	return endList(out)
}

func checkSubscript(e *rel.Expr) (_ *rel.Expr, err error) {
	switch of, key := e.Args[0], e.Args[1]; {
	case is(of, record):
		name, _ := key.Value.(string)
		i := of.Type.Fields.Index(name)
		if i < 0 {
			return nil, fmt.Errorf("unknown field %q: %s", name, suggest.Among(name, of.Type.Fields.Names()))
		}
		e.Type, e.Args[1] = rel.Type{Type: of.Type.Fields[i].Type}, Settle(key)
	case is(of, mapping):
		pair := of.Type.Fields[0].Type.Fields
		keyClass := classOf(rel.Type{Type: pair[0].Type})
		if keyClass == integer {
			keyClass = bigint
		}
		if keyClass != text && keyClass != bigint || !widens(classOf(key.Type), keyClass) {
			return nil, fmt.Errorf("cannot look up %s in %s: give a key of the map's own type, which is text or an integer", typeName(key.Type), of.Type)
		}
		e.Type = rel.Type{Type: pair[1].Type}
		e.Args[1], err = coerce(key, keyClass)
	case is(of, array) && is(key, unknown, integer, bigint, numeric, double):
		e.Type = Item(of.Type)
		e.Args[1], err = convert(key, rel.IntType)
	default:
		return nil, fmt.Errorf("cannot look up %s in %s: an array takes an integer, and JSON the operator ->", typeName(key.Type), typeName(of.Type))
	}
	return e, err
}

func subscriptTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	if !is(e.Args[0], array) {
		return expr.Index(args[0], args[1])
	}
	return rowwise(stateless(func(out *column, in []*column, row int) error {
		if start, end := items(in[0], row); in[1].Ints[row] >= 1 && in[1].Ints[row] <= int64(end-start) {
			at := start + int(in[1].Ints[row])
			out.AppendRange(in[0].Children[0], at-1, at)
		} else {
			out.AppendNull()
		}
		return nil
	})).tree(e, args)
}

// arrayLength is null for an empty array, which in PostgreSQL has no dimensions.
func arrayLength(out *column, in []*column, row int) error {
	if start, end := items(in[0], row); end > start && in[1].Ints[row] == 1 {
		return writeInt(out, int64(end-start))
	}
	out.AppendNull()
	return nil
}

func checkJoinItems(e *rel.Expr) (_ *rel.Expr, err error) {
	if classOf(Item(e.Args[0].Type)) == boolean {
		return nil, errors.New("array_to_string of booleans is not supported: cast the array to text[]")
	}
	e.Args[0], err = castTo(e.Args[0], listOf(held[text]))
	return e, err
}

func joinItems(out *column, in []*column, row int) error {
	var separator []byte
	limit := len(out.Data) + mostGrowth
	for i, end := items(in[0], row); i < end; i++ {
		if item := in[0].Children[0]; !item.IsNull(i) {
			out.Data, separator = append(append(out.Data, separator...), item.Bytes(i)...), in[1].Bytes(row)
			if limit += len(item.Bytes(i)); len(out.Data) > limit {
				return errGrowth
			}
		}
	}
	out.AppendBytes(nil)
	return nil
}

// splitToList gives the characters for a null separator.
func splitToList(out *column, in []*column, row int) error {
	list := split(textAt(in[0], row), textAt(in[1], row))
	switch {
	case in[0].IsNull(row):
		out.AppendNull()
		return nil
	case in[1].IsNull(row):
		list = strings.Split(textAt(in[0], row), "")
	}
	for _, part := range list {
		appendText(out.Children[0], part)
	}
	return endList(out)
}

const longestSeries = 100_000

// series steps in the direction of sign. Next reports false once it can go no further.
func series[T any](from, to T, sign int, compare func(a, b T) int, next func(T) (T, bool)) (list []T, err error) {
	if sign == 0 {
		return nil, errors.New("the step is zero")
	}
	for ok := true; ok && compare(from, to) != sign; from, ok = next(from) {
		if list = append(list, from); len(list) > longestSeries {
			return nil, fmt.Errorf("the series has more than %d items", longestSeries)
		}
	}
	return list, nil
}

func countUp(from, to, step int64) ([]int64, error) {
	return series(from, to, cmp.Compare(step, 0), cmp.Compare, func(n int64) (int64, bool) { return n + step, n+step > n == (step > 0) })
}

func stepOn(from, to time.Time, step span) ([]time.Time, error) {
	return series(from, to, cmp.Compare(step.length(), 0), time.Time.Compare, func(t time.Time) (time.Time, bool) { return moved(t, step), true })
}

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

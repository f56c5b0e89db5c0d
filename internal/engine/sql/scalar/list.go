package scalar

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func listFunctions() table {
	making := withNulls(stateless(makeList)).safe()
	functions := table{
		{"array() text[]", making},
		{"array(any...) any", making.checked(checkList)},
		{"keyed item(bytea, any) any", withNulls(stateless(makePair)).safe()},
		{"subscript(any, any) any", body{check: checkSubscript, tree: subscriptTree, isSafe: true}},
		{"cardinality(array) integer", pipelined("len").safe()},
		{"array_length(array, bigint) integer", rowwise(stateless(arrayLength)).safe()},
		{"array_to_string(array, text) text", rowwise(stateless(joinItems)).safe().checked(checkJoinItems)},
		{"array_to_string(array, text, text) text", withNulls(stateless(joinItems)).safe().checked(checkJoinItems)},
		{"array_cat(any, any) any", withNulls(stateless(appendLists)).checked(checkLists)},
		{"array_append(array, any) any", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return withItem(e, 1) })},
		{"array_prepend(any, array) any", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return withItem(e, 0) })},
		{"@>(array, any) boolean", sharing(true)},
		{"<@(array, any) boolean", swapped("@>")},
		{"@>(any, array) boolean", sharing(true)},
		{"<@(any, array) boolean", swapped("@>")},
		{"&&(any, any) boolean", sharing(false)},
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
	e.Type = listOf(e.Args[0].Type)
	return e, canBeItem(e.Args[0])
}

func canBeItem(e *rel.Expr) error {
	if is(e, array, mapping, interval) {
		return fmt.Errorf("an array of %s is not supported", typeName(e.Type))
	}
	return nil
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

// joinItems leaves out the nulls, unless a third argument has a text for them.
func joinItems(out *column, in []*column, row int) error {
	if in[0].IsNull(row) || in[1].IsNull(row) {
		out.AppendNull()
		return nil
	}
	var separator []byte
	limit := len(out.Data) + mostGrowth
	for i, end := items(in[0], row); i < end; i++ {
		var item []byte
		if all := in[0].Children[0]; !all.IsNull(i) {
			item = all.Bytes(i)
			limit += len(item)
		} else if len(in) > 2 && !in[2].IsNull(row) {
			item = in[2].Bytes(row)
		} else {
			continue
		}
		if out.Data, separator = append(append(out.Data, separator...), item...), in[1].Bytes(row); len(out.Data) > limit {
			return errGrowth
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

// checkLists gives two arrays one type.
func checkLists(e *rel.Expr) (_ *rel.Expr, err error) {
	if e.Args, err = Unify(e.At, e.Args...); err != nil {
		return nil, err
	}
	if !is(e.Args[0], array) {
		return nil, fmt.Errorf("%s takes two arrays, not %s", e.Name, typeName(e.Args[0].Type))
	}
	if e.Type.Kind != columnar.Bool {
		e.Type = e.Args[0].Type
	}
	return e, nil
}

// joinLists is || beside an array. A literal there is an array too.
func joinLists(e *rel.Expr) (*rel.Expr, error) {
	if i := slices.IndexFunc(e.Args, func(arg *rel.Expr) bool { return !is(arg, array, unknown) }); i >= 0 {
		return withItem(e, i)
	}
	return call("array_cat", e.At, e.Args)
}

// withItem joins an array and the argument that is one item.
func withItem(e *rel.Expr, i int) (_ *rel.Expr, err error) {
	if is(e.Args[i], unknown) {
		e.Args[i], err = coerce(e.Args[i], classOf(Item(e.Args[1-i].Type)))
	}
	if err == nil {
		e.Args[i], err = Call("array", e.At, e.Args[i])
	}
	if err != nil {
		return nil, err
	}
	return call("array_cat", e.At, e.Args)
}

// appendLists takes a null array for an empty one, unless both are null.
func appendLists(out *column, in []*column, row int) error {
	if in[0].IsNull(row) && in[1].IsNull(row) {
		out.AppendNull()
		return nil
	}
	for _, list := range in {
		start, end := items(list, row)
		out.Children[0].AppendRange(list.Children[0], start, end)
	}
	return endList(out)
}

// sharing tests whether the first array has all of the second's items, or any. None has a null.
func sharing(needsAll bool) body {
	return rowwise(func(e *rel.Expr) expr.RowFunc {
		var key []byte
		present, form := map[string]bool{}, e.Args[0].Type.Form
		return func(out *column, in []*column, row int) error {
			clear(present)
			for i, end := items(in[0], row); i < end; i++ {
				key = appendKey(key[:0], in[0].Children[0], i, form)
				present[string(key)] = !in[0].Children[0].IsNull(i)
			}
			result := needsAll
			for i, end := items(in[1], row); i < end && result == needsAll; i++ {
				key = appendKey(key[:0], in[1].Children[0], i, form)
				result = present[string(key)]
			}
			appendBool(out, result)
			return nil
		}
	}).safe().checked(func(e *rel.Expr) (_ *rel.Expr, err error) {
		if e, err = checkLists(e); err != nil {
			return nil, err
		}
		return e, hasOrder(e.Args[0].Type)
	})
}

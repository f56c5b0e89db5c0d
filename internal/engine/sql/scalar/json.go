package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// JSON is held as its text, which is valid and has been made normal for jsonb. So a part of it is a slice.
func jsonFunctions() table {
	functions := table{
		{"->(jsonb, text) jsonb", try2(member).safe()},
		{"->(jsonb, bigint) jsonb", try2(elementOfJSONB).safe()},
		{"->(json, text) json", try2(member).safe()},
		{"->(json, bigint) json", try2(element).safe()},
		{"?(jsonb, text) boolean", pure2(hasKey)},
		{"@>(jsonb, jsonb) boolean", pure2(func(a, b string) bool { return contains(a, b) || a[0] == '[' && !isNested(b) && contains(a, "["+b+"]") })},
		{"<@(jsonb, jsonb) boolean", swapped("@>")},
		{"to_jsonb(any) jsonb", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return toJSONB(Settle(e.Args[0])) })},
		{"json string(text) jsonb", pure1(quote)},
		{"jsonb_build_object(any, any...) jsonb", withNulls(stateless(buildObject)).checked(checkObject)},
	}
	for _, f := range (table{
		{"#>(T, text[]) T", try2(atPath).safe()},
		{"->>(T, text) text", unquoted("->")},
		{"->>(T, bigint) text", unquoted("->")},
		{"#>>(T, text[]) text", unquoted("#>")},
		{"T_extract_path(T, text...) T", byPath("#>")},
		{"T_extract_path_text(T, text...) text", byPath("#>>")},
		{"json text(T) text", try1(func(j string) (*string, error) { return textOfJSON(j), nil }).safe()},
		{"T_typeof(T) text", pure1(typeOfJSON)},
		{"T_array_length(T) integer", try1(func(j string) (int64, error) { list, err := elements(j); return int64(len(list)), err })},
		{"T_array_elements(T) T[]", try1(elements)},
		{"T_array_elements_text(T) text[]", try1(func(j string) ([]*string, error) { list, err := elements(j); return rel.Map(list, textOfJSON), err })},
		{"T_object_keys(T) text[]", try1(objectKeys)},
	}) {
		functions.add(f.signature, f.body, jsonb, rawJSON)
	}
	return functions
}

func unquoted(name string) body {
	return rewritten(func(e *rel.Expr) (*rel.Expr, error) {
		return Call("json text", e.At, apply(name, e.Args[0].Type, e.Args...))
	})
}

func byPath(name string) body {
	return rewritten(func(e *rel.Expr) (*rel.Expr, error) {
		return Call(name, e.At, e.Args[0], apply("array", listOf(held[text]), e.Args[1:]...))
	})
}

func member(j, key string) (string, error) {
	found, err := "", errNull
	for name, value := range parts(j, '{') {
		if unquote(name) == key {
			found, err = value, nil
		}
	}
	return found, err
}

func elements(j string) (list []string, err error) {
	if trimJSON(j)[0] != '[' {
		return nil, fmt.Errorf("the JSON is of type %s, and not an array", typeOfJSON(j))
	}
	for _, value := range parts(j, '[') {
		list = append(list, value)
	}
	return list, nil
}

// element counts from 0, or back from -1.
func element(j string, i int64) (string, error) {
	list, _ := elements(j) // What is no array has none.
	if i < 0 {
		i += int64(len(list))
	}
	if i < 0 || i >= int64(len(list)) {
		return "", errNull
	}
	return list[i], nil
}

func isNested(j string) bool { return j[0] == '[' || j[0] == '{' }

// elementOfJSONB takes a scalar for an array of one, as PostgreSQL does.
func elementOfJSONB(j string, i int64) (string, error) {
	if !isNested(j) {
		j = "[" + j + "]"
	}
	return element(j, i)
}

func atPath(j string, path []string) (_ string, err error) {
	j = trimJSON(j)
	for ; len(path) > 0 && err == nil; path = path[1:] {
		if i, notIndex := strconv.ParseInt(strings.TrimLeft(path[0], " "), 10, 64); j[0] == '[' && notIndex == nil {
			j, err = element(j, i)
		} else {
			j, err = member(j, path[0])
		}
	}
	return j, err
}

func objectKeys(j string) (keys []string, err error) {
	if trimJSON(j)[0] != '{' {
		return nil, fmt.Errorf("the JSON is of type %s, and not an object", typeOfJSON(j))
	}
	for name := range parts(j, '{') {
		keys = append(keys, unquote(name))
	}
	return keys, nil
}

func hasKey(j, key string) bool {
	_, err := member(j, key)
	return err == nil || j == quote(key) || contains(j, "["+quote(key)+"]")
}

// contains takes normal JSON.
func contains(whole, part string) bool {
	if !isNested(part) || part[0] != whole[0] {
		withoutZeros := func(j string) string {
			if typeOfJSON(j) != "number" || !strings.Contains(j, ".") {
				return j
			}
			return strings.TrimSuffix(strings.TrimRight(j, "0"), ".")
		}
		return withoutZeros(whole) == withoutZeros(part)
	}
	for key, sought := range parts(part, part[0]) {
		found := false
		for name, value := range parts(whole, whole[0]) {
			if found = name == key && contains(value, sought); found {
				break
			}
		}
		if !found {
			return false
		}
	}
	return true
}

var jsonTypes = map[byte]string{'{': "object", '[': "array", '"': "string", 't': "boolean", 'f': "boolean", 'n': "null"}

func typeOfJSON(j string) string { return cmp.Or(jsonTypes[trimJSON(j)[0]], "number") }

func textOfJSON(j string) *string {
	switch j[0] {
	case 'n':
		return nil
	case '"':
		j = unquote(j)
	}
	return &j
}

func toJSONB(e *rel.Expr) (*rel.Expr, error) {
	if is(e, local, instant, double, array, mapping, record) {
		return nil, rel.Errorf(e.At, "%s cannot be made JSON: make it text or numeric(p, s) first", typeName(e.Type))
	}
	spelt, err := asText(e)
	if err != nil {
		return nil, err
	}
	if is(e, text, bytea, date, interval) {
		return apply("json string", held[jsonb], spelt), nil
	}
	return cast(spelt, held[jsonb]), nil
}

func checkObject(e *rel.Expr) (_ *rel.Expr, err error) {
	if len(e.Args)%2 != 0 {
		return nil, errors.New("jsonb_build_object takes each key and then its value")
	}
	for i := 0; i < len(e.Args) && err == nil; i += 2 {
		if e.Args[i], err = asText(e.Args[i]); err == nil {
			e.Args[i+1], err = toJSONB(Settle(e.Args[i+1]))
		}
	}
	return e, err
}

func buildObject(out *column, in []*column, row int) error {
	members := map[string]string{}
	for pair := range slices.Chunk(in, 2) {
		if pair[0].IsNull(row) {
			return errors.New("a key is null")
		}
		members[textAt(pair[0], row)] = cmp.Or(textAt(pair[1], row), "null")
	}
	appendText(out, normalObject(members))
	return nil
}

package scalar

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func trimJSON(j string) string { return strings.Trim(j, " \t\r\n") }

// deepestJSON bounds the work on a value, each level of which is scanned again.
const deepestJSON = 100

func validJSON(j string) (string, error) {
	if !json.Valid(bytesOf(j)) {
		return "", errors.New("not valid JSON")
	}
	if _, depth := valueEnd(trimJSON(j)); depth > deepestJSON {
		return "", fmt.Errorf("it nests more than %d deep", deepestJSON)
	}
	return j, nil
}

// valueEnd finds the end of the valid value that j starts with.
func valueEnd(j string) (end, deepest int) {
	depth := 0
	for ; end < len(j); end++ {
		switch j[end] {
		case '"':
			for end++; j[end] != '"'; end++ {
				if j[end] == '\\' {
					end++
				}
			}
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			if depth--; depth < 0 {
				return end, deepest
			}
		case ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return end, deepest
			}
		}
	}
	return end, deepest
}

// parts gives the quoted keys and the values of an object, or the items of an array, if that is what j opens with.
func parts(j string, opening byte) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		rest := trimJSON(j)
		if rest[0] != opening {
			return
		}
		rest = rest[1:]
		next := func() (value string) {
			rest = strings.TrimLeft(rest, ",: \t\r\n")
			end, _ := valueEnd(rest)
			value, rest = rest[:end], rest[end:]
			return value
		}
		for {
			key := ""
			if opening == '{' {
				key = next()
			}
			if value := next(); value == "" || !yield(key, value) {
				return
			}
		}
	}
}

func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	var s string
	_ = json.Unmarshal(bytesOf(quoted), &s) // It is valid.
	return s
}

var jsonEscapes = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for c := range ' ' {
		pairs = append(pairs, string(c), fmt.Sprintf(`\u%04x`, c))
	}
	return strings.NewReplacer(pairs...)
}()

func quote(s string) string { return `"` + jsonEscapes.Replace(s) + `"` }

// normalJSON spells JSON as jsonb does.
func normalJSON(j string) (string, error) {
	if _, err := validJSON(j); err != nil {
		return "", err
	}
	return normal(trimJSON(j))
}

func normal(j string) (_ string, err error) {
	switch {
	case isNested(j):
	case j[0] == '"' && strings.Contains(j, `\`):
		return quote(unquote(j)), nil
	case typeOfJSON(j) == "number" && (strings.ContainsAny(j, "eE") || strings.HasPrefix(j, "-0")):
		return plainNumber(j, ownScale)
	default:
		return j, nil
	}
	members, list := map[string]string{}, []string{}
	for key, value := range parts(j, j[0]) {
		if value, err = normal(value); err != nil {
			return "", err
		}
		if key == "" {
			list = append(list, value)
		} else {
			members[unquote(key)] = value
		}
	}
	if j[0] == '[' {
		return "[" + strings.Join(list, ", ") + "]", nil
	}
	return normalObject(members), nil
}

// normalObject puts short keys first.
func normalObject(members map[string]string) string {
	keys := slices.SortedFunc(maps.Keys(members), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return "{" + strings.Join(rel.Map(keys, func(key string) string { return quote(key) + ": " + members[key] }), ", ") + "}"
}

package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

// function is an entry of the function table.
type function struct {
	// usage spells the parameters, for errors.
	usage  string
	params []param
	// build gets arguments that suit params.
	build builder
}

type builder = func(args []*node) (*node, error)

type param struct {
	kinds kinds
	// Only a last parameter may be optional or repeated.
	literal, optional, repeated bool
}

var (
	aString       = param{kinds: texts}
	aNumber       = param{kinds: numbers}
	aTime         = param{kinds: times}
	literalString = param{kinds: texts, literal: true}
	literalInt    = param{kinds: signed, literal: true}
	optionalInt   = param{kinds: signed, literal: true, optional: true}
	optionalZone  = param{kinds: texts, literal: true, optional: true}
	twoOrMore     = []param{{kinds: scalars}, {kinds: scalars, repeated: true}}
)

var functions = map[string]function{
	"len":           {"string, bytes or list", []param{{kinds: texts | binaries | lists}}, single(length)},
	"lower":         {"string", []param{aString}, single(changeCase(unicode.ToLower))},
	"upper":         {"string", []param{aString}, single(changeCase(unicode.ToUpper))},
	"trim":          {"string[, characters]", []param{aString, {kinds: texts, optional: true}}, textFunction(trim)},
	"hasPrefix":     {"string, prefix", []param{aString, aString}, searchFunction("startsWith")},
	"hasSuffix":     {"string, suffix", []param{aString, aString}, searchFunction("endsWith")},
	"replace":       {"string, old, new", []param{aString, aString, aString}, replacer(replace)},
	"substring":     {"string, start[, length]", []param{aString, {kinds: integers}, {kinds: integers, optional: true}}, textFunction(substring)},
	"split":         {"string, separator", []param{aString, aString}, split},
	"regex_extract": {"string, literal pattern[, literal group]", []param{aString, literalString, optionalInt}, regexExtract},
	"regex_replace": {"string, literal pattern, replacement", []param{aString, literalString, aString}, replacer(regexReplace)},
	"header":        {"name", []param{aString}, header},

	"abs":   {"number", []param{aNumber}, numeric(absolute)},
	"floor": {"number", []param{aNumber}, rounder(down)},
	"ceil":  {"number", []param{aNumber}, rounder(up)},
	"round": {"number[, literal digits]", []param{aNumber, optionalInt}, rounder(nearest)},
	"min":   {"a, b, ...", twoOrMore, extreme("min", "<=")},
	"max":   {"a, b, ...", twoOrMore, extreme("max", ">=")},

	"int":       {"number, string or bool", []param{{kinds: numbers | texts | bools}}, cast(toInt)},
	"float":     {"number or string", []param{{kinds: numbers | texts}}, cast(toFloat)},
	"string":    {"anything but a list or struct", []param{{kinds: scalars}}, single(toString)},
	"decimal":   {"number or string, literal precision, literal scale", []param{{kinds: numbers | texts}, literalInt, literalInt}, toDecimal},
	"timestamp": {"string or date[, literal zone]", []param{{kinds: texts | times}, optionalZone}, zoned(1, cast(toTimestamp), startOfDate)},
	"date":      {"string or timestamp[, literal zone]", []param{{kinds: texts | times}, optionalZone}, zoned(1, cast(toDate), onClocks(dateType, dayOf))},

	"year":     timePart(time.Time.Year),
	"month":    timePart(func(t time.Time) int { return int(t.Month()) }),
	"day":      timePart(time.Time.Day),
	"hour":     timePart(time.Time.Hour),
	"minute":   timePart(time.Time.Minute),
	"second":   timePart(time.Time.Second),
	"weekday":  timePart(func(t time.Time) int { return int(t.Weekday()) }),
	"unix_ms":  {"timestamp or date", []param{aTime}, single(unixMillis)},
	"truncate": {`timestamp or date, literal unit such as "1h"[, literal zone]`, []param{aTime, literalString, optionalZone}, zoned(2, truncate, truncateInZone)},
	"duration": {`literal such as "5m"`, []param{literalString}, duration},
}

// elsewhere says what to write for functions that users know from other places.
var elsewhere = map[string]string{
	"now":      "a result must not depend on when it is computed, so use a timestamp column",
	"coalesce": "write a ?? b",
	"concat":   "write a + b",
	"length":   `did you mean "len"?`,
}

var aggregates = []string{"count", "count_distinct", "sum", "avg", "first", "last"}

func (c *compiler) call(name string, arguments []*Tree) (*node, error) {
	f, known := functions[name]
	if !known {
		fix, foreign := elsewhere[strings.ToLower(name)]
		if slices.Contains(aggregates, name) {
			fix = "it is an aggregate, so it must be a whole entry in the values of an aggregate node"
		} else if !foreign {
			fix = suggest.Among(name, slices.Sorted(maps.Keys(functions)))
		}
		return nil, fmt.Errorf("unknown function %q: %s", name, fix)
	}
	args, err := c.compileAll(arguments)
	if err != nil {
		return nil, err
	}
	if !f.accepts(args) {
		return nil, fmt.Errorf("cannot call %s(%s): write %[1]s(%[3]s)", name, typeNames(args), f.usage)
	}
	if name == "header" {
		all, err := c.column(headersColumn)
		if err != nil {
			return nil, errors.New("these rows no longer have their record's headers: derive a column from header() right after the source")
		}
		args = append(args, all)
	}
	return f.build(args)
}

func (f function) accepts(args []*node) bool {
	count, last := len(f.params), f.params[len(f.params)-1]
	if len(args) < count-int(bit(last.optional)) || len(args) > count && !last.repeated {
		return false
	}
	for i, arg := range args {
		if p := f.params[min(i, count-1)]; !arg.is(p.kinds) || p.literal && !arg.isLiteral(p.kinds) {
			return false
		}
	}
	return true
}

func single(build func(*node) *node) builder {
	return func(args []*node) (*node, error) { return build(args[0]), nil }
}

// numeric is for functions of a number, which leave a literal's type open.
func numeric(build func(*node) *node) builder {
	return func(args []*node) (*node, error) { return withLiterals(single(build), args[0]) }
}

func cast(build func(*node) *node) builder {
	return func(args []*node) (*node, error) { return checkLiteral(build(args[0]), args[0]) }
}

func textFunction(appendText func(to []byte, in []*column, row int) []byte) builder {
	return func(args []*node) (*node, error) { return textual(appendText, args...), nil }
}

// replacer refuses a replacement of literals that could fail every row by its growth.
func replacer(build builder) builder {
	return func(args []*node) (*node, error) {
		text, with := args[0], args[2]
		if text.isLiteral(texts) && args[1].isLiteral(texts) && with.isLiteral(texts) && len(text.literalText())*len(with.literalText()) > maxGrowth {
			return nil, fmt.Errorf("this replacement is made of literals, and could pass %d MiB: write the result as one literal", maxGrowth>>20)
		}
		return build(args)
	}
}

func searchFunction(operator string) builder {
	return func(args []*node) (*node, error) { return search(operator, args[0], args[1]) }
}

func rounder(mode rounding) builder {
	return func(args []*node) (*node, error) {
		var digits int64
		if len(args) > 1 {
			digits = args[1].value.Ints[0]
		}
		if digits < 0 || digits > columnar.MaxPrecision {
			return nil, fmt.Errorf("cannot round to %d digits: give 0 to %d", digits, columnar.MaxPrecision)
		}
		return numeric(func(n *node) *node { return rounded(n, int(digits), mode) })(args)
	}
}

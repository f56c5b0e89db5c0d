package columnar

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/base/suggest"
)

// otherSpellings maps the names that other systems use to ours.
var otherSpellings = map[string]string{
	"int": "int64", "integer": "int64", "long": "int64", "bigint": "int64",
	"float": "float64", "double": "float64", "number": "float64", "numeric": "decimal(18,2)",
	"text": "string", "str": "string", "varchar": "string", "boolean": "bool",
	"binary": "bytes", "datetime": "timestamp", "time": "timestamp",
}

// maxNesting is the deepest that state can hold. It is above the 32 of pipeline files and schemas because a Go
// program may have stored deeper columns, and both its job and its exports must still be read.
const maxNesting = 256

var errTooDeep = errors.New("the type nests too deep: flatten it to 32 levels or fewer")

// ParseType reads a type such as "int64", "decimal(10,2)", "timestamp(ms)",
// "date(days)", "date(02/01/2006)", "list<string>", "map<string, int64>" or "struct<x: float64, y: float64>".
func ParseType(text string) (Type, error) { return parseType(text, 0) }

func parseType(text string, depth int) (Type, error) {
	if depth > maxNesting {
		return Type{}, errTooDeep
	}
	text = strings.TrimSpace(text)
	if inner, ok := enclosed(text, "list", "<", ">"); ok {
		element, err := parseType(inner, depth+1)
		return ListOf(element), err
	}
	if inner, ok := enclosed(text, "map", "<", ">"); ok {
		return parseMapType(inner, depth+1)
	}
	if inner, ok := enclosed(text, "struct", "<", ">"); ok {
		fields, err := parseSchema(inner, depth+1)
		if err == nil && len(fields) == 0 {
			err = errors.New("a struct needs a field, as in struct<x: int64>")
		}
		return Type{Kind: Struct, Fields: fields}, err
	}
	if inner, ok := enclosed(text, "decimal", "(", ")"); ok {
		return parseDecimalType(inner)
	}
	for _, kind := range []Kind{Timestamp, Date} {
		if inner, ok := enclosed(text, kindNames[kind], "(", ")"); ok {
			return parseTimeType(kind, inner)
		}
	}
	return parsePlainType(text)
}

// ParseSchema reads columns such as "id: int64, price: decimal(10,2)".
func ParseSchema(text string) (Schema, error) { return parseSchema(text, 0) }

func parseSchema(text string, depth int) (Schema, error) {
	var schema Schema
	declared := map[string]bool{}
	for _, part := range splitFields(text) {
		name, spelling, ok := strings.Cut(part, ":")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("%q is not a column: write name: type", strings.TrimSpace(part))
		}
		if declared[name] {
			return nil, fmt.Errorf("column %q is declared twice: remove one", name)
		}
		declared[name] = true
		fieldType, err := parseType(spelling, depth)
		if depth > 0 && errors.Is(err, errTooDeep) {
			return nil, err // Naming every level would bury the message.
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
		schema = append(schema, Field{Name: name, Type: fieldType})
	}
	return schema, nil
}

func parsePlainType(text string) (Type, error) {
	switch text {
	case "decimal":
		return Type{}, errors.New("a decimal needs its digits, as in decimal(10,2)")
	case "list", "map", "struct":
		return Type{}, fmt.Errorf("a %s needs its contents, as in list<string>, map<string, int64> or struct<x: int64>", text)
	}
	for kind := Bool; kind <= Timestamp; kind++ {
		if text == kindNames[kind] {
			return Type{Kind: kind}, nil
		}
	}
	if ours, ok := otherSpellings[strings.ToLower(text)]; ok {
		return Type{}, fmt.Errorf("unknown type %q: did you mean %q?", text, ours)
	}
	return Type{}, fmt.Errorf("unknown type %q: %s", text, suggest.Among(text, kindNames[Bool:]))
}

func parseMapType(inner string, depth int) (Type, error) {
	parts := splitFields(inner)
	if len(parts) != 2 {
		return Type{}, fmt.Errorf("map<%s> is not a type: give the key's type and the value's, as in map<string, int64>", inner)
	}
	key, keyErr := parseType(parts[0], depth)
	value, valueErr := parseType(parts[1], depth)
	if keyErr == nil && len(key.Fields) > 0 {
		keyErr = fmt.Errorf("a map's key cannot be %s: use a list of structs", key)
	}
	return MapOf(key, value), cmp.Or(keyErr, valueErr)
}

func parseDecimalType(digits string) (Type, error) {
	precisionText, scaleText, _ := strings.Cut(digits, ",")
	precision, precisionErr := strconv.Atoi(strings.TrimSpace(precisionText))
	scale, scaleErr := strconv.Atoi(strings.TrimSpace(scaleText))
	if precisionErr != nil || scaleErr != nil || precision < 1 || precision > MaxPrecision || scale < 0 || scale > precision {
		return Type{}, fmt.Errorf("decimal(%s) is not a type: write decimal(p,s) with p from 1 to %d and s from 0 to p", digits, MaxPrecision)
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
}

func parseTimeType(kind Kind, spelling string) (Type, error) {
	if kind == Date && spelling == "days" {
		return Type{Kind: kind, Unit: day}, nil
	}
	for unit, name := range unitNames {
		if kind == Timestamp && spelling == name {
			return Type{Kind: kind, Unit: unit}, nil
		}
	}
	if !strings.Contains(spelling, "06") {
		return Type{}, fmt.Errorf("%s(%s) is not a type: give a Go layout with a year, such as 02/01/2006, or days for a date, or for a timestamp one of the units s, ms, us and ns",
			kindNames[kind], spelling)
	}
	return Type{Kind: kind, Layout: spelling}, nil
}

// enclosed returns what stands between the brackets of name<...> or name(...).
func enclosed(text, name, open, shut string) (string, bool) {
	rest, named := strings.CutPrefix(text, name)
	rest, opened := strings.CutPrefix(strings.TrimSpace(rest), open)
	rest, closed := strings.CutSuffix(rest, shut)
	return strings.TrimSpace(rest), named && opened && closed
}

// splitFields splits at the commas that are outside brackets.
func splitFields(text string) []string {
	var parts []string
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	if strings.TrimSpace(text[start:]) != "" {
		parts = append(parts, text[start:])
	}
	return parts
}

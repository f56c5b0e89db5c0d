package scalar

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// Literal is text in quotes, whose place gives it a type.
func Literal(text string, at int) *rel.Expr {
	return &rel.Expr{Kind: rel.Constant, Type: held[unknown], Value: text, At: at}
}

// Null is NULL, whose place gives it a type.
func Null(at int) *rel.Expr { return &rel.Expr{Kind: rel.Constant, Type: held[unknown], At: at} }

// Number is a number as the query spells it, perhaps with a minus sign.
func Number(digits string, at int) (*rel.Expr, error) {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		e := &rel.Expr{Kind: rel.Constant, Type: rel.IntType, Value: n, At: at}
		if n == int64(int32(n)) {
			e.Type = held[integer]
		}
		return e, nil
	}
	return numericLiteral(digits, at)
}

func numericLiteral(digits string, at int) (*rel.Expr, error) {
	plain, err := plainNumber(strings.TrimSpace(digits), ownScale)
	if err != nil {
		return nil, rel.Errorf(at, "cannot read %q as numeric: %v", digits, err)
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(plain, "-0"), ".")
	if len(whole)+len(fraction) > columnar.MaxPrecision {
		return readLiteral(Literal(digits, at), inexact)
	}
	return readLiteral(Literal(plain, at), decimal(len(whole), len(fraction)))
}

const ownScale = -1

var (
	numberSyntax = regexp.MustCompile(`^[+-]?(?:\d+\.?(\d*)|\.(\d+))(?:[eE]([+-]?\d{1,3}))?$`)
	errNotNumber = errors.New("not a number")
)

// plainNumber spells a number without an exponent, with so many digits after the point. Halves round away from zero.
func plainNumber(s string, scale int) (string, error) {
	const longest = 1000
	parts := numberSyntax.FindStringSubmatch(s)
	if parts == nil || len(s) > longest {
		return "", errNotNumber
	}
	if scale == ownScale {
		exponent, _ := strconv.Atoi(parts[3]) // None is zero.
		scale = max(0, len(parts[1])+len(parts[2])-exponent)
	}
	n, _ := new(big.Rat).SetString(s) // The syntax was checked.
	return n.FloatString(scale), nil
}

// readLiteral gives an unknown literal a type.
func readLiteral(e *rel.Expr, t rel.Type) (*rel.Expr, error) {
	typed := &rel.Expr{Kind: rel.Constant, Type: t, Value: e.Value, At: e.At}
	switch c := classOf(t); {
	case e.Value == nil:
		return typed, nil
	case c == array:
		return arrayLiteral(e, t)
	}
	value, err := valueOf(typed)
	if err != nil {
		return nil, placed(e.At, err)
	}
	return constantOf(value, t, e.At), nil
}

var arrayItem = regexp.MustCompile(`^\s*(?:"([^"\\]*)"|([^\s"\\{},](?:[^"\\{},]*[^\s"\\{},])?))\s*(,|}\s*$)`)

// arrayLiteral reads text such as {a,"b c",NULL}.
func arrayLiteral(e *rel.Expr, t rel.Type) (list *rel.Expr, err error) {
	list = &rel.Expr{Kind: rel.Call, Name: "array", Type: t, At: e.At}
	rest, isOpen := strings.CutPrefix(strings.TrimSpace(e.Value.(string)), "{")
	for isClosed := isOpen && strings.TrimSpace(rest) == "}"; !isClosed; {
		parts := arrayItem.FindStringSubmatch(rest)
		if parts == nil || !isOpen {
			return nil, rel.Errorf(e.At, "cannot read %q as %s: write one such as '{a,b}' or ARRAY['a', 'b']", e.Value, typeName(t))
		}
		item := Literal(parts[1]+parts[2], e.At)
		if strings.EqualFold(parts[2], "null") {
			item.Value = nil
		}
		list.Args, rest, isClosed = append(list.Args, item), rest[len(parts[0]):], parts[3] != ","
	}
	list.Args, err = each(list.Args, func(item *rel.Expr) (*rel.Expr, error) { return convert(item, Item(t)) })
	return list, err
}

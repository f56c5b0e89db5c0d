package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/parser/operator"

	"github.com/varve-stream/varve/columnar"
)

// Tree is an expression that has no type yet. It comes from [Parse] or from the functions
// of this file, in any mix, and never changes. [CompileTree] reports its mistakes.
type Tree struct {
	form form
	// name is a column, a function, an operator or a number's digits.
	name  string
	value any
	args  []*Tree
	err   error
	// origin is nil unless the tree was parsed.
	origin   *origin
	spelling func() string
}

type form int

const (
	columnForm form = iota
	literalForm
	fractionForm
	callForm
	unaryForm
	binaryForm
	conditionalForm
	indexForm
	listForm
	kernelForm
	refusedForm
)

// Column reads the column of exactly this name.
func Column(name string) *Tree { return &Tree{form: columnForm, name: name} }

// Null is nil.
func Null() *Tree { return &Tree{form: literalForm} }

// Literal is a constant.
func Literal[T bool | int64 | string | []byte](value T) *Tree {
	return &Tree{form: literalForm, value: value}
}

// Fraction is a number without a sign, such as 0.10 or 1e30. It is a decimal beside an exact number, and a float elsewhere.
func Fraction(digits string) *Tree { return &Tree{form: fractionForm, name: digits} }

// Call calls a function.
func Call(function string, args ...*Tree) *Tree {
	return &Tree{form: callForm, name: function, args: args}
}

// Unary applies an operator, spelt as in text, to one operand.
func Unary(symbol string, x *Tree) *Tree {
	if _, known := operator.Unary[symbol]; !known {
		return refused("%q is not an operator of one operand: use not, - or +", symbol)
	}
	return &Tree{form: unaryForm, name: symbol, args: []*Tree{x}}
}

// Binary applies an operator, spelt as in text, to two operands.
func Binary(symbol string, a, b *Tree) *Tree {
	if _, known := operator.Binary[symbol]; !known || symbol == "|" { // A pipe is a way to write a call.
		return refused("%q is not an operator of two operands: use one such as +, == or and", symbol)
	}
	return &Tree{form: binaryForm, name: symbol, args: []*Tree{a, b}}
}

// If is condition ? first : second.
func If(condition, first, second *Tree) *Tree {
	return &Tree{form: conditionalForm, args: []*Tree{condition, first, second}}
}

// Index picks a struct's field, a list's element or a map's entry.
func Index(x, key *Tree) *Tree { return &Tree{form: indexForm, args: []*Tree{x, key}} }

// List is the right side of the operator in.
func List(items ...*Tree) *Tree { return &Tree{form: listForm, args: items} }

// Cast converts x by the function that gives the type.
func Cast(x *Tree, to columnar.Type) *Tree {
	switch to.Kind {
	case columnar.Int64:
		return Call("int", x)
	case columnar.Float64:
		return Call("float", x)
	case columnar.Decimal:
		return Call("decimal", x, Literal(int64(to.Precision)), Literal(int64(to.Scale)))
	case columnar.String, columnar.Date, columnar.Timestamp:
		return Call(columnar.Type{Kind: to.Kind}.String(), x)
	}
	return refused("cannot convert to %s: choose int64, float64, decimal, string, date or timestamp", to)
}

func refused(format string, args ...any) *Tree {
	return &Tree{form: refusedForm, err: fmt.Errorf(format, args...)}
}

// spell writes the tree as text, for errors. Its cost is bounded only once [checkSize] has passed.
func (t *Tree) spell() string {
	if t.origin != nil {
		return t.origin.syntax.String()
	}
	if t.spelling != nil {
		return t.spelling()
	}
	args := make([]string, len(t.args))
	for i, arg := range t.args {
		args[i] = arg.spell()
		if t.form != callForm && (arg.form == unaryForm || arg.form == binaryForm || arg.form == conditionalForm) {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch t.form {
	case columnForm:
		return Reference(t.name)
	case literalForm:
		return spellLiteral(t.value)
	case callForm, kernelForm:
		return t.name + "(" + strings.Join(args, ", ") + ")"
	case unaryForm:
		return t.name + " " + args[0]
	case binaryForm:
		return args[0] + " " + t.name + " " + args[1]
	case conditionalForm:
		return args[0] + " ? " + args[1] + " : " + args[2]
	case indexForm:
		return args[0] + "[" + args[1] + "]"
	case listForm:
		return "[" + strings.Join(args, ", ") + "]"
	}
	return t.name
}

func spellLiteral(value any) string {
	switch v := value.(type) {
	case nil:
		return "nil"
	case string:
		return strconv.Quote(v)
	case []byte:
		return fmt.Sprintf("b%q", v)
	}
	return fmt.Sprint(value)
}

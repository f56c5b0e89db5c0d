// Package rel is a query's logical plan: relational operators over typed expressions. Nothing in it changes once made.
package rel

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Expr is a typed expression.
type Expr struct {
	Kind Kind
	Type Type
	// Name is a column's, or a function's. Those that passes know are constants of this package.
	Name string
	// Value is a constant's: nil, or a bool, an int64 or a string that spells a value of any other type.
	Value any
	Args  []*Expr
	// Query is a subquery's. It may read the columns of any node around it.
	Query *Node
	// At is a byte offset in the query's text.
	At int
}

// Kind is the form of an expression.
type Kind uint8

// The forms.
const (
	ColumnRef Kind = iota
	Constant
	Call
	// Scalar is the one value of Query's one column, or null. A second row is a failure.
	Scalar
	// Exists says whether Query has a row.
	Exists
	// Any is the three-valued OR, over Query's rows, of Args[0], which reads their columns. IN and ALL are spelt with it.
	Any
)

// The calls that passes know.
const (
	And = "and" // of two or more, as is Or
	Or  = "or"
	Not = "not"

	Equal          = "="
	NotEqual       = "<>"
	Less           = "<"
	LessOrEqual    = "<="
	Greater        = ">"
	GreaterOrEqual = ">="
	// Same is IS NOT DISTINCT FROM.
	Same   = "is not distinct from"
	IsNull = "is null"
	// In takes a value, and then a list's items.
	In = "in"

	Plus  = "+"
	Minus = "-"
	// Case takes each condition and its result, and then the result for none. Results have the call's type, as do Coalesce's arguments.
	Case     = "case"
	Coalesce = "coalesce"
	Cast     = "cast"
	// Fail fails its row, with the text that it takes.
	Fail = "fail"
)

// Ref reads a column.
func Ref(c Column) *Expr { return &Expr{Kind: ColumnRef, Type: c.Type, Name: c.Name} }

// Bool is a constant.
func Bool(value bool) *Expr { return &Expr{Kind: Constant, Type: BoolType, Value: value} }

// Int is a constant.
func Int(value int64) *Expr { return &Expr{Kind: Constant, Type: IntType, Value: value} }

// Text is a constant.
func Text(value string) *Expr {
	return &Expr{Kind: Constant, Type: Type{Type: columnar.Type{Kind: columnar.String}}, Value: value}
}

// Null is a constant.
func Null(t Type) *Expr { return &Expr{Kind: Constant, Type: t} }

// Apply is a call whose arguments are known to suit it.
func Apply(name string, t Type, args ...*Expr) *Expr {
	return &Expr{Kind: Call, Type: t, Name: name, Args: args}
}

// Test is Apply for a condition.
func Test(name string, args ...*Expr) *Expr { return Apply(name, BoolType, args...) }

// All is the AND of any number of conditions.
func All(conditions []*Expr) *Expr {
	switch len(conditions) {
	case 0:
		return Bool(true)
	case 1:
		return conditions[0]
	}
	return Test(And, conditions...)
}

// Conjuncts splits conditions at their ANDs, and keeps their order.
func Conjuncts(conditions ...*Expr) (parts []*Expr) {
	for _, e := range conditions {
		if e.Is(And) {
			parts = append(parts, Conjuncts(e.Args...)...)
		} else if e.Kind != Constant || e.Value != true {
			parts = append(parts, e)
		}
	}
	return parts
}

// Is reports whether it calls a function.
func (e *Expr) Is(name string) bool { return e.Kind == Call && e.Name == name }

// Has reports whether it or any part passes a test. It does not look into subqueries.
func (e *Expr) Has(test func(*Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Has(test) })
}

// Rewrite replaces each part, innermost first. It does not look into subqueries.
func (e *Expr) Rewrite(change func(*Expr) *Expr) *Expr {
	if len(e.Args) > 0 {
		e = new(*e)
		e.Args = Map(e.Args, func(arg *Expr) *Expr { return arg.Rewrite(change) })
	}
	return change(e)
}

// Substitute replaces the columns that have an entry. It does not look into subqueries.
func (e *Expr) Substitute(with map[string]*Expr) *Expr {
	return e.Rewrite(func(part *Expr) *Expr {
		if other, ok := with[part.Name]; ok && part.Kind == ColumnRef {
			return other
		}
		return part
	})
}

// Reads returns the columns that expressions take from outside themselves, also for their subqueries, sorted by name.
func Reads(exprs ...*Expr) Columns { return appendReads(nil, exprs).Sorted() }

func appendReads(found Columns, exprs []*Expr) Columns {
	for _, e := range exprs {
		switch {
		case e.Kind == ColumnRef:
			found = append(found, Column{e.Name, e.Type})
		case e.Query != nil:
			found = append(append(found, e.Query.Outer...), Reads(e.Args...).Without(e.Query.Columns)...)
		default:
			found = appendReads(found, e.Args)
		}
	}
	return found
}

// Map applies a function to each item.
func Map[From, To any](items []From, f func(From) To) []To {
	var mapped []To
	for _, item := range items {
		mapped = append(mapped, f(item))
	}
	return mapped
}

// Error is a mistake at a byte offset in a query's text.
type Error struct {
	At      int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [Error].
func Errorf(at int, format string, args ...any) error {
	return &Error{at, fmt.Sprintf(format, args...)}
}

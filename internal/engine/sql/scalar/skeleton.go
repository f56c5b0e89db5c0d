package scalar

import (
	"errors"
	"strconv"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var errUnbuilt = errors.New("not built yet")

// Number is a number as the query spells it, perhaps with a minus sign.
func Number(digits string, at int) (*rel.Expr, error) {
	n, err := strconv.ParseInt(digits, 10, 64)
	return rel.Int(n), err
}

// Literal is text in quotes, whose place gives it a type.
func Literal(text string, at int) *rel.Expr {
	return &rel.Expr{Kind: rel.Constant, Type: rel.Type{Type: columnar.Type{Kind: columnar.String}, Form: rel.Unknown}, Value: text, At: at}
}

// Null is NULL, whose place gives it a type.
func Null(at int) *rel.Expr { return &rel.Expr{Kind: rel.Constant, Type: Literal("", at).Type, At: at} }

// Call checks a call of an operator or a function, and converts its arguments. The package's comment has the spellings.
func Call(name string, at int, args ...*rel.Expr) (*rel.Expr, error) { return nil, errUnbuilt }

// Cast takes a type as the parser names it, without pg_catalog and with [] for an array, and the parser's modifiers, an interval's too.
func Cast(e *rel.Expr, typeName string, mods []int, at int) (*rel.Expr, error) {
	return nil, errUnbuilt
}

// Unify converts expressions to one type, as for UNION and VALUES. If all are unknown, that is text.
func Unify(at int, exprs ...*rel.Expr) ([]*rel.Expr, error) { return exprs, nil }

// Settle makes an unknown literal text, as every column and operand of a node needs.
func Settle(e *rel.Expr) *rel.Expr { return e }

// Condition checks that an expression is a boolean.
func Condition(e *rel.Expr) (*rel.Expr, error) { return e, nil }

// IsAggregate reports whether a name is that of an aggregate function.
func IsAggregate(name string) bool { return name == "count" }

// Aggregation is a call of an aggregate function.
type Aggregation struct {
	Name string
	At   int
	// Args are none for count(*).
	Args     []*rel.Expr
	Distinct bool
	// Filter is nil without FILTER.
	Filter *rel.Expr
	// Order is that of WITHIN GROUP if WithinGroup is set, and else the one among the arguments.
	Order       []rel.Order
	WithinGroup bool
}

// Aggregate gives the expression for a call's result. It hands add each measure that it needs, named for its spelling, and add returns what reads it.
func Aggregate(call Aggregation, add func(rel.Measure) *rel.Expr) (*rel.Expr, error) {
	return nil, errUnbuilt
}

// IsSet reports whether a function gives rows, as unnest and generate_series do. [Call] gives a list of them.
func IsSet(name string) bool { return name == "unnest" }

// Item is the type of a list's items.
func Item(list rel.Type) rel.Type { return rel.Type{Type: list.Fields[0].Type, Form: list.Form} }

// Output is an expression as it leaves the query: intervals and JSON become text.
func Output(e *rel.Expr) *rel.Expr { return e }

// Comparable refuses what GROUP BY, DISTINCT and set operations cannot take. What it accepts is its own [Key].
func Comparable(e *rel.Expr) error { return nil }

// Key gives equal values equal bytes, for joins and partitions. It keeps the type.
func Key(e *rel.Expr) *rel.Expr { return e }

// SortKey is bytes, never null, that sort as the terms do. Rows that tie have the same bytes.
func SortKey(order []rel.Order) *rel.Expr { return order[0].Expr }

// Duration reads a constant interval that has no months. A day is 24 hours. An unknown literal is read as an interval.
func Duration(e *rel.Expr) (d time.Duration, ok bool) { return 0, false }

// Months reads a constant interval that is a number of months, other than none.
func Months(e *rel.Expr) (months int, ok bool) { return 0, false }

// CanFail reports whether an expression may fail for some row. It does not look into subqueries.
func CanFail(e *rel.Expr) bool { return true }

// Fold computes the parts that are constant, and drops the branches that constants rule out. A part that would fail stays.
func Fold(e *rel.Expr) *rel.Expr { return e }

// Tree compiles to exactly the expression's type. NameOf gives a column's name in the batch. The expression has no subquery.
func Tree(e *rel.Expr, nameOf func(string) string) *expr.Tree { return expr.Column(nameOf(e.Name)) }

// Register makes a Go function a scalar function of every query.
func Register(name string, fn any) error { return errUnbuilt }

package scalar

import (
	"errors"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

type column = columnar.Column

var (
	errOverflow = errors.New("the result does not fit its type")
	errZero     = errors.New("division by zero")
	// errNull is no failure. It gives null.
	errNull = errors.New("null")
)

// operator and pipelined are the kernels of pipeline expressions, for where they mean what PostgreSQL does.
func operator(symbol string) body {
	return body{tree: func(_ *rel.Expr, args []*expr.Tree) *expr.Tree {
		if len(args) == 1 {
			return expr.Unary(symbol, args[0])
		}
		return chain(symbol, args)
	}}
}

func pipelined(name string) body {
	return body{tree: func(_ *rel.Expr, args []*expr.Tree) *expr.Tree { return expr.Call(name, args...) }}
}

// chain applies an associative operator in order, and nests no deeper than it must.
func chain(symbol string, args []*expr.Tree) *expr.Tree {
	if len(args) == 1 {
		return args[0]
	}
	return expr.Binary(symbol, chain(symbol, args[:len(args)/2]), chain(symbol, args[len(args)/2:]))
}

// rowwise is a kernel for which a null argument gives null. Open is called once for each program.
func rowwise(open func(call *rel.Expr) expr.RowFunc) body { return kernel(false, open) }

// withNulls is a kernel that sees every row.
func withNulls(open func(call *rel.Expr) expr.RowFunc) body { return kernel(true, open) }

func kernel(takesNulls bool, open func(call *rel.Expr) expr.RowFunc) body {
	return body{tree: func(e *rel.Expr, args []*expr.Tree) *expr.Tree {
		return expr.Apply(expr.Kernel{Type: e.Type.Type, TakesNulls: takesNulls, Open: func() expr.RowFunc { return open(e) }}, args...)
	}}
}

// stateless is for a kernel that keeps nothing.
func stateless(f expr.RowFunc) func(*rel.Expr) expr.RowFunc {
	return func(*rel.Expr) expr.RowFunc { return f }
}

// try1, try2 and try3 make a kernel of a Go function, whose types are those of [reader] and [writer].
// Their error is declared once, since its address is taken.
func try1[A, R any](f func(A) (R, error)) body {
	b := rowwise(func(*rel.Expr) expr.RowFunc {
		readA, write := reader[A](), writer[R]()
		var err error
		return func(out *column, in []*column, row int) error {
			var result R
			err = nil
			if a := readA(in[0], row, &err); err == nil {
				result, err = f(a)
			}
			return finish(out, write, result, err)
		}
	})
	b.parsers = []func(string) error{parserFor[A]()}
	return b
}

func try2[A, B, R any](f func(A, B) (R, error)) body {
	b := rowwise(func(*rel.Expr) expr.RowFunc {
		readA, readB, write := reader[A](), reader[B](), writer[R]()
		var err error
		return func(out *column, in []*column, row int) error {
			var result R
			err = nil
			if a, b := readA(in[0], row, &err), readB(in[1], row, &err); err == nil {
				result, err = f(a, b)
			}
			return finish(out, write, result, err)
		}
	})
	b.parsers = []func(string) error{parserFor[A](), parserFor[B]()}
	return b
}

func try3[A, B, C, R any](f func(A, B, C) (R, error)) body {
	b := rowwise(func(*rel.Expr) expr.RowFunc {
		readA, readB, readC, write := reader[A](), reader[B](), reader[C](), writer[R]()
		var err error
		return func(out *column, in []*column, row int) error {
			var result R
			err = nil
			if a, b, c := readA(in[0], row, &err), readB(in[1], row, &err), readC(in[2], row, &err); err == nil {
				result, err = f(a, b, c)
			}
			return finish(out, write, result, err)
		}
	})
	b.parsers = []func(string) error{parserFor[A](), parserFor[B](), parserFor[C]()}
	return b
}

func finish[R any](out *column, write func(*column, R) error, result R, err error) error {
	switch {
	case err == nil:
		return write(out, result)
	case errors.Is(err, errNull):
		out.AppendNull()
		return nil
	}
	return err
}

// pure1 and pure2 are for functions that cannot fail, and whose results need no check of their range.
func pure1[A, R any](f func(A) R) body {
	return try1(func(a A) (R, error) { return f(a), nil }).safe()
}

func pure2[A, B, R any](f func(A, B) R) body {
	return try2(func(a A, b B) (R, error) { return f(a, b), nil }).safe()
}

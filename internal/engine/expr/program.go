// Package expr compiles expressions to kernels that work on whole columns. An
// expression is text in the syntax of github.com/expr-lang/expr, or a [Tree].
//
// A cheap part of an expression is evaluated for every row, and a costly one only for those that need it.
// A row that fails becomes null and is noted; an operator that does not need an operand for some
// row then withdraws that operand's notes, so a branch not taken never fails.
package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Program is a compiled expression. It belongs to one goroutine.
type Program struct {
	root    *node
	columns []string
	frame   frame
	// These serve only batches in which a row failed.
	rowErrors []columnar.RowError
	failed    []bool
	cleaned   *columnar.Column
}

// Compile checks source against schema and returns its program.
func Compile(source string, schema columnar.Schema) (*Program, error) {
	tree, err := Parse(source, schema)
	if err != nil {
		return nil, err
	}
	return newProgram(tree, schema)
}

// CompileTree checks tree against schema and returns its program.
func CompileTree(tree *Tree, schema columnar.Schema) (*Program, error) {
	if err := checkSize(tree, map[*Tree]int{}); err != nil {
		return nil, err
	}
	return newProgram(tree, schema)
}

func newProgram(tree *Tree, schema columnar.Schema) (*Program, error) {
	c := compiler{schema: schema}
	root, err := c.compile(tree)
	if err != nil && tree.origin != nil {
		err = withNameFix(err, tree.origin.source, schema)
	}
	if err != nil {
		return nil, err
	}
	if root.is(nils) {
		return nil, tree.locate(errors.New("nil alone has no type: put it beside a value, as in x > 0 ? x : nil"))
	}
	if root.is(durations) {
		return nil, tree.locate(errors.New("a column cannot hold a duration: add it to a timestamp"))
	}
	return &Program{root: root, columns: c.columns, cleaned: columnar.NewColumn(root.typ)}, nil
}

// Type returns the type of the result.
func (p *Program) Type() columnar.Type { return p.root.typ }

// Columns returns the names of the columns that the program reads, each once.
func (p *Program) Columns() []string { return slices.Clone(p.columns) }

// Eval computes one value for each row of b, which has the schema given to
// [Compile]. Rows that fail are null, and are listed once each in ascending order.
//
// Both results are valid until the next Eval. The column may be one of b's own,
// and must not be changed.
func (p *Program) Eval(b *columnar.Batch) (*columnar.Column, []columnar.RowError) {
	f := &p.frame
	f.columns, f.rows, f.failures, f.guards = b.Columns, b.Rows, f.failures[:0], f.guards[:0]
	result := p.root.eval(f)
	if len(f.failures) == 0 {
		return result, nil
	}
	p.failed, p.rowErrors = resize(p.failed, b.Rows), p.rowErrors[:0]
	clear(p.failed)
	// A row's first failure is the cause of any others.
	for _, failure := range f.failures {
		if !p.failed[failure.row] {
			p.failed[failure.row] = true
			err := fmt.Errorf("%s: %w", failure.site(), failure.err)
			p.rowErrors = append(p.rowErrors, columnar.RowError{Row: failure.row, Err: err})
		}
	}
	slices.SortFunc(p.rowErrors, func(a, b columnar.RowError) int { return a.Row - b.Row })
	// Operators such as ?? may have given a failed row a value.
	copyWithNulls(p.cleaned, result, p.failed)
	return p.cleaned, p.rowErrors
}

package dataflow

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
)

// Derive adds or replaces columns, in order, so that each can read those before it.
type Derive struct {
	Columns []Assignment

	reads [][]string
}

func (*Derive) kind() string { return "derive" }

func (d *Derive) describe(inputs []edge, report reporter) edge {
	if len(d.Columns) == 0 {
		report.errorf("it derives nothing: add a column, as in amount: Quantity * UnitPrice")
	}
	out, complete := inputs[0], true
	d.reads = make([][]string, len(d.Columns))
	for i, a := range d.Columns {
		report := report.at(a.Name)
		checkColumnName(a.Name, report)
		if slices.Contains(out.updateKey, a.Name) {
			report.errorf("%q is the key of the updates and cannot be replaced: derive a column with another name", a.Name)
		}
		if slices.Contains(out.placedBy, a.Name) {
			out.placedBy = nil
		}
		program := out.compile(a.Expression, report)
		if program == nil {
			complete = false
			continue
		}
		d.reads[i], out.columns = program.Columns(), withField(out.columns, columnar.Field{Name: a.Name, Type: program.Type()})
	}
	if !complete {
		return edge{}
	}
	return out
}

// withField returns a copy of a schema in which field is added, or replaces its namesake.
func withField(schema columnar.Schema, field columnar.Field) columnar.Schema {
	schema = slices.Clone(schema)
	if at := schema.Index(field.Name); at >= 0 {
		schema[at] = field
		return schema
	}
	return append(schema, field)
}

// used returns which assignments the wanted columns take, and the input columns that those read.
func (d *Derive) used(wanted names) ([]bool, names) {
	used := make([]bool, len(d.Columns))
	wanted = wanted.with()
	for i, a := range slices.Backward(d.Columns) {
		if used[i] = wanted[a.Name]; used[i] {
			delete(wanted, a.Name)
			wanted = wanted.with(d.reads[i]...)
		}
	}
	return used, wanted
}

func (d *Derive) needs(_ *node, wanted names) names {
	_, reads := d.used(wanted)
	return reads
}

func (d *Derive) open(at *site) (operator, error) {
	op, schema := &deriveOperator{site: at}, at.inputSchema()
	used, _ := d.used(names{}.with(at.carried.Names()...))
	for i, a := range d.Columns {
		if !used[i] {
			continue
		}
		program, err := expr.Compile(a.Expression, schema)
		if err != nil {
			return nil, err
		}
		wider := withField(schema, columnar.Field{Name: a.Name, Type: program.Type()})
		op.steps = append(op.steps, derivation{program, newView(schema, wider), wider.Index(a.Name)})
		schema = wider
	}
	op.carry = newView(schema, at.carried)
	return op, nil
}

type derivation struct {
	program *expr.Program
	result  *view
	column  int
}

type deriveOperator struct {
	*site
	steps  []derivation
	carry  *view
	sieve  sieve
	failed []columnar.RowError
}

func (d *deriveOperator) push(_ int, in *rows) error {
	current := in
	d.failed = d.failed[:0]
	for _, step := range d.steps {
		column, failed := step.program.Eval(&current.Batch)
		current = step.result.of(current)
		current.Columns[step.column] = column
		d.failed = appendNamed(d.failed, current.Schema[step.column].Name, failed)
	}
	d.failed = withoutTombstones(in, firstPerRow(d.failed))
	if err := d.reject(in, d.failed); err != nil {
		return err
	}
	out := d.carry.of(current)
	if d.out.updateKey == nil || len(d.failed) == 0 {
		return d.emit(d.sieve.without(out, d.failed))
	}
	// The key's last value is no longer true, so an update that fails takes it back.
	out.deleted = make([]bool, in.Rows)
	copy(out.deleted, in.deleted)
	for _, f := range d.failed {
		out.deleted[f.Row] = true
	}
	return d.emit(out)
}

// appendNamed appends errors, saying which column each was computing.
func appendNamed(all []columnar.RowError, column string, failed []columnar.RowError) []columnar.RowError {
	for _, f := range failed {
		all = append(all, columnar.RowError{Row: f.Row, Err: fmt.Errorf("%s: %w", column, f.Err)})
	}
	return all
}

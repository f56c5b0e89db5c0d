package stateless

import (
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Derive adds or replaces columns, in order, so that each can read those before it.
type Derive struct {
	Columns []op.Assignment

	reads   [][]string
	renames op.Renames
}

// Kind implements op.Step.
func (*Derive) Kind() op.Kind { return op.Kind{Name: "derive", Pure: true} }

// Plan implements op.Step.
func (d *Derive) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	if len(d.Columns) == 0 {
		report.Errorf("it derives nothing: add a column, as in amount: Quantity * UnitPrice")
	}
	out, complete := inputs[0], true
	d.renames = op.Renames{}
	d.reads = make([][]string, len(d.Columns))
	for i, a := range d.Columns {
		report := report.At(a.Name)
		op.CheckColumnName(a.Name, report)
		var renames op.Renames
		out, renames = out.Losing(a.Name)
		maps.Copy(d.renames, renames)
		if slices.Contains(out.PlacedBy, a.Name) {
			out.PlacedBy = nil
		}
		if slices.Contains(out.Identity, a.Name) {
			out.Identity = nil
		}
		program := out.Compile(a.Expression, report)
		if program == nil {
			complete = false
			continue
		}
		d.reads[i], out.Columns = program.Columns(), withField(out.Columns, columnar.Field{Name: a.Name, Type: program.Type()})
		if out.Fixes(d.reads[i]) {
			out.Fixed = append(out.Fixed, a.Name)
		}
	}
	if !complete {
		return op.Props{}
	}
	return op.Props{Out: out, PassesTombstones: true}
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
func (d *Derive) used(wanted op.Names) ([]bool, op.Names) {
	used := make([]bool, len(d.Columns))
	wanted = wanted.With()
	for i, a := range slices.Backward(d.Columns) {
		used[i] = wanted[a.Name]
		if used[i] {
			delete(wanted, a.Name)
			wanted = wanted.With(d.reads[i]...)
		}
	}
	return used, wanted
}

// Needs implements op.Step.
func (d *Derive) Needs(wanted op.Names) op.Names {
	_, reads := d.used(wanted)
	return reads
}

// Open implements op.Step.
func (d *Derive) Open(at *op.Context) (op.Operator, error) {
	// The key columns that it replaces are set aside first.
	schema := slices.Concat(at.InputSchema(), op.Names{}.With(slices.Collect(maps.Keys(d.renames))...).Of(at.Out.Hidden))
	operator := &deriveOperator{Context: at, input: d.renames.Projection(at.InputSchema(), schema)}
	used, _ := d.used(op.NamesIn(at.Carried))
	for i, a := range d.Columns {
		if !used[i] {
			continue
		}
		program, err := expr.Compile(a.Expression, schema)
		if err != nil {
			return nil, err
		}
		wider := withField(schema, columnar.Field{Name: a.Name, Type: program.Type()})
		operator.steps = append(operator.steps, derivation{program, op.NewProjection(schema, wider), wider.Index(a.Name)})
		schema = wider
	}
	operator.carry = at.Carry(schema)
	return operator, nil
}

type derivation struct {
	program *expr.Program
	result  *op.Projection
	column  int
}

type deriveOperator struct {
	*op.Context
	op.NoFlush
	steps  []derivation
	input  *op.Projection
	carry  *op.Projection
	sieve  op.Selection
	failed []columnar.RowError
}

func (d *deriveOperator) Push(_ int, in *op.Batch) error {
	current := d.input.Of(in)
	d.failed = d.failed[:0]
	for _, step := range d.steps {
		column, failed := step.program.Eval(&current.Batch)
		current = step.result.Of(current)
		current.Columns[step.column] = column
		d.failed = op.AppendNamed(d.failed, current.Schema[step.column].Name, failed)
	}
	return emitDerived(d.Context, in, d.carry.Of(current), d.failed, &d.sieve)
}

// emitDerived emits what has been made of some rows, less those that failed.
func emitDerived(at *op.Context, in, out *op.Batch, failed []columnar.RowError, sieve *op.Selection) error {
	failed = withoutTombstones(in, op.FirstPerRow(failed))
	if err := at.Reject(in, failed); err != nil {
		return err
	}
	if at.Out.UpdateKey == nil {
		return at.Emit(sieve.Without(out, failed))
	}
	return at.Emit(takeBack(out, failed))
}

// takeBack makes removals of the updates that have failed, since their keys' last values are no longer true.
func takeBack(out *op.Batch, failed []columnar.RowError) *op.Batch {
	if len(failed) == 0 {
		return out
	}
	deleted := make([]bool, out.Rows)
	copy(deleted, out.Deleted)
	for _, f := range failed {
		deleted[f.Row] = true
	}
	out.Deleted = deleted
	return out
}

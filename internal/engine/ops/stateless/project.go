package stateless

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Project gives just its items, each made from the input's columns. What is known of a column follows the copy whose
// name sorts first, so that the order of the items changes no stored key.
type Project struct {
	Items []Item
	// Patient, on a table, leaves out a row that fails, and makes it a bad one only if it still fails at an epoch.
	Patient bool
	// CallsUser says that a tree calls a user's code, which may be slow, and which only the program shows.
	CallsUser bool

	reads   map[string][]string
	renames op.Renames
	// key is that of the input's updates, and nil unless it is patient.
	key columnar.Schema
}

// Item is a column of a Project: a copy of From, or else the result of Tree.
type Item struct {
	Name, From string
	Tree       *expr.Tree
}

// Kind implements op.Step.
func (*Project) Kind() op.Kind { return op.Kind{Name: "project", Pure: true} }

// Plan implements op.Step.
func (p *Project) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	out := in
	out.Columns, p.reads, p.renames, p.key = nil, map[string][]string{}, op.Renames{}, nil
	for _, item := range p.Items {
		op.CheckColumnName(item.Name, report)
		if out.Columns.Index(item.Name) >= 0 {
			report.Errorf("two output columns are named %q: rename one", item.Name)
		}
		if t, ok := p.check(item, in, report); ok {
			out.Columns = append(out.Columns, columnar.Field{Name: item.Name, Type: t})
		}
	}
	if report.Count() > before || len(out.Columns) < len(p.Items) {
		return op.Props{}
	}
	props := op.Props{Out: p.describe(in, out), StepRows: stepRows(p.CallsUser)}
	if p.Patient && in.IsTable() {
		p.key = append(columnar.Schema{}, in.Fields(in.UpdateKey, report)...)
		return declarePatience(props, p.key)
	}
	props.PassesTombstones, props.MadeFrom = true, op.Renames{}
	for name, reads := range p.reads {
		if len(reads) == 1 {
			props.MadeFrom[name] = reads[0]
		}
	}
	return props
}

func stepRows(callsUser bool) int {
	if callsUser {
		return op.BatchRows
	}
	return 0
}

// check returns an item's type, and notes what it reads.
func (p *Project) check(item Item, in op.Edge, report op.Reporter) (_ columnar.Type, ok bool) {
	if item.Tree == nil {
		for _, f := range in.Fields([]string{item.From}, report) {
			p.renames[item.Name], p.reads[item.Name] = item.From, []string{item.From}
			return f.Type, true
		}
	} else if program := in.CompileTree(item.Tree, report); program != nil {
		p.reads[item.Name] = program.Columns()
		return program.Type(), true
	}
	return columnar.Type{}, false
}

// describe carries over what is known of the input's columns. Those of a table's key that have no copy live on as hidden ones.
func (p *Project) describe(in, out op.Edge) op.Edge {
	copies := map[string]string{}
	for _, item := range p.Items {
		if item.Tree == nil && (copies[item.From] == "" || item.Name < copies[item.From]) {
			copies[item.From] = item.Name
		}
	}
	out.EventColumn = copies[in.EventColumn]
	for _, f := range in.Hidden {
		copies[f.Name], p.reads[f.Name] = f.Name, []string{f.Name}
	}
	out.EventColumn = cmp.Or(out.EventColumn, copies[in.EventColumn])
	out.UniqueBy, out.Identity = follow(in.UniqueBy, copies), follow(in.Identity, copies)
	for _, name := range in.UpdateKey {
		if copies[name] == "" {
			out, copies[name] = out.WithHidden(columnar.Field{Name: "__key_" + name, Type: in.Columns[in.Columns.Index(name)].Type})
			out = out.AsChanges(nil)
			p.renames[copies[name]], p.reads[copies[name]] = name, []string{name}
		}
	}
	out.UpdateKey, out.PlacedBy = follow(in.UpdateKey, copies), follow(in.PlacedBy, copies)
	out.Fixed, out.Constant, out.WindowEnd = follow(in.Fixed, copies), copies[in.Constant], copies[in.WindowEnd]
	return out
}

// follow returns the copies of some columns, or nil if one has none.
func follow(names []string, copies map[string]string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if names[i] = copies[name]; names[i] == "" {
			return nil
		}
	}
	return names
}

// Needs implements op.Step.
func (p *Project) Needs(wanted op.Names) op.Names {
	reads := op.Names{}
	for name := range wanted {
		for _, read := range p.reads[name] {
			reads[read] = true
		}
	}
	return reads
}

// Open implements op.Step.
func (p *Project) Open(at *op.Context) (op.Operator, error) {
	operator := &projectOperator{Context: at, carry: p.renames.Projection(at.InputSchema(), at.Carried)}
	for _, item := range p.Items {
		if column := at.Carried.Index(item.Name); column >= 0 && item.Tree != nil {
			program, err := expr.CompileTree(item.Tree, at.InputSchema())
			if err != nil {
				return nil, err
			}
			operator.steps = append(operator.steps, derivation{program: program, column: column})
		}
	}
	if p.key != nil {
		return newPatientOperator(operator, p.key), nil
	}
	return operator, nil
}

type projectOperator struct {
	*op.Context
	op.NoFlush
	steps  []derivation
	carry  *op.Projection
	sieve  op.Selection
	failed []columnar.RowError
}

func (p *projectOperator) Push(_ int, in *op.Batch) error {
	out := p.compute(in)
	return emitDerived(p.Context, in, out, p.failed, &p.sieve)
}

// compute returns all the rows, and notes those that fail.
func (p *projectOperator) compute(in *op.Batch) *op.Batch {
	out := p.carry.Of(in)
	p.failed = p.failed[:0]
	for _, step := range p.steps {
		var failed []columnar.RowError
		out.Columns[step.column], failed = step.program.Eval(&in.Batch)
		p.failed = op.AppendNamed(p.failed, out.Schema[step.column].Name, failed)
	}
	return out
}

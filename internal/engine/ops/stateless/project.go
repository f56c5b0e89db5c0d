package stateless

import (
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Project gives just its items, each made from the input's columns. What is known of a column follows its first copy.
type Project struct {
	Items []Item

	reads   map[string][]string
	renames op.Renames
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
	out, copies := in, map[string]string{}
	out.Columns, p.reads, p.renames = nil, map[string][]string{}, op.Renames{}
	for _, f := range in.Hidden {
		copies[f.Name], p.reads[f.Name] = f.Name, []string{f.Name}
	}
	for _, item := range p.Items {
		tree := item.Tree
		if tree == nil {
			tree, p.renames[item.Name] = expr.Column(item.From), item.From
		}
		if _, isCopied := copies[item.From]; item.Tree == nil && !isCopied {
			copies[item.From] = item.Name
		}
		if program := in.CompileTree(tree, report); program != nil {
			out.Columns, p.reads[item.Name] = append(out.Columns, columnar.Field{Name: item.Name, Type: program.Type()}), program.Columns()
		}
	}
	if report.Count() > before || len(out.Columns) < len(p.Items) {
		return op.Props{}
	}
	out.UniqueBy, out.Identity = follow(in.UniqueBy, copies), follow(in.Identity, copies)
	for _, name := range in.UpdateKey {
		if _, isCopied := copies[name]; !isCopied {
			out, copies[name] = out.WithHidden(columnar.Field{Name: "__key_" + name, Type: in.Columns[in.Columns.Index(name)].Type})
			out = out.AsChanges(nil)
			p.renames[copies[name]], p.reads[copies[name]] = name, []string{name}
		}
	}
	out.UpdateKey, out.PlacedBy, out.EventColumn = follow(in.UpdateKey, copies), follow(in.PlacedBy, copies), copies[in.EventColumn]
	return op.Props{Out: out, PassesTombstones: true}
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
		maps.Copy(reads, op.Names{}.With(p.reads[name]...))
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
	out := p.carry.Of(in)
	p.failed = p.failed[:0]
	for _, step := range p.steps {
		var failed []columnar.RowError
		out.Columns[step.column], failed = step.program.Eval(&in.Batch)
		p.failed = op.AppendNamed(p.failed, out.Schema[step.column].Name, failed)
	}
	return emitDerived(p.Context, in, out, p.failed, &p.sieve)
}

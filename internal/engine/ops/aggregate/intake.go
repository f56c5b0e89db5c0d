package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
)

// intake turns an aggregate's input into what its groups take: the key, any
// window columns, and then operands, or partials when a combiner came before.
type intake struct {
	*op.Context
	partial  bool
	programs []operand
	shaped   *op.Projection
	usable   op.Selection
	failed   []columnar.RowError
	// kept are the input rows that the last call of take returned.
	kept  *op.Batch
	input op.Selection
}

type operand struct {
	value   string
	program *expr.Program
	column  int
}

func newIntake(at *op.Context, key columnar.Schema, measures []measure, partial bool) (*intake, error) {
	in := &intake{Context: at, partial: partial}
	if partial {
		in.shaped = op.NewProjection(at.InputSchema(), partialSchema(key, measures))
		return in, nil
	}
	schema := slices.Clone(key)
	for _, m := range measures {
		for _, tree := range m.operands {
			program, err := expr.CompileTree(tree, at.InputSchema())
			if err != nil {
				return nil, err
			}
			in.programs = append(in.programs, operand{m.Name, program, len(schema)})
			schema = append(schema, columnar.Field{Type: program.Type()})
		}
	}
	in.shaped = op.NewProjection(at.InputSchema(), schema)
	return in, nil
}

// take sets aside the rows whose operands fail, and returns the rest. The
// caller gives the columns of the key that the input lacks.
func (t *intake) take(in *op.Batch, windowColumns ...*columnar.Column) (*op.Batch, error) {
	shaped := t.shaped.Of(in)
	if len(windowColumns) > 0 {
		copy(shaped.Columns[t.shaped.Schema.Index(op.SpanSchema[0].Name):], windowColumns)
	}
	t.failed = t.failed[:0]
	for _, o := range t.programs {
		var failed []columnar.RowError
		shaped.Columns[o.column], failed = o.program.Eval(&in.Batch)
		t.failed = op.AppendNamed(t.failed, o.value, failed)
	}
	t.failed = op.FirstPerRow(t.failed)
	t.kept = t.input.Without(in, t.failed)
	return t.usable.Without(shaped, t.failed), t.Reject(in, t.failed)
}

// into adds the rows that take returned to their groups.
func (t *intake) into(g *groups, shaped *op.Batch, ids []int32) error {
	if t.partial && g.spareBits(shaped, ids, true) < ownerSpareBits {
		t.Shuffle.AskSingly()
	}
	return t.Reject(t.kept, g.fold(shaped, ids, t.partial))
}

// startOnlyGroup adds the group of an aggregate with no key, if this is its home and it has none yet. Being new, it is
// emitted and stored by the commit in progress, and so only once. Such an aggregate always stands behind a repartition.
func (t *intake) startOnlyGroup(g *groups) {
	if g.table.Len() == 0 && t.Shuffle.IsHome(nil) {
		g.table.Intern(nil, make([]int32, 1))
	}
}

package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
)

// intake turns an aggregate's input into what its groups take: the key, any
// window columns, and then operands, or partials when a combiner came before.
type intake struct {
	*site
	partial  bool
	programs []operand
	shaped   *view
	usable   sieve
	failed   []columnar.RowError
	// kept are the input rows that the last call of take returned.
	kept  *rows
	input sieve
}

type operand struct {
	value   string
	program *expr.Program
	column  int
}

func newIntake(at *site, key columnar.Schema, measures []measure, partial bool) (*intake, error) {
	in := &intake{site: at, partial: partial}
	if partial {
		in.shaped = newView(at.inputSchema(), partialSchema(key, measures))
		return in, nil
	}
	schema := slices.Clone(key)
	for _, m := range measures {
		for _, source := range m.operands {
			program, err := expr.Compile(source, at.inputSchema())
			if err != nil {
				return nil, err
			}
			in.programs = append(in.programs, operand{m.result.Name, program, len(schema)})
			schema = append(schema, columnar.Field{Name: source, Type: program.Type()})
		}
	}
	in.shaped = newView(at.inputSchema(), schema)
	return in, nil
}

// take sets aside the rows whose operands fail, and returns the rest. The
// caller gives the columns of the key that the input lacks.
func (t *intake) take(in *rows, windowColumns ...*columnar.Column) (*rows, error) {
	shaped := t.shaped.of(in)
	if len(windowColumns) > 0 {
		copy(shaped.Columns[t.shaped.Schema.Index(spanSchema[0].Name):], windowColumns)
	}
	t.failed = t.failed[:0]
	for _, o := range t.programs {
		var failed []columnar.RowError
		shaped.Columns[o.column], failed = o.program.Eval(&in.Batch)
		t.failed = appendNamed(t.failed, o.value, failed)
	}
	t.failed = firstPerRow(t.failed)
	t.kept = t.input.without(in, t.failed)
	return t.usable.without(shaped, t.failed), t.reject(in, t.failed)
}

// into adds the rows that take returned to their groups.
func (t *intake) into(g *groups, shaped *rows, ids []int32) error {
	if t.partial && g.spareBits(shaped, ids, true) < ownerSpareBits {
		t.previous[0].operator.(*exchange).wantsSingly = true
	}
	return t.reject(t.kept, g.fold(shaped, ids, t.partial))
}

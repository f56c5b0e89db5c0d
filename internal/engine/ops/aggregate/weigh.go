package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var weightField = columnar.Field{Name: "__weight", Type: op.Int64Type}

// weigh turns a table's updates into a stream of group keys and operands. It keeps what it last passed on for
// each row, and takes exactly that back with a weight of -1 before it passes on anything else.
type weigh struct {
	by       columnar.Schema
	measures []measure

	// held is what it stores under the table's key: the rest of by, and then the operands.
	key, held columnar.Schema
}

// operandField is named for its value, so that a deploy can add another.
func (m *measure) operandField() columnar.Field {
	f := columnar.Field{Name: "__" + m.Name + "__operand", Type: m.Argument}
	if m.Call.Function == "count" { // it needs only to know which are null
		f.Type = columnar.Type{Kind: columnar.Bool}
	}
	return f
}

func (*weigh) Kind() op.Kind { return op.Kind{Name: "weigh"} }

func (w *weigh) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in := inputs[0]
	var operands columnar.Schema
	for _, m := range w.measures {
		operands = append(operands, m.operandField())
	}
	w.key = in.Fields(in.UpdateKey, report)
	places := slices.DeleteFunc(slices.Clone(w.by), func(f columnar.Field) bool { return w.key.Index(f.Name) >= 0 })
	w.held = slices.Concat(places, operands)
	return op.Props{
		Out:   op.Edge{Columns: slices.Concat(w.by, operands, columnar.Schema{weightField}), Topics: in.Topics, PlacedBy: in.PlacedBy},
		State: &op.State{Key: w.key, Parts: parts.Keyed(w.key, nil).Places(places).Fields(operands), Mirrors: true, Sweeps: in.WindowEnd != ""},
	}
}

func (w *weigh) Needs(op.Names) op.Names {
	reads := op.NamesIn(w.key, w.by)
	for _, m := range w.measures {
		reads = reads.With(m.reads...)
	}
	return reads
}

func (w *weigh) Open(at *op.Context) (op.Operator, error) {
	operator := &weighOperator{
		Context: at, weigh: w, rows: at.NewTable("rows", w.key, op.HeldSchema(w.held)),
		shaped: op.NewProjection(at.InputSchema(), slices.Concat(w.key, w.held)), out: op.NewBatch(at.Out.Columns), carry: at.Carry(at.Out.Columns),
	}
	operator.Sweeper = op.NewSweeper(at, operator.rows)
	for _, m := range w.measures {
		program, err := expr.CompileTree(m.operands[0], at.InputSchema())
		if err != nil {
			return nil, err
		}
		operator.programs, operator.presence = append(operator.programs, program), append(operator.presence, columnar.NewColumn(columnar.Type{Kind: columnar.Bool}))
	}
	return operator, nil
}

type weighOperator struct {
	*op.Context
	*weigh
	*op.Sweeper
	rows     *keyed.Table
	programs []*expr.Program
	// presence stands in for the operand of a count.
	presence      []*columnar.Column
	shaped, carry *op.Projection
	out           *op.Batch

	failed []columnar.RowError
	// leaving and coming are rows of the batch, and the others ids.
	leaving, coming           []int32
	ids, left, came, vanished []int32
}

func (w *weighOperator) Push(_ int, in *op.Batch) error {
	shaped := w.evaluate(in)
	if err := w.Reject(in, w.failed); err != nil {
		return err
	}
	w.sort(shaped)
	if err := w.send(shaped, w.leaving, w.left, -1); err != nil {
		return err
	}
	w.rows.DeleteAll(w.vanished)
	w.rows.Touch(w.came...)
	for i, cells := range w.rows.Values {
		cells.SetRows(w.came, shaped.Columns[len(w.key)+i], w.coming)
	}
	return w.send(shaped, w.coming, w.came, 1)
}

// evaluate returns the rows as they would be stored, and notes the upserts that fail.
func (w *weighOperator) evaluate(in *op.Batch) *op.Batch {
	shaped := w.shaped.Of(in)
	operands := shaped.Columns[len(shaped.Columns)-len(w.programs):]
	w.failed = w.failed[:0]
	for i, program := range w.programs {
		var failed []columnar.RowError
		operands[i], failed = program.Eval(&in.Batch)
		w.failed = op.AppendNamed(w.failed, w.measures[i].Name, failed)
		if w.measures[i].Call.Function == "count" {
			w.presence[i].Ints, w.presence[i].Nulls = op.Resize(w.presence[i].Ints, in.Rows), operands[i].Nulls
			operands[i] = w.presence[i]
		}
	}
	w.failed = slices.DeleteFunc(op.FirstPerRow(w.failed), func(f columnar.RowError) bool { return in.IsDeleted(f.Row) })
	return shaped
}

// sort finds the stored rows that leave, the rows that come, and the keys that vanish. A row that fails is removed.
func (w *weighOperator) sort(shaped *op.Batch) {
	w.ids = op.Resize(w.ids, shaped.Rows)
	before := len(w.rows.Changed())
	w.rows.Intern(shaped.Columns[:len(w.key)], w.ids)
	added, failed := w.rows.Changed()[before:], w.failed // both in the rows' order
	w.leaving, w.left, w.coming, w.came, w.vanished = w.leaving[:0], w.left[:0], w.coming[:0], w.came[:0], w.vanished[:0]
	for row, id := range w.ids {
		isNew, fails := len(added) > 0 && added[0] == id, len(failed) > 0 && failed[0].Row == row
		if fails {
			failed = failed[1:]
		}
		isGone := fails || shaped.IsDeleted(row)
		switch {
		case isNew:
			added = added[1:]
		// A table that is sent again after a deploy must touch every group, so that each is emitted anew.
		case !isGone && !shaped.Recalled && w.holds(id, shaped, row):
			continue
		default:
			w.leaving, w.left = append(w.leaving, int32(row)), append(w.left, id)
		}
		if isGone {
			w.vanished = append(w.vanished, id)
		} else {
			w.coming, w.came = append(w.coming, int32(row)), append(w.came, id)
		}
	}
}

func (w *weighOperator) holds(id int32, shaped *op.Batch, row int) bool {
	for i, cells := range w.rows.Values {
		if !cells.Holds(id, shaped.Columns[len(w.key)+i], row) {
			return false
		}
	}
	return true
}

// send emits what is stored under ids, whose keys are those of some rows.
func (w *weighOperator) send(shaped *op.Batch, rows, ids []int32, weight int64) error {
	if len(ids) == 0 {
		return nil
	}
	w.out.Reset()
	for i, f := range w.out.Schema {
		switch column, at := w.out.Columns[i], shaped.Schema.Index(f.Name); {
		case i == len(w.out.Schema)-1:
			for range ids {
				column.Ints = append(column.Ints, weight)
			}
		case at < len(w.key):
			column.AppendRows(shaped.Columns[at], rows)
		default:
			w.rows.Values[at-len(w.key)].Gather(column, ids)
		}
	}
	w.out.Rows = len(ids)
	return w.Emit(w.carry.Of(w.out))
}

package aggregate

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Prepare implements op.Preparer.
func (a *Aggregate) Prepare(inputs []op.Edge, report op.Reporter) [][]op.Inner {
	in := inputs[0]
	if !in.IsTable() {
		return nil
	}
	if a.Window != nil {
		report.At("window").Errorf("a window takes only a stream, and its input is a table, whose rows can change: derive the period as a column, and add that to by")
	}
	if a.TTL != 0 {
		report.At("ttl").Errorf("its input is a table, and a group that is forgotten could not give its rows back: remove ttl, since a group goes with its last row")
	}
	if len(a.Values) == 0 {
		report.Errorf("it computes nothing: add values, as in lines: count()")
	}
	rows := &weigh{by: in.ShownKey(a.By, report.At("by"))}
	names := rows.by.Names()
	for _, value := range a.Values {
		report := report.At("values", value.Name)
		op.CheckColumnName(value.Name, report)
		if slices.Contains(names, value.Name) {
			report.Errorf("two output columns are named %q: rename this value", value.Name)
		}
		names = append(names, value.Name)
		if m, ok := parseMeasure(value, in, report); ok {
			rows.measures = append(rows.measures, m)
		}
	}
	a.ofTable = &tableAggregate{rows: rows, always: a.Always, isUnchecked: len(rows.measures) < len(a.Values)}
	return rows.chain()
}

func (w *weigh) chain() [][]op.Inner { return [][]op.Inner{{{Role: "rows", Step: w}}} }

// tableAggregate keeps groups of a table's weighted rows.
//
// Invariant: a row's removal follows its insertion from the same sender, so no count here is ever below zero.
type tableAggregate struct {
	rows   *weigh
	always bool
	// isUnchecked says that a value reads a column whose type has been refused.
	isUnchecked bool

	// weighted is an aggregate of the stream, whose first value counts each group's rows.
	weighted Aggregate
}

func (*tableAggregate) Kind() op.Kind { return op.Kind{Name: "aggregate"} }

func (t *tableAggregate) Plan(inputs []op.Edge, _ op.Reporter) op.Props {
	if t.isUnchecked {
		return op.Props{}
	}
	key, weight := t.rows.by, expr.Column(weightField.Name)
	count := measure{Call: accumulator.Call{Function: "count", Name: "__rows", Weighted: true}, operands: []*expr.Tree{weight, weight}, reads: []string{weightField.Name}}
	count.Function, _ = accumulator.Plan(count.Call) // a count takes anything
	t.weighted = Aggregate{By: key.Names(), key: key, measures: []measure{count}}
	out, spelt := op.Edge{Columns: slices.Clone(key), PlacedBy: inputs[0].PlacedBy}, parts.Keyed(key, nil).OfTable()
	for _, m := range t.rows.measures {
		operand := m.operandField().Name
		m.operands, m.reads = []*expr.Tree{expr.Column(operand), weight}, []string{operand}
		t.weighted.measures, out.Columns = append(t.weighted.measures, m), append(out.Columns, columnar.Field{Name: m.Name, Type: m.Result})
		spelt.Value(m.Name, m.spell(), m.Of)
	}
	out = out.AsChanges(key.Names())
	return op.Props{Out: out, Keyed: t.weighted.keying(inputs[0]), State: &op.State{Key: key, Parts: spelt, Identity: out.UpdateKey, Direct: true}}
}

func (t *tableAggregate) Needs(wanted op.Names) op.Names { return t.weighted.Needs(wanted) }

func (t *tableAggregate) Open(at *op.Context) (op.Operator, error) {
	a := &t.weighted
	in, err := newIntake(at, a.key, a.measures, a.combined)
	if err != nil {
		return nil, err
	}
	schema := slices.Insert(slices.Clone(at.Out.Columns), len(a.key), a.measures[0].State[0])
	return &tableOperator{
		intake: in, groups: newGroups(a.measures, a.key, nil, at.NewTable), always: t.always,
		out: op.NewBatch(schema), shown: op.NewProjection(schema, at.Out.Columns), carry: at.Carry(at.Out.Columns),
	}, nil
}

type tableOperator struct {
	*intake
	groups       *groups
	out          *op.Batch
	shown, carry *op.Projection
	always       bool

	overflowed  []columnar.RowError
	live, empty []int32
	fitting     op.Selection
}

func (t *tableOperator) Push(_ int, in *op.Batch) error {
	shaped, err := t.take(in)
	if err != nil {
		return err
	}
	return t.into(t.groups, shaped, t.groups.intern(shaped))
}

func (t *tableOperator) Flush() error {
	if t.always {
		t.startOnlyGroup(t.groups)
	}
	table := t.groups.table
	t.live = slices.DeleteFunc(append(t.live[:0], table.Changed()...), func(id int32) bool { return !table.IsLive(id) })
	for ids := range slices.Chunk(t.live, op.BatchRows) {
		out := t.results(ids)
		if err := t.Reject(out, t.overflowed); err != nil {
			return err
		}
		t.empty = t.empty[:0]
		out.Deleted = op.Resize(t.out.Deleted, len(ids))
		t.out.Deleted = out.Deleted
		for row, rows := range t.out.Columns[len(t.groups.key)].Ints {
			out.Deleted[row] = rows == 0 && !t.always
			if out.Deleted[row] {
				t.empty = append(t.empty, ids[row])
			}
		}
		for _, f := range t.overflowed {
			out.Deleted[f.Row] = true
		}
		if len(t.empty)+len(t.overflowed) == 0 {
			out.Deleted = nil
		}
		if err := t.Emit(t.carry.Of(out)); err != nil {
			return err
		}
		t.groups.remove(t.empty...)
	}
	return nil
}

// results returns the groups' rows, and notes those with a sum that does not fit.
func (t *tableOperator) results(ids []int32) *op.Batch {
	t.out.Reset()
	t.groups.table.GatherKeys(t.out.Columns[:len(t.groups.key)], ids)
	t.groups.results(t.out, ids)
	t.overflowed = t.overflowed[:0]
	for i, term := range t.groups.terms {
		for row, isNull := range t.out.Columns[len(t.groups.key)+i].Nulls {
			if isNull && term.Overflows(ids[row]) {
				err := fmt.Errorf("%s: the sum does not fit in %s: sum a wider type", term.Name, term.Result)
				t.overflowed = append(t.overflowed, columnar.RowError{Row: row, Err: err})
			}
		}
	}
	t.overflowed = op.FirstPerRow(t.overflowed)
	return t.shown.Of(t.out)
}

func (t *tableOperator) Show(each func(*columnar.Batch) error) error {
	for ids := range t.groups.table.All(op.BatchRows) {
		out := t.results(ids)
		if err := each(&t.fitting.Without(out, t.overflowed).Batch); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableOperator) Index(rows func(*keyed.Table) []int32) { t.groups.Index(rows) }

func (t *tableOperator) Forget() { t.groups.Forget() }

func (*tableOperator) Dues(*keyed.Table) func(int32) keyed.Dues { return nil }

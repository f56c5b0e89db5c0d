// Package rank keeps each key's best rows.
package rank

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const (
	rankColumn = "rank"
	maxTop     = 10_000
)

var rankField = columnar.Field{Name: rankColumn, Type: op.Int64Type}

// Top keeps the N rows per key with the largest values in a column. Of equal
// ones the earlier ranks higher. With a tumbling window it emits each window's
// when it closes; without, it emits updates by key and rank.
type Top struct {
	N        int
	Of       string
	Smallest bool
	By       []string
	Window   *op.Window
	Nulls    Nulls

	key   columnar.Schema
	reads op.Names
	// ofTable is nil unless its input is a table.
	ofTable *tableTop
}

// Nulls says where the rows rank that are null in Of.
type Nulls int8

// The places. Each is how such a row compares with one that has a value.
const (
	NullsFirst Nulls = iota - 1
	NullsDropped
	NullsLast
)

// compare orders two rows, of which at least one is null.
func (n Nulls) compare(isFirstNull, isSecondNull bool) int {
	switch {
	case isFirstNull == isSecondNull:
		return 0
	case isFirstNull:
		return int(n)
	}
	return -int(n)
}

// compare is negative if the first of two values in Of ranks higher.
func (t *Top) compare(x *keyed.Values, i int32, isFirstNull bool, y *keyed.Values, j int32, isSecondNull bool) int {
	switch {
	case isFirstNull || isSecondNull:
		return t.Nulls.compare(isFirstNull, isSecondNull)
	case t.Smallest:
		return x.Compare(i, y, j)
	}
	return y.Compare(j, x, i)
}

func (t *Top) spell() parts.Parts {
	spelt := parts.Keyed(t.key, t.Window).Ranking(t.N, t.Smallest, t.Of)
	if t.Nulls != NullsDropped {
		spelt.RankedNulls(t.Nulls == NullsFirst)
	}
	return spelt
}

// Kind implements op.Step.
func (*Top) Kind() op.Kind { return op.Kind{Name: "top"} }

// Plan implements op.Step.
func (t *Top) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	t.key = in.ShownKey(t.By, report.At("by"))
	if t.N < 1 || t.N > maxTop {
		report.At("n").Errorf("n is the number of rows to keep, from 1 to %d", maxTop)
	}
	if t.Of == "" {
		report.Errorf("it needs the column to rank by, as in of: price")
	} else if of := in.ShownKey([]string{t.Of}, report.At("of")); len(of) == 1 && len(of[0].Type.Fields) > 0 {
		report.At("of").Errorf("ranking needs values that have an order, but %q is %s", t.Of, of[0].Type)
	}
	if in.Columns.Index(rankColumn) >= 0 {
		report.Errorf("it adds a column %q, and its input has one: derive that under another name, and select it in place of the old", rankColumn)
	}
	out := op.Edge{Columns: slices.Clone(in.Columns), PlacedBy: in.PlacedBy, UpdateKey: append(slices.Clone(t.By), rankColumn)}
	if t.N == 1 {
		out.Constant = rankColumn
	}
	if w := t.Window; w != nil {
		w.Check(in, report.At("window"))
		if w.Session > 0 || w.Every > 0 && w.Every != w.Size || w.ProcessingTime || w.Updates {
			report.At("window").Errorf("top takes a tumbling window in event time, as in {tumble: 1h}: for another kind, rank the output of an aggregate")
		} else if w.Amend != 0 {
			report.At("window", "amend").Errorf("top emits each window once: amend an aggregate, and rank its table with window_start in by")
		}
		// Rows from a windowed aggregate keep the bounds that they have.
		out.UpdateKey, out.Hidden = nil, op.TimeSchema
		if len(op.SharedNames(in.Columns, op.BoundsSchema)) == 0 {
			out.Columns = append(out.Columns, op.BoundsSchema...)
		}
		if len(out.Columns) > len(in.Columns) || op.ContainsAll(in.Identity, op.BoundsSchema.Names()) {
			out.Identity = op.Names{}.With(t.By...).With(op.BoundsSchema.Names()...).Of(out.Columns).Names()
			out.Identity = append(out.Identity, rankColumn)
		}
	}
	out.Columns = append(out.Columns, rankField)
	if report.Count() > before {
		return op.Props{}
	}
	if in.IsTable() {
		t.ofTable = newTableTop(t, in, report)
		return t.ofTable.declare(in, out)
	}
	return t.declare(in, out)
}

func (t *Top) declare(in, out op.Edge) op.Props {
	t.reads = op.NamesIn(buffer.Schema(in))
	props := op.Props{Out: out, Keyed: &op.Keying{By: t.By, Local: in.Keeps(t.By)}, Clocks: t.Window.Clocks(), State: &op.State{
		Key: t.key, Window: t.Window, Parts: t.spell().Rows([]op.Edge{in}),
		Identity: slices.Concat(t.By, op.SharedNames(op.BoundsSchema, out.Columns), []string{rankColumn}),
	}}
	if t.hasRowForEachKey() {
		parts.Parts(props.State.Parts).InPlace()
		props.Out.UpdateKey, props.Out.Constant = append([]string{}, t.By...), ""
		props.State.Identity, props.State.Direct = props.Out.UpdateKey, true
	}
	props.Clocks.Sliced = t.Window != nil
	// A row that is late on arrival must arrive, to be sent aside.
	if !props.Keyed.Local && (t.Window == nil || !in.MayBeLate) {
		props.Keyed.Combiner = &partialTop{t}
	}
	return props
}

// Needs implements op.Step.
func (t *Top) Needs(op.Names) op.Names { return t.reads }

// Open implements op.Step.
func (t *Top) Open(at *op.Context) (op.Operator, error) {
	if t.ofTable != nil {
		return t.ofTable.open(at), nil
	}
	if t.hasRowForEachKey() {
		return newBestOperator(at, t), nil
	}
	// The window's end is part of the key, and is zero without one.
	operator := &topOperator{
		Context: at, top: t, ranker: newBatchRanker(t, at.In[0]), kept: buffer.NewKeyed(at, "rows", 0, slices.Concat(t.key, op.SpanSchema[1:]), nil),
		out: op.NewBatch(at.Out.Columns), tied: op.NewBatch(at.In[0].Columns), carry: at.Carry(at.Out.Columns), stamps: op.NewStamps(at.Carried),
	}
	operator.values = operator.kept.Cells(t.Of)
	return operator, nil
}

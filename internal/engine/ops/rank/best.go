package rank

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// hasRowForEachKey reports that every key of a stream which has come has exactly one row. That is then stored under
// the key, which tells the output's rows apart without their rank. A key with a float would lose the sign of a zero.
func (t *Top) hasRowForEachKey() bool {
	mayHaveFloat := func(f columnar.Field) bool { return f.Type.Kind == columnar.Float64 || len(f.Type.Fields) > 0 }
	return t.N == 1 && t.Window == nil && t.Nulls != NullsDropped && !slices.ContainsFunc(t.key, mayHaveFloat)
}

// bestOperator keeps each key's best row, and replaces it in place.
type bestOperator struct {
	*op.Context
	op.Unindexed
	top  *Top
	rows *keyed.Table
	// of is nil if the rows rank by a column of the key, and order if they have no order of their own.
	of, order *keyed.Cells
	// input shows a batch as the table has it, and held has a stored row that ties.
	input *op.Projection
	held  *op.Batch
	ties  tieBreaker
	// tied are the places in the table of the columns that break a tie.
	tied []int

	// leaders has, for each id, one more than its best row in the batch. It is all zero between batches.
	leaders, ids, winners, won []int32
	out                        *op.Batch
	shown, carry               *op.Projection
}

func newBestOperator(at *op.Context, t *Top) *bestOperator {
	values := slices.DeleteFunc(buffer.Schema(at.In[0].Edge), func(f columnar.Field) bool { return t.key.Index(f.Name) >= 0 })
	b := &bestOperator{Context: at, top: t, rows: at.NewTable("rows", t.key, values)}
	schema := b.rows.Schema()
	b.input, b.held, b.out = op.NewProjection(at.InputSchema(), schema), op.NewBatch(schema), op.NewBatch(append(schema, rankField))
	b.shown, b.carry = op.NewProjection(b.out.Schema, at.Out.Columns), at.Carry(b.out.Schema)
	if i := values.Index(t.Of); i >= 0 {
		b.of = b.rows.Values[i]
	}
	tied := at.In[0].Columns
	if i := values.Index(op.OrderColumn); i >= 0 {
		b.order, tied = b.rows.Values[i], op.NamesIn().With(op.TimeColumn, op.OrderColumn).Of(op.TimeSchema)
	}
	for _, f := range op.SharedFields(tied, schema) {
		b.tied = append(b.tied, schema.Index(f.Name))
	}
	return b
}

func (b *bestOperator) Push(_ int, in *op.Batch) error {
	in, b.ids = b.input.Of(in), op.Resize(b.ids, in.Rows)
	known := len(b.rows.Changed())
	b.rows.Intern(in.Columns[:len(b.top.key)], b.ids)
	added := b.rows.Changed()[known:] // in order of first appearance

	of := in.Column(b.top.Of)
	values := keyed.ColumnValues(of)
	b.leaders = op.Reach(b.leaders, slices.Max(b.ids))
	for row, id := range b.ids {
		if leader := int(b.leaders[id]) - 1; leader >= 0 {
			order := b.top.compare(&values, int32(row), of.IsNull(row), &values, int32(leader), of.IsNull(leader))
			if order > 0 || order == 0 && b.breakTie(in, row, in, leader) >= 0 {
				continue
			}
		}
		b.leaders[id] = int32(row) + 1
	}

	b.winners, b.won = b.winners[:0], b.won[:0]
	for _, id := range b.ids {
		row := b.leaders[id] - 1
		b.leaders[id] = 0
		isNew := len(added) > 0 && added[0] == id
		if isNew {
			added = added[1:]
		}
		if isNew || row >= 0 && b.beatsStored(in, of, &values, row, id) {
			b.winners, b.won = append(b.winners, row), append(b.won, id)
		}
	}
	b.rows.Touch(b.won...)
	for i, cells := range b.rows.Values {
		cells.SetRows(b.won, in.Columns[len(b.top.key)+i], b.winners)
	}
	return nil
}

func (b *bestOperator) beatsStored(in *op.Batch, of *columnar.Column, values *keyed.Values, row, id int32) bool {
	if b.of != nil {
		stored := b.of.Values()
		if order := b.top.compare(values, row, of.IsNull(int(row)), &stored, id, !b.of.Valid[id]); order != 0 {
			return order < 0
		}
	}
	b.held.Reset()
	b.rows.Gather(&b.held.Batch, []int32{id})
	return b.breakTie(in, int(row), b.held, 0) < 0
}

// breakTie goes by time and then by where the rows came from or, if they have no order, by their values.
func (b *bestOperator) breakTie(x *op.Batch, i int, y *op.Batch, j int) (order int) {
	for _, at := range b.tied {
		switch first, second := x.Columns[at:at+1], y.Columns[at:at+1]; {
		case order != 0:
		case b.order == nil:
			order = b.ties.compareAcross(first, i, second, j)
		case first[0].Type.Kind == columnar.Bytes:
			order = bytes.Compare(first[0].Bytes(i), second[0].Bytes(j))
		default:
			order = cmp.Compare(first[0].Ints[i], second[0].Ints[j])
		}
	}
	return order
}

func (b *bestOperator) build(ids []int32) *op.Batch {
	b.out.Reset()
	b.rows.Gather(&b.out.Batch, ids)
	ranks := b.out.Columns[len(b.out.Columns)-1]
	for _, id := range ids {
		if ranks.Ints = append(ranks.Ints, 1); b.order != nil {
			b.out.Places = append(b.out.Places, b.PlaceInOrder(b.order.Bytes(id)))
		}
	}
	return b.out
}

func (b *bestOperator) Flush() error {
	b.rows.SortChanges()
	for ids := range slices.Chunk(b.rows.Changed(), op.BatchRows) {
		if err := b.Emit(b.carry.Of(b.build(ids))); err != nil {
			return err
		}
	}
	return nil
}

func (b *bestOperator) Show(each func(*columnar.Batch) error) error {
	for ids := range b.rows.All(op.BatchRows) {
		if err := each(&b.shown.Of(b.build(ids)).Batch); err != nil {
			return err
		}
	}
	return nil
}

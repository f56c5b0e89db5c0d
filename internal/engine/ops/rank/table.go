package rank

import (
	"bytes"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/multiset"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Prepare implements op.Preparer.
func (t *Top) Prepare(in []op.Edge, report op.Reporter) [][]op.Inner {
	if !in[0].IsTable() {
		return nil
	}
	if t.Window != nil {
		in[0].RequireAppendOnly(report.At("window"))
	}
	return [][]op.Inner{changes.KeyedBy(in[0], t.By, "places")}
}

// tableTop is a top of a table. It keeps every row, since any may come to rank.
type tableTop struct {
	*Top
	rest, values columnar.Schema
}

func newTableTop(t *Top, in op.Edge, report op.Reporter) *tableTop {
	inKey := func(f columnar.Field) bool { return slices.Contains(t.By, f.Name) }
	return &tableTop{Top: t, rest: slices.DeleteFunc(in.Fields(in.UpdateKey, report), inKey), values: slices.DeleteFunc(slices.Clone(in.Columns), inKey)}
}

func (t *tableTop) declare(in, out op.Edge) op.Props {
	t.reads = op.NamesIn(in.Columns, t.rest)
	return op.Props{Out: out.AsChanges(out.UpdateKey), Keyed: &op.Keying{By: t.By, Local: in.Keeps(t.By)}, State: &op.State{
		Key: t.key, Parts: t.spell().RowKey(t.rest).Fields(t.values), Identity: out.UpdateKey, Mirrors: true,
	}}
}

func (t *tableTop) open(at *op.Context) op.Operator {
	operator := &tableTopOperator{
		Context: at, top: t, rows: at.NewTable("rows", append(slices.Clip(t.key), changes.OfField), op.HeldSchema(t.values)),
		groups: keyed.New("groups", t.key, nil), of: columnar.NewColumn(op.BytesType),
	}
	operator.out = op.NewBatch(append(operator.rows.Schema(), at.Out.Columns[len(at.Out.Columns)-1]))
	operator.carry, operator.order = at.Carry(operator.out.Schema), operator.compare
	return operator
}

type tableTopOperator struct {
	*op.Context
	top  *tableTop
	rows *keyed.Table
	// groups numbers the sets of ranked. Neither is stored.
	groups *keyed.Table
	ranked multiset.Forest
	// changed lists the groups to emit, and spans says, by group, which of their ranks.
	changed []int32
	spans   []span

	// compared has the cells that rank rows: those of the column Of first, if it is not in the key.
	compared      []comparedCells
	order         func(a, b int32) int
	of            *columnar.Column
	ids, groupIDs []int32
	out           *op.Batch
	carry         *op.Projection
}

// span runs from the first rank that has changed, counted from 0, up to the number of ranks that were last emitted.
type span struct {
	isChanged bool
	from, to  int64
}

type comparedCells struct {
	valid  []bool
	values keyed.Values
	sign   int
	nulls  Nulls
}

// startComparing follows any growth of the table.
func (t *tableTopOperator) startComparing() {
	t.compared = t.compared[:0]
	for _, cells := range t.rows.Values {
		switch c := (comparedCells{cells.Valid, cells.Values(), 1, NullsLast}); {
		case cells.Field.Name == t.top.Of:
			if c.nulls = t.top.Nulls; !t.top.Smallest {
				c.sign = -1
			}
			t.compared = slices.Insert(t.compared, 0, c)
		case len(cells.Field.Type.Fields) == 0:
			t.compared = append(t.compared, c)
		}
	}
}

// compare breaks ties by the other columns, null last, so that a ranking does not depend on the order of arrival.
func (t *tableTopOperator) compare(a, b int32) int {
	for i := range t.compared {
		switch c := &t.compared[i]; {
		case c.valid[a] && c.valid[b]:
			if order := c.values.Compare(a, &c.values, b); order != 0 {
				return c.sign * order
			}
		case c.valid[a] != c.valid[b]:
			return c.nulls.compare(!c.valid[a], !c.valid[b])
		}
	}
	var x, y [64]byte
	return bytes.Compare(t.rows.AppendKeyOf(x[:0], a), t.rows.AppendKeyOf(y[:0], b))
}

func (t *tableTopOperator) Push(_ int, in *op.Batch) error {
	key, of := op.Pick(&in.Batch, t.top.By), in.Column(t.top.Of)
	changes.Spell(t.of, nil, op.Pick(&in.Batch, t.top.rest.Names()), in.Rows)
	t.ids, t.groupIDs = op.Resize(t.ids, in.Rows), op.Resize(t.groupIDs, in.Rows)
	t.groups.Intern(key, t.groupIDs)
	t.rows.Intern(append(key, t.of), t.ids)
	t.rows.Touch(t.ids...)
	for row, id := range t.ids {
		group := t.groupIDs[row]
		t.touch(group)
		if t.ranked.Weight(id) > 0 {
			t.moved(group, id)
			t.ranked.Remove(group, id)
		}
	}
	for _, cells := range t.rows.Values {
		cells.Scatter(t.ids, in.Column(cells.Field.Name))
	}
	t.startComparing()
	for row, id := range t.ids {
		if in.IsDeleted(row) || of.IsNull(row) && t.top.Nulls == NullsDropped {
			t.rows.Delete(id)
			continue
		}
		t.ranked.Insert(t.groupIDs[row], id, 1, t.order)
		t.moved(t.groupIDs[row], id)
	}
	return nil
}

// touch comes before a group's first change in a commit.
func (t *tableTopOperator) touch(group int32) {
	t.spans = op.Reach(t.spans, group)
	if !t.spans[group].isChanged {
		t.changed, t.spans[group] = append(t.changed, group), span{true, int64(t.top.N), t.ranks(group)}
	}
}

func (t *tableTopOperator) ranks(group int32) int64 {
	return min(int64(t.top.N), t.ranked.Total(group))
}

func (t *tableTopOperator) moved(group, id int32) {
	t.spans[group].from = min(t.spans[group].from, t.ranked.Rank(id))
}

func (t *tableTopOperator) Flush() error {
	send := func() error { return t.Emit(t.carry.Of(t.out)) }
	err := t.show(t.changed, func(group int32) span { return t.spans[group] }, send)
	for _, group := range t.changed {
		t.spans[group] = span{}
		if t.ranked.Total(group) == 0 {
			t.groups.Delete(group)
		}
	}
	t.changed = t.changed[:0]
	t.groups.Settle()
	return err
}

// show builds some ranks of each group, and removals for those that it no longer fills.
func (t *tableTopOperator) show(groups []int32, spanOf func(int32) span, each func() error) error {
	out := t.out
	keys, ranks := out.Columns[:len(t.top.key)], out.Columns[len(out.Columns)-1]
	out.Reset()
	for i, group := range groups {
		s, filled := spanOf(group), t.ranks(group)
		t.ids = t.ids[:0]
		for id := t.ranked.At(group, s.from); s.from+int64(len(t.ids)) < filled; id = t.ranked.Next(id) {
			t.ids, out.Deleted = append(t.ids, id), append(out.Deleted, false)
		}
		t.rows.Gather(&out.Batch, t.ids)
		for rank := s.from; rank < max(filled, s.to); rank++ {
			ranks.Ints = append(ranks.Ints, rank+1)
			if rank >= filled {
				t.groups.GatherKeys(keys, groups[i:i+1])
			}
		}
		out.EndRemovals(len(ranks.Ints) - out.Rows)
		if out.Rows >= op.BatchRows || i == len(groups)-1 && out.Rows > 0 {
			if err := each(); err != nil {
				return err
			}
			out.Reset()
		}
	}
	return nil
}

func (t *tableTopOperator) Show(each func(*columnar.Batch) error) error {
	shown := op.NewProjection(t.out.Schema, t.Out.Columns)
	return t.show(t.groups.Live(), func(int32) span { return span{} }, func() error { return each(&shown.Of(t.out).Batch) })
}

func (t *tableTopOperator) Index(rows func(*keyed.Table) []int32) {
	t.startComparing()
	keys := t.out.Columns[:len(t.top.key)+1]
	for ids := range slices.Chunk(rows(t.rows), op.BatchRows) {
		t.out.Reset()
		t.rows.GatherKeys(keys, ids)
		t.groupIDs = op.Resize(t.groupIDs, len(ids))
		t.groups.Intern(keys[:len(keys)-1], t.groupIDs)
		for row, id := range ids {
			t.ranked.Insert(t.groupIDs[row], id, 1, t.order)
		}
	}
}

func (t *tableTopOperator) Forget() {
	t.groups.Clear()
	t.ranked, t.changed, t.spans = multiset.Forest{}, nil, nil
}

func (*tableTopOperator) Dues(*keyed.Table) func(int32) keyed.Dues { return nil }

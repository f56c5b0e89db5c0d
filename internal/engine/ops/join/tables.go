package join

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// tableOperator keeps both sides whole, and turns an update of either into those of the rows that it is part of.
//
// A row may stop among its pairs. An upsert is stored before the first of them, and a removal is applied after the
// last, so the row is always there to go on with. No other row is taken meanwhile, so its partners keep their places.
type tableOperator struct {
	*op.Context
	op.NoFlush
	op.Unindexed
	plan     *tablePlan
	joinType Type
	sides    [2]*side
	from     reader
	pairs    *pairBatch
	carry    *op.Projection

	// parents holds each pair's input row.
	parents []int32
	// mayRepeat says that a partner has gained its first match or lost its last, which can happen twice in a batch.
	mayRepeat bool
	latest    *op.Latest
}

func newTableOperator(at *op.Context, j *Join) *tableOperator {
	t := &tableOperator{Context: at, plan: &j.tablePlan, joinType: j.Type}
	for input := range t.sides {
		t.sides[input] = newSide(at, input, j.sides[input])
	}
	t.pairs = t.newPairBatch(op.NamesIn(at.Carried).With(j.rowKey...).Of(at.Out.All()))
	t.carry, t.latest = at.Carry(t.pairs.Schema), op.NewLatest(t.pairs.Schema, j.rowKey)
	return t
}

func (t *tableOperator) Push(input int, in *op.Batch) error { return t.ExpandInput(input, in) }

func (t *tableOperator) Expand(in *op.Batch, at *op.Cursor, most int) (count, bytes int, err error) {
	t.from.open(in, t.plan.sides[at.Input])
	err = t.sides[at.Input].prefetch(&t.from, at, in.Rows)
	for err == nil && at.Row < in.Rows && t.pairs.hasRoom(most) {
		t.from.moveTo(at.Row)
		err = t.expandRow(at, in.IsDeleted(at.Row), most)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("node %q: %w", t.Name, err)
	}
	count, bytes = len(t.parents), t.pairs.bytes
	return count, bytes, t.send(in)
}

// expandRow finishes the row, or gives at least one of its pairs.
func (t *tableOperator) expandRow(at *op.Cursor, removes bool, most int) (err error) {
	own, from, id := t.sides[at.Input], &t.from, keyed.Missing
	switch {
	case from.hasNull && !t.joinType.keeps(at.Input):
	case removes || at.Given > 0:
		id = own.table.FindOne(from.key)
	default:
		id, at.IsNew, err = own.put(from)
	}
	if id == keyed.Missing {
		at.NextRow()
		return err
	}
	partners := 0
	if !from.hasNull {
		partners = t.sides[1-at.Input].count(from.by)
	}
	if partners == 0 && t.joinType.keeps(at.Input) {
		t.add(at.Input, id, keyed.Missing, removes)
	}
	for at.Given < partners {
		if !t.pairs.hasRoom(most) {
			return nil
		}
		if err := t.pairWithPart(at, id, removes, most); err != nil {
			return err
		}
	}
	at.NextRow()
	if removes {
		return own.remove(from.by, id)
	}
	return nil
}

// pairWithPart goes through the part of a row's partners that the cursor is in, as far as there is room.
func (t *tableOperator) pairWithPart(at *op.Cursor, id int32, removes bool, most int) error {
	own, other := t.sides[at.Input], t.sides[1-at.Input]
	partners, err := other.rowsFrom(t.from.by, at.Given)
	isOnlyMatch := t.joinType.keeps(1-at.Input) && (removes || at.IsNew) && own.count(t.from.by) == 1
	t.mayRepeat = t.mayRepeat || isOnlyMatch
	size := own.size(id) + len(t.from.key)
	for i := 0; i < len(partners) && t.pairs.hasRoom(most); i++ {
		if isOnlyMatch && !removes {
			t.add(at.Input, keyed.Missing, partners[i], true)
		}
		t.add(at.Input, id, partners[i], removes)
		if isOnlyMatch && removes {
			t.add(at.Input, keyed.Missing, partners[i], false)
		}
		t.pairs.bytes += size + other.size(partners[i])
		at.Given++
	}
	return err
}

func (t *tableOperator) add(input int, id, partner int32, removes bool) {
	t.pairs.add(input, id, partner)
	t.pairs.removed = append(t.pairs.removed, removes)
	t.parents = append(t.parents, int32(t.from.row))
}

func (t *tableOperator) send(in *op.Batch) error {
	if len(t.parents) == 0 {
		return nil
	}
	out := t.pairs.build()
	out.Places = t.AppendPlaces(out.Places, in, t.parents)
	if t.mayRepeat {
		out = t.latest.Of(out)
	}
	t.parents, t.mayRepeat = t.parents[:0], false
	return t.Emit(t.carry.Of(out))
}

// Show gives the joined rows, and then the hidden columns of their key.
func (t *tableOperator) Show(each func(*columnar.Batch) error) error {
	pairs := t.newPairBatch(op.HeldSchema(t.Out.All()))
	for input, own := range t.sides {
		if err := own.eachJoinKey(func(by []byte, hasNull bool) error { return t.showKey(pairs, input, by, hasNull, each) }); err != nil {
			return err
		}
	}
	if len(pairs.ids[leftSide]) == 0 {
		return nil
	}
	return each(&pairs.build().Batch)
}

// showKey leaves the pairs to the left side.
func (t *tableOperator) showKey(pairs *pairBatch, input int, by []byte, hasNull bool, each func(*columnar.Batch) error) error {
	partners := t.sides[1-input].appendAll(nil, by)
	switch isAlone := len(partners) == 0 || hasNull; {
	case isAlone && t.joinType.keeps(input):
		partners = []int32{keyed.Missing}
	case isAlone || input == rightSide:
		return nil
	}
	for _, id := range t.sides[input].appendAll(nil, by) {
		for _, partner := range partners {
			if pairs.add(input, id, partner); pairs.hasRoom(op.BatchRows) {
				continue
			}
			if err := each(&pairs.build().Batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tableOperator) Index(rows func(*keyed.Table) []int32) {
	for _, s := range t.sides {
		s.index(rows(s.table))
	}
}

func (t *tableOperator) UsePager(pager *keyed.Pager) {
	for _, s := range t.sides {
		s.pager = pager
	}
}

func (t *tableOperator) Forget() {
	for _, s := range t.sides {
		s.forget()
	}
}

// pairBatch collects output rows as an id from each side, or keyed.Missing.
type pairBatch struct {
	*op.Batch
	from [2]*gatherer
	by   []*columnar.Column
	// alone is nil in an inner join. It is 0 for a pair, and otherwise 1 more than the side that is there.
	alone *columnar.Column

	ids     [2][]int32
	removed []bool
	bytes   int
}

func (t *tableOperator) newPairBatch(schema columnar.Schema) *pairBatch {
	p := &pairBatch{Batch: op.NewBatch(schema)}
	for input, s := range t.sides {
		p.from[input] = s.gatherInto(p.Batch, t.plan.restNames[input])
	}
	p.by, p.alone = op.Pick(&p.Batch.Batch, t.sides[leftSide].by.Names()), p.Column(t.plan.alone)
	return p
}

// hasRoom leaves space for two rows, so that one without a match goes in the same batch as the pair that replaces it.
func (p *pairBatch) hasRoom(most int) bool {
	return len(p.ids[leftSide])+2 <= max(2, most) && p.bytes < op.MaxExpandedBytes
}

func (p *pairBatch) add(input int, id, partner int32) {
	p.ids[input], p.ids[1-input] = append(p.ids[input], id), append(p.ids[1-input], partner)
}

// build returns the rows, which are valid until the next call, and starts over.
func (p *pairBatch) build() *op.Batch {
	p.Reset()
	for input, from := range p.from {
		from.gather(p.ids[input])
	}
	eachRun(p.ids[leftSide], func(start, end int, isMissing bool) {
		from := p.from[leftSide]
		if isMissing {
			from = p.from[rightSide]
		}
		for i, column := range p.by {
			column.AppendRange(from.key[i], start, end)
		}
	})
	p.Rows = len(p.ids[leftSide])
	for row := 0; p.alone != nil && row < p.Rows; row++ {
		var alone int64
		for input := range p.ids {
			if p.ids[1-input][row] == keyed.Missing {
				alone = int64(1 + input)
			}
		}
		p.alone.Ints = append(p.alone.Ints, alone)
	}
	if slices.Contains(p.removed, true) {
		p.Deleted = append(p.Deleted, p.removed...)
	}
	p.ids, p.removed, p.bytes = [2][]int32{p.ids[0][:0], p.ids[1][:0]}, p.removed[:0], 0
	return p.Batch
}

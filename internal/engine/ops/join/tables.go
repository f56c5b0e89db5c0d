package join

import (
	"fmt"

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
	sides    [2]*updater
	pairs    *pairBatch
	carry    *op.Projection

	// parents holds each pair's input row, and partners the other side's group for each row of a run.
	parents, partners []int32
	// mayRepeat says that a partner has gained its first match or lost its last, which can happen twice in a batch.
	mayRepeat bool
	latest    *op.Latest
}

func newTableOperator(at *op.Context, j *Join) *tableOperator {
	t := &tableOperator{Context: at, plan: &j.tablePlan, joinType: j.Type}
	for input := range t.sides {
		t.sides[input] = newUpdater(newSide(at, input, j.sides[input]), j.Type.keeps(input))
	}
	wanted := op.NamesIn(at.Carried).With(j.By...)
	if j.Type != Inner {
		wanted = wanted.With(j.rowKey...)
	}
	t.pairs = t.newPairBatch(wanted.Of(at.Out.All()))
	t.carry, t.latest = at.Carry(t.pairs.Schema), op.NewLatest(t.pairs.Schema, j.rowKey)
	return t
}

func (t *tableOperator) Push(input int, in *op.Batch) error { return t.ExpandInput(input, in) }

func (t *tableOperator) Expand(in *op.Batch, at *op.Cursor, most int) (count, bytes int, err error) {
	for isFull := false; !isFull && at.Row < in.Rows; {
		if isFull, err = t.expandRun(in, at, most); err != nil {
			return 0, 0, fmt.Errorf("node %q: %w", t.Name, err)
		}
	}
	count, bytes = len(t.parents), t.pairs.bytes
	return count, bytes, t.send(in)
}

// expandRun finishes some rows, or gives at least one pair.
func (t *tableOperator) expandRun(in *op.Batch, at *op.Cursor, most int) (isFull bool, err error) {
	own := t.sides[at.Input]
	if err := own.look(in, *at, most); err != nil {
		return false, err
	}
	t.partners = t.sides[1-at.Input].find(own.from, t.partners)
	rows, err := t.fit(at, most)
	if err != nil {
		return false, err
	}
	own.store(rows)
	defer own.finish()
	for row := range rows {
		if t.gives(at.Input, row, at.Given) {
			if isDone, err := t.expandRow(at, row, row == rows-1, most); !isDone {
				return true, err
			}
		}
		at.NextRow()
	}
	return rows < len(t.partners) || !t.pairs.hasRoom(most), nil
}

// gives reports that a row of the run has an effect, or was stored and then stopped among its pairs.
func (t *tableOperator) gives(input, row, given int) bool {
	own := t.sides[input]
	return own.effects[row] != noEffect || given > 0 && own.ids[row] != keyed.Missing
}

// fit counts the run's rows that there is room to begin, which is one at least.
func (t *tableOperator) fit(at *op.Cursor, most int) (rows int, err error) {
	own, other := t.sides[at.Input], t.sides[1-at.Input]
	count, bytes := len(t.parents), t.pairs.bytes
	for given := at.Given; rows < len(t.partners) && hasRoom(count, bytes, most); rows, given = rows+1, 0 {
		if !t.gives(at.Input, rows, given) {
			continue
		}
		partners := other.count(t.partners[rows])
		if count += partners - given; t.joinType.keeps(1-at.Input) && own.effects[rows] != replaces {
			count += partners - given
		}
		if partners == 0 && t.joinType.keeps(at.Input) {
			count++
		}
		for given < partners && hasRoom(count, bytes, most) {
			part, err := other.rowsFrom(t.partners[rows], given)
			if err != nil {
				return 0, err
			}
			given, bytes = given+len(part), bytes+len(part)*t.sizeOf(at.Input, rows)
			for _, partner := range part {
				bytes += other.size(partner)
			}
		}
	}
	return rows, nil
}

// sizeOf is what a row of the run adds to each of its pairs.
func (t *tableOperator) sizeOf(input, row int) int {
	own := t.sides[input]
	if own.effects[row] == removes {
		return own.from.size(row) + own.size(own.ids[row])
	}
	return own.from.size(row)
}

// expandRow goes through a row's partners from the cursor on. Only with mayStop does it look out for room, since later rows are stored already.
func (t *tableOperator) expandRow(at *op.Cursor, row int, mayStop bool, most int) (isDone bool, err error) {
	own, other := t.sides[at.Input], t.sides[1-at.Input]
	id, isRemoval, partners := own.ids[row], own.effects[row] == removes, other.count(t.partners[row])
	if at.Given == 0 {
		at.IsNew = own.effects[row] == adds
	}
	if err := own.begin(row); err != nil {
		return false, err
	}
	if partners == 0 && t.joinType.keeps(at.Input) {
		t.add(at, id, keyed.Missing, isRemoval)
	}
	isOnlyMatch := partners > 0 && t.joinType.keeps(1-at.Input) && (isRemoval || at.IsNew) && own.count(own.groupOf[row]) == 1
	t.mayRepeat = t.mayRepeat || isOnlyMatch
	for at.Given < partners {
		part, err := other.rowsFrom(t.partners[row], at.Given)
		if err != nil {
			return false, err
		}
		size := t.sizeOf(at.Input, row)
		for _, partner := range part {
			if isOnlyMatch && !isRemoval {
				t.add(at, keyed.Missing, partner, true)
			}
			t.add(at, id, partner, isRemoval)
			if isOnlyMatch && isRemoval {
				t.add(at, keyed.Missing, partner, false)
			}
			t.pairs.bytes += size + other.size(partner)
			if at.Given++; mayStop && at.Given < partners && !t.pairs.hasRoom(most) {
				return false, nil
			}
		}
	}
	err = own.end(row)
	return err == nil, err
}

func (t *tableOperator) add(at *op.Cursor, id, partner int32, isRemoval bool) {
	t.pairs.add(at.Input, id, partner)
	t.pairs.removed = append(t.pairs.removed, isRemoval)
	t.parents = append(t.parents, int32(at.Row))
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
	var partners []int32
	for input, own := range t.sides {
		from := newReader(sideLayout{by: own.by, nullsMatch: own.nullsMatch})
		for groups := range own.groups.All(op.BatchRows) {
			from.key.Reset()
			own.groups.GatherKeys(from.by, groups)
			from.key.Rows = len(groups)
			partners = t.sides[1-input].find(from, partners)
			for row, group := range groups {
				if err := t.showKey(pairs, input, group, partners[row], each); err != nil {
					return err
				}
			}
		}
	}
	if len(pairs.ids[leftSide]) == 0 {
		return nil
	}
	return each(&pairs.build().Batch)
}

// showKey takes a join key's group on each side. It leaves the pairs to the left one, and out a key whose first part is not in memory.
func (t *tableOperator) showKey(pairs *pairBatch, input int, group, other int32, each func(*columnar.Batch) error) error {
	partners := t.sides[1-input].appendAll(nil, other)
	switch isAlone := len(partners) == 0; {
	case len(t.sides[input].inMemory(group, 0)) == 0:
		return nil
	case isAlone && t.joinType.keeps(input):
		partners = []int32{keyed.Missing}
	case isAlone || input == rightSide:
		return nil
	}
	for _, id := range t.sides[input].appendAll(nil, group) {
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

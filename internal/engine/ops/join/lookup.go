package join

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// lookupOperator keeps only the right side, and gives each left row what that holds when the row comes.
type lookupOperator struct {
	*op.Context
	op.NoFlush
	op.Unindexed
	layouts   [2]sideLayout
	keepsLeft bool
	right     *side
	from      reader

	out      *op.Batch
	gatherer *gatherer
	// passed are the columns of out that come from the left row.
	passed []int
	// parents and partners hold each output row's left row, and its right one or keyed.Missing.
	parents, partners []int32
}

func newLookupOperator(at *op.Context, j *Join) *lookupOperator {
	l := &lookupOperator{Context: at, layouts: j.sides, keepsLeft: j.Type.keeps(leftSide), right: newSide(at, rightSide, j.sides[rightSide]), out: op.NewBatch(at.Carried)}
	restNames := l.right.rest.Names()
	for i, name := range restNames {
		if at.In[rightSide].Columns.Index(name) < 0 {
			restNames[i] = "" // the left may have a hidden column of that name
		}
	}
	l.gatherer = l.right.gatherInto(l.out, restNames)
	for i, f := range at.Carried {
		if l.right.values.Index(f.Name) < 0 && !slices.Contains(restNames, f.Name) {
			l.passed = append(l.passed, i)
		}
	}
	return l
}

// Push queues the table's updates too behind a row that has stopped among its matches.
func (l *lookupOperator) Push(input int, in *op.Batch) error {
	if in.Tombstones {
		usable, err := withoutNullKeys(l.Context, in, l.right.by)
		if err != nil {
			return err
		}
		removals := *usable
		removals.Tombstones, removals.Deleted = false, slices.Repeat([]bool{true}, usable.Rows)
		in = &removals
	}
	return l.ExpandInput(input, in)
}

func (l *lookupOperator) Expand(in *op.Batch, at *op.Cursor, most int) (count, bytes int, err error) {
	l.from.open(in, l.layouts[at.Input])
	if at.Input == rightSide {
		err = l.right.prefetch(&l.from, at, in.Rows)
		for ; err == nil && at.Row < in.Rows && count < most; count++ {
			err = l.update(at.Row, in.IsDeleted(at.Row))
			at.NextRow()
		}
	} else {
		bytes, err = l.lookUp(in, at, most)
		count = len(l.parents)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("node %q: %w", l.Name, err)
	}
	return count, bytes, l.send(in)
}

func (l *lookupOperator) lookUp(in *op.Batch, at *op.Cursor, most int) (bytes int, err error) {
	hasRoom := func() bool { return len(l.parents) < most && bytes < op.MaxExpandedBytes }
	for at.Row < in.Rows && hasRoom() {
		l.from.moveTo(at.Row)
		count, size := l.right.count(l.from.by), 0 // no null key is stored
		var matches []int32
		if at.Given < count {
			if matches, err = l.right.rowsFrom(l.from.by, at.Given); err != nil {
				return 0, err
			}
		} else if l.keepsLeft {
			l.parents, l.partners = append(l.parents, int32(at.Row)), append(l.partners, keyed.Missing)
		}
		for i := 0; count > 1 && i < len(in.Columns); i++ {
			size += op.RangeBytes(in.Columns[i], at.Row, at.Row+1)
		}
		for i := 0; i < len(matches) && hasRoom(); i++ {
			l.parents, l.partners = append(l.parents, int32(at.Row)), append(l.partners, matches[i])
			bytes += size + l.right.size(matches[i])
			at.Given++
		}
		if at.Given >= count {
			at.NextRow()
		}
	}
	return bytes, nil
}

func (l *lookupOperator) update(row int, removes bool) (err error) {
	l.from.moveTo(row)
	if !removes && !l.from.hasNull {
		_, _, err = l.right.put(&l.from)
	} else if id := l.right.table.FindOne(l.from.key); id != keyed.Missing {
		err = l.right.remove(l.from.by, id)
	}
	return err
}

func (l *lookupOperator) send(in *op.Batch) error {
	if len(l.parents) == 0 {
		return nil
	}
	out := l.out
	out.Reset()
	l.gatherer.gather(l.partners)
	for _, i := range l.passed {
		to, from := out.Columns[i], in.Column(out.Schema[i].Name)
		if out.Schema[i].Name != op.OrderColumn || len(l.right.rest) == 0 {
			to.AppendRows(from, l.parents)
			continue
		}
		// The match's key orders the rows that one has given.
		for row, parent := range l.parents {
			to.Data = keyed.AppendKey(append(to.Data, from.Bytes(int(parent))...), l.gatherer.key[len(l.right.by):], row)
			to.AppendBytes(nil)
		}
	}
	out.Places = l.AppendPlaces(out.Places, in, l.parents)
	out.Rows, l.parents, l.partners = len(l.parents), l.parents[:0], l.partners[:0]
	return l.Emit(out)
}

func (l *lookupOperator) Index(rows func(*keyed.Table) []int32) { l.right.index(rows(l.right.table)) }

func (l *lookupOperator) Forget() { l.right.forget() }

func (l *lookupOperator) UsePager(pager *keyed.Pager) { l.right.pager = pager }

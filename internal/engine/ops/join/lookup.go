package join

import (
	"cmp"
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
	keepsLeft bool
	left      *reader
	right     *updater
	// latest is nil if the right is a table, whose batches hold a key once already.
	latest *op.Latest

	out      *op.Batch
	gatherer *gatherer
	// passed are the columns of out that come from the left row.
	passed []int
	// parents and partners hold each output row's left row, and its right one or keyed.Missing.
	parents, partners []int32
	// groups has the right's for each row of a run of the left.
	groups []int32
}

func newLookupOperator(at *op.Context, j *Join) *lookupOperator {
	l := &lookupOperator{
		Context: at, keepsLeft: j.Type.keeps(leftSide), out: op.NewBatch(at.Carried),
		left: newReader(j.sides[leftSide]), right: newUpdater(newSide(at, rightSide, j.sides[rightSide]), false),
	}
	if !j.isTable[rightSide] {
		l.latest = op.NewLatest(j.key, j.By)
	}
	restNames := l.right.rest.Names()
	for i, name := range restNames {
		if at.In[rightSide].Columns.Index(name) < 0 {
			restNames[i] = "" // the left may have a hidden column of that name
		}
	}
	l.gatherer = l.right.gatherInto(l.out, restNames, len(restNames) > 0)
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
	if input == rightSide && l.latest != nil {
		in = l.latest.Of(in)
	}
	return l.ExpandInput(input, in)
}

func (l *lookupOperator) Expand(in *op.Batch, at *op.Cursor, most int) (count, bytes int, err error) {
	for start := at.Row; err == nil && at.Row < in.Rows && count < most && bytes < op.MaxExpandedBytes; {
		if at.Input == rightSide {
			err = l.update(in, at, most-count)
			count = at.Row - start
		} else {
			bytes, err = l.lookUp(in, at, most, bytes)
			count = len(l.parents)
		}
	}
	if err != nil {
		return 0, 0, fmt.Errorf("node %q: %w", l.Name, err)
	}
	return count, bytes, l.send(in)
}

// lookUp goes through a run of left rows, as far as there is room. It adds to the bytes of the rows before.
func (l *lookupOperator) lookUp(in *op.Batch, at *op.Cursor, most, bytes int) (_ int, err error) {
	hasRoom := func() bool { return len(l.parents) < most && bytes < op.MaxExpandedBytes }
	l.left.open(in, at.Row, most)
	l.groups = l.right.find(l.left, l.groups)
	for at.Row < l.left.start+len(l.groups) && hasRoom() {
		group := l.groups[at.Row-l.left.start]
		count, size := l.right.count(group), 0
		var matches []int32
		if at.Given < count {
			if matches, err = l.right.rowsFrom(group, at.Given); err != nil {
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

// update applies a run of the right's rows.
func (l *lookupOperator) update(in *op.Batch, at *op.Cursor, most int) error {
	if err := l.right.look(in, *at, most); err != nil {
		return err
	}
	l.right.store(len(l.right.ids))
	defer l.right.finish()
	for row := range l.right.ids {
		if err := cmp.Or(l.right.begin(row), l.right.end(row)); err != nil {
			return err
		}
		at.NextRow()
	}
	return nil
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

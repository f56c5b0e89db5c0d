package op

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// SweepClock is the clock of keyed.Dues by which rows are fetched to be swept. A node that Sweeps has no use for the wall clock.
const SweepClock = WallClock

// Sweeper drops from a table the rows of its input's closed windows, of which no update can come. It tells no later
// node, since they are still rows. An operator with nothing else to flush or index embeds it.
type Sweeper struct {
	at    *Context
	table *keyed.Table
	// endOf is nil if the input is not of windows.
	endOf func(id int32) int64
	// swept is the time up to which the table has no row, and credit how many rows the next sweep may read.
	swept  int64
	credit int
}

// NewSweeper takes a table that has the input's WindowEnd, if there is one.
func NewSweeper(at *Context, table *keyed.Table) *Sweeper {
	return &Sweeper{at: at, table: table, endOf: WindowEnds(table, at.In[0].WindowEnd), swept: eventtime.Never}
}

// WindowEnds returns what reads a table's column of times, or nil if the name is empty.
func WindowEnds(table *keyed.Table, name string) func(id int32) int64 {
	if name == "" {
		return nil
	}
	at, keyCount := table.Schema().Index(name), table.KeyColumns()
	if at >= keyCount {
		return func(id int32) int64 { return table.Values[at-keyCount].Ints[id] }
	}
	key, one := columnar.NewBatch(table.Schema()[:keyCount]), make([]int32, 1)
	return func(id int32) int64 {
		key.Truncate(0)
		one[0] = id
		table.GatherKeys(key.Columns, one)
		return key.Columns[at].Ints[0]
	}
}

// Flush implements Operator.
func (s *Sweeper) Flush() error {
	s.Sweep(s.at.WindowsClosed())
	return nil
}

// Sweep drops the windows that end by a time. It reads the whole table, so a large one waits until commits have
// paid for that: sessions close at every commit. What one commit has no room for is left to the next.
func (s *Sweeper) Sweep(upTo int64) {
	const readEachCommit, droppedEachCommit = 1 << 14, 1 << 18
	if s.endOf == nil {
		return
	}
	changed := len(s.table.Changed())
	if s.credit += readEachCommit + 4*changed; upTo <= s.swept || s.credit < s.table.Len() {
		return
	}
	s.credit = 0
	for ids := range s.table.All(BatchRows) {
		if len(s.table.Changed()) > 2*changed+droppedEachCommit {
			return
		}
		for _, id := range ids {
			if s.endOf(id) <= upTo {
				s.table.Delete(id)
			}
		}
	}
	s.swept = upTo
}

// Index implements Stateful.
func (s *Sweeper) Index(func(*keyed.Table) []int32) { s.swept = eventtime.Never }

// Forget implements Stateful.
func (*Sweeper) Forget() {}

// Dues implements Stateful.
func (s *Sweeper) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if s.endOf == nil || table != s.table {
		return nil
	}
	return func(id int32) keyed.Dues { return keyed.Dues{FireClock: keyed.Never, SweepClock: s.endOf(id)} }
}

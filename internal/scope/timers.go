package scope

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// TimersTable is the name of the table that holds a node's timers. No state can have it.
const TimersTable = "__timers"

// Clock says which time a timer goes by.
type Clock uint8

// The clocks.
const (
	EventClock Clock = iota
	WallClock
)

// Timer is one that is due.
type Timer struct {
	Key   []byte
	Name  string
	At    int64
	Clock Clock
	// NotBefore is At or, if that was past when the timer was set in order, the time of the call that set it.
	NotBefore int64
}

// Timers are a node's timers. A key has at most one of each name.
type Timers struct {
	// InOrder says that the calls being made come in order of event time.
	InOrder bool
	// overdue holds, for each timer that such a call set in its own past, the time of that call. It is never stored.
	overdue map[int32]int64

	table     *keyed.Table
	at, clock *keyed.Cells
	schedules [2]schedule
	key       *columnar.Batch

	// pending are the run's changes. Earliest is the first timer that it set in event time.
	pending    timerChanges
	earliest   int64
	due, taken []byte
	// tied are the timers being taken on each clock, the next one last.
	tied [2][]tiedTimer
}

type tiedTimer struct {
	id int32
	at int64
}

// timerChanges holds changes in order, and their keys one after another.
type timerChanges struct {
	list  []timerChange
	spelt []byte
}

func (c *timerChanges) add(key []byte, name string, change timerChange) {
	before := len(c.spelt)
	c.spelt = append(binary.AppendUvarint(append(append(c.spelt, key...), 1), uint64(len(name))), name...)
	change.keyBytes = len(c.spelt) - before
	c.list = append(c.list, change)
}

func (c *timerChanges) reset() { c.list, c.spelt = c.list[:0], c.spelt[:0] }

type timerChange struct {
	keyBytes  int
	at, setAt int64
	clock     Clock
	deleted   bool
}

func newTimers(key columnar.Schema, newTable TableMaker) *Timers {
	key = append(slices.Clone(key), columnar.Field{Name: "__timer", Type: columnar.Type{Kind: columnar.String}})
	table := newTable(TimersTable, key, columnar.Schema{
		{Name: "__at", Type: columnar.Type{Kind: columnar.Timestamp}}, {Name: "__wall_clock", Type: columnar.Type{Kind: columnar.Bool}},
	})
	return &Timers{table: table, at: table.Values[0], clock: table.Values[1], key: columnar.NewBatch(key), earliest: math.MaxInt64, overdue: map[int32]int64{}}
}

// SetTimer sets or replaces a timer of the call's key, at the end of the run.
func (s *Scope) SetTimer(name string, at int64, clock Clock) {
	s.timerChanges.add(s.Key, name, timerChange{at: at, setAt: s.Time, clock: clock})
}

// DeleteTimer deletes a timer of the call's key, if it has one, at the end of the run.
func (s *Scope) DeleteTimer(name string) {
	if s.Timers != nil {
		s.timerChanges.add(s.Key, name, timerChange{deleted: true})
	}
}

// keep adds a call's changes to the run's. A node without timers has none.
func (t *Timers) keep(changes *timerChanges) {
	if len(changes.list) == 0 {
		return
	}
	t.pending.list, t.pending.spelt = append(t.pending.list, changes.list...), append(t.pending.spelt, changes.spelt...)
	for _, change := range changes.list {
		if !change.deleted && change.clock == EventClock {
			t.earliest = min(t.earliest, change.at)
		}
	}
}

func (t *Timers) end() {
	keys := t.pending.spelt
	for _, change := range t.pending.list {
		t.apply(keys[:change.keyBytes], change)
		keys = keys[change.keyBytes:]
	}
	t.pending.reset()
	t.earliest = math.MaxInt64
}

func (t *Timers) apply(key []byte, change timerChange) {
	if change.deleted {
		if id := t.table.FindOne(key); id != keyed.Missing {
			t.remove(id)
		}
		return
	}
	id, isNew := t.table.InternOne(key)
	delete(t.overdue, id)
	if t.InOrder && change.clock == EventClock && change.at < change.setAt {
		t.overdue[id] = change.setAt
	}
	if !isNew && t.at.Ints[id] == change.at && Clock(t.clock.Ints[id]) == change.clock {
		return
	}
	t.table.Touch(id)
	t.at.Ints[id], t.at.Valid[id], t.clock.Ints[id], t.clock.Valid[id] = change.at, true, int64(change.clock), true
	t.schedules[1-change.clock].cancel(id)
	t.schedules[change.clock].set(id, change.at)
}

func (t *Timers) remove(id int32) {
	t.schedules[t.clock.Ints[id]].cancel(id)
	t.table.Delete(id)
	delete(t.overdue, id)
}

// HasOverdue reports that a timer which was set in the past is still to be taken. None may be at a commit.
func (t *Timers) HasOverdue() bool { return t != nil && len(t.overdue) > 0 }

// Next is no later than the first timer on a clock, or the largest int64. It takes nil.
func (t *Timers) Next(clock Clock) int64 {
	if t == nil {
		return math.MaxInt64
	}
	return min(t.tiedAt(clock), t.schedules[clock].heap.Next())
}

func (t *Timers) tiedAt(clock Clock) int64 {
	if tied := t.tied[clock]; len(tied) > 0 {
		return tied[len(tied)-1].at
	}
	return math.MaxInt64
}

// MayBeDue reports whether an event-time timer, stored or set in this run, may be due by a time.
func (t *Timers) MayBeDue(by int64) bool {
	return t != nil && min(t.earliest, t.schedules[EventClock].heap.Next()) <= by
}

// next returns the earliest timer that is due. Those of one time come in the order of
// their spelling, since the heap's order among them would change with a load.
func (t *Timers) next(clock Clock, upTo int64) (int32, bool) {
	for {
		if id, ok := t.schedules[clock].due(min(upTo, t.tiedAt(clock))); ok && t.at.Ints[id] < t.tiedAt(clock) {
			t.stack(clock, t.at.Ints[id])
		}
		tied := t.tied[clock]
		if len(tied) == 0 || t.tiedAt(clock) > upTo {
			return 0, false
		}
		id := tied[len(tied)-1].id
		t.tied[clock] = tied[:len(tied)-1]
		// An earlier call may have deleted it, or set it to another time.
		if t.table.IsLive(id) && Clock(t.clock.Ints[id]) == clock && !t.schedules[clock].has(id) {
			return id, true
		}
	}
}

// stack moves the earliest timers, which are all at one time, from their schedule to tied.
func (t *Timers) stack(clock Clock, at int64) {
	from, s := len(t.tied[clock]), &t.schedules[clock]
	for id, ok := s.due(at); ok; id, ok = s.due(at) {
		s.cancel(id)
		t.tied[clock] = append(t.tied[clock], tiedTimer{id, at})
	}
	slices.SortFunc(t.tied[clock][from:], func(a, b tiedTimer) int {
		t.due = t.table.AppendKeyOf(t.due[:0], a.id)
		split := len(t.due)
		t.due = t.table.AppendKeyOf(t.due, b.id)
		return bytes.Compare(t.due[split:], t.due[:split])
	})
}

// Take removes and returns the earliest timer, if it is due by a time. Its key is valid until
// the next call. No run may be open, and the caller goes on taking until none is due before it makes any other call.
func (t *Timers) Take(clock Clock, upTo int64) (Timer, bool) {
	id, ok := t.next(clock, upTo)
	if !ok {
		return Timer{}, false
	}
	key, name := t.owner(id)
	t.taken = append(t.taken[:0], key...)
	timer := Timer{Key: t.taken, Name: string(name), At: t.at.Ints[id], Clock: clock, NotBefore: t.at.Ints[id]}
	if setAt, ok := t.overdue[id]; ok {
		timer.NotBefore = setAt
	}
	t.remove(id)
	return timer, true
}

// owner returns a timer's key and name, which are valid until the next call.
func (t *Timers) owner(id int32) (key, name []byte) {
	t.due = t.table.AppendKeyOf(t.due[:0], id)
	t.key.Truncate(0)
	nameAt := len(t.key.Columns) - 1
	rest := keyed.ReadKey(t.due, t.key.Columns[:nameAt])
	keyed.ReadKey(rest, t.key.Columns[nameAt:])
	return t.due[:len(t.due)-len(rest)], t.key.Columns[nameAt].Bytes(0)
}

// DueKeys yields the keys of timers that may be due by a time, in no order.
func (t *Timers) DueKeys(clock Clock, upTo int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		visit := func(id int32) bool {
			if !t.table.IsLive(id) {
				return true
			}
			key, _ := t.owner(id)
			return yield(key)
		}
		for _, tied := range slices.Backward(t.tied[clock]) {
			if !visit(tied.id) {
				return
			}
		}
		t.schedules[clock].heap.Peek(upTo)(visit)
	}
}

func (t *Timers) addKeys(keys map[string]bool) {
	for _, id := range t.table.Live() {
		key, _ := t.owner(id)
		keys[string(key)] = true
	}
}

// Last returns the time of the last event-time timer, or NoTime.
func (t *Timers) Last() int64 {
	last := int64(NoTime)
	for _, row := range t.schedules[EventClock].rows {
		if row.pending {
			last = max(last, row.at)
		}
	}
	return last
}

package scope

import (
	"fmt"
	"reflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Codec moves a state's Go values in and out of its value columns.
type Codec[T any] struct {
	Write func(from *T, to []*columnar.Column) error
	// Read is given a zero value, and columns with one row.
	Read func(from []*columnar.Column, to *T) error
}

// State is a declaration with the type of its values.
type State[T any] struct {
	Declaration
	Codec[T]
}

// Entry is one value during a run. It is decoded once, and every access gets the same one.
type Entry[T any] struct {
	Value   T
	Present bool
	// Tracked says that the call may have changed Value.
	Tracked bool
	// assigned says that the call set it outright, which renews a TTL even if nothing differs.
	assigned bool
	// defaulted is the row of its default among the store's, plus one, while the call that made it lasts.
	defaulted int
	// caller is the scope whose call has it, and staged the row that the call's value was encoded to.
	caller *Scope
	staged int
	// stale says that Value must be decoded again: a call which failed has had it, or it may share memory, as a stored one does not.
	stale bool
	kept  outcome

	id    int32
	isNew bool
	of    *live[T]
}

// outcome is what the run's successful calls have made of an entry.
type outcome struct {
	// Unless it is changed, the table has its value. Otherwise row does, among the staged.
	changed, present, assigned bool
	row                        int
	at                         int64
}

// Assign sets or clears the value.
func (e *Entry[T]) Assign(value T, present bool) {
	e.Value, e.Present, e.Tracked, e.assigned, e.defaulted = value, present, true, true, 0
}

// Default gives an absent entry a value, which it keeps only if the call changes it.
func (e *Entry[T]) Default(initial T) {
	if e.Present {
		return
	}
	e.caller.lock()
	defer e.caller.unlock()
	e.Value, e.Present, e.Tracked = initial, true, true
	row, err := e.of.defaults.add(e.of.codec, &e.Value)
	if err != nil {
		panic(err) // the record's fault, like any panic in the call
	}
	e.defaulted = row + 1
}

// stage encodes what a call has left, so that no later call can spoil it.
func (e *Entry[T]) stage() (err error) {
	l := e.of
	if !e.Tracked || !e.Present {
		return nil
	}
	e.staged, err = l.staged.add(l.codec, &e.Value)
	if err == nil && e.defaulted > 0 {
		if keyed.SameRow(l.staged.Columns, e.staged, l.defaults.Columns, e.defaulted-1) {
			var zero T
			e.Value, e.Present = zero, false
		}
		e.assigned = e.Present
	}
	if err == nil && e.Present && l.store.outside != nil {
		err = l.store.outside.accept(e.id, l.staged.Columns, e.staged)
	}
	if err != nil {
		return fmt.Errorf("state %q: %w", l.store.Name, err)
	}
	return nil
}

// release ends a call's use of the entry, and keeps what it staged or nothing.
func (e *Entry[T]) release(keep bool) {
	now, wasAlone := e.caller.now(e.of.store), len(e.caller.touched) == 1
	e.caller = nil
	if !e.Tracked {
		return
	}
	e.stale = !keep || e.of.references > 1 || e.of.references == 1 && (e.assigned || !wasAlone)
	if keep {
		e.kept = outcome{changed: true, present: e.Present, assigned: e.kept.assigned || e.assigned, row: e.staged, at: now}
	}
	e.Tracked, e.assigned, e.defaulted = false, false, 0
}

// encoded is a batch of values that outlasts one which fails halfway.
type encoded[T any] struct {
	*columnar.Batch
	torn bool
}

func (b *encoded[T]) add(codec Codec[T], value *T) (row int, err error) {
	if b.torn {
		b.Truncate(b.Rows)
	}
	b.torn = true
	if err := codec.Write(value, b.Columns); err != nil {
		return 0, err
	}
	b.torn = false
	b.Rows++
	return b.Rows - 1, nil
}

// live holds a store's entries for a run.
type live[T any] struct {
	store            *store
	codec            Codec[T]
	entries          []*Entry[T] // the first used are in this run, and the rest are spare
	used             int
	byID             []*Entry[T]
	one              *columnar.Batch
	staged, defaults encoded[T]
	zero             encoded[T]
	id               [1]int32
	// references are those in a T. Several may share memory with each other, and one with another value.
	references int
}

func (st *State[T]) liveIn(s *Scope) *live[T] {
	held := s.store(&st.Declaration)
	if held.live == nil {
		l := &live[T]{store: held, codec: st.Codec, one: columnar.NewBatch(st.Values), references: references(reflect.TypeFor[T](), false)}
		l.staged.Batch, l.defaults.Batch = columnar.NewBatch(st.Values), columnar.NewBatch(st.Values)
		held.live = l
	}
	return held.live.(*live[T])
}

// Entry returns the call's key's entry under a sub-key, which is nil for state that has none.
func (st *State[T]) Entry(s *Scope, subKey []byte) *Entry[T] {
	s.lock()
	defer s.unlock()
	l := st.liveIn(s)
	if l.store.outside != nil {
		id, isNew := l.store.outside.intern(s)
		return l.entry(s, id, isNew)
	}
	key := s.keyIn(l.store)
	s.probe = append(append(s.probe[:0], key...), subKey...)
	// A row that is still absent at the end of the run is deleted, and so is never stored.
	id, isNew := l.store.table.InternOne(s.probe)
	if isNew {
		l.store.added(id, key)
	}
	return l.entry(s, id, isNew)
}

// SubKeys calls each with the sub-key of every entry that the call's key may have.
func (st *State[T]) SubKeys(s *Scope, each func(subKey []byte)) {
	s.lock()
	defer s.unlock()
	l := st.liveIn(s)
	for _, id := range l.store.members[string(s.keyIn(l.store))] {
		if int(id) >= len(l.byID) || l.byID[id] == nil || !l.byID[id].isCleared() {
			_, subKey := l.store.owner(id)
			each(subKey)
		}
	}
}

// isCleared reports that the entry is only waiting for the run's end, to be removed.
func (e *Entry[T]) isCleared() bool {
	if e.Tracked {
		return !e.Present
	}
	return e.kept.changed && !e.kept.present
}

func (l *live[T]) entry(s *Scope, id int32, isNew bool) *Entry[T] {
	l.byID = reach(l.byID, id)
	e := l.byID[id]
	if e == nil {
		if l.used == len(l.entries) {
			l.entries = append(l.entries, new(Entry[T]))
		}
		e = l.entries[l.used]
		l.used++
		e.id, e.isNew, e.of, e.stale, l.byID[id] = id, isNew, l, true, e
		e.kept.present = !isNew && l.store.expiry(id) > s.now(l.store)
		if l.store.outside != nil {
			e.kept.present = l.store.outside.has(id)
		}
	}
	if e.stale {
		l.decode(e)
	}
	// Only an entry that no call can change is ever wanted by two at once.
	if e.caller == nil {
		e.caller, s.touched = s, append(s.touched, e)
	}
	return e
}

func (l *live[T]) decode(e *Entry[T]) {
	var zero T
	e.Value, e.Present = zero, e.kept.present
	if e.Present {
		l.one.Truncate(0)
		l.id[0] = e.id
		for i, column := range l.one.Columns {
			if e.kept.changed {
				column.AppendRange(l.staged.Columns[i], e.kept.row, e.kept.row+1)
			} else {
				l.store.table.Values[i].Gather(column, l.id[:])
			}
		}
		if err := l.codec.Read(l.one.Columns, &e.Value); err != nil {
			Misusef("stored state %q no longer fits its Go type: %w", l.store.Name, redact.Mark(err))
		}
	}
	e.stale = false
}

func (l *live[T]) isFull() bool {
	const mostValues, mostBytes = 4096, 1 << 20
	return l.used > mostValues || columnBytes(l.staged.Columns) > mostBytes
}

func columnBytes(columns []*columnar.Column) (size int) {
	for _, c := range columns {
		size += len(c.Data) + 8*len(c.Ints) + 8*len(c.Floats) + columnBytes(c.Children)
	}
	return size
}

func (l *live[T]) end() {
	for _, e := range l.entries[:l.used] {
		switch kept := e.kept; {
		case kept.changed && l.store.outside != nil:
			saved := kept.present && l.save(e.id, kept.row, !kept.assigned && l.store.outside.has(e.id))
			if !l.store.outside.setPresent(e.id, kept.present) && !saved && e.isNew {
				l.store.remove(e.id)
			}
		case kept.changed && kept.present:
			if l.save(e.id, kept.row, false) || e.isNew || kept.assigned {
				l.store.refresh(e.id, kept.at)
			}
		case kept.changed || e.isNew:
			l.store.remove(e.id)
		}
		l.byID[e.id], *e = nil, Entry[T]{}
	}
	l.used = 0
	l.staged.Truncate(0)
	l.defaults.Truncate(0)
}

// save writes the cells that differ from a staged row, and reports whether any did.
// With keepsNulls, a null stays whose field still has the zero that it was read as.
func (l *live[T]) save(id int32, row int, keepsNulls bool) (changed bool) {
	for i, column := range l.staged.Columns {
		cells := l.store.table.Values[i]
		if keepsNulls && !cells.Valid[id] && l.isZero(i, row) {
			continue
		}
		if !cells.Holds(id, column, row) {
			l.store.table.Touch(id)
			cells.Set(id, column, row)
			changed = true
		}
	}
	return changed
}

func (l *live[T]) isZero(column, row int) bool {
	if l.zero.Batch == nil {
		l.zero.Batch = columnar.NewBatch(l.staged.Schema)
		_, _ = l.zero.add(l.codec, new(T)) // if it cannot be stored, no field has it
	}
	return l.zero.Rows > 0 && keyed.SameRow(l.staged.Columns[column:column+1], row, l.zero.Columns[column:column+1], 0)
}

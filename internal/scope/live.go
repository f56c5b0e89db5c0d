package scope

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/keyed"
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
	// Tracked says that Value may have been changed, and must be compared with what is stored.
	Tracked bool
	// assigned says that it was set outright, which renews a TTL even if nothing differs.
	assigned bool
	// defaulted is the row of its default among the store's, plus one, while the call that made it lasts.
	defaulted int

	id    int32
	isNew bool
	of    *live[T]
}

// Assign sets or clears the value.
func (e *Entry[T]) Assign(value T, present bool) {
	e.Value, e.Present, e.Tracked, e.assigned, e.defaulted = value, present, true, true, 0
}

// Default gives an absent entry a value, which it keeps only if the call changes it.
func (e *Entry[T]) Default(initial T) {
	if l := e.of; !e.Present {
		e.Value, e.Present = initial, true
		if err := l.codec.Write(&e.Value, l.defaults.Columns); err != nil {
			panic(err) // the record's fault, like any panic in the call
		}
		l.defaulted = append(l.defaulted, e)
		e.defaulted = len(l.defaulted)
	}
}

// dropUntouchedDefaults follows each call, so that the next sees the same whether or not it is in this run.
func (l *live[T]) dropUntouchedDefaults() error {
	if len(l.defaulted) == 0 {
		return nil
	}
	for _, e := range l.defaulted {
		if e.defaulted == 0 {
			continue
		}
		l.one.Truncate(0)
		if err := l.codec.Write(&e.Value, l.one.Columns); err != nil {
			return err
		}
		if keyed.SameRow(l.one.Columns, 0, l.defaults.Columns, e.defaulted-1) {
			var zero T
			e.Value, e.Present = zero, false
		}
		e.assigned, e.defaulted = e.Present, 0
	}
	l.forgetDefaults()
	return nil
}

func (l *live[T]) forgetDefaults() {
	l.defaulted = l.defaulted[:0]
	l.defaults.Truncate(0)
}

// live holds a store's entries for a run.
type live[T any] struct {
	store   *store
	codec   Codec[T]
	entries []*Entry[T] // the first used are in this run, and the rest are spare
	used    int
	byID    []*Entry[T]
	one     *columnar.Batch
	staged  *columnar.Batch
	id      [1]int32
	// defaulted are the entries that this call has given a default, and defaults those values.
	defaulted []*Entry[T]
	defaults  *columnar.Batch
}

func (st *State[T]) liveIn(s *Scope) *live[T] {
	held := s.store(&st.Declaration)
	if held.live == nil {
		held.live = &live[T]{store: held, codec: st.Codec, one: columnar.NewBatch(st.Values), staged: columnar.NewBatch(st.Values), defaults: columnar.NewBatch(st.Values)}
	}
	return held.live.(*live[T])
}

// Entry returns the call's key's entry under a sub-key, which is nil for state that has none.
func (st *State[T]) Entry(s *Scope, subKey []byte) *Entry[T] {
	l := st.liveIn(s)
	if l.store.outside != nil {
		id, isNew := l.store.outside.intern(s)
		return l.entry(id, isNew, 0)
	}
	key := s.keyIn(l.store)
	s.probe = append(append(s.probe[:0], key...), subKey...)
	// A row that is still absent at the end of the run is deleted, and so is never stored.
	id, isNew := l.store.table.InternOne(s.probe)
	if isNew {
		l.store.added(id, key)
	}
	return l.entry(id, isNew, s.now(l.store))
}

// SubKeys calls each with the sub-key of every entry that the call's key may have.
func (st *State[T]) SubKeys(s *Scope, each func(subKey []byte)) {
	held := s.store(&st.Declaration)
	for _, id := range held.members[string(s.keyIn(held))] {
		_, subKey := held.owner(id)
		each(subKey)
	}
}

func (l *live[T]) entry(id int32, isNew bool, now int64) *Entry[T] {
	if l.byID = reach(l.byID, id); l.byID[id] != nil {
		return l.byID[id]
	}
	if l.used == len(l.entries) {
		l.entries = append(l.entries, new(Entry[T]))
	}
	e := l.entries[l.used]
	e.id, e.isNew, e.of, l.byID[id] = id, isNew, l, e
	l.used++
	if e.Present = !isNew && l.store.expiry(id) > now; l.store.outside != nil {
		e.Present = l.store.outside.has(id)
	}
	if e.Present {
		l.one.Truncate(0)
		l.id[0] = id
		for i, column := range l.one.Columns {
			l.store.table.Values[i].Gather(column, l.id[:])
		}
		if err := l.codec.Read(l.one.Columns, &e.Value); err != nil {
			Misusef("stored state %q no longer fits its Go type: %w", l.store.Name, err)
		}
	}
	return e
}

func (l *live[T]) stage() error {
	l.staged.Truncate(0)
	for _, e := range l.entries[:l.used] {
		if !e.Tracked || !e.Present {
			continue
		}
		err := l.codec.Write(&e.Value, l.staged.Columns)
		if err == nil && l.store.outside != nil {
			err = l.store.outside.accept(e.id, l.staged.Columns, l.staged.Rows)
		}
		if l.staged.Rows++; err != nil {
			return err
		}
	}
	return nil
}

func (l *live[T]) end(apply bool, now int64) {
	row := 0
	for _, e := range l.entries[:l.used] {
		switch changes := apply && e.Tracked; {
		case changes && l.store.outside != nil:
			saved := e.Present && l.save(e.id, row)
			if !l.store.outside.setPresent(e.id, e.Present) && !saved && e.isNew {
				l.store.remove(e.id)
			}
			if e.Present {
				row++
			}
		case changes && e.Present:
			if l.save(e.id, row) || e.isNew || e.assigned {
				l.store.refresh(e.id, now)
			}
			row++
		case changes || e.isNew:
			l.store.remove(e.id)
		}
		l.byID[e.id], *e = nil, Entry[T]{}
	}
	l.used = 0
	l.forgetDefaults()
}

// save writes the cells that differ from a staged row, and reports whether any did.
func (l *live[T]) save(id int32, row int) (changed bool) {
	for i, column := range l.staged.Columns {
		if cells := l.store.table.Values[i]; !cells.Holds(id, column, row) {
			l.store.table.Touch(id)
			cells.Set(id, column, row)
			changed = true
		}
	}
	return changed
}

// Speller spells Go values as keys, and reads them back.
type Speller[T any] struct {
	Codec[T]
	Schema columnar.Schema
}

// Spell returns a value's spelling, which is valid until the next call with this scope.
func (sp *Speller[T]) Spell(s *Scope, value *T) []byte {
	columns := s.scratchFor(sp.Schema, sp)
	if err := sp.Write(value, columns); err != nil {
		panic(err) // the record's fault, like any panic in the call
	}
	s.subKey = keyed.AppendKey(s.subKey[:0], columns, 0)
	return s.subKey
}

// Parse reads what Spell or keyed.AppendKey spelt.
func (sp *Speller[T]) Parse(s *Scope, spelt []byte) (value T) {
	columns := s.scratchFor(sp.Schema, sp)
	keyed.ReadKey(spelt, columns)
	if err := sp.Read(columns, &value); err != nil {
		panic(err)
	}
	return value
}

// scratchFor returns empty columns that belong to this partition and one user.
func (s *Scope) scratchFor(schema columnar.Schema, user any) []*columnar.Column {
	if s.scratch[user] == nil {
		s.scratch[user] = columnar.NewBatch(schema)
	}
	s.scratch[user].Truncate(0)
	return s.scratch[user].Columns
}

package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/varve-stream/varve/internal/scope"
)

// MapState is a map per key. Each entry is read and written on its own, however many there are.
type MapState[K cmp.Ordered, V any] struct {
	declared
	state *scope.State[V]
	keys  *scope.Speller[K]
}

// Map declares a map per key.
func Map[K cmp.Ordered, V any](name string, options ...Option) *MapState[K, V] {
	s, keys := declare[V](name, "map", options), &scope.Speller[K]{}
	var err error
	if keys.Codec, keys.Schema, err = scope.CodecOf[K]("__entry", nil); err != nil {
		s.Err = err
	} else {
		s.SubKey = keys.Schema
		rekind(&s.Declaration, func(kind string) string { return kind + " by " + keys.Schema[0].Type.String() })
	}
	return &MapState[K, V]{scope.Declare(&s.Declaration), s, keys}
}

// Of returns the current key's map.
func (m *MapState[K, V]) Of(k Key) Entries[K, V] { return Entries[K, V]{m, scope.Of(k)} }

// Entries is one key's [MapState]. It is valid during the call.
type Entries[K cmp.Ordered, V any] struct {
	of    *MapState[K, V]
	scope *scope.Scope
}

// At returns one entry, which need not exist.
func (e Entries[K, V]) At(key K) Cell[V] {
	return Cell[V]{e.of.state.Entry(e.scope, e.of.keys.Spell(e.scope, &key))}
}

// All yields the entries in order of their keys. The loop may change the map.
func (e Entries[K, V]) All() iter.Seq2[K, Cell[V]] {
	return func(yield func(K, Cell[V]) bool) {
		keys := e.stored()
		slices.Sort(keys)
		for _, key := range keys {
			if cell := e.At(key); cell.entry.Present && !yield(key, cell) {
				return
			}
		}
	}
}

// stored also has the keys whose entries have expired by this row's time, and which an earlier row may still see.
func (e Entries[K, V]) stored() (keys []K) {
	e.of.state.SubKeys(e.scope, func(spelt []byte) { keys = append(keys, e.of.keys.Parse(e.scope, spelt)) })
	return keys
}

// Clear removes every entry.
func (e Entries[K, V]) Clear() {
	for _, key := range e.stored() {
		e.At(key).Clear()
	}
}

// ListState is a list per key or per partition. Appending does not read the list.
type ListState[T any] struct {
	declared
	elements *MapState[int64, T]
	appended *ValueState[int64]
}

// List declares a list per key.
func List[T any](name string, options ...Option) *ListState[T] {
	return list[T](name, "list", scope.Keyed, options)
}

func list[T any](name, kind string, reach scope.Reach, options []Option) *ListState[T] {
	elements, appended := Map[int64, T](name, options...), Value[int64]("appended")
	list, count := &elements.state.Declaration, &appended.state.Declaration
	rekind(list, func(was string) string { return kind + ", as a " + was })
	// The count is renewed with each element, so it expires with the last.
	count.Name, count.TTL, count.ByEventTime, count.Values[0].Name = "__appended to "+name, list.TTL, list.ByEventTime, "__appended"
	list.Reach, count.Reach, count.Counts = reach, reach, list
	for _, former := range list.Formers {
		old := *count
		old.Name, old.Formers = "__appended to "+former.Name, nil
		count.Formers = append(count.Formers, scope.Former{Declaration: &old})
	}
	return &ListState[T]{scope.Declare(list, count), elements, appended}
}

// Of returns the current key's list, or the partition's.
func (l *ListState[T]) Of(k Key) Elements[T] { return Elements[T]{l.elements.Of(k), l.appended.Of(k)} }

// Elements is one key's [ListState]. It is valid during the call.
type Elements[T any] struct {
	entries  Entries[int64, T]
	appended Cell[int64]
}

// Append adds a value at the end.
func (e Elements[T]) Append(value T) {
	if e.appended.Get() == nil {
		// Under a TTL in event time, elements can outlive the count.
		if places := e.entries.stored(); len(places) > 0 {
			e.appended.Set(slices.Max(places) + 1)
		}
	}
	next := e.appended.OrDefault(0)
	e.entries.At(*next).Set(value)
	*next++
}

// All yields the values, oldest first. Do not change what they point to.
func (e Elements[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, cell := range e.entries.All() {
			if !yield(cell.entry.Value) {
				return
			}
		}
	}
}

// Clear removes every value.
func (e Elements[T]) Clear() {
	e.entries.Clear()
	e.appended.Clear()
}

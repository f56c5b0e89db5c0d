package state

import (
	"cmp"
	"iter"

	"github.com/varve-stream/varve/internal/scope"
)

// SplitList declares a list per partition, which the calls of all its keys share.
// When the partition count changes, the elements of all the lists are dealt out evenly.
func SplitList[T any](name string, options ...Option) *ListState[T] {
	return list[T](name, "split list", scope.Split, options)
}

// UnionList is [SplitList], but when the partition count changes, every partition gets all the elements.
func UnionList[T any](name string, options ...Option) *ListState[T] {
	return list[T](name, "union list", scope.Union, options)
}

// AllKeys is what a function is called with on the broadcast side.
type AllKeys = scope.BroadcastCarrier

// BroadcastState is a map of which every partition has a copy.
type BroadcastState[K cmp.Ordered, V any] struct {
	declared
	entries *MapState[K, V]
}

// Broadcast declares a map that a node's broadcast side writes, and all its keys read.
func Broadcast[K cmp.Ordered, V any](name string, options ...Option) *BroadcastState[K, V] {
	entries := Map[K, V](name, options...)
	entries.state.Reach = scope.Broadcast
	rekind(&entries.state.Declaration, func(kind string) string { return "broadcast " + kind })
	return &BroadcastState[K, V]{entries.declared, entries}
}

// Edit returns the map for the broadcast side to change.
func (b *BroadcastState[K, V]) Edit(all AllKeys) Entries[K, V] {
	return Entries[K, V]{b.entries, scope.OfBroadcast(all)}
}

// Of returns the map for a key's call to read.
func (b *BroadcastState[K, V]) Of(k Key) EntriesView[K, V] { return EntriesView[K, V]{b.entries.Of(k)} }

// EntriesView is a map that can only be read. Do not change what a value points to.
type EntriesView[K cmp.Ordered, V any] struct{ entries Entries[K, V] }

// At returns one entry, which need not exist.
func (e EntriesView[K, V]) At(key K) CellView[V] { return e.entries.At(key).ReadOnly() }

// All yields the entries in order of their keys.
func (e EntriesView[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, cell := range e.entries.All() {
			if !yield(key, cell.entry.Value) {
				return
			}
		}
	}
}

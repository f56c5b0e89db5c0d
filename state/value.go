package state

import "github.com/varve-stream/varve/internal/scope"

// ValueState is one value per key.
type ValueState[T any] struct {
	declared
	state *scope.State[T]
}

// Value declares one value per key. A []byte is stored as it is.
func Value[T any](name string, options ...Option) *ValueState[T] {
	s := declare[T](name, "value", options)
	return &ValueState[T]{scope.Declare(&s.Declaration), s}
}

// Of returns the current key's value.
func (v *ValueState[T]) Of(k Key) Cell[T] { return Cell[T]{v.state.Entry(scope.Of(k), nil)} }

// ReadOnly returns the state for code that must not change it. It can be listed in a node's State too.
func (v *ValueState[T]) ReadOnly() *ValueView[T] { return &ValueView[T]{v.declared, v} }

// ValueView is a [ValueState] that can only be read.
type ValueView[T any] struct {
	declared
	of *ValueState[T]
}

// Of returns the current key's value.
func (v *ValueView[T]) Of(k Key) CellView[T] { return v.of.Of(k).ReadOnly() }

// Cell is one key's value, or one entry of its map. It is valid during the call.
type Cell[T any] struct{ entry *scope.Entry[T] }

// Get returns the live value, or nil if there is none.
func (c Cell[T]) Get() *T {
	if !c.entry.Present {
		return nil
	}
	c.entry.Tracked = true
	return &c.entry.Value
}

// OrDefault returns the live value. If there is none it starts as initial, and
// is stored only if it differs from that at the end of the call.
func (c Cell[T]) OrDefault(initial T) *T {
	c.entry.Default(initial)
	return c.Get()
}

// Set replaces the value.
func (c Cell[T]) Set(value T) { c.entry.Assign(value, true) }

// Clear removes the value.
func (c Cell[T]) Clear() {
	var zero T
	c.entry.Assign(zero, false)
}

// ReadOnly returns the cell for reading alone, which saves encoding it again.
func (c Cell[T]) ReadOnly() CellView[T] { return CellView[T](c) }

// CellView is a [Cell] that can only be read. Do not change what a value points to.
type CellView[T any] struct{ entry *scope.Entry[T] }

// Get returns the value, and whether there is one.
func (c CellView[T]) Get() (T, bool) { return c.entry.Value, c.entry.Present }

// OrDefault returns the value, or initial if there is none.
func (c CellView[T]) OrDefault(initial T) T {
	if !c.entry.Present {
		return initial
	}
	return c.entry.Value
}

// FlagState is only whether a key has been marked. It stores nothing but the key.
type FlagState struct {
	declared
	value *ValueState[struct{}]
}

// Flag declares a mark per key, as for deduplication.
func Flag(name string, options ...Option) *FlagState {
	value := Value[struct{}](name, options...)
	rekind(&value.state.Declaration, func(string) string { return "flag" })
	return &FlagState{value.declared, value}
}

// Of returns the current key's mark.
func (f *FlagState) Of(k Key) Mark { return Mark{f.value.Of(k)} }

// Mark is one key's [FlagState].
type Mark struct{ cell Cell[struct{}] }

// IsSet reports whether the key is marked.
func (m Mark) IsSet() bool { return m.cell.entry.Present }

// Set marks the key.
func (m Mark) Set() { m.cell.Set(struct{}{}) }

// Clear removes the mark.
func (m Mark) Clear() { m.cell.Clear() }

// ReducingState is one value per key, into which more are folded.
type ReducingState[T any] struct {
	declared
	value  *ValueState[T]
	reduce func(total, next T) T
}

// Reducing declares a value per key that Add folds into.
func Reducing[T any](name string, reduce func(total, next T) T, options ...Option) *ReducingState[T] {
	value := Value[T](name, options...)
	return &ReducingState[T]{value.declared, value, reduce}
}

// Of returns the current key's total.
func (r *ReducingState[T]) Of(k Key) Total[T] { return Total[T]{r.value.Of(k), r.reduce} }

// Total is one key's [ReducingState].
type Total[T any] struct {
	Cell[T]
	reduce func(total, next T) T
}

// Add folds a value in, and returns the new total. The first value is the total.
func (t Total[T]) Add(next T) T {
	if total := t.Get(); total != nil {
		next = t.reduce(*total, next)
	}
	t.Set(next)
	return next
}

// Package slicepool recycles slices.
package slicepool

import (
	"math/bits"
	"sync"
)

// Pool keeps slices by the power of two of their capacity, so that a small need does not tie up a large one. The zero value is ready.
type Pool[T any] struct{ bySize [bits.UintSize]sync.Pool }

// Get returns n elements, which hold whatever they last did.
func (p *Pool[T]) Get(n int) []T {
	class := bits.Len(uint(max(n, 1) - 1))
	if s, ok := p.bySize[class].Get().(*[]T); ok {
		return (*s)[:n]
	}
	return make([]T, n, 1<<class)
}

// Put takes any slice that nothing uses any more.
func (p *Pool[T]) Put(s []T) {
	if cap(s) > 0 {
		p.bySize[bits.Len(uint(cap(s)))-1].Put(&s)
	}
}

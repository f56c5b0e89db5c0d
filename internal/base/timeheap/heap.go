// Package timeheap orders row ids by the time at which each is due.
package timeheap

import (
	"iter"
	"math"
)

// Heap is a min-heap. It is not stored: a load rebuilds it from the rows.
// container/heap would allocate for every entry.
type Heap struct{ entries []appointment }

type appointment struct {
	at int64
	id int32
}

// Add makes an id due at a time.
func (a *Heap) Add(at int64, id int32) {
	e := append(a.entries, appointment{at, id})
	for i := len(e) - 1; i > 0 && e[i].at < e[(i-1)/2].at; i = (i - 1) / 2 {
		e[i], e[(i-1)/2] = e[(i-1)/2], e[i]
	}
	a.entries = e
}

// Next returns the earliest time, or the largest int64.
func (a *Heap) Next() int64 {
	if len(a.entries) == 0 {
		return math.MaxInt64
	}
	return a.entries[0].at
}

// Last returns the latest time, or the smallest int64.
func (a *Heap) Last() int64 {
	latest := int64(math.MinInt64)
	for _, e := range a.entries {
		latest = max(latest, e.at)
	}
	return latest
}

// Due removes and yields, earliest first, the ids that are due at or before a time. The loop may add more.
func (a *Heap) Due(upTo int64) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for len(a.entries) > 0 && a.entries[0].at <= upTo {
			if !yield(a.Pop()) {
				return
			}
		}
	}
}

// Peek yields the ids that are due at or before a time, in no order, and removes none.
func (a *Heap) Peek(upTo int64) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		// Breadth first, so that a caller who stops early has seen the earlier ones.
		for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
			if i := queue[0]; i < len(a.entries) && a.entries[i].at <= upTo {
				if !yield(a.entries[i].id) {
					return
				}
				queue = append(queue, 2*i+1, 2*i+2)
			}
		}
	}
}

// Pop removes and returns the earliest id. There must be one.
func (a *Heap) Pop() int32 {
	e, last := a.entries, len(a.entries)-1
	id := e[0].id
	e[0], e = e[last], e[:last]
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < last && e[child+1].at < e[child].at {
			child++
		}
		if child >= last || e[i].at <= e[child].at {
			a.entries = e
			return id
		}
		e[i], e[child], i = e[child], e[i], child
	}
}

package scope

import (
	"math"

	"github.com/varve-stream/varve/internal/base/timeheap"
)

// schedule says when each row is due. Putting a row off, the usual change, costs no heap operation.
type schedule struct {
	heap timeheap.Heap
	rows []scheduled
}

// scheduled is a row's true time, and that of its one heap entry that counts, which is never later.
type scheduled struct {
	at, entry int64
	pending   bool
}

func (s *schedule) set(id int32, at int64) {
	s.rows = reach(s.rows, id)
	row := &s.rows[id]
	if !row.pending || at < row.entry {
		s.heap.Add(at, id)
		row.entry = at
	}
	row.at, row.pending = at, true
}

func (s *schedule) has(id int32) bool { return int(id) < len(s.rows) && s.rows[id].pending }

func (s *schedule) cancel(id int32) {
	if s.has(id) {
		s.rows[id].pending = false
	}
}

// due returns the earliest row, if it is due by a time. It stays until it is cancelled or set.
func (s *schedule) due(upTo int64) (id int32, ok bool) {
	for s.heap.Next() <= upTo && s.heap.Next() != math.MaxInt64 {
		entry := s.heap.Next()
		id = s.heap.Pop()
		if row := &s.rows[id]; row.pending && row.entry == entry {
			row.entry = row.at
			s.heap.Add(row.at, id)
			if row.at == entry {
				return id, true
			}
		}
	}
	return 0, false
}

func reach[T any](s []T, index int32) []T {
	if int(index) < len(s) {
		return s
	}
	return append(s, make([]T, int(index)+1-len(s))...)
}

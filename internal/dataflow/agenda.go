package dataflow

import "iter"

// agenda is a min-heap of row ids by time. It is not stored: a load rebuilds it
// from the rows. container/heap would allocate for every entry.
type agenda struct{ entries []appointment }

type appointment struct {
	at int64
	id int32
}

func (a *agenda) add(at int64, id int32) {
	e := append(a.entries, appointment{at, id})
	for i := len(e) - 1; i > 0 && e[i].at < e[(i-1)/2].at; i = (i - 1) / 2 {
		e[i], e[(i-1)/2] = e[(i-1)/2], e[i]
	}
	a.entries = e
}

// next returns the earliest time, or forever.
func (a *agenda) next() int64 {
	if len(a.entries) == 0 {
		return forever
	}
	return a.entries[0].at
}

// last returns the latest time, or never.
func (a *agenda) last() int64 {
	latest := never
	for _, e := range a.entries {
		latest = max(latest, e.at)
	}
	return latest
}

// due removes and yields, earliest first, the ids that are due at or before a time. The loop may add more.
func (a *agenda) due(upTo int64) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for len(a.entries) > 0 && a.entries[0].at <= upTo {
			if !yield(a.pop()) {
				return
			}
		}
	}
}

func (a *agenda) pop() int32 {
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

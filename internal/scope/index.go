package scope

import "github.com/varve-stream/varve/internal/state/keyed"

// Index builds what is not stored, for rows that have come from a store or from local disk.
func (s *Scope) Index(rows func(*keyed.Table) []int32, wall int64) {
	for _, st := range s.stores {
		st.index(rows, wall)
	}
	if t := s.Timers; t != nil {
		for _, id := range rows(t.table) {
			t.schedules[t.clock.Ints[id]].set(id, t.at.Ints[id])
		}
	}
}

func (st *store) index(rows func(*keyed.Table) []int32, wall int64) {
	if st.members == nil && st.written == nil {
		return
	}
	for _, id := range rows(st.table) {
		if st.members != nil {
			key, _ := st.owner(id)
			st.added(id, key)
		}
		// A row from before the state had a TTL lives from now, or in event time from its next change.
		if st.written != nil && st.written.Valid[id] {
			st.expiries.set(id, st.expiry(id))
		} else if !st.ByEventTime {
			st.refresh(id, wall)
		}
	}
}

// Forget drops all that Index has built. No run may be open.
func (s *Scope) Forget() {
	for _, st := range s.stores {
		st.expiries, st.place = (schedule{}), nil
		if st.members != nil {
			st.members = map[string][]int32{}
		}
	}
	if s.Timers != nil {
		s.Timers.schedules, s.Timers.tied = [2]schedule{}, [2][]tiedTimer{}
	}
}

// Dues implements keyed.Indexer, with a Clock as the index of each.
func (s *Scope) Dues(table *keyed.Table) func(id int32) keyed.Dues {
	on := func(clock Clock, at int64) keyed.Dues {
		dues := keyed.Dues{keyed.Never, keyed.Never}
		dues[clock] = at
		return dues
	}
	if t := s.Timers; t != nil && table == t.table {
		return func(id int32) keyed.Dues { return on(Clock(t.clock.Ints[id]), t.at.Ints[id]) }
	}
	for _, st := range s.stores {
		if clock := WallClock; st.table == table && st.written != nil {
			if st.ByEventTime {
				clock = EventClock
			}
			return func(id int32) keyed.Dues { return on(clock, st.expiry(id)) }
		}
	}
	return nil
}

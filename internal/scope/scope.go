// Package scope is what a user's function sees of its node's state and timers.
//
// Calls come in runs, which share live Go values. What a call has changed is
// encoded when it succeeds, and applied to the tables at the end of the run. A
// value that a failed call has had is decoded again, so that call leaves no trace.
package scope

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Carrier is a public key type, which embeds Handle.
type Carrier interface{ scope() *Scope }

// Handle lets a public type carry a scope without showing it.
type Handle struct{ of *Scope }

func (h Handle) scope() *Scope { return h.of }

// Of returns the scope that a key carries.
func Of(c Carrier) *Scope { return c.scope() }

// BroadcastCarrier is what a function is called with on the broadcast side. It embeds BroadcastHandle.
type BroadcastCarrier interface{ broadcastScope() *Scope }

// BroadcastHandle is Handle for the broadcast side.
type BroadcastHandle struct{ of *Scope }

func (h BroadcastHandle) broadcastScope() *Scope { return h.of }

// OfBroadcast is Of for the broadcast side.
func OfBroadcast(c BroadcastCarrier) *Scope { return c.broadcastScope() }

// Retriable marks an error as passing. A call may return it or panic with it.
type Retriable struct{ Err error }

func (r Retriable) Error() string { return r.Err.Error() }
func (r Retriable) Unwrap() error { return r.Err }

// Misuse is panicked with for a fault in the program, which no record is to blame for.
type Misuse struct{ error }

func (m Misuse) Unwrap() error { return m.error }

// Misusef stops the job from within a user's function.
func Misusef(format string, args ...any) { panic(Misuse{fmt.Errorf(format, args...)}) }

// BadKey is panicked with for a key that some state cannot have. It fails only the call.
type BadKey struct{ error }

// NoTime is the time of a call that has none.
const NoTime = math.MinInt64

// Scope is one node's state in one partition, and the call that is using it.
type Scope struct {
	// Key is the call's, as keyed.AppendKey spells it. Time is its row's or timer's, and Wall the clock's.
	Key        []byte
	Time, Wall int64
	// Timers is nil for a node that has none.
	Timers  *Timers
	Context func() context.Context
	// Upcoming yields the keys of the calls that are likely to follow, so that their external state is read together.
	Upcoming iter.Seq[[]byte]
	// FetchAll brings every key's state into memory.
	FetchAll func() error

	stores []*store
	// turn is nil until the scope is forked. It guards the stores and Timers.
	turn *sync.Mutex

	// These are the call's own.
	touched       []touchedEntry
	timerChanges  timerChanges
	probe, subKey []byte
	scratch       map[any]*columnar.Batch
}

type touchedEntry interface {
	stage() error
	release(keep bool)
}

// TableMaker adds a table to the node's state.
type TableMaker func(name string, key, values columnar.Schema) *keyed.Table

// New returns an empty scope.
func New(key columnar.Schema, states []*Declaration, hasTimers bool, newTable TableMaker) *Scope {
	s := &Scope{scratch: map[any]*columnar.Batch{}}
	for _, d := range states {
		s.stores = append(s.stores, newStore(d, key, newTable))
	}
	if hasTimers {
		s.Timers = newTimers(key, newTable)
	}
	return s
}

// Fork returns a scope for calls that run beside this one's and each other's, in the same run and for other keys.
func (s *Scope) Fork() *Scope {
	if s.turn == nil {
		s.turn = new(sync.Mutex)
	}
	return &Scope{Timers: s.Timers, Context: s.Context, stores: s.stores, turn: s.turn, scratch: map[any]*columnar.Batch{}}
}

func (s *Scope) lock() {
	if s.turn != nil {
		s.turn.Lock()
	}
}

func (s *Scope) unlock() {
	if s.turn != nil {
		s.turn.Unlock()
	}
}

// Handle returns the scope for a public type to embed.
func (s *Scope) Handle() Handle { return Handle{s} }

// BroadcastHandle is Handle for the broadcast side.
func (s *Scope) BroadcastHandle() BroadcastHandle { return BroadcastHandle{s} }

// keyIn returns the part of the call's key that a state goes by.
func (s *Scope) keyIn(st *store) []byte {
	if st.Reach != Keyed {
		return nil
	}
	return s.Key
}

// Keys returns every key that has state or a timer, in the order of their spelling.
func (s *Scope) Keys() []string {
	if err := s.FetchAll(); err != nil {
		panic(Misuse{err}) // no record is to blame
	}
	keys := map[string]bool{}
	for _, st := range s.stores {
		if st.Reach == Keyed && st.External == nil {
			st.addKeys(keys, s.now(st))
		}
	}
	if s.Timers != nil {
		s.Timers.addKeys(keys)
	}
	return slices.Sorted(maps.Keys(keys))
}

func (s *Scope) store(d *Declaration) *store {
	for _, st := range s.stores {
		if st.Declaration == d {
			return st
		}
	}
	Misusef("state %q is used and not declared: add it to the node's State", d.Name)
	return nil
}

// SavesEachCall reports whether saving changes what the next call sees, so that each
// must be a run of its own. A TTL is renewed then, and an external table's times are rounded.
func (s *Scope) SavesEachCall() bool {
	isTime := func(f columnar.Field) bool { return f.Type.Kind == columnar.Timestamp }
	return slices.ContainsFunc(s.stores, func(st *store) bool {
		return st.TTL > 0 || st.External != nil && !st.ReadOnly && slices.ContainsFunc(st.Values, isTime)
	})
}

// Called follows each call that succeeds. After an error or a panic, Failed must follow it.
func (s *Scope) Called() error {
	s.lock()
	defer s.unlock()
	for _, e := range s.touched {
		if err := e.stage(); err != nil {
			return err
		}
	}
	s.Timers.keep(&s.timerChanges)
	s.endCall(true)
	return nil
}

// Failed discards what the call has done.
func (s *Scope) Failed() {
	s.lock()
	defer s.unlock()
	s.endCall(false)
}

func (s *Scope) endCall(keep bool) {
	for _, e := range s.touched {
		e.release(keep)
	}
	s.touched = s.touched[:0]
	s.timerChanges.reset()
}

// IsRunFull reports that the run's values take enough memory for it to end.
func (s *Scope) IsRunFull() bool {
	return slices.ContainsFunc(s.stores, func(st *store) bool { return st.live != nil && st.live.isFull() })
}

// End applies the run. No call may be under way.
func (s *Scope) End() {
	for _, st := range s.stores {
		if st.live != nil {
			st.live.end()
		}
	}
	if s.Timers != nil {
		s.Timers.end()
	}
}

func (s *Scope) now(st *store) int64 {
	if st.ByEventTime {
		return s.Time
	}
	return s.Wall
}

// Reclaim deletes the state that has expired by a watermark, or by the wall clock.
func (s *Scope) Reclaim(byEventTime bool, now int64) {
	for _, st := range s.stores {
		if st.ByEventTime == byEventTime {
			st.reclaim(now)
		}
	}
}

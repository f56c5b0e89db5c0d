// Package scope is what a user's function sees of its node's state and timers.
//
// Calls come in runs. A run's changes are kept beside the tables, as live Go
// values, and are applied together at its end or discarded. So a call that
// fails leaves no trace once the calls before it have been run again.
package scope

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/keyed"
)

// Declaration is one named state of a node.
type Declaration struct {
	Name, Kind string
	// SubKey follows the node's key, in state that has many entries per key.
	SubKey, Values columnar.Schema
	TTL            time.Duration
	// ByEventTime measures the TTL in event time, in place of the wall clock.
	ByEventTime bool
	// Err says why the state cannot be used.
	Err error
}

// Descriptor is a public state type, which embeds Declared.
type Descriptor interface{ declarations() []*Declaration }

// Declared lets a public type carry declarations without showing them.
type Declared struct{ all []*Declaration }

// Declare wraps declarations.
func Declare(all ...*Declaration) Declared { return Declared{all} }

func (d Declared) declarations() []*Declaration { return d.all }

// Declarations returns what a descriptor declares.
func Declarations(d Descriptor) []*Declaration { return d.declarations() }

// Carrier is a public key type, which embeds Handle.
type Carrier interface{ scope() *Scope }

// Handle lets a public type carry a scope without showing it.
type Handle struct{ of *Scope }

func (h Handle) scope() *Scope { return h.of }

// Of returns the scope that a key carries.
func Of(c Carrier) *Scope { return c.scope() }

// Misuse is panicked with for a fault in the program, which no record is to blame for.
type Misuse struct{ error }

// Misusef stops the job from within a user's function.
func Misusef(format string, args ...any) { panic(Misuse{fmt.Errorf(format, args...)}) }

// NoTime is the time of a call that has none.
const NoTime = math.MinInt64

// Scope is one node's state in one partition, and the call that is using it.
type Scope struct {
	// Key is the call's, as keyed.AppendKey spells it. Time is its row's or timer's, and Wall the clock's.
	Key        []byte
	Time, Wall int64
	// Timers is nil for a node that has none.
	Timers *Timers

	stores        []*store
	probe, subKey []byte
	scratch       map[any]*columnar.Batch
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

// Handle returns the scope for a public type to embed.
func (s *Scope) Handle() Handle { return Handle{s} }

func (s *Scope) store(d *Declaration) *store {
	for _, st := range s.stores {
		if st.Declaration == d {
			return st
		}
	}
	Misusef("state %q is used and not declared: add it to the node's State", d.Name)
	return nil
}

// HasTTL reports whether any state expires. What a call changed must then be
// known before the next, so each is a run of its own.
func (s *Scope) HasTTL() bool {
	return slices.ContainsFunc(s.stores, func(st *store) bool { return st.TTL > 0 })
}

// Called follows each call that succeeds. After an error, discard the run.
func (s *Scope) Called() error {
	for _, st := range s.stores {
		if st.live == nil {
			continue
		}
		if err := st.live.dropUntouchedDefaults(); err != nil {
			return fmt.Errorf("state %q: %w", st.Name, err)
		}
	}
	return nil
}

// Stage encodes what the run may have changed. After an error, discard the run.
func (s *Scope) Stage() error {
	for _, st := range s.stores {
		if st.live == nil {
			continue
		}
		if err := st.live.stage(); err != nil {
			return fmt.Errorf("state %q: %w", st.Name, err)
		}
	}
	return nil
}

// End applies a run that has been staged, or discards it.
func (s *Scope) End(apply bool) {
	for _, st := range s.stores {
		if st.live != nil {
			st.live.end(apply, s.now(st))
		}
	}
	if s.Timers != nil {
		s.Timers.end(apply)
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

// Loaded rebuilds what is not stored.
func (s *Scope) Loaded(wall int64) {
	for _, st := range s.stores {
		st.loaded(wall)
	}
	if s.Timers != nil {
		s.Timers.loaded()
	}
}

package topology

import (
	"context"
	"fmt"
	"time"

	"github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/ops/function"
	"github.com/varve-stream/varve/internal/scope"
)

// Key is the key of the current row or timer, and the way to its state, timers
// and output. It is valid during the call.
type Key[K, Out any] struct {
	keyCore
	speller *scope.Speller[K]
	main    *emitter[Out]
}

// AnyKey is any [Key].
type AnyKey interface {
	scope.Carrier
	core() *keyCore
}

type scopeHandle = scope.Handle

type keyCore struct {
	scopeHandle
	call     *function.Call
	step     *function.Function
	outputs  []NamedOutput
	emitters []any
}

func (k *keyCore) core() *keyCore { return k }

// Timer is a timer that has come due. It is gone, unless the call sets it again.
type Timer struct {
	Name string
	At   time.Time
}

// ID returns the key. A null one is zero, or nil for a pointer.
func (k *Key[K, Out]) ID() K { return k.speller.Parse(k.call.Scope, k.call.Key) }

// Emit sends a row to the node's main output, with the current event time.
func (k *Key[K, Out]) Emit(row Out) { k.main.emit(row) }

// Time returns the event time of the current row or timer, or zero if it has none.
func (k *Key[K, Out]) Time() time.Time { return timeOf(k.call.Time) }

// Now returns the wall clock, which a test driver can move.
func (k *Key[K, Out]) Now() time.Time { return timeOf(k.call.Wall) }

// Context ends when the member can no longer commit the call.
func (k *Key[K, Out]) Context() context.Context { return k.call.Context() }

// SetTimer has OnTimer called once, when the watermark reaches a time, or at once if it has.
// It replaces the key's timer of that name, on either clock.
func (k *Key[K, Out]) SetTimer(name string, at time.Time) {
	if !k.step.EventTimers {
		scope.Misusef("timer %q is set, and the node has no OnTimer", name)
	}
	k.setTimer(name, at, scope.EventClock)
}

// SetWallTimer is [Key.SetTimer] by the wall clock, for OnWallTimer.
func (k *Key[K, Out]) SetWallTimer(name string, at time.Time) {
	if !k.step.WallTimers {
		scope.Misusef("timer %q is set, and the node has no OnWallTimer", name)
	}
	k.setTimer(name, at, scope.WallClock)
}

func (k *keyCore) setTimer(name string, at time.Time, clock scope.Clock) {
	nanos, err := scalar.Nanos(at)
	if err != nil {
		panic(fmt.Errorf("timer %q: %s is %w", name, at.Format(time.RFC3339), err)) // fails the call: the time most likely came from the record
	}
	k.call.SetTimer(name, nanos, clock)
}

// DeleteTimer deletes the key's timer of that name, if it has one.
func (k *Key[K, Out]) DeleteTimer(name string) { k.call.DeleteTimer(name) }

func timeOf(nanos int64) time.Time {
	if nanos == scope.NoTime {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

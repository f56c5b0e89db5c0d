// Package state declares the keyed state of a function made with topology.PerKey.
//
// Declare a state once, list it in the node's State, and reach it with Of:
//
//	var spent = state.Value[int64]("spent")
//
//	*spent.Of(k).OrDefault(0) += bid.Cents
//
// State belongs to its name, its node and the key of the current row or timer.
// Values are live: every accessor gives the same object, and what is changed in
// place is saved without a Set. An unchanged value writes nothing. Do not keep a
// pointer beyond the call that got it.
//
// A struct is stored as columns, so fields can be added, removed and widened
// from one deploy to the next. A new field reads as zero.
package state

import (
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/rowtype"
	"github.com/varve-stream/varve/internal/scope"
)

// Key is the key that a function is called with.
type Key = scope.Carrier

// Descriptor is any declared state.
type Descriptor = scope.Descriptor

type declared = scope.Declared

// Option changes how a state is kept.
type Option struct {
	ttl         time.Duration
	byEventTime bool
	codec       any
}

// TTL expires a value, list element or map entry this long after it last changed, by the wall clock.
func TTL(d time.Duration) Option { return Option{ttl: d} }

// EventTimeTTL is [TTL] in event time.
func EventTimeTTL(d time.Duration) Option { return Option{ttl: d, byEventTime: true} }

// Encoding stores values as the bytes that your functions give, in place of
// columns. Equal values must encode alike, or each access writes the value again.
func Encoding[T any](encode func(T) ([]byte, error), decode func([]byte) (T, error)) Option {
	return Option{codec: scope.Codec[T]{
		Write: func(from *T, to []*columnar.Column) error {
			encoded, err := encode(*from)
			to[0].AppendBytes(encoded)
			return err
		},
		Read: func(from []*columnar.Column, to *T) (err error) {
			*to, err = decode(append([]byte{}, from[0].Bytes(0)...))
			return err
		},
	}}
}

// declare leaves any fault for Build to report, under the node's name.
func declare[T any](name, kind string, options []Option) *scope.State[T] {
	s := &scope.State[T]{Declaration: scope.Declaration{Name: name, Kind: kind}}
	s.Codec, s.Values, s.Err = scope.CodecOf[T]("value", nil)
	if rowtype.IsStruct(reflect.TypeFor[T]()) {
		// Else a number that became a struct would pass for a removed field, and start again at zero.
		s.Kind = "struct " + kind
	}
	for _, option := range options {
		if option.codec == nil {
			s.TTL, s.ByEventTime = option.ttl, option.byEventTime
			continue
		}
		var fits bool
		s.Kind, s.Values, s.Err = "encoded "+kind, columnar.Schema{{Name: "value", Type: columnar.Type{Kind: columnar.Bytes}}}, nil
		if s.Codec, fits = option.codec.(scope.Codec[T]); !fits {
			s.Err = errors.New("its Encoding is for another type")
		}
	}
	if name == "" || len(name) > 100 || strings.HasPrefix(name, "__") {
		s.Err = errors.New("a name has 1 to 100 bytes, and does not start with __")
	}
	if s.TTL < 0 {
		s.Err = errors.New("its TTL is negative")
	}
	return s
}

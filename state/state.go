// Package state declares the state of a function made with topology.PerKey.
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
// from one deploy to the next. A new field reads as zero. Other changes go
// through [MigrateFrom].
//
// [SplitList], [UnionList] and [Broadcast] belong to no key. Package protostate
// stores Protobuf messages, and package sqlstate keeps state in your own SQL table.
package state

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
	"github.com/varve-stream/varve/internal/scope"
)

// Key is the key that a function is called with.
type Key = scope.Carrier

// Descriptor is any declared state.
type Descriptor = scope.Descriptor

type declared = scope.Declared

// Option changes how a state is kept.
type Option = scope.Option

// TTL expires a value, list element or map entry this long after it last changed, by the wall clock.
func TTL(d time.Duration) Option {
	return scope.NewOption(func(s *scope.Settings) { s.TTL, s.ByEventTime = d, false })
}

// EventTimeTTL is [TTL] in event time.
func EventTimeTTL(d time.Duration) Option {
	return scope.NewOption(func(s *scope.Settings) { s.TTL, s.ByEventTime = d, true })
}

// Private keeps a state from queries over HTTP, and from the sql command. Whoever can read the store can still read it.
func Private() Option { return scope.NewOption(func(s *scope.Settings) { s.Private = true }) }

// Encoding stores values as the bytes that your functions give, in place of
// columns. Equal values must encode alike, or each access writes the value again.
func Encoding[T any](encode func(T) ([]byte, error), decode func([]byte) (T, error)) Option {
	codec := scope.Codec[T]{
		Write: func(from *T, to []*columnar.Column) error {
			encoded, err := encode(*from)
			to[0].AppendBytes(encoded)
			return err
		},
		Read: func(from []*columnar.Column, to *T) (err error) {
			*to, err = decode(append([]byte{}, from[0].Bytes(0)...))
			return err
		},
	}
	return scope.NewOption(func(s *scope.Settings) { s.Codec = codec })
}

// MigrateFrom gives a state the values that an earlier version of the job stored
// under another name, for changes that do not restore by themselves. Each passes
// through convert once, when its partition is loaded; an error stops the job and
// changes nothing. If the older state had an [Encoding], pass that too.
//
// Keep the option for as long as you may restore an epoch with the older state.
func MigrateFrom[Old, New any](oldName string, convert func(Old) (New, error), oldOptions ...Option) Option {
	codec := declare[Old](oldName, "", oldOptions).Codec
	migration := scope.Migration[New]{
		Declare: func(kind string) *scope.Declaration { return &declare[Old](oldName, kind, oldOptions).Declaration },
		Read: func(from []*columnar.Column, to *New) (err error) {
			var old Old
			if err = codec.Read(from, &old); err == nil {
				*to, err = convert(old)
			}
			return err
		},
	}
	return scope.NewOption(func(s *scope.Settings) { s.Migrations = append(s.Migrations, migration) })
}

// declare leaves any fault for Build to report, under the node's name.
func declare[T any](name, kind string, options []Option) *scope.State[T] {
	set := scope.SettingsOf(options)
	s := &scope.State[T]{Declaration: scope.Declaration{
		Name: name, Kind: kind, TTL: set.TTL, ByEventTime: set.ByEventTime, External: set.External, ReadOnly: set.ReadOnly, Private: set.Private,
	}}
	s.Codec, s.Values, s.Err = scope.CodecOf[T]("value", nil)
	if rowtype.IsStruct(reflect.TypeFor[T]()) {
		// Else a number that became a struct would pass for a removed field, and start again at zero.
		s.Kind = "struct " + kind
	}
	if set.Codec != nil {
		var fits bool
		s.Kind, s.Values, s.Err = "encoded "+kind, columnar.Schema{{Name: "value", Type: columnar.Type{Kind: columnar.Bytes}}}, nil
		if s.Codec, fits = set.Codec.(scope.Codec[T]); !fits {
			s.Err = errors.New("its Encoding is for another type")
		}
	}
	for _, migration := range set.Migrations {
		s.Err = cmp.Or(s.Err, addFormer(s, kind, migration))
	}
	if name == "" || len(name) > 100 || strings.HasPrefix(name, "__") {
		s.Err = errors.New("a name has 1 to 100 bytes, and does not start with __")
	}
	if s.TTL < 0 {
		s.Err = errors.New("its TTL is negative")
	}
	return s
}

func addFormer[T any](s *scope.State[T], kind string, setting any) error {
	migration, fits := setting.(scope.Migration[T])
	if !fits {
		return errors.New("its MigrateFrom gives another type")
	}
	former := migration.Declare(kind)
	former.TTL, former.ByEventTime = s.TTL, s.ByEventTime
	s.Formers = append(s.Formers, scope.Former{Declaration: former, Convert: func(from, to []*columnar.Column) error {
		var value T
		if err := migration.Read(from, &value); err != nil {
			return err
		}
		return s.Write(&value, to)
	}})
	return former.Err
}

// rekind changes the kind of a state, and of those that it migrates from.
func rekind(d *scope.Declaration, change func(kind string) string) {
	d.Kind = change(d.Kind)
	for _, former := range d.Formers {
		former.Kind = change(former.Kind)
	}
}

package scope

import (
	"time"

	"github.com/varve-stream/varve/columnar"
)

// Reach says which calls share a state.
type Reach uint8

// The reaches. All but Keyed belong to the partition, and differ in what they do when the partition count changes.
const (
	Keyed Reach = iota
	// Split lists are dealt out, and Union lists given whole to every partition.
	Split
	Union
	// Broadcast state is the same in every partition.
	Broadcast
)

// Declaration is one named state of a node.
type Declaration struct {
	Name, Kind string
	Reach      Reach
	// SubKey follows the node's key, in state that has many entries per key.
	SubKey, Values columnar.Schema
	TTL            time.Duration
	// ByEventTime measures the TTL in event time, in place of the wall clock.
	ByEventTime bool
	// Counts is the list whose appended elements this state counts, if it does.
	Counts *Declaration
	// Formers are the stored states that it takes over.
	Formers []Former
	// External is the table that holds it, if the job's store does not.
	External External
	ReadOnly bool
	// Private keeps it from queries.
	Private bool
	// Err says why the state cannot be used.
	Err error
}

// Former is a state of an earlier version of the job.
type Former struct {
	*Declaration
	// Convert appends the new form of a value that is given as one row. It is nil if they are alike.
	Convert func(from, to []*columnar.Column) error
}

// Settings are what options say about a state.
type Settings struct {
	TTL         time.Duration
	ByEventTime bool
	// Codec is a Codec of the state's type, to bytes.
	Codec any
	// Migrations are each a Migration of the state's type.
	Migrations        []any
	External          External
	ReadOnly, Private bool
}

// Migration reads the values of an older state as T.
type Migration[T any] struct {
	// Declare returns the older state, given the kind of the newer.
	Declare func(kind string) *Declaration
	Read    func(from []*columnar.Column, to *T) error
}

// Option changes a state's settings.
type Option struct{ apply func(*Settings) }

// NewOption wraps a change.
func NewOption(apply func(*Settings)) Option { return Option{apply} }

// SettingsOf applies options in order.
func SettingsOf(options []Option) (s Settings) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&s)
		}
	}
	return s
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

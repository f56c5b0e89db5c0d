package op

import (
	"context"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// Props are what a node declares. Only Out is needed.
type Props struct {
	Out Edge
	// Places says that the node decides which partition has the keys of its rows.
	// Any other leaves them where its first input had them.
	Places bool
	// PassesTombstones says that a source's tombstones may go through it, on their way to a table.
	PassesTombstones bool
	// MadeFrom has the one input column that each of some others is made from, which a tombstone's key must then spell.
	MadeFrom Renames
	// Keyed is not nil if the rows of a key must meet in one partition.
	Keyed *Keying
	// Require has an entry for each input, up to the last that needs one.
	Require []Requirement
	// State is nil for a node that stores nothing.
	State    *State
	Clocks   Clocks
	External []External
	// Reads is not nil for a source, and Writes for a sink.
	Reads  *Reads
	Writes *Writes

	// StepRows, unless zero, is the most rows that it takes in a step. It is for a node that calls a user's code.
	StepRows int
	// FansOut says that a row may give many, among which it cannot stop, so that steps must be shorter.
	FansOut bool
	// Expands, unless empty, names a column of which one row may give more than a commit holds. It is stored.
	Expands string
	// Spreads says that one row may change more of those that it holds than a commit can take.
	Spreads bool
}

// Keying says how rows must reach a keyed node. The compiler adds the hidden nodes that this takes.
type Keying struct {
	By []string
	// Local says that each key's rows are already in one partition.
	Local bool
	// Reuses says that an input which the job has already hashed by just By needs no repartition.
	Reuses bool
	// Matches says that it pairs its inputs' rows, so that a null key may be anywhere.
	Matches bool
	// Combiner, if not nil, shrinks rows before they are repartitioned.
	Combiner Step
}

// Requirement is what a node asks of one input.
type Requirement struct {
	// Side tells this input's repartition topic from the others'.
	Side string
	// Output is the output that it reads of the node before it: 0, or a named one from 1.
	Output int
	// Table says that other rows look things up in these, which are never late, and Tombstones that it takes those too.
	Table, Tombstones bool
	// Broadcast says that every partition gets every row, and Untimed that its watermark does not count.
	Broadcast, Untimed bool
}

// Requires returns the requirement of an input.
func (p *Props) Requires(input int) Requirement {
	if input < len(p.Require) {
		return p.Require[input]
	}
	return Requirement{}
}

// Clocks say what time does to a node.
type Clocks struct {
	// Event is not nil if it fires by event time. Processing says that it fires by the wall clock instead.
	Event      *LateRule
	Processing bool
	// Lag is how much older than its watermark its output can be.
	Lag int64
	// Sliced says that it can fire for some keys while others of the same time are still on disk.
	Sliced bool
	// Ticks says that it acts by the wall clock whatever event time does, and Expires that it does so at a commit.
	Ticks, Expires bool
	// AtEpochs says that it acts once all of an epoch's rows have reached it, and AtCommits that it also does at other commits.
	AtEpochs, AtCommits bool
	// OwnTimes says that a user's code gives its rows their times.
	OwnTimes bool
}

// LateRule says when a row is late for a node.
type LateRule struct {
	// Window is nil when a row is late as soon as the watermark is more than Slack past it.
	Window *Window
	Slack  int64
}

// Reads describes a source.
type Reads struct {
	Topics, PartitionedBy []string
	EventTime             eventtime.Settings
	Formats               Formats
}

// Writes describes a sink.
type Writes struct {
	Topic   string
	Formats Formats
	// Keyed says that a record stands for its key's row, and replaces any before it.
	Keyed bool
	// ByWindow says that the key holds a bound of the row's window, so that no other window writes it.
	ByWindow bool
	// AtEpochs says that a table's changes are sent only at epochs.
	AtEpochs bool
}

// Formats are how a topic's records are spelt. Key is nil when a source declares none, or a sink writes none.
type Formats struct {
	Value, Key *codec.Format
}

// External is a table outside the job that a node uses.
type External struct {
	Name     string
	Columns  columnar.Schema
	ReadOnly bool
	// Check makes sure that it can be used.
	Check func(context.Context) error
}

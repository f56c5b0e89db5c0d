package topology

import (
	"slices"

	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
	sinkop "github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
)

// Stream is the output of a node. Use it more than once to fan out.
// Nodes added to the zero Stream belong to no job.
type Stream struct {
	builder *Builder
	node    int
}

// Merge adds a node that interleaves streams with the same columns.
func (b *Builder) Merge(name string, streams ...Stream) Stream {
	return b.add(name, &stateless.Merge{}, streams...)
}

// then adds a node after s. A zero Stream belongs to no job, so neither does what follows it.
func (s Stream) then(name string, step op.Step) Stream {
	if s.builder == nil {
		return s
	}
	return s.builder.add(name, step, s)
}

// RenamedFrom gives the node the state that was stored under its former name.
func (s Stream) RenamedFrom(oldName string) Stream {
	if s.builder != nil {
		s.builder.definition.Nodes[s.node].RenamedFrom = oldName
	}
	return s
}

// Private keeps the node's state from queries over HTTP, and from the sql command. Whoever can read the store can still read it.
func (s Stream) Private() Stream {
	if s.builder != nil {
		s.builder.definition.Nodes[s.node].Private = true
	}
	return s
}

// Filter adds a node that keeps the rows for which condition is true.
func (s Stream) Filter(name, condition string) Stream {
	return s.then(name, &stateless.Filter{Condition: condition})
}

// Column is a named expression. Make one with [As].
type Column struct{ assignment op.Assignment }

// As names the result of an expression.
func As(name, expression string) Column {
	return Column{op.Assignment{Name: name, Expression: expression}}
}

func assignments(columns []Column) []op.Assignment {
	all := make([]op.Assignment, len(columns))
	for i, c := range columns {
		all[i] = c.assignment
	}
	return all
}

// Derive adds a node that adds or replaces columns. Each can read those before it.
func (s Stream) Derive(name string, columns ...Column) Stream {
	return s.then(name, &stateless.Derive{Columns: assignments(columns)})
}

// Select adds a node that keeps only the listed columns.
func (s Stream) Select(name string, columns ...string) Stream {
	return s.then(name, &stateless.Select{Columns: slices.Clone(columns)})
}

// Unnest says which list to turn into rows.
type Unnest struct {
	// Column is a list, whose place each item takes in turn, or a map, whose entries have a key and a value.
	Column string
	// As renames the column, and Index adds one with the item's position, from 0.
	As, Index string
	// KeepEmpty gives a row with a null item for a list that is empty or null.
	KeepEmpty bool
}

// Unnest adds a node that gives a row for each item of a list.
func (s Stream) Unnest(name string, unnest Unnest) Stream {
	return s.then(name, &stateless.Unnest{Column: unnest.Column, As: unnest.As, Index: unnest.Index, KeepEmpty: unnest.KeepEmpty})
}

// Repartition adds a node that moves rows with equal values in the given columns
// to one partition. Keyed nodes do that by themselves when they need to; this
// is for your own operators, and for several keyed nodes to share.
func (s Stream) Repartition(name string, by ...string) Stream {
	return s.then(name, &exchange.Repartition{By: slices.Clone(by), Rekeyer: changes.Rekeyer{}})
}

// Sink says what a sink writes.
type Sink struct {
	Topic  string
	Format Format
	// Key lists the columns of the record key. For updates it defaults to their key.
	Key       []string
	KeyFormat Format
	// Headers lists columns to write as headers. A map, or __headers, gives one for each entry.
	Headers []string
	// Timestamp names the column of the record's timestamp, which is otherwise the time of sending.
	Timestamp string
	// Raw copies each row's source record byte for byte, in place of the row.
	Raw bool
	// Changes, if it is [Debezium], writes change events with op, before and after.
	Changes Changes
	// AtEpochs writes only the values of a table that hold at an epoch, so that none is ever seen half updated.
	AtEpochs bool
}

// Changes is a way in which a topic's records spell the changes of a table.
type Changes string

// The ways.
const (
	// Upsert is for a source: a record replaces its key's row, and a tombstone removes it.
	Upsert Changes = "upsert"
	// NoChanges is for a source whose records are events, and whose tombstones are to be skipped.
	NoChanges Changes = "none"
	// Debezium is that program's change events.
	Debezium Changes = sinkop.Debezium
)

// Sink adds a node that writes to a topic.
func (s Stream) Sink(name string, sink Sink) {
	s.then(name, &sinkop.Sink{
		Topic: sink.Topic, Format: codec.Spec(sink.Format), Key: slices.Clone(sink.Key), KeyFormat: codec.Spec(sink.KeyFormat),
		Headers: slices.Clone(sink.Headers), Timestamp: sink.Timestamp, Raw: sink.Raw, Changes: string(sink.Changes), AtEpochs: sink.AtEpochs,
	})
}

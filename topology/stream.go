package topology

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	aggregateop "github.com/varve-stream/varve/internal/engine/ops/aggregate"
	sinkop "github.com/varve-stream/varve/internal/engine/ops/sink"
	sourceop "github.com/varve-stream/varve/internal/engine/ops/source"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
)

// Stream is the output of a node. Use it more than once to fan out.
// Nodes added to the zero Stream belong to no job.
type Stream struct {
	builder *Builder
	node    int
}

// Source says what a source reads.
type Source struct {
	Topics []string
	Format Format
	// Columns are the fields to take from each value, as in "id: int64, price: decimal(10,2)".
	// They default to the schema's. JSON without them is not looked at, and can only feed a raw sink.
	Columns string
	// KeyFormat and KeyColumns, if either is set, make columns of the record's key.
	KeyFormat  Format
	KeyColumns string
	// PartitionedBy is a promise: rows with equal values in these columns,
	// nulls too, are in the same partition.
	PartitionedBy []string
	EventTime     EventTime
}

// Source adds a node that reads topics.
func (b *Builder) Source(name string, source Source) Stream {
	columns, err := columnar.ParseSchema(source.Columns)
	if err != nil {
		b.refuse(name, err.Error())
		return b.add(name, nil)
	}
	return b.sourceOf(name, source, columns)
}

func (b *Builder) sourceOf(name string, source Source, columns columnar.Schema) Stream {
	keyColumns, err := columnar.ParseSchema(source.KeyColumns)
	if err != nil {
		b.refuse(name, err.Error())
		return b.add(name, nil)
	}
	if source.Columns == "" { // a struct has the key's fields too
		columns = slices.DeleteFunc(columns, func(f columnar.Field) bool { return keyColumns.Index(f.Name) >= 0 })
	}
	return b.add(name, &sourceop.Source{
		Topics: slices.Clone(source.Topics), Columns: columns, PartitionedBy: slices.Clone(source.PartitionedBy),
		Format: codec.Spec(source.Format), KeyFormat: codec.Spec(source.KeyFormat), KeyColumns: keyColumns,
		EventTime: eventtime.Settings(source.EventTime),
	})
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

// Private keeps the node's state from queries over HTTP. Whoever can read the store can still read it.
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
	return s.then(name, new(stateless.Unnest(unnest)))
}

// Aggregate says what an aggregate computes.
type Aggregate struct {
	By []string
	// Values are calls of count, sum, min, max, avg, first, last and
	// count_distinct, as in As("total", "sum(price * quantity)"). A condition
	// can follow, as in As("refunds", "count() where price < 0").
	Values []Column
	// Window, unless it is zero, computes the values for each window of time.
	Window Window
	// TTL, without a window, forgets a key that has had no row for this long by the wall clock.
	TTL time.Duration
}

// Aggregate adds a node that keeps values per key. Without a window it emits each
// changed key once per commit; with one, each window when it closes.
func (s Stream) Aggregate(name string, aggregate Aggregate) Stream {
	return s.then(name, &aggregateop.Aggregate{
		By: slices.Clone(aggregate.By), Values: assignments(aggregate.Values), Window: aggregate.Window.orNil(), TTL: aggregate.TTL,
	})
}

// Repartition adds a node that moves rows with equal values in the given columns
// to one partition. Keyed nodes do that by themselves when they need to; this
// is for your own operators, and for several keyed nodes to share.
func (s Stream) Repartition(name string, by ...string) Stream {
	return s.then(name, &exchange.Repartition{By: slices.Clone(by)})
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
}

// Sink adds a node that writes to a topic.
func (s Stream) Sink(name string, sink Sink) {
	s.then(name, &sinkop.Sink{
		Topic: sink.Topic, Format: codec.Spec(sink.Format), Key: slices.Clone(sink.Key), KeyFormat: codec.Spec(sink.KeyFormat),
		Headers: slices.Clone(sink.Headers), Timestamp: sink.Timestamp, Raw: sink.Raw,
	})
}

package topology

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	sourceop "github.com/varve-stream/varve/internal/engine/ops/source"
)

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
	// Changes, with PrimaryKey, makes the source a table. Columns are then the row's, and all
	// changes of a key must be in one partition.
	Changes    Changes
	PrimaryKey []string
	// AddedColumns lets a deploy declare columns of a table that no record had before. They are null in stored rows.
	AddedColumns []string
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
	return b.add(name, sourceop.OfChanges(&sourceop.Source{
		Topics: slices.Clone(source.Topics), Columns: columns, PartitionedBy: slices.Clone(source.PartitionedBy),
		Format: codec.Spec(source.Format), KeyFormat: codec.Spec(source.KeyFormat), KeyColumns: keyColumns,
		EventTime: eventtime.Settings(source.EventTime),
	}, string(source.Changes), slices.Clone(source.PrimaryKey), slices.Clone(source.AddedColumns)))
}

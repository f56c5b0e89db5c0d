package source

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// The ways in which records spell changes.
const (
	upsert   = "upsert"
	debezium = "debezium"
	// none says that they are events, among which a tombstone means nothing.
	none = "none"
)

// OfChanges returns the step that reads a source's records as a table's changes, or the source if nothing says that they are.
func OfChanges(s *Source, changes string, primaryKey, addedColumns []string) op.Step {
	if (changes == "" || changes == none) && len(primaryKey)+len(addedColumns) == 0 {
		s.skipsTombstones = changes == none
		return s
	}
	return &table{source: *s, changes: changes, primaryKey: primaryKey, addedColumns: addedColumns}
}

// table holds each key's row. Its inner node reads the records.
type table struct {
	source     Source
	changes    string
	primaryKey []string
	// addedColumns are those that no record had before the job declared them.
	addedColumns []string

	key, values columnar.Schema
}

func (*table) Kind() op.Kind { return op.Kind{Name: "source", Inputs: op.NoInputs, Pure: true} }

func (t *table) Prepare(_ []op.Edge, report op.Reporter) [][]op.Inner {
	switch {
	case t.changes == "" || t.changes == none:
		report.At("primary_key").Errorf("primary_key is for a source of changes, as is added_columns: add changes: upsert or changes: debezium, or remove it")
	case t.changes != upsert && t.changes != debezium:
		report.At("changes").Errorf("changes cannot be %q: %s", t.changes, suggest.Among(t.changes, []string{upsert, debezium, none}))
	case len(t.primaryKey) == 0:
		report.At("changes").Errorf("a source of changes needs the columns that tell its rows apart, as in primary_key: [id]")
	case !op.ContainsAll(t.primaryKey, t.source.PartitionedBy):
		report.At("partitioned_by").Errorf("a row's changes must stay in one partition, so partitioned_by can name only columns of primary_key: remove it")
	case t.source.EventTime != eventtime.Settings{}:
		report.At("event_time").Errorf("a table's rows have no event time: remove event_time, or read the topic as a stream, without changes")
	default:
		return [][]op.Inner{{{Role: "records", Step: &records{source: t.source, changes: t.changes, primaryKey: t.primaryKey}}}}
	}
	return nil
}

func (t *table) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in := inputs[0]
	t.key = in.ShownKey(t.primaryKey, report)
	t.values = slices.DeleteFunc(slices.Clone(in.Columns), func(f columnar.Field) bool { return t.key.Index(f.Name) >= 0 })
	in.ShownKey(t.addedColumns, report.At("added_columns"))
	return op.Props{
		Out:     op.Edge{Columns: in.Columns, Topics: in.Topics, PlacedBy: in.PlacedBy}.AsChanges(t.primaryKey),
		Keyed:   &op.Keying{By: t.primaryKey, Local: true},
		Require: []op.Requirement{{Tombstones: true}},
		State:   &op.State{Key: t.key, Parts: t.parts(), PartsAfter: t.partsAfter, Mirrors: true, Identity: t.primaryKey, Direct: true},
	}
}

func (t *table) parts() parts.Parts { return parts.Keyed(t.key, nil).Fields(t.values) }

// partsAfter has a part that fits nothing for each new column, since the stored rows would have null for values that the topic has.
func (t *table) partsAfter(stored map[string]string) map[string]string {
	own := t.parts()
	for i, f := range t.values {
		for part := range (parts.Parts{}).Fields(t.values[i : i+1]) {
			if stored[part] == "" && !slices.Contains(t.addedColumns, f.Name) {
				own[fmt.Sprintf("column %[1]q (if no record had it until now, say so with added_columns: [%[1]s])", f.Name)] = own[part]
			}
		}
	}
	return own
}

// Needs asks for every column, since a later version of the job may read any.
func (t *table) Needs(op.Names) op.Names { return op.NamesIn(t.key, t.values, changeSchema) }

// changeSchema says what each row from the inner node does. Its second column lists, in four bytes each,
// the indexes of the columns for which the record has no value.
var changeSchema = columnar.Schema{{Name: "__flag", Type: op.Int64Type}, {Name: "__kept", Type: op.BytesType}}

// The values of its first column.
const (
	replaces = iota
	removes
	// arrives replaces, and the next row removes the key that it had before.
	arrives
	// truncates is alone in its batch.
	truncates
)

// records turns records into changes, in their order. A batch may hold a key several times.
type records struct {
	source     Source
	changes    string
	primaryKey []string

	// fromValue are the row's columns that the value holds, and key those of primaryKey.
	fromValue, key columnar.Schema
}

func (*records) Kind() op.Kind { return op.Kind{Name: "source", Inputs: op.NoInputs, Pure: true} }

func (r *records) Plan(_ []op.Edge, report op.Reporter) op.Props {
	s := &r.source
	s.checkTopics(report)
	if !r.findValueColumns(report) {
		return op.Props{}
	}
	s.Columns = slices.Clone(r.fromValue)
	if !s.KeyFormat.IsZero() && len(s.KeyColumns) == 0 && op.ContainsAll(s.Columns.Names(), r.primaryKey) {
		s.KeyColumns = op.Edge{Columns: s.Columns}.Fields(r.primaryKey, report.At("primary_key"))
	}
	if !s.addKeyColumns(report) {
		return op.Props{}
	}
	s.checkColumnNames(report)
	if len(s.PartitionedBy) == 0 {
		s.PartitionedBy = r.primaryKey
	}
	out := op.Edge{Columns: s.Columns, Hidden: changeSchema, Topics: op.SortedUnion(s.Topics), PlacedBy: op.SortedUnion(s.PartitionedBy)}
	r.key = out.ShownKey(r.primaryKey, report.At("primary_key"))
	return op.Props{Out: out, Places: true, Reads: &op.Reads{Topics: s.Topics, PartitionedBy: s.PartitionedBy, Formats: s.resolved}}
}

func (r *records) findValueColumns(report op.Reporter) (ok bool) {
	s := &r.source
	part := codec.Part{Topic: s.firstTopic(), Columns: s.Columns, HoldsEvents: r.changes == debezium}
	if part.HoldsEvents && len(s.Columns) > 0 {
		part.Columns = eventSchema(s.Columns, s.Columns)
	}
	value := report.ResolveFormat(s.Format, part)
	if value == nil {
		return false
	}
	s.resolved.Value, r.fromValue = value, s.Columns
	switch after := value.Columns.Index("after"); {
	case r.changes == debezium && (s.Format.IsBare() || value.HasManyRows()):
		report.At("format").Errorf("Debezium's events are json, json_schema, avro or protobuf, and not %s", value.Type())
		return false
	case len(s.Columns) > 0:
	case len(value.Columns) == 0:
		report.Errorf("a source of changes needs its rows' columns, as in columns: {id: int64, name: string}")
	case r.changes == upsert:
		r.fromValue = slices.DeleteFunc(slices.Clone(value.Columns), func(f columnar.Field) bool { return f.Name == deletedField.Name })
	case after < 0 || value.Columns[after].Type.Kind != columnar.Struct:
		report.At("changes").Errorf("the schema has no struct named after, as Debezium's events do: for flattened events, use changes: upsert")
	default:
		r.fromValue = value.Columns[after].Type.Fields
	}
	return len(r.fromValue) > 0
}

func (*records) Needs(op.Names) op.Names { return nil }

var deletedField = columnar.Field{Name: codec.DeletedColumn, Type: op.StringType}

// The places of an event's columns.
const (
	opAt = iota
	beforeAt
	afterAt
)

func eventSchema(before, after columnar.Schema) columnar.Schema {
	return columnar.Schema{
		opAt:     {Name: "op", Type: op.StringType},
		beforeAt: {Name: "before", Type: columnar.Type{Kind: columnar.Struct, Fields: before}},
		afterAt:  {Name: "after", Type: columnar.Type{Kind: columnar.Struct, Fields: after}},
	}
}

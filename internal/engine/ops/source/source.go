// Package source turns records into rows.
package source

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Source reads topics. As JSON without columns it does not look inside the records.
type Source struct {
	Topics              []string
	Format, KeyFormat   codec.Spec
	Columns, KeyColumns columnar.Schema
	PartitionedBy       []string
	EventTime           eventtime.Settings

	resolved        op.Formats
	skipsTombstones bool
}

// Kind implements op.Step.
func (*Source) Kind() op.Kind { return op.Kind{Name: "source", Inputs: op.NoInputs, Pure: true} }

// Plan implements op.Step.
func (s *Source) Plan(_ []op.Edge, report op.Reporter) op.Props {
	s.checkTopics(report)
	if !s.findColumns(report) {
		return op.Props{}
	}
	s.checkColumnNames(report)
	out := op.Edge{
		Columns: s.Columns, Hidden: slices.Concat(op.MetadataSchema, op.TimeSchema), Topics: op.SortedUnion(s.Topics),
		Original: !s.resolved.Value.HasManyRows(), MayBeLate: s.EventTime.RunsOn(),
	}
	out.Fields(s.PartitionedBy, report.At("partitioned_by"))
	out.PlacedBy = op.SortedUnion(s.PartitionedBy)
	if path := s.timePath(); path == nil {
		out.EventColumn = op.TimestampColumn
	} else if len(path) == 1 {
		out.EventColumn = path[0]
	}
	checkEventTime(s.EventTime, s.Columns, report.At("event_time"))
	return op.Props{Out: out, Places: true, Reads: &op.Reads{Topics: s.Topics, PartitionedBy: s.PartitionedBy, EventTime: s.EventTime, Formats: s.resolved}}
}

func (s *Source) checkTopics(report op.Reporter) {
	if len(s.Topics) == 0 {
		report.Errorf("a source needs a topic, as in topic: sales")
	}
	for _, topic := range s.Topics {
		op.CheckTopicName(topic, report.At("topic"))
	}
}

func (s *Source) checkColumnNames(report op.Reporter) {
	for _, f := range s.Columns {
		op.CheckColumnName(f.Name, report.At("columns", f.Name))
	}
}

func (s *Source) firstTopic() string { return append(slices.Clip(s.Topics), "")[0] }

// findColumns makes Columns the value's, and after them those that only the key has.
func (s *Source) findColumns(report op.Reporter) (ok bool) {
	r := &s.resolved
	r.Value = report.ResolveFormat(s.Format, codec.Part{Topic: s.firstTopic(), Columns: s.Columns})
	if r.Value == nil {
		return false
	}
	s.Columns = slices.Clone(r.Value.Columns)
	return s.addKeyColumns(report)
}

func (s *Source) addKeyColumns(report op.Reporter) (ok bool) {
	r := &s.resolved
	if len(s.KeyColumns) == 0 && s.KeyFormat.IsZero() {
		return true
	}
	r.Key = report.ResolveFormat(s.KeyFormat, codec.Part{Topic: s.firstTopic(), IsKey: true, Columns: s.KeyColumns})
	if r.Key == nil {
		return false
	}
	if len(r.Key.Columns) == 0 {
		report.At("key_format").Errorf("a key in JSON needs key_columns")
	}
	for _, f := range r.Key.Columns {
		if at := s.Columns.Index(f.Name); at < 0 {
			s.Columns = append(s.Columns, f)
		} else if other := s.Columns[at]; !other.Type.Equal(f.Type) && !op.IsUntyped(f) && !op.IsUntyped(other) {
			report.At("key_columns").Errorf("column %q is %s in the key and %s in the value: declare both alike, or leave one out", f.Name, f.Type, other.Type)
		}
	}
	return true
}

// Needs implements op.Step.
func (*Source) Needs(op.Names) op.Names { return nil }

// Open implements op.Step.
func (s *Source) Open(at *op.Context) (_ op.Operator, err error) {
	value := s.resolved.Value
	operator := &sourceOperator{Context: at, timePath: s.timePath(), recorded: columnar.NewColumn(op.TimestampType), manyRows: value.HasManyRows()}
	operator.refusesTombstones = at.FeedsState && !s.skipsTombstones && !slices.ContainsFunc(s.Columns, isOfEvent)
	reads := op.NamesIn(at.Carried)
	if at.Stamped {
		reads = reads.With(op.TimeColumn, op.WatermarkColumn)
		if operator.timePath != nil {
			reads[operator.timePath[0]] = true
		}
	}
	fromValue, declared := reads.Of(value.Columns), reads.Of(s.Columns)
	operator.declared, operator.batch = len(declared), op.NewBatch(slices.Concat(declared, reads.Of(at.Out.Hidden)))
	operator.ownColumns, operator.carry = slices.Clone(operator.batch.Columns[:len(fromValue)]), at.Carry(operator.batch.Schema)
	operator.maySwell = !value.IsPlain(codec.JSON) || slices.ContainsFunc(fromValue, func(f columnar.Field) bool { return len(f.Type.Fields) > 0 })
	if len(value.Columns) > 0 {
		if operator.values, err = value.NewReader(fromValue); err != nil {
			return nil, err
		}
	}
	operator.isPlain = operator.values != nil && !operator.maySwell && len(fromValue) == len(declared)
	return operator, s.openKey(operator)
}

func (s *Source) openKey(operator *sourceOperator) (err error) {
	key := s.resolved.Key
	if key == nil && len(operator.TableKey) > 0 {
		part := codec.Part{IsKey: true}
		for _, name := range operator.TableKey {
			part.Columns = append(part.Columns, s.Columns[s.Columns.Index(name)])
		}
		key, err = codec.Resolve(codec.Environment{}, codec.Spec{}, part)
	}
	if key == nil || err != nil {
		return err
	}
	operator.key = columnar.NewBatch(key.Columns)
	if operator.FeedsTable && s.KeyFormat.IsZero() {
		operator.plainKeys = newPlainKeys(key.Columns, s.Format.Decimals)
	}
	for _, f := range operator.batch.Schema[:operator.declared] {
		operator.keyColumns = append(operator.keyColumns, operator.key.Column(f.Name))
	}
	operator.keys, err = key.NewReader(key.Columns)
	return err
}

package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Source reads topics. As JSON without columns it does not look inside the records.
type Source struct {
	Topics              []string
	Format, KeyFormat   codec.Spec
	Columns, KeyColumns columnar.Schema
	PartitionedBy       []string
	EventTime           EventTime

	resolved Formats
	// tableKey are the columns that a tombstone's key spells, when the source feeds a table and declares no key.
	tableKey []string
	// disorder is nil outside a trial.
	disorder *disorder
}

func (*Source) kind() string { return "source" }

func (s *Source) formats() *Formats { return &s.resolved }

func (s *Source) describe(_ []edge, report reporter) edge {
	if len(s.Topics) == 0 {
		report.errorf("a source needs a topic, as in topic: sales")
	}
	for _, topic := range s.Topics {
		checkTopicName(topic, report.at("topic"))
	}
	if !s.findColumns(report) {
		return edge{}
	}
	for _, f := range s.Columns {
		checkColumnName(f.Name, report.at("columns", f.Name))
	}
	out := edge{
		columns: s.Columns, hidden: slices.Concat(metadataSchema, timeSchema), topics: sortedUnion(s.Topics),
		original: !s.resolved.Value.HasManyRows(), mayBeOvertaken: s.EventTime.runsOn(),
	}
	out.fields(s.PartitionedBy, report.at("partitioned_by"))
	out.placedBy = sortedUnion(s.PartitionedBy)
	s.EventTime.check(edge{columns: s.Columns, hidden: metadataSchema}, report.at("event_time"))
	return out
}

// findColumns makes Columns the value's, and after them those that only the key has.
func (s *Source) findColumns(report reporter) (ok bool) {
	r, topic := &s.resolved, append(slices.Clip(s.Topics), "")[0]
	if r.Value = r.resolve(s.Format, codec.Part{Topic: topic, Columns: s.Columns}, report); r.Value == nil {
		return false
	}
	if s.Columns = slices.Clone(r.Value.Columns); len(s.KeyColumns) == 0 && s.KeyFormat.IsZero() {
		return true
	}
	if r.Key = r.resolve(s.KeyFormat, codec.Part{Topic: topic, IsKey: true, Columns: s.KeyColumns}, report); r.Key == nil {
		return false
	}
	if len(r.Key.Columns) == 0 {
		report.at("key_format").errorf("a key in JSON needs key_columns")
	}
	for _, f := range r.Key.Columns {
		if at := s.Columns.Index(f.Name); at < 0 {
			s.Columns = append(s.Columns, f)
		} else if other := s.Columns[at]; !other.Type.Equal(f.Type) && !isUntyped(f) && !isUntyped(other) {
			report.at("key_columns").errorf("column %q is %s in the key and %s in the value: declare both alike, or leave one out", f.Name, f.Type, other.Type)
		}
	}
	return true
}

func (*Source) needs(*node, names) names { return nil }

func (s *Source) open(at *site) (_ operator, err error) {
	value := s.resolved.Value
	op := &sourceOperator{site: at, eventTime: s.EventTime, disorder: s.disorder, recorded: columnar.NewColumn(timestampType), manyRows: value.HasManyRows()}
	reads := names{}.with(at.carried.Names()...)
	usesTime := at.feedsTime || len(reads.of(timeSchema)) > 0
	if usesTime {
		reads = reads.with(timeColumn, watermarkColumn, s.EventTime.Column)
	}
	if usesTime || at.feedsTable || at.loadsFirst {
		op.clocks = map[string]*inputClock{}
		for _, topic := range at.out.topics {
			if at.partition.env.has(topic) {
				op.clocks[topic] = &inputClock{InputClock: newInputClock(at.partition.now()), lead: newLead()}
			}
		}
	}
	fromValue, declared := reads.of(value.Columns), reads.of(s.Columns)
	op.declared, op.batch = len(declared), newRows(slices.Concat(declared, reads.of(at.out.hidden)))
	op.ownColumns, op.carry = slices.Clone(op.batch.Columns[:len(fromValue)]), newView(op.batch.Schema, at.carried)
	op.maySwell = !value.IsPlain(codec.JSON) || slices.ContainsFunc(fromValue, func(f columnar.Field) bool { return len(f.Type.Fields) > 0 })
	if len(value.Columns) > 0 {
		if op.values, err = value.NewReader(fromValue); err != nil {
			return nil, err
		}
	}
	return op, s.openKey(op)
}

func (s *Source) openKey(op *sourceOperator) (err error) {
	key := s.resolved.Key
	if key == nil && len(s.tableKey) > 0 {
		part := codec.Part{IsKey: true}
		for _, name := range s.tableKey {
			part.Columns = append(part.Columns, s.Columns[s.Columns.Index(name)])
		}
		key, err = codec.Resolve(codec.Environment{}, codec.Spec{}, part)
	}
	if key == nil || err != nil {
		return err
	}
	op.key = columnar.NewBatch(key.Columns)
	if op.feedsTable && s.KeyFormat.IsZero() {
		op.plainKeys = newPlainKeys(key.Columns)
	}
	for _, f := range op.batch.Schema[:op.declared] {
		op.keyColumns = append(op.keyColumns, op.key.Column(f.Name))
	}
	op.keys, err = key.NewReader(key.Columns)
	return err
}

// Package sink turns rows into records.
package sink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Sink writes rows to a topic, or copies their source records when Raw is set.
type Sink struct {
	Topic             string
	Format, KeyFormat codec.Spec
	Key, Headers      []string
	Timestamp         string
	Raw               bool
	// Changes is empty, or Debezium for change events. AtEpochs sends only the values that hold at an epoch.
	Changes  string
	AtEpochs bool

	resolved                op.Formats
	key, headers, timestamp columnar.Schema
}

// Kind implements op.Step.
func (*Sink) Kind() op.Kind { return op.Kind{Name: "sink", Sink: true} }

// Debezium is the one kind of change events.
const Debezium = "debezium"

// Prepare implements op.Preparer.
func (s *Sink) Prepare(inputs []op.Edge, report op.Reporter) [][]op.Inner {
	in, asEvents := inputs[0], s.Changes != ""
	hasOwnKey := len(s.Key) > 0 && !slices.Equal(op.SortedUnion(s.Key), op.SortedUnion(in.UpdateKey))
	// An aggregate of a stream needs no more state, unless the key has a column outside its own or may get another row's tombstone.
	needsNet := in.IsTable() && (in.Changes || s.AtEpochs || !op.ContainsAll(in.UpdateKey, s.Key) || in.Retracts && hasOwnKey)
	switch {
	case asEvents && s.Changes != Debezium:
		report.At("changes").Errorf("changes cannot be %q: a sink writes debezium, or without this setting rows and tombstones", s.Changes)
		return nil
	case s.Raw || len(in.Columns) == 0, s.Format.Type == codec.Arrow && !asEvents && in.Retracts:
		return nil // Plan refuses what is wrong with these
	case !asEvents && !needsNet:
		return nil
	}
	if len(s.Key) == 0 && s.Format.Type != codec.Arrow {
		s.Key = in.TableKey()
	}
	in.Fields(s.Key, report.At("key"))
	if clash := (op.Names{}).With(s.Key...).With(s.Headers...).With(s.Timestamp).Of(eventsOf(in).Columns); asEvents && len(clash) > 0 {
		report.Errorf("a change event has its own %q: derive that column under another name", clash[0].Name)
	}
	if asEvents {
		return [][]op.Inner{eventsBy(in, s.Key, s.AtEpochs)}
	}
	if len(s.Key) == 0 && in.TableKey() == nil {
		report.Errorf("no columns of this table are known to tell its rows apart, so a later record could not replace or remove one: " +
			"name some as its key, as in key: [id], or write change events with changes: debezium")
	}
	rows := &net{by: s.Key, atEpochs: s.AtEpochs}
	if !in.Changes && !s.AtEpochs && in.Fixes(s.Key) {
		rows.sharedIn = s.Topic
	}
	return [][]op.Inner{netted(in, rows)}
}

// Plan implements op.Step.
func (s *Sink) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, key, before := inputs[0], s.Key, report.Count()
	if s.Topic == "" {
		report.Errorf("a sink needs a topic, as in topic: totals")
	} else {
		op.CheckTopicName(s.Topic, report.At("topic"))
	}
	manyRows := s.Format.Type == codec.Arrow
	if len(key) == 0 && !manyRows {
		key = slices.Concat(in.UpdateKey, in.Identity) // it has one at most
	}
	s.key, s.headers = in.Fields(key, report.At("key")), in.Fields(s.Headers, report.At("headers"))
	if s.Timestamp != "" {
		s.timestamp = in.Fields([]string{s.Timestamp}, report.At("timestamp"))
	}
	switch perRow := len(key) > 0 || len(s.Headers) > 0 || s.Timestamp != ""; {
	case s.Raw && !in.Original:
		report.At("raw").Errorf("raw copies source records, and these rows no longer stand for any: remove raw")
	case s.Raw && len(key) > 0:
		report.At("key").Errorf("raw keeps each record's own key: remove key or raw")
	case s.Raw && (perRow || !s.Format.IsZero() || s.Changes != ""):
		report.At("raw").Errorf("raw copies records as they are: remove format, changes, headers and timestamp, or raw")
	case !s.Raw && len(in.Columns) == 0:
		report.Errorf("its input has no columns to write: declare them on the source, or set raw: true")
	case manyRows && (perRow || in.Retracts):
		report.At("format").Errorf("an arrow record holds many rows, so it has no key, headers, timestamp or tombstones: use another format")
	case len(key) == 0 && !s.KeyFormat.IsZero():
		report.At("key_format").Errorf("key_format needs a key, as in key: [id]")
	case len(s.timestamp) == 1 && s.timestamp[0].Type.Kind != columnar.Timestamp && !op.IsUntyped(s.timestamp[0]):
		report.At("timestamp").Errorf("%q is %s, and a record's timestamp needs a timestamp", s.Timestamp, s.timestamp[0].Type)
	}
	if report.Count() == before && !s.Raw {
		s.resolveFormats(in.Columns, report)
	}
	keyed := !manyRows && (tellsApart(key, in.UpdateKey) || tellsApart(key, in.Identity))
	byWindow := len(op.NamesIn(s.key).Of(op.BoundsSchema)) > 0 || slices.Contains(key, in.WindowEnd)
	return op.Props{Writes: &op.Writes{Topic: s.Topic, Formats: s.resolved, Keyed: keyed, ByWindow: byWindow, AtEpochs: s.AtEpochs}}
}

// checkCompaction refuses a key that is a part of what tells an aggregate's or a top's rows apart, if the topic would lose the others.
// One without a window's bounds asks for the latest window.
func (s *Sink) checkCompaction(in op.Edge, limits record.Limits) error {
	rowKey, spared := in.UpdateKey, append(slices.Clone(s.Key), in.Constant)
	if bounds := op.BoundsSchema.Names(); op.ContainsAll(in.Identity, bounds) || in.WindowEnd != "" {
		rowKey, spared = slices.Concat(in.UpdateKey, in.Identity), append(spared, bounds...)
	} else if times := timesAmong(in.Identity, in.Columns); len(times) > 0 && len(in.Identity) < len(in.Columns) {
		rowKey, spared = in.Identity, append(spared, times...) // a query may have renamed a bound, or left one out
	}
	lacks := strings.Join(slices.DeleteFunc(slices.Clone(rowKey), func(name string) bool { return slices.Contains(spared, name) }), ", ")
	if !limits.MayCompact() || len(s.Key) == 0 || !op.ContainsAll(rowKey, s.Key) || lacks == "" {
		return nil
	}
	if !limits.NeedsKey {
		return fmt.Errorf("the job may not read the settings of topic %q, and if that is compacted, rows that differ only in %s would replace each other: "+
			"allow the job DescribeConfigs on it, or add %[2]s to the key", s.Topic, lacks)
	}
	ifUnique := "derive it as a column of its own, and key by that"
	if in.IsTable() {
		ifUnique = "put a repartition by it before the sink, which then checks that"
	}
	return fmt.Errorf("topic %q is compacted, so rows that differ only in %s would replace each other: add %[2]s to the key, or write to a topic that is not compacted. "+
		"If the key alone does tell the rows apart, %s", s.Topic, lacks, ifUnique)
}

func timesAmong(names []string, columns columnar.Schema) []string {
	return slices.DeleteFunc(op.Names{}.With(names...).Of(columns), func(f columnar.Field) bool { return f.Type.Kind != columnar.Timestamp }).Names()
}

// tellsApart reports whether a key is as good as some columns that do, which may be nil. One bound of a window gives the other.
func tellsApart(key, identity []string) bool {
	bounds := op.BoundsSchema.Names()
	if op.ContainsAll(identity, bounds) && (slices.Contains(key, bounds[0]) || slices.Contains(key, bounds[1])) {
		key = slices.Concat(key, bounds)
	}
	return identity != nil && op.ContainsAll(key, identity)
}

func (s *Sink) resolveFormats(columns columnar.Schema, report op.Reporter) {
	if s.Format.IsBare() && len(columns) > 1 {
		elsewhere := slices.Concat(s.key, s.headers, s.timestamp)
		if rest := slices.DeleteFunc(slices.Clone(columns), func(f columnar.Field) bool { return elsewhere.Index(f.Name) >= 0 }); len(rest) > 0 {
			columns = rest
		}
	}
	r := &s.resolved
	r.Value = report.ResolveFormat(s.Format, codec.Part{Topic: s.Topic, Columns: columns, Written: true})
	if len(s.key) > 0 {
		r.Key = report.ResolveFormat(s.KeyFormat, codec.Part{Topic: s.Topic, IsKey: true, Columns: s.key, Written: true})
	}
}

// Needs implements op.Step.
func (s *Sink) Needs(op.Names) op.Names {
	if s.Raw {
		return nil
	}
	return op.NamesIn(s.resolved.Value.Columns, s.key, s.headers, s.timestamp)
}

// Open implements op.Step.
func (s *Sink) Open(at *op.Context) (_ op.Operator, err error) {
	w := writer{Context: at, topic: s.Topic, limits: at.Writer.Limits()}
	if s.Raw {
		return &rawSinkOperator{w}, nil
	}
	if err := s.checkCompaction(at.In[0].Edge, w.limits); err != nil {
		return nil, err
	}
	in, format := at.InputSchema(), s.resolved.Value
	values, err := format.NewWriter()
	if err != nil {
		return nil, err
	}
	if format.HasManyRows() {
		return &batchSinkOperator{writer: w, values: values, value: op.NewProjection(in, format.Columns), held: op.NewBatch(format.Columns)}, nil
	}
	operator := &sinkOperator{
		writer: w, values: values, updateKey: at.In[0].UpdateKey,
		value: op.NewProjection(in, format.Columns), key: op.NewProjection(in, s.key), headers: op.NewProjection(in, s.headers), timestamp: op.NewProjection(in, s.timestamp),
	}
	operator.hasOwnKey = !slices.Equal(op.SortedUnion(s.key.Names()), op.SortedUnion(operator.updateKey))
	if !isCopied(format) {
		operator.staleHeaders = append(operator.staleHeaders, codec.ValueSchemaHeader)
	}
	if !isCopied(s.resolved.Key) {
		operator.staleHeaders = append(operator.staleHeaders, codec.KeySchemaHeader)
	}
	if s.resolved.Key != nil {
		operator.keys, err = s.resolved.Key.NewWriter()
	}
	return operator, err
}

// isCopied reports that a key or value is one column's bytes, as they are.
func isCopied(f *codec.Format) bool {
	return f != nil && (f.IsPlain(codec.Bytes) || f.IsPlain(codec.String)) && len(f.Columns) == 1 && f.Columns[0].Type.Kind == columnar.Bytes
}

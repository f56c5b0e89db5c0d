package dataflow

import (
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Sink writes rows to a topic, or copies their source records when Raw is set.
type Sink struct {
	Topic             string
	Format, KeyFormat codec.Spec
	Key, Headers      []string
	Timestamp         string
	Raw               bool

	resolved                Formats
	key, headers, timestamp columnar.Schema
}

func (*Sink) kind() string { return "sink" }

func (s *Sink) formats() *Formats { return &s.resolved }

func (s *Sink) describe(inputs []edge, report reporter) edge {
	in, key, before := inputs[0], s.Key, report.count()
	if s.Topic == "" {
		report.errorf("a sink needs a topic, as in topic: totals")
	} else {
		checkTopicName(s.Topic, report.at("topic"))
	}
	manyRows := s.Format.Type == codec.Arrow
	if len(key) == 0 && !manyRows {
		key = in.updateKey
	}
	s.key, s.headers = in.fields(key, report.at("key")), in.fields(s.Headers, report.at("headers"))
	if s.Timestamp != "" {
		s.timestamp = in.fields([]string{s.Timestamp}, report.at("timestamp"))
	}
	switch perRow := len(key) > 0 || len(s.Headers) > 0 || s.Timestamp != ""; {
	case s.Raw && !in.original:
		report.at("raw").errorf("raw copies source records, and these rows no longer stand for any: remove raw")
	case s.Raw && len(key) > 0:
		report.at("key").errorf("raw keeps each record's own key: remove key or raw")
	case s.Raw && (perRow || !s.Format.IsZero()):
		report.at("raw").errorf("raw copies records as they are: remove format, headers and timestamp, or raw")
	case !s.Raw && len(in.columns) == 0:
		report.errorf("its input has no columns to write: declare them on the source, or set raw: true")
	case manyRows && (perRow || in.retracts):
		report.at("format").errorf("an arrow record holds many rows, so it has no key, headers, timestamp or tombstones: use another format")
	case in.retracts && !slices.Equal(sortedUnion(key), sortedUnion(in.updateKey)):
		report.at("key").errorf("its input has tombstones, which would delete the wrong key: use key: [%s]", strings.Join(in.updateKey, ", "))
	case len(key) == 0 && !s.KeyFormat.IsZero():
		report.at("key_format").errorf("key_format needs a key, as in key: [id]")
	case len(s.timestamp) == 1 && s.timestamp[0].Type.Kind != columnar.Timestamp && !isUntyped(s.timestamp[0]):
		report.at("timestamp").errorf("%q is %s, and a record's timestamp needs a timestamp", s.Timestamp, s.timestamp[0].Type)
	}
	if report.count() == before && !s.Raw {
		s.resolveFormats(in.columns, report)
	}
	return edge{}
}

func (s *Sink) resolveFormats(columns columnar.Schema, report reporter) {
	if isBare := s.Format.Type == codec.String || s.Format.Type == codec.Bytes; isBare && len(columns) > 1 {
		elsewhere := slices.Concat(s.key, s.headers, s.timestamp)
		if rest := slices.DeleteFunc(slices.Clone(columns), func(f columnar.Field) bool { return elsewhere.Index(f.Name) >= 0 }); len(rest) > 0 {
			columns = rest
		}
	}
	r := &s.resolved
	if r.Value = r.resolve(s.Format, codec.Part{Topic: s.Topic, Columns: columns, Written: true}, report); len(s.key) > 0 {
		r.Key = r.resolve(s.KeyFormat, codec.Part{Topic: s.Topic, IsKey: true, Columns: s.key, Written: true}, report)
	}
}

func (s *Sink) needs(*node, names) names {
	if s.Raw {
		return nil
	}
	return names{}.with(slices.Concat(s.resolved.Value.Columns, s.key, s.headers, s.timestamp).Names()...)
}

func (s *Sink) open(at *site) (_ operator, err error) {
	w := writer{site: at, topic: s.Topic, limits: at.partition.env.Limits[s.Topic]}
	if s.Raw {
		return &rawSinkOperator{w}, nil
	}
	in, format := at.inputSchema(), s.resolved.Value
	values, err := format.NewWriter()
	if err != nil {
		return nil, err
	}
	if format.HasManyRows() {
		return &batchSinkOperator{writer: w, values: values, value: newView(in, format.Columns), held: newRows(format.Columns)}, nil
	}
	op := &sinkOperator{
		writer: w, values: values, updateKey: at.inputs[0].out.updateKey,
		value: newView(in, format.Columns), key: newView(in, s.key), headers: newView(in, s.headers), timestamp: newView(in, s.timestamp),
	}
	op.hasOwnKey = !slices.Equal(sortedUnion(s.key.Names()), sortedUnion(op.updateKey))
	if s.resolved.Key != nil {
		op.keys, err = s.resolved.Key.NewWriter()
	}
	return op, err
}

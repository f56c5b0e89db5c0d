package dataflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/jsoncodec"
	"github.com/varve-stream/varve/internal/record"
)

// Sink writes rows to a topic as JSON, or copies their source records when Raw is set.
type Sink struct {
	Topic string
	Key   []string
	Raw   bool

	keySchema columnar.Schema
}

func (*Sink) kind() string { return "sink" }

func (s *Sink) describe(inputs []edge, report reporter) edge {
	in, key := inputs[0], s.Key
	if s.Topic == "" {
		report.errorf("a sink needs a topic, as in topic: totals")
	} else {
		checkTopicName(s.Topic, report.at("topic"))
	}
	if len(key) == 0 {
		key = in.updateKey
	}
	s.keySchema = in.fields(key, report.at("key"))
	switch {
	case s.Raw && !in.original:
		report.at("raw").errorf("raw copies source records, and these rows no longer stand for any: remove raw")
	case s.Raw && len(key) > 0:
		report.at("key").errorf("raw keeps each record's own key: remove key or raw")
	case !s.Raw && len(in.columns) == 0:
		report.errorf("its input has no columns to write: declare them on the source, or set raw: true")
	case in.retracts && !slices.Equal(sortedUnion(key), sortedUnion(in.updateKey)):
		report.at("key").errorf("its input has tombstones, which would delete the wrong key: use key: [%s]", strings.Join(in.updateKey, ", "))
	}
	return edge{}
}

func (s *Sink) needs(n *node, _ names) names {
	if s.Raw {
		return nil
	}
	return names{}.with(n.inputs[0].out.columns.Names()...).with(s.keySchema.Names()...)
}

func (s *Sink) open(at *site) (operator, error) {
	w := writer{site: at, topic: s.Topic, limit: at.partition.env.sizeLimit(s.Topic)}
	if s.Raw {
		return &rawSinkOperator{w}, nil
	}
	columns := at.inputs[0].out.columns
	return &sinkOperator{
		writer: w, encoder: jsoncodec.NewEncoder(columns), keyText: []byte{},
		value: newView(at.inputSchema(), columns), key: newView(at.inputSchema(), s.keySchema),
	}, nil
}

type writer struct {
	*site
	topic string
	limit int
}

// write buffers the record for a row. One that its topic would refuse is a bad record.
func (w *writer) write(in *rows, row int, r record.Out) error {
	if size := sizeOf(r); size > w.limit {
		return w.reject(in, []columnar.RowError{{Row: row, Err: fmt.Errorf(
			"the output for key %q takes %d bytes, and max.message.bytes of topic %q is %d", shorten(string(r.Key), 100), size, w.topic, w.limit)}})
	}
	r.Topic = w.topic
	w.partition.output.counts.Written++
	w.counted.Out++
	w.partition.output.add(r)
	return nil
}

type sinkOperator struct {
	writer
	encoder            *jsoncodec.Encoder
	value, key         *view
	valueText, keyText []byte
}

func (s *sinkOperator) push(_ int, in *rows) error {
	value, key := s.value.of(in).Columns, s.key.of(in).Columns
	for row := range in.Rows {
		r := record.Out{Partition: s.partition.env.Partition}
		if len(key) > 0 {
			var isNull bool
			if s.keyText, isNull = jsoncodec.AppendKey(s.keyText[:0], key, row); !isNull {
				r.Key = s.keyText
			}
			r.Partition = record.ByKey
		}
		if !in.isDeleted(row) {
			s.valueText = s.encoder.AppendRow(s.valueText[:0], value, row)
			r.Value = s.valueText
		}
		if err := s.write(in, row, r); err != nil {
			return err
		}
	}
	return nil
}

type rawSinkOperator struct{ writer }

func (s *rawSinkOperator) push(_ int, in *rows) error {
	p := s.partition
	for row, i := range in.origin {
		r := &p.records[i]
		copied := record.Out{Partition: p.env.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers, TimestampMs: max(0, r.TimestampMs)}
		if err := s.write(in, row, copied); err != nil {
			return err
		}
	}
	return nil
}

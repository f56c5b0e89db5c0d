package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// printedRecord is a Kafka record as JSON. A base64 field is there only when what stands beside it is not the exact bytes.
type printedRecord struct {
	Topic     string    `json:"topic"`
	Partition *int32    `json:"partition,omitempty"`
	Offset    *int64    `json:"offset,omitempty"`
	Timestamp time.Time `json:"timestamp,omitzero"`
	// UndoneBy is the timeline whose restore took it back.
	UndoneBy int64 `json:"undone_by_timeline,omitempty"`
	// Reason is why a record was set aside, and Undecoded why its format could not read it.
	Reason      string          `json:"reason,omitempty"`
	Undecoded   string          `json:"undecoded,omitempty"`
	Key         any             `json:"key"`
	KeyBase64   []byte          `json:"key_base64,omitempty"`
	Value       any             `json:"value"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
	Headers     []printedHeader `json:"headers,omitempty"`
}

type printedHeader struct {
	Key         string `json:"key"`
	Value       any    `json:"value"`
	ValueBase64 []byte `json:"value_base64,omitempty"`
}

// describer decodes the records of a job's topics.
type describer struct {
	plan     *plan.Plan
	nodes    []plan.NodeInfo
	printers map[*codec.Format]*codec.Printer
}

func newDescriber(plan *plan.Plan) describer {
	return describer{plan, plan.Nodes(), map[*codec.Format]*codec.Printer{}}
}

func (d describer) describe(ctx context.Context, record *kgo.Record) printedRecord {
	printed, topic := printedRecord{Topic: record.Topic}, record.Topic
	isAside := d.plan.FormatsOf(topic).Value == nil
	for _, header := range record.Headers {
		text, exact := asText(header.Value)
		printed.Headers = append(printed.Headers, printedHeader{header.Key, text, exact})
		switch {
		case !isAside:
		case header.Key == "varve-topic":
			topic = string(header.Value)
		case header.Key == "varve-error" || header.Key == "varve-reason":
			printed.Reason = string(header.Value)
		}
	}
	var key, value []byte
	var keyErr, valueErr error
	// A topic of several types has a node for each, so the first that can read the value counts.
	for _, n := range d.nodes {
		if !slices.Contains(n.Topics, topic) {
			continue
		}
		value, valueErr = d.decode(ctx, n.Formats.Value, topic, record, record.Value)
		key, keyErr = d.decode(ctx, n.Formats.Key, topic, record, record.Key)
		if valueErr == nil || codec.IsUnavailable(valueErr) {
			break
		}
	}
	if slices.Contains(d.plan.Repartitions, record.Topic) {
		value, valueErr = exchange.DescribeMessage(record.Value)
	}
	if err := cmp.Or(keyErr, valueErr); err != nil && !isAside {
		printed.Undecoded = err.Error()
	}
	printed.Key, printed.KeyBase64 = show(record.Key, key)
	printed.Value, printed.ValueBase64 = show(record.Value, value)
	if value == nil && isOneLineOfJSON(record.Value) {
		printed.Value = json.RawMessage(record.Value)
	}
	return printed
}

// decode returns nil for data that needs no decoding.
func (d describer) decode(ctx context.Context, format *codec.Format, topic string, record *kgo.Record, data []byte) (_ []byte, err error) {
	printer, known := d.printers[format]
	if !known {
		if printer, err = format.NewPrinter(); err != nil {
			return nil, err
		}
		d.printers[format] = printer
	}
	if printer == nil || data == nil {
		return nil, nil
	}
	if err := format.Check(); err != nil {
		return nil, err
	}
	decoded, err := printer.PrintRecord(ctx, topic, codec.HeadersOf(record.Headers), data)
	return slices.Clone(decoded), err
}

func show(data, decoded []byte) (shown any, exact []byte) {
	switch {
	case decoded == nil:
		return asText(data)
	case isOneLineOfJSON(decoded):
		return json.RawMessage(decoded), data
	}
	return string(decoded), data
}

func asText(data []byte) (text any, exact []byte) {
	switch {
	case data == nil:
		return nil, nil
	case utf8.Valid(data):
		return string(data), nil
	}
	return string(data), data
}

// isOneLineOfJSON takes only objects and arrays, so that a bare null is never mistaken for a tombstone.
func isOneLineOfJSON(value []byte) bool {
	value = bytes.TrimLeft(value, " \t")
	return len(value) > 0 && (value[0] == '{' || value[0] == '[') &&
		!bytes.ContainsAny(value, "\r\n") && utf8.Valid(value) && json.Valid(value)
}

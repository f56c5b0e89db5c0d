package cli

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// printedRecord is a Kafka record as JSON. A base64 field is there only when the text beside it is lossy.
type printedRecord struct {
	Topic       string          `json:"topic"`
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

func describeRecord(record *kgo.Record) printedRecord {
	printed := printedRecord{Topic: record.Topic}
	printed.Key, printed.KeyBase64 = asText(record.Key)
	if isOneLineOfJSON(record.Value) {
		printed.Value = json.RawMessage(record.Value)
	} else {
		printed.Value, printed.ValueBase64 = asText(record.Value)
	}
	for _, header := range record.Headers {
		text, exact := asText(header.Value)
		printed.Headers = append(printed.Headers, printedHeader{header.Key, text, exact})
	}
	return printed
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

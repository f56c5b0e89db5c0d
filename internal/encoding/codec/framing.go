package codec

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/varve-stream/varve/internal/base/record"
)

// Confluent's framing is a zero and the schema's id in four bytes, or a one and its GUID in sixteen.
// For Protobuf the message's indexes follow. It stands before the data, or in a header.
const (
	idEnd   = 5
	guidEnd = 17

	// KeySchemaHeader holds the framing of a key that lacks it.
	KeySchemaHeader = "__key_schema_id"
	// ValueSchemaHeader holds the framing of a value that lacks it.
	ValueSchemaHeader = "__value_schema_id"
)

// nameSize returns how many of data's first bytes name a schema, or 0 if it lacks the look of Confluent's framing.
func nameSize(data []byte) int {
	switch {
	case len(data) >= idEnd && data[0] == 0:
		return idEnd
	case len(data) >= guidEnd && data[0] == 1:
		return guidEnd
	}
	return 0
}

// schemaID reads a frame, whose nameSize is not 0.
func schemaID(frame []byte) SchemaID {
	if frame[0] == 0 {
		return SchemaID{Number: int(int32(binary.BigEndian.Uint32(frame[1:])))}
	}
	return SchemaID{GUID: fmt.Sprintf("%x-%x-%x-%x-%x", frame[1:5], frame[5:7], frame[7:9], frame[9:11], frame[11:guidEnd])}
}

func (p *Part) schemaHeader() string {
	if p.IsKey {
		return KeySchemaHeader
	}
	return ValueSchemaHeader
}

// frameIn returns the part's framing among headers, or nil. The last counts, as it does for Confluent's Java deserializers.
func (p *Part) frameIn(headers []record.Header) []byte {
	for i := len(headers) - 1; i >= 0; i-- {
		if headers[i].Key == p.schemaHeader() {
			return headers[i].Value
		}
	}
	return nil
}

// HeadersOf converts a Kafka client's headers.
func HeadersOf[H ~struct {
	Key   string
	Value []byte
}](from []H) (headers []record.Header) {
	for _, h := range from {
		headers = append(headers, record.Header(h))
	}
	return headers
}

func appendFrame(dst []byte, id int, indexes []int) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, 0), uint32(id))
	switch {
	case indexes == nil:
		return dst
	case len(indexes) == 1 && indexes[0] == 0:
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(indexes)))
	for _, index := range indexes {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

var errIndexes = errors.New("its framing has no valid message indexes")

// frameOf returns the framing that data starts with. It adds any message indexes to indexes.
func (f *Format) frameOf(data []byte, indexes []int) (frame []byte, _ []int, err error) {
	end := nameSize(data)
	if end == 0 {
		return nil, nil, fmt.Errorf("it lacks Confluent's framing, a zero byte and a schema id: it starts with %q", data[:min(len(data), 16)])
	}
	if f.language.RegistryType != "PROTOBUF" {
		return data[:end], indexes, nil
	}
	count, size := binary.Varint(data[end:])
	if size <= 0 || count < 0 || count > MaxDepth {
		return nil, nil, errIndexes
	}
	if count == 0 {
		indexes = append(indexes, 0)
	}
	end += size
	for range count {
		index, size := binary.Varint(data[end:])
		if size <= 0 || index < 0 || index > MaxColumns {
			return nil, nil, errIndexes
		}
		indexes, end = append(indexes, int(index)), end+size
	}
	return data[:end], indexes, nil
}

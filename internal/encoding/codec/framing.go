package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Confluent's framing is a zero, the schema's id in four bytes, and for Protobuf the message's indexes.
const idEnd = 5

// framedID returns the schema id that data starts with, if it has the look of Confluent's framing.
func framedID(data []byte) (id int, ok bool) {
	if len(data) < idEnd || data[0] != 0 {
		return 0, false
	}
	return int(int32(binary.BigEndian.Uint32(data[1:]))), true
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
	if _, ok := framedID(data); !ok {
		return nil, nil, fmt.Errorf("it lacks Confluent's framing, a zero byte and a schema id: it starts with %q", data[:min(len(data), 16)])
	}
	if f.language.RegistryType != "PROTOBUF" {
		return data[:idEnd], indexes, nil
	}
	count, size := binary.Varint(data[idEnd:])
	if size <= 0 || count < 0 || count > MaxDepth {
		return nil, nil, errIndexes
	}
	if count == 0 {
		indexes = append(indexes, 0)
	}
	end := idEnd + size
	for range count {
		index, size := binary.Varint(data[end:])
		if size <= 0 || index < 0 || index > MaxColumns {
			return nil, nil, errIndexes
		}
		indexes, end = append(indexes, int(index)), end+size
	}
	return data[:end], indexes, nil
}

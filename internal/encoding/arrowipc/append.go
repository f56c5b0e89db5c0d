package arrowipc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/varve-stream/varve/columnar"
)

// Generous guesses at the metadata and padding of a stream and of each array.
const (
	streamOverheadBytes = 512
	arrayOverheadBytes  = 384
)

// Append writes b to the end of dst, as one uncompressed stream. On an error it returns dst as it was.
func Append(dst []byte, b *columnar.Batch) (stream []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			stream, err = dst, fmt.Errorf("write Arrow stream: %v", cause)
		}
	}()
	if slices.ContainsFunc(b.Columns, roundsTimes) {
		return dst, ErrTimesTooWide
	}
	record := b.Record()
	size := streamOverheadBytes
	for _, column := range record.Columns() {
		size += storedBytes(column.Data())
	}
	out := bytes.NewBuffer(dst)
	out.Grow(size)
	writer := ipc.NewWriter(out, ipc.WithSchema(record.Schema()))
	if err := errors.Join(writer.Write(record), writer.Close()); err != nil {
		return dst, fmt.Errorf("write Arrow stream: %w", err)
	}
	return out.Bytes(), nil
}

// AppendStored is Append for a stream that only Read takes. It holds any times.
func AppendStored(dst []byte, b *columnar.Batch) ([]byte, error) {
	return Append(dst, withReplaced(b, split))
}

func storedBytes(data arrow.ArrayData) int {
	size := arrayOverheadBytes
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			size += buffer.Len()
		}
	}
	for _, child := range data.Children() {
		size += storedBytes(child)
	}
	return size
}

// Package arrowipc stores a batch as one uncompressed Arrow IPC stream.
package arrowipc

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/varve-stream/varve/columnar"
)

// Generous guesses at the metadata and padding of a stream and of each array.
const (
	streamOverheadBytes = 512
	arrayOverheadBytes  = 384
)

// Append writes b to the end of dst. On an error it returns dst as it was.
func Append(dst []byte, b *columnar.Batch) (stream []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			stream, err = dst, fmt.Errorf("write Arrow stream: %v", cause)
		}
	}()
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

// Read returns the rows of the stream that fills data, in memory of their own.
// It checks framing, buffer sizes and offsets, but Arrow trusts the counts in a
// stream's metadata: verify a checksum first.
func Read(data []byte) (batch *columnar.Batch, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed: %v", cause)
		}
		if err != nil {
			batch, err = nil, fmt.Errorf("read Arrow stream: %w", err)
		}
	}()
	allocator := boundedAllocator{Allocator: memory.NewGoAllocator(), maxBytes: len(data) + bufferPaddingBytes}
	reader, err := ipc.NewReaderFromMessageReader(&messages{rest: data}, ipc.WithAllocator(allocator))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	for reader.Next() {
		// The reader has copied each buffer out of data, so no second copy is needed.
		next, err := columnar.AdoptRecord(reader.Record())
		if err != nil {
			return nil, err
		}
		batch = concatenate(batch, next)
	}
	if batch == nil && reader.Err() == nil {
		return nil, errors.New("it holds no record batch")
	}
	return batch, reader.Err()
}

func concatenate(batch, next *columnar.Batch) *columnar.Batch {
	if batch == nil {
		return next
	}
	for i, column := range batch.Columns {
		column.AppendRange(next.Columns[i], 0, next.Rows)
	}
	batch.Rows += next.Rows
	return batch
}

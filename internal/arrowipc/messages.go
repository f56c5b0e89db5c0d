package arrowipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

const (
	// Each message starts with the continuation marker and its metadata's length.
	prefixBytes  = 8
	continuation = 0xFFFFFFFF
	// bufferPaddingBytes is the most by which Arrow rounds a buffer up.
	bufferPaddingBytes = 64
)

var errCutShort = errors.New("it is cut short")

// messages splits a stream in place. Arrow's own splitter copies every body,
// allocates whatever a length says, and takes some truncations for the end.
type messages struct{ rest []byte }

// Message returns the next message, or io.EOF at the stream's end marker.
func (m *messages) Message() (*ipc.Message, error) {
	prefix, err := m.take(prefixBytes)
	if err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(prefix.Bytes()) != continuation {
		return nil, errors.New("a message does not start with Arrow's marker")
	}
	metadata, err := m.take(int64(binary.LittleEndian.Uint32(prefix.Bytes()[4:])))
	switch {
	case err != nil:
		return nil, err
	case metadata.Len() == 0 && len(m.rest) > 0:
		return nil, fmt.Errorf("%d bytes follow its end", len(m.rest))
	case metadata.Len() == 0:
		return nil, io.EOF
	}
	body, err := m.take(ipc.NewMessage(metadata, memory.NewBufferBytes(nil)).BodyLen())
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(metadata, body), nil
}

// Retain does nothing: the garbage collector owns the memory.
func (*messages) Retain() {}

// Release does nothing: the garbage collector owns the memory.
func (*messages) Release() {}

func (m *messages) take(size int64) (*memory.Buffer, error) {
	if size < 0 || size > int64(len(m.rest)) {
		return nil, errCutShort
	}
	taken := m.rest[:size:size]
	m.rest = m.rest[size:]
	return memory.NewBufferBytes(taken), nil
}

// boundedAllocator turns a false buffer length into a panic, which Read
// recovers. Running out of memory could not be recovered.
type boundedAllocator struct {
	memory.Allocator
	maxBytes int
}

// Allocate returns size bytes, if the stream is long enough to fill them.
func (a boundedAllocator) Allocate(size int) []byte {
	if size > a.maxBytes {
		panic(fmt.Sprintf("a buffer of %d bytes is longer than the stream", size))
	}
	return a.Allocator.Allocate(size)
}

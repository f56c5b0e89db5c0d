package tablefile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Where the fields of a stream's message are, in its flatbuffer vtable.
const messageType, messageHeader, messageBodyLength = 6, 8, 10

func readArrowStream(file *os.File, t *table) error {
	var from *ipc.Reader
	err := safely(func() (err error) {
		if err = checkFraming(file); err == nil {
			from, err = ipc.NewReader(bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64)),
				ipc.WithAllocator(boundedAllocator{memory.NewGoAllocator()}))
		}
		return err
	})
	if err != nil {
		return damaged(err)
	}
	return t.addRecords(from.Schema(), func() (arrow.Record, error) {
		if !from.Next() {
			return nil, from.Err()
		}
		return from.Record(), nil
	})
}

// checkFraming walks a stream's messages, since Arrow trusts their lengths and
// takes some truncations for the end. It panics on an offset that leads out of a message.
func checkFraming(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	errCut := errors.New("a message runs past the end of the stream")
	for at, prefix := int64(0), make([]byte, 8); at < info.Size(); {
		if _, err := file.ReadAt(prefix, at); err != nil || binary.LittleEndian.Uint32(prefix) != math.MaxUint32 {
			return errCut
		}
		size := int64(binary.LittleEndian.Uint32(prefix[4:]))
		at += int64(len(prefix))
		if size == 0 && at < info.Size() {
			return errors.New("more follows the end of the stream")
		} else if size == 0 {
			return nil
		} else if size > min(info.Size()-at, maxBufferBytes) {
			return errCut
		}
		header := make([]byte, size)
		if _, err := file.ReadAt(header, at); err != nil {
			return err
		}
		message := flatbuffers.Table{Bytes: header, Pos: flatbuffers.GetUOffsetT(header)}
		if ipc.MessageType(message.GetByteSlot(messageType, 0)) == ipc.MessageSchema {
			if err := checkSchema(header, messageHeader); err != nil {
				return err
			}
		}
		body := message.GetInt64Slot(messageBodyLength, 0)
		if body < 0 || body > info.Size()-at-size {
			return errCut
		}
		at += size + body
	}
	return nil
}

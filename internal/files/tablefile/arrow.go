package tablefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

const (
	// maxBufferBytes bounds one Parquet page or Arrow record batch.
	maxBufferBytes = 1 << 30
	// maxFooterDepth bounds how deeply an Arrow file's types nest.
	maxFooterDepth = 128
)

// Where the fields of an Arrow footer's tables are, in their flatbuffer vtables.
const (
	footerSchema                 = 6
	schemaFields, schemaMetadata = 6, 8
	fieldChildren, fieldMetadata = 14, 16
)

func readArrow(file *os.File, t *table) error {
	var from *ipc.FileReader
	err := safely(func() (err error) {
		if err = checkFooter(file); err == nil {
			from, err = ipc.NewFileReader(file, ipc.WithAllocator(boundedAllocator{memory.NewGoAllocator()}))
		}
		return err
	})
	if err != nil {
		return damaged(err)
	}
	defer from.Close()
	read := 0
	return t.addRecords(from.Schema(), func() (arrow.Record, error) {
		if read == from.NumRecords() {
			return nil, nil
		}
		read++
		return from.Record(read - 1)
	})
}

// addRecords calls next until it has no record.
func (t *table) addRecords(schema *arrow.Schema, next func() (arrow.Record, error)) error {
	positions, err := t.bind(schema.Fields())
	for err == nil {
		var record arrow.Record
		if err := safely(func() (err error) { record, err = next(); return err }); err != nil {
			return damaged(err)
		} else if record == nil {
			return nil
		}
		err = t.addArrays(record.Columns(), positions, int(record.NumRows()))
	}
	return err
}

func damaged(err error) error {
	return fmt.Errorf("the file is damaged, cut short, or not in a supported form of its format: %w", err)
}

// checkFooter bounds the counts in a file's schema, for which Arrow allocates
// without looking. It panics on an offset that leads out of the footer.
func checkFooter(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	tail := make([]byte, 4+len(ipc.Magic))
	end := info.Size() - int64(len(tail))
	if _, err := file.ReadAt(tail, max(end, 0)); err != nil || string(tail[4:]) != string(ipc.Magic) {
		return errors.New("it does not end as an Arrow IPC file (Feather v2) does")
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	if size > min(end, maxBufferBytes) {
		return errors.New("its footer is too long")
	}
	footer := make([]byte, size)
	if _, err := file.ReadAt(footer, end-size); err != nil {
		return err
	}
	return checkSchema(footer, footerSchema)
}

// checkSchema checks the schema in a slot of a footer, or of a stream's message.
func checkSchema(footer []byte, slot flatbuffers.VOffsetT) error {
	room := len(footer) / flatbuffers.SizeUOffsetT
	var fits func(at, children, metadata flatbuffers.UOffsetT, depth int) bool
	fits = func(at, children, metadata flatbuffers.UOffsetT, depth int) bool {
		node := flatbuffers.Table{Bytes: footer, Pos: at}
		vector := func(slot flatbuffers.UOffsetT) (start flatbuffers.UOffsetT, count int) {
			if offset := flatbuffers.UOffsetT(node.Offset(flatbuffers.VOffsetT(slot))); offset != 0 {
				return node.Vector(offset), node.VectorLen(offset)
			}
			return 0, 0
		}
		_, pairs := vector(metadata)
		start, count := vector(children)
		room -= pairs + count
		ok := room >= 0 && depth < maxFooterDepth
		for i := 0; ok && i < count; i++ {
			ok = fits(node.Indirect(start+flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT)), fieldChildren, fieldMetadata, depth+1)
		}
		return ok
	}
	root := flatbuffers.Table{Bytes: footer, Pos: flatbuffers.GetUOffsetT(footer)}
	if !fits(root.Indirect(root.Pos+flatbuffers.UOffsetT(root.Offset(slot))), schemaFields, schemaMetadata, 0) {
		return errors.New("its schema is larger than its footer")
	}
	return nil
}

// boundedAllocator turns a false length into a panic, which can be recovered.
// Running out of memory could not be.
type boundedAllocator struct{ memory.Allocator }

// Allocate returns size bytes, if that is within the bound.
func (a boundedAllocator) Allocate(size int) []byte { return a.Allocator.Allocate(bounded(size)) }

// Reallocate grows b to size bytes, if that is within the bound.
func (a boundedAllocator) Reallocate(size int, b []byte) []byte {
	return a.Allocator.Reallocate(bounded(size), b)
}

func bounded(size int) int {
	if size > maxBufferBytes {
		panic(fmt.Sprintf("one part of it needs %d bytes, and the limit is 1 GiB", size))
	}
	return size
}

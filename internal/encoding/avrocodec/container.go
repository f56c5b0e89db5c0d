package avrocodec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

const (
	containerMagic = "Obj\x01"
	syncBytes      = 16
	// A batch is handed over at this many rows, or when its slots and bytes add up to maxBatchWeight.
	maxBatchRows   = 8192
	maxBatchWeight = 8 << 20
)

// ReadContainer reads an object container file into batches that have the columns of
// its schema. It calls each at least once, perhaps with no rows, and reuses the batch.
func ReadContainer(r io.Reader, each func(*columnar.Batch) error) error {
	file := container{in: bufio.NewReader(r)}
	defer file.decompressor.close()
	s, err := file.readHeader()
	if err != nil {
		return fmt.Errorf("the Avro file's header: %w", cutShort(err))
	}
	columns, err := s.Columns()
	if err != nil {
		return err
	}
	d, err := s.newDecoder(nil, columns)
	if err != nil {
		return err
	}
	batch, width := columnar.NewBatch(columns), cell.Width(columnar.Type{Kind: columnar.Struct, Fields: columns})
	rows, weight := 0, 0
	for block := 1; ; block++ {
		if _, err := file.in.Peek(1); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("block %d of the Avro file: %w", block, err)
		}
		count, data, err := file.readBlock()
		if err != nil {
			return fmt.Errorf("block %d of the Avro file: %w", block, cutShort(err))
		}
		for range count {
			if batch.Rows == maxBatchRows || weight > maxBatchWeight {
				if err := each(batch); err != nil {
					return err
				}
				batch.Truncate(0)
				weight = 0
			}
			rows++
			used, err := d.decodePrefix(data, batch)
			if err != nil {
				return fmt.Errorf("record %d of the Avro file: %w", rows, err)
			}
			batch.Rows++
			data, weight = data[used:], weight+width+used+d.cursor.values+d.cursor.expanded
		}
		if len(data) > 0 {
			return fmt.Errorf("block %d of the Avro file has %d bytes after its records", block, len(data))
		}
	}
	return each(batch)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is cut short: %w", io.ErrUnexpectedEOF)
	}
	return err
}

type container struct {
	in           *bufio.Reader
	sync         [syncBytes]byte
	buffer       bytes.Buffer
	decompressor decompressor
	// maxRecords bounds a block, whose records may take no bytes.
	maxRecords int64
}

func (f *container) readHeader() (*schema, error) {
	var magic [len(containerMagic)]byte
	if _, err := io.ReadFull(f.in, magic[:]); err != nil {
		return nil, err
	}
	if string(magic[:]) != containerMagic {
		return nil, errors.New("this is not an Avro object container file")
	}
	metadata, err := f.readMetadata()
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(f.in, f.sync[:]); err != nil {
		return nil, err
	}
	if err := f.decompressor.open(metadata["avro.codec"]); err != nil {
		return nil, err
	}
	s, err := parseSchema(codec.Document{Text: metadata["avro.schema"]})
	f.maxRecords = codec.MaxRecordBytes
	if err == nil && s.root.empty {
		f.maxRecords = cell.MaxPerRecord
	}
	return s, err
}

// readMetadata keeps only the entries that say how to read the file.
func (f *container) readMetadata() (map[string]string, error) {
	metadata := map[string]string{"avro.codec": "null", "avro.schema": ""}
	for {
		count, err := binary.ReadVarint(f.in)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(f.in)
		}
		if err != nil || count == 0 {
			return metadata, err
		}
		for range uint64(count) {
			key, err := f.readSized()
			if err != nil {
				return nil, err
			}
			name := string(key)
			value, err := f.readSized()
			if err != nil {
				return nil, err
			}
			if _, wanted := metadata[name]; wanted {
				metadata[name] = string(value)
			}
		}
	}
}

// readSized returns bytes that last until the next call. Memory grows only as they arrive.
func (f *container) readSized() ([]byte, error) {
	size, err := binary.ReadVarint(f.in)
	if err != nil {
		return nil, err
	}
	if size < 0 {
		return nil, fmt.Errorf("invalid length %d", size)
	}
	if size > codec.MaxRecordBytes {
		return nil, errBlockTooLarge
	}
	f.buffer.Reset()
	_, err = io.CopyN(&f.buffer, f.in, size)
	return f.buffer.Bytes(), err
}

func (f *container) readBlock() (count int64, data []byte, err error) {
	if count, err = binary.ReadVarint(f.in); err != nil {
		return 0, nil, err
	}
	if count < 0 || count > f.maxRecords {
		return 0, nil, fmt.Errorf("invalid count of %d records", count)
	}
	if data, err = f.readSized(); err != nil {
		return 0, nil, err
	}
	var sync [syncBytes]byte
	if _, err := io.ReadFull(f.in, sync[:]); err != nil {
		return 0, nil, err
	}
	if sync != f.sync {
		return 0, nil, errors.New("its sync marker is wrong: the file is damaged")
	}
	data, err = f.decompressor.expand(data)
	return count, data, err
}

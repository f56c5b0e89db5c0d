package avrocodec

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// step reads one value and adds it to c. After an error c must be truncated.
type step func(r *cursor, c *columnar.Column)

type decoder struct {
	cursor cursor
	read   step
	width  int
	// row shows a batch's columns as the fields of a struct.
	row columnar.Column
	// sized holds an unsized record behind the length that it lacks.
	unsized bool
	sized   []byte
}

func (s *schema) NewDecoder(reader codec.Schema, columns columnar.Schema) (codec.Decoder, error) {
	d, err := s.newDecoder(reader, columns)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (s *schema) newDecoder(reader codec.Schema, columns columnar.Schema) (*decoder, error) {
	wanted, isAvro := reader.(*schema)
	if reader == nil {
		wanted = s
	} else if !isAvro {
		return nil, errors.New("the record is Avro, but the schema to read it with is not")
	}
	written := s.root
	if wanted.root.kind != kindRecord {
		written = recordOf(wanted.column, written)
	}
	p := resolver{missingIsNull: reader == nil}
	read, err := p.value(written, wanted.row(), columnar.Type{Kind: columnar.Struct, Fields: columns}, "")
	if p.work > maxPlanWork {
		return nil, errPlanTooLarge
	}
	if s.union != nil {
		read = s.onlyPicked(read)
	}
	return &decoder{read: read, width: len(columns), unsized: s.unsized}, err
}

func (d *decoder) Decode(value []byte, into *columnar.Batch) error {
	if d.unsized {
		d.sized = appendSized(d.sized[:0], value)
		value = d.sized
	}
	used, err := d.decodePrefix(value, into)
	if err == nil && used < len(value) {
		err = fmt.Errorf("%d bytes follow the Avro record: it may have been written with another schema", len(value)-used)
	}
	return cell.EndRow(into, d.width, err)
}

// decodePrefix adds the record that data starts with, and does not count it. An error leaves part of a row behind.
func (d *decoder) decodePrefix(data []byte, into *columnar.Batch) (used int, err error) {
	r := &d.cursor
	*r = cursor{data: data}
	d.row.Children = into.Columns
	d.read(r, &d.row)
	r.data = nil // Keeping a record would pin its whole fetch.
	return r.pos, r.err
}

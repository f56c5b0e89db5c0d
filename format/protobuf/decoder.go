package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// maxGroupDepth is the nesting that Protobuf's own parsers allow.
const maxGroupDepth = 100

var (
	errTruncated = errors.New("invalid Protobuf: a value is cut short or too long")
	errTag       = errors.New("invalid Protobuf: not a field's tag")
	errGroups    = fmt.Errorf("invalid Protobuf: groups nest more than %d deep", maxGroupDepth)
)

// decoder reads a message in two steps. Scan notes the last value of each single field, and adds
// the items of repeated ones to their columns. Finish then adds one row to every column. Scanning
// again before finishing is Protobuf's merge.
type decoder struct {
	root *message
	// values counts what the record's lists and maps have added.
	values int
	text   []byte
}

func (d *decoder) Decode(value []byte, into *columnar.Batch) error {
	d.values = 0
	err := d.scan(d.root, value, into.Columns)
	if err == nil {
		err = d.finish(d.root, into.Columns)
	}
	if err != nil {
		for _, s := range d.root.slots {
			s.forget()
		}
	}
	return cell.EndRow(into, len(d.root.slots), err)
}

func (s *slot) forget() {
	s.seen, s.bits, s.data = false, 0, nil
	if s.message != nil {
		for _, inner := range s.message.slots {
			inner.forget()
		}
	}
}

func (s *slot) blame(err error) error {
	if s == nil || err == nil {
		return err
	}
	return fmt.Errorf("column %q: %w", s.path, err)
}

func (d *decoder) scan(m *message, data []byte, columns []*columnar.Column) (err error) {
	for len(data) > 0 {
		tag, size := uint64(data[0]), 1
		if tag >= 0x80 {
			tag, size = protowire.ConsumeVarint(data)
		}
		if !validTag(tag, size) {
			return errTag
		}
		data = data[size:]
		s, wire := m.find(protowire.Number(tag>>3)), protowire.Type(tag&7)
		var bits uint64
		var body []byte
		switch short := len(data) > 0 && data[0] < 0x80; { // The common cases are spared a call.
		case wire == protowire.VarintType && short:
			bits, size = uint64(data[0]), 1
		case wire == protowire.VarintType:
			bits, size = protowire.ConsumeVarint(data)
		case wire == protowire.BytesType && short && int(data[0]) < len(data):
			size = 1 + int(data[0])
			body = data[1:size]
		case wire == protowire.Fixed64Type && len(data) >= 8:
			bits, size = binary.LittleEndian.Uint64(data), 8
		default:
			if bits, body, size, err = consume(tag, data, 0); err != nil {
				return s.blame(err)
			}
		}
		if size < 0 {
			return s.blame(errTruncated)
		}
		data = data[size:]
		switch {
		case s == nil:
		case wire != s.wire: // Unless it is packed, Protobuf takes it for an unknown field.
			if s.repeated && wire == protowire.BytesType && s.message == nil {
				err = d.appendPacked(s, body, columns[s.column].Children[0])
			}
		case s.repeated:
			s.bits, s.data = bits, body
			err = d.appendItem(s, columns[s.column].Children[0])
		case s.chosen == nil && s.message == nil:
			s.seen, s.bits, s.data = true, bits, body
		default:
			s.bits, s.data = bits, body
			err = d.merge(s, columns)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func validTag(tag uint64, size int) bool {
	return size > 0 && tag>>3 >= 1 && tag>>3 <= uint64(protowire.MaxValidNumber)
}

// consume reads the value that follows a tag.
func consume(tag uint64, data []byte, depth int) (bits uint64, body []byte, size int, err error) {
	switch protowire.Type(tag & 7) {
	case protowire.VarintType:
		bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var low uint32
		low, size = protowire.ConsumeFixed32(data)
		bits = uint64(low)
	case protowire.BytesType:
		body, size = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		body, size, err = consumeGroup(tag+1, data, depth+1)
	default:
		err = errTag
	}
	if size < 0 {
		err = errTruncated
	}
	return bits, body, size, err
}

func consumeGroup(endTag uint64, data []byte, depth int) (body []byte, size int, err error) {
	if depth > maxGroupDepth {
		return nil, 0, errGroups
	}
	for size < len(data) {
		tag, tagSize := protowire.ConsumeVarint(data[size:])
		if !validTag(tag, tagSize) {
			return nil, 0, errTag
		}
		if tag == endTag {
			return data[:size], size + tagSize, nil
		}
		_, _, valueSize, err := consume(tag, data[size+tagSize:], depth)
		if err != nil {
			return nil, 0, err
		}
		size += tagSize + valueSize
	}
	return nil, 0, errTruncated
}

// merge takes an occurrence of a single message or of a member of a oneof.
func (d *decoder) merge(s *slot, columns []*columnar.Column) error {
	if s.chosen != nil {
		if last := *s.chosen; last != nil && last != s && last.seen {
			if err := d.count(last); err != nil {
				return err
			}
			last.forget()
			columns[last.column].Truncate(columns[last.column].Len()) // Drops the items of its lists.
		}
		*s.chosen = s
	}
	s.seen = !s.unwanted
	if s.message == nil {
		return nil
	}
	return d.scan(s.message, s.data, columns[s.column].Children)
}

func (d *decoder) count(s *slot) error {
	d.values += s.width
	if d.values > cell.MaxPerRecord {
		return s.blame(cell.ErrTooMany)
	}
	return nil
}

func (d *decoder) appendPacked(s *slot, data []byte, items *columnar.Column) error {
	for len(data) > 0 {
		bits, _, size, err := consume(uint64(s.wire), data, 0)
		if err != nil {
			return s.blame(err)
		}
		s.bits, data = bits, data[size:]
		if err := d.appendItem(s, items); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) appendItem(s *slot, items *columnar.Column) error {
	err := d.count(s)
	if err == nil && s.message != nil {
		err = d.scan(s.message, s.data, items.Children)
	}
	if err != nil {
		return err
	}
	return d.appendValue(s, items)
}

// finish leaves every slot empty for the next message.
func (d *decoder) finish(m *message, columns []*columnar.Column) error {
	for i, s := range m.slots {
		switch c := columns[i]; {
		case s.isMap:
			s.entries.EndMap(c)
		case s.repeated:
			c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
		case s.nullable && !s.seen:
			c.AppendNull()
		case s.plain && s.wire == protowire.VarintType:
			c.Ints = append(c.Ints, s.integer())
		default:
			if err := d.appendValue(s, c); err != nil {
				return err
			}
		}
		s.seen, s.bits, s.data = false, 0, nil
	}
	return nil
}

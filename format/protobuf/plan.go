package protobuf

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// denseNumbers bounds the field numbers that are found by index rather than by hash.
const denseNumbers = 256

// message is the plan for one message, and what has been read of it so far.
type message struct {
	// slots has one for each column, in order, or for each part of a well-known message.
	slots  []*slot
	dense  []*slot
	sparse map[protowire.Number]*slot
}

// slot is the plan for one field, and its last value.
type slot struct {
	bits uint64
	data []byte
	seen bool

	kind               protoreflect.Kind
	wire               protowire.Type
	repeated, isMap    bool
	nullable, unwanted bool
	// plain says that the column's type holds every value of the kind.
	plain bool
	// column is the slot's place in its message, and width is cell.Width of one value.
	column, width int
	// chosen is shared by the members of a oneof, and points to the last that was read.
	chosen  **slot
	message *message
	meaning meaning
	names   map[int32][]byte
	path    string
	entries *cell.Entries
}

func (m *message) find(number protowire.Number) *slot {
	if int(number) < len(m.dense) {
		return m.dense[number]
	}
	if number < denseNumbers {
		return nil
	}
	return m.sparse[number]
}

func (m *message) listen(number protowire.Number, s *slot) {
	if number >= denseNumbers {
		m.sparse[number] = s
		return
	}
	m.dense = append(m.dense, make([]*slot, max(0, int(number)+1-len(m.dense)))...)
	m.dense[number] = s
}

func (s *schema) NewDecoder(reader codec.Schema, columns columnar.Schema) (codec.Decoder, error) {
	names := s
	if reader != nil {
		var ok bool
		if names, ok = reader.(*schema); !ok {
			return nil, errors.New("the record is Protobuf, and the reader's schema is not")
		}
	}
	root, err := planner{hasReader: reader != nil}.message(s.message, names.message, columns, "")
	if err != nil {
		return nil, err
	}
	return &decoder{root: root}, nil
}

type planner struct{ hasReader bool }

func (p planner) message(writer, reader protoreflect.MessageDescriptor, columns columnar.Schema, path string) (*message, error) {
	m := &message{sparse: map[protowire.Number]*slot{}}
	for i, column := range columns {
		path := codec.Join(path, column.Name)
		read := reader.Fields().ByName(protoreflect.Name(column.Name))
		if read == nil && p.hasReader {
			return nil, fmt.Errorf("column %q is not a field of %s: correct its name, or remove it from `columns`", path, reader.FullName())
		}
		if read == nil {
			m.slots = append(m.slots, &slot{nullable: true})
			continue
		}
		written := writer.Fields().ByNumber(read.Number())
		if written == nil {
			written = read
		}
		if m.find(read.Number()) != nil {
			return nil, fmt.Errorf("column %q is declared twice", path)
		}
		s, err := p.field(written, read, column.Type, path)
		if err != nil {
			return nil, err
		}
		s.column, s.nullable = i, written.HasPresence() && read.HasPresence() && !reader.IsMapEntry()
		m.slots = append(m.slots, s)
		m.listen(read.Number(), s)
	}
	for i := range writer.Oneofs().Len() {
		m.linkOneof(writer.Oneofs().Get(i).Fields())
	}
	return m, nil
}

// linkOneof listens to unwanted members too, since they displace wanted ones.
func (m *message) linkOneof(members protoreflect.FieldDescriptors) {
	if members.Len() == 1 {
		return
	}
	chosen := new(*slot)
	for i := range members.Len() {
		member := members.Get(i)
		if m.find(member.Number()) == nil {
			m.listen(member.Number(), &slot{wire: kinds[member.Kind()].wire, unwanted: true, path: string(member.Name())})
		}
		m.find(member.Number()).chosen = chosen
	}
}

func (p planner) field(written, read protoreflect.FieldDescriptor, declared columnar.Type, path string) (s *slot, err error) {
	kind, t := written.Kind(), declared
	if kinds[kind].family != kinds[read.Kind()].family || isRepeated(written) != isRepeated(read) || meaningOf(written) != meaningOf(read) {
		return nil, fmt.Errorf("column %q: field %d was written as %s, which cannot be read as %s", path, read.Number(), spell(written), spell(read))
	}
	mismatch := fmt.Errorf("column %q: cannot read %s as %s: declare another type", path, spell(written), declared)
	s = &slot{kind: kind, wire: kinds[kind].wire, repeated: isRepeated(written), isMap: read.IsMap(), path: path}
	if s.repeated {
		if t.Kind != columnar.List || t.IsMap() != s.isMap {
			return nil, mismatch
		}
		t = t.Fields[0].Type
	}
	if s.isMap {
		s.entries = new(cell.Entries)
	}
	s.width = cell.Width(t)
	if written.Message() != nil && t.Kind == columnar.Struct {
		s.message, err = p.message(written.Message(), read.Message(), t.Fields, path)
		return s, err
	}
	s.meaning = meaningOf(written)
	natural := scalarType(written).Kind
	switch {
	case s.meaning == wrapper:
		value, err := p.field(part(written, 0), part(read, 0), t, path)
		s.message = &message{slots: []*slot{value}, dense: []*slot{nil, value}}
		return s, err
	case s.meaning != ordinary:
		s.message = partsOf(written, path)
	case read.Enum() != nil && t.Kind == columnar.String:
		s.names = enumNames(read.Enum())
		return s, nil
	case kind == protoreflect.EnumKind:
		natural = columnar.Int32
	}
	if !converts(natural, t) {
		return nil, mismatch
	}
	s.plain = natural == t.Kind || natural == columnar.Int32 && t.Kind == columnar.Int64
	return s, nil
}

func partsOf(field protoreflect.FieldDescriptor, path string) *message {
	m := new(message)
	for i, kind := range wellKnown[knownName(field.Message())].fields {
		m.slots = append(m.slots, &slot{kind: kind, wire: kinds[kind].wire, path: path})
		m.listen(protowire.Number(i+1), m.slots[i])
	}
	return m
}

func enumNames(enum protoreflect.EnumDescriptor) map[int32][]byte {
	names := map[int32][]byte{}
	for i := enum.Values().Len() - 1; i >= 0; i-- { // The first of several aliases counts.
		value := enum.Values().Get(i)
		names[int32(value.Number())] = []byte(value.Name())
	}
	return names
}

// converts reports whether some values of one kind have an exact equal in a type.
func converts(from columnar.Kind, to columnar.Type) bool {
	switch from {
	case columnar.List, columnar.Struct:
		return false
	case columnar.String:
		return to.Kind != columnar.List && to.Kind != columnar.Struct
	case columnar.Bool, columnar.Bytes, columnar.Date, columnar.Timestamp:
		return slices.Contains([]columnar.Kind{from, columnar.String}, to.Kind)
	}
	return cell.TakesNumber(to)
}

package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

var errNullItem = errors.New("a list or map holds a null, which Protobuf cannot write")

// writeValue writes a value that is not null, without its tag or length.
type writeValue func(dst []byte, c *columnar.Column, row int) ([]byte, error)

// encoder writes the fields of one message.
type encoder struct{ fields []fieldEncoder }

type fieldEncoder struct {
	path                        string
	number                      protowire.Number
	wire                        protowire.Type
	repeated, packed, omitsZero bool
	// ifNull is the error for a field that cannot be left out.
	ifNull error
	// rivals are the earlier columns of the same oneof.
	rivals []int
	write  writeValue
}

func (s *schema) NewEncoder(columns columnar.Schema) (codec.Encoder, error) {
	e, err := newEncoder(s.message, columns, "")
	if err != nil {
		return nil, err
	}
	return e, nil
}

func newEncoder(message protoreflect.MessageDescriptor, columns columnar.Schema, path string) (*encoder, error) {
	e, oneofs := new(encoder), map[protoreflect.OneofDescriptor][]int{}
	for i, column := range columns {
		path := codec.Join(path, column.Name)
		field := message.Fields().ByName(protoreflect.Name(column.Name))
		if field == nil {
			return nil, fmt.Errorf("column %q is not a field of %s: `select` only the columns that it has", path, message.FullName())
		}
		f, err := newFieldEncoder(field, column.Type, path)
		if err != nil {
			return nil, err
		}
		if oneof := field.ContainingOneof(); oneof != nil {
			f.rivals, oneofs[oneof] = oneofs[oneof], append(oneofs[oneof], i)
		}
		e.fields = append(e.fields, f)
	}
	for i := range message.RequiredNumbers().Len() {
		if name := string(message.Fields().ByNumber(message.RequiredNumbers().Get(i)).Name()); columns.Index(name) < 0 {
			return nil, fmt.Errorf("%s requires the field %q: add a column of that name", message.FullName(), codec.Join(path, name))
		}
	}
	return e, nil
}

func newFieldEncoder(field protoreflect.FieldDescriptor, t columnar.Type, path string) (f fieldEncoder, err error) {
	f = fieldEncoder{path: path, number: field.Number(), wire: kinds[field.Kind()].wire, repeated: isRepeated(field), packed: field.IsPacked()}
	switch {
	case f.repeated && (t.Kind != columnar.List || t.IsMap() != field.IsMap()):
		return f, cannotWrite(field, t, path)
	case f.repeated:
		t = t.Fields[0].Type
	case field.ContainingMessage().IsMapEntry():
		f.ifNull = errNullItem
	case field.Cardinality() == protoreflect.Required:
		f.ifNull = errors.New("it is null, and the field is required")
	default:
		f.omitsZero = !field.HasPresence()
	}
	f.write, err = newWriter(field, t, path)
	return f, err
}

func cannotWrite(field protoreflect.FieldDescriptor, t columnar.Type, path string) error {
	return fmt.Errorf("column %q: cannot write %s as %s: convert the column, or change the field", path, t, spell(field))
}

func (e *encoder) AppendRow(dst []byte, columns []*columnar.Column, row int) (out []byte, err error) {
	out = dst
	for i := range e.fields {
		f, c := &e.fields[i], columns[i]
		if c.IsNull(row) {
			if f.ifNull != nil {
				return dst, inColumn(f.path, f.ifNull)
			}
			continue
		}
		for _, rival := range f.rivals {
			if !columns[rival].IsNull(row) {
				return dst, inColumn(f.path, fmt.Errorf("it shares a oneof with %q, so one must be null", e.fields[rival].path))
			}
		}
		if f.repeated {
			out, err = f.appendList(out, c, row)
		} else {
			out, err = f.appendField(out, c, row)
		}
		if err != nil {
			return dst, inColumn(f.path, err)
		}
	}
	return out, nil
}

// columnError marks an error that already names the innermost column.
type columnError struct{ error }

func inColumn(path string, err error) error {
	if errors.As(err, new(columnError)) {
		return err
	}
	return columnError{fmt.Errorf("column %q: %w", path, err)}
}

func (f *fieldEncoder) appendList(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
	items, first, end := c.Children[0], int(c.Offsets[row]), int(c.Offsets[row+1])
	write, packed := f.appendField, f.packed && first < end
	if packed {
		dst, write = append(protowire.AppendTag(dst, f.number, protowire.BytesType), 0), f.write
	}
	start := len(dst)
	for item := first; item < end; item++ {
		if items.IsNull(item) {
			return nil, errNullItem
		}
		if dst, err = write(dst, items, item); err != nil {
			return nil, err
		}
	}
	if packed {
		dst = setLength(dst, start)
	}
	return dst, nil
}

func (f *fieldEncoder) appendField(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
	before := len(dst)
	dst = protowire.AppendTag(dst, f.number, f.wire)
	afterTag := len(dst)
	if f.wire == protowire.BytesType {
		dst = append(dst, 0)
	}
	switch dst, err = f.write(dst, c, row); {
	case err != nil:
		return nil, err
	case f.wire == protowire.BytesType:
		dst = setLength(dst, afterTag+1)
	case f.wire == protowire.StartGroupType:
		dst = protowire.AppendTag(dst, f.number, protowire.EndGroupType)
	}
	if f.omitsZero && allZero(dst[afterTag:]) {
		return dst[:before], nil
	}
	return dst, nil
}

func allZero(value []byte) bool {
	for _, b := range value {
		if b != 0 {
			return false
		}
	}
	return true
}

// setLength writes the length of dst[start:] in the byte before it, making room if it needs more.
func setLength(dst []byte, start int) []byte {
	length := len(dst) - start
	if extra := protowire.SizeVarint(uint64(length)) - 1; extra > 0 {
		dst = append(dst, dst[:extra]...)
		copy(dst[start+extra:], dst[start:start+length])
	}
	protowire.AppendVarint(dst[:start-1], uint64(length))
	return dst
}

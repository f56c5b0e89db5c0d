package arrowipc

import (
	"fmt"
	"reflect"
	"slices"
	"time"
)

// kind is an Arrow type, numbered as in Schema.fbs.
type kind int

const (
	kindDictionary kind = iota // Arrow has it as a property of a field.
	kindNull
	kindInt
	kindFloat
	kindBinary
	kindUTF8
	kindBool
	kindDecimal
	kindDate
	kindTime
	kindTimestamp
	kindInterval
	kindList
	kindStruct
	kindUnion
	kindFixedBinary
	kindFixedList
	kindMap
	kindDuration
	kindLargeBinary
	kindLargeUTF8
	kindLargeList
	kindRunEnd
	kindBinaryView
	kindUTF8View
	kindListView
	kindLargeListView
)

const anyNumber = -1

// layouts gives each kind's buffers and children, and the width of its values or offsets if that is fixed.
var layouts = [...]struct {
	name                     string
	buffers, children, width int
}{
	kindDictionary: {"dictionary", 2, 0, 4}, kindNull: {"null", 0, 0, 0}, kindInt: {"int", 2, 0, 0},
	kindFloat: {"float", 2, 0, 0}, kindBinary: {"binary", 3, 0, 4}, kindUTF8: {"string", 3, 0, 4},
	kindBool: {"bool", 2, 0, 0}, kindDecimal: {"decimal", 2, 0, 0}, kindDate: {"date", 2, 0, 0},
	kindTime: {"time", 2, 0, 0}, kindTimestamp: {"timestamp", 2, 0, 8}, kindInterval: {"interval", 2, 0, 0},
	kindList: {"list", 2, 1, 4}, kindStruct: {"struct", 1, anyNumber, 0}, kindUnion: {"union", 1, anyNumber, 0},
	kindFixedBinary: {"fixed_size_binary", 2, 0, 0}, kindFixedList: {"fixed_size_list", 1, 1, 0},
	kindMap: {"map", 2, 1, 4}, kindDuration: {"duration", 2, 0, 8}, kindLargeBinary: {"large_binary", 3, 0, 8},
	kindLargeUTF8: {"large_string", 3, 0, 8}, kindLargeList: {"large_list", 2, 1, 8},
	kindRunEnd: {"run_end_encoded", 0, 2, 0}, kindBinaryView: {"binary_view", 2, 0, 16},
	kindUTF8View: {"string_view", 2, 0, 16}, kindListView: {"list_view", 3, 1, 4},
	kindLargeListView: {"large_list_view", 3, 1, 8},
}

var timeUnits = []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}

// field is a column as a stream describes it.
type field struct {
	name string
	kind kind
	// width is the bytes of a value, offset or index, or the items of a fixed-size list.
	width            int
	unsigned, dense  bool
	precision, scale int
	unit             time.Duration
	dictionary       int   // The id of a dictionary.
	branches         []int // The type id of each of a union's children.
	children         []*field
	// arrays counts the field's array and all below it. Offset is how far after its parent's it comes.
	arrays, offset int
}

func (f *field) String() string {
	name := layouts[f.kind].name
	switch f.kind {
	case kindInt, kindFloat, kindDate, kindTime:
		if f.unsigned {
			name = "uint"
		}
		return fmt.Sprint(name, 8*f.width)
	case kindDecimal:
		return fmt.Sprintf("decimal%d(%d,%d)", 8*f.width, f.precision, f.scale)
	}
	return name
}

func (f *field) hasOffsets() bool {
	switch f.kind {
	case kindBinary, kindUTF8, kindLargeBinary, kindLargeUTF8, kindList, kindLargeList, kindMap:
		return true
	}
	return false
}

type schema struct {
	root         *field // A struct of the columns.
	dictionaries map[int]*dictionary
	left         limits
}

// dictionary holds the arrays of one id in the stream being read: one, and one more for each delta.
type dictionary struct {
	values *field
	arrays []int
	ends   []int // The rows up to the end of each array.
}

func parseSchema(header table, within limits) *schema {
	if header.number(0, 2, 0) != 0 {
		refuse("it is big-endian: write it little-endian")
	}
	s := &schema{root: &field{kind: kindStruct, arrays: 1}, dictionaries: map[int]*dictionary{}, left: within}
	s.parseChildren(s.root, header, 1, 0)
	return s
}

func (s *schema) parseChildren(parent *field, t table, slot, depth int) {
	offsets, start := t.vector(slot, 4)
	for i := 0; i < len(offsets); i += 4 {
		child := s.parseField(tableAt(t.data, start+i), parent, depth)
		child.offset = parent.arrays
		parent.arrays += child.arrays
		parent.children = append(parent.children, child)
	}
}

// parseField counts fields and names as it goes, because offsets can share one table among many parents.
func (s *schema) parseField(t table, parent *field, depth int) *field {
	name, _ := t.vector(0, 1)
	s.left.columns--
	s.left.bytes -= len(name)
	f := &field{name: string(name), kind: kind(t.number(2, 1, 0)), arrays: 1}
	switch {
	case s.left.columns < 0 || s.left.bytes < 0:
		refuse("its schema is too large: the limit is %d columns, nested ones included", maxColumns)
	case depth > s.left.depth:
		refuse("column %.100q is nested more than %d deep", f.name, s.left.depth)
	case f.kind < kindNull || int(f.kind) >= len(layouts):
		refuse("column %.100q has Arrow type number %d, which is unknown", f.name, f.kind)
	}
	if parent.kind != kindMap || f.kind != kindStruct { // A map and its entries are one level.
		depth++
	}
	s.parseChildren(f, t, 5, depth)
	if !f.parseType(t.table(3)) {
		refuse("column %.100q has a malformed %s type", f.name, layouts[f.kind].name)
	}
	if encoding := t.table(4); encoding.data != nil {
		return s.encoded(f, encoding)
	}
	return f
}

// parseType reads the type's parameters, and reports whether they and its children make sense.
func (f *field) parseType(t table) bool {
	layout := layouts[f.kind]
	if layout.children != anyNumber && layout.children != len(f.children) {
		return false
	}
	f.width = layout.width
	bits := func(n int, allowed ...int) bool { f.width = n / 8; return slices.Contains(allowed, n) }
	switch f.kind {
	case kindInt, kindDictionary:
		f.unsigned = t.number(1, 1, 0) == 0
		return bits(t.number(0, 4, 0), 8, 16, 32, 64)
	case kindFloat:
		return bits(16<<uint(t.number(0, 2, 0)), 16, 32, 64)
	case kindDecimal:
		f.precision, f.scale = t.number(0, 4, 0), t.number(1, 4, 0)
		return bits(t.number(2, 4, 128), 32, 64, 128, 256)
	case kindDate:
		return bits(32<<uint(t.number(0, 2, 1)), 32, 64)
	case kindTime:
		return bits(t.number(1, 4, 32), 32, 64)
	case kindTimestamp:
		unit := t.number(0, 2, 0)
		if unit < 0 || unit >= len(timeUnits) {
			return false
		}
		f.unit = timeUnits[unit]
	case kindFixedBinary, kindFixedList:
		f.width = t.number(0, 4, 0)
		return f.width >= 0
	case kindMap:
		pair := f.children[0]
		if pair.kind != kindStruct || len(pair.children) != 2 {
			return false
		}
		pair.children[0].name, pair.children[1].name = "key", "value"
	case kindRunEnd:
		return f.children[0].kind == kindInt && !f.children[0].unsigned
	case kindUnion:
		return f.parseUnion(t)
	}
	return true
}

func (f *field) parseUnion(t table) bool {
	mode := t.number(0, 2, 0)
	f.dense = mode == 1
	ids, _ := t.vector(1, 4)
	if mode != 0 && !f.dense || len(ids) != 0 && len(ids) != 4*len(f.children) {
		return false
	}
	for id := range f.children {
		if len(ids) != 0 {
			id = signed(ids[4*id:][:4])
		}
		if id < 0 || id > 127 || slices.Contains(f.branches, id) {
			return false
		}
		f.branches = append(f.branches, id)
	}
	return true
}

// encoded returns the field of indexes that stands for values.
func (s *schema) encoded(values *field, encoding table) *field {
	f := &field{name: values.name, kind: kindDictionary, width: 4, dictionary: encoding.number(0, 8, 0), arrays: 1}
	if index := encoding.table(1); index.data != nil && !f.parseType(index) {
		refuse("column %.100q has a malformed type of dictionary index", f.name)
	}
	values.name = ""
	if known := s.dictionaries[f.dictionary]; known == nil {
		s.dictionaries[f.dictionary] = &dictionary{values: values}
	} else if !reflect.DeepEqual(known.values, values) {
		refuse("column %.100q shares dictionary %d with a column of another type", f.name, f.dictionary)
	}
	return f
}

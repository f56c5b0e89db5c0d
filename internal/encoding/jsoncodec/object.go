package jsoncodec

import (
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// token is where a value stands in the record. Its end is 0 if there is none.
type token struct {
	start, end int
	escaped    bool
}

// field is a declared column, a struct's field or a list's element.
type field struct {
	// found is the field's last value in the object being read.
	found token
	// A run of digits up to plainLimit is stored times plainFactor, if that is set.
	plainFactor, plainLimit int64

	name string
	// path names the field in errors, as in order.lines[].price.
	path string
	typ  columnar.Type
	// members is set for a struct, element for a list, and key as well for a map.
	members      *object
	element, key *field
	width        int
	isKey        bool
	// inner scans JSON that came inside a string.
	inner scanner

	// writer is the field's schema in Connect's envelope, or nil, and spelling is typ with the writer's unit or layout.
	writer   *connectSchema
	spelling columnar.Type
	// convertsTime is set if the writer's date or timestamp goes to a column of another kind.
	convertsTime bool
}

// newField makes a field whose structs have their members' names judged, if strict is set.
func newField(name, path string, t columnar.Type, strict bool) *field {
	f := &field{name: name, path: path, typ: t, spelling: t, width: cell.Width(t)}
	switch {
	case t.Kind == columnar.Struct:
		f.members = newObject(t.Fields, path+".", strict)
		if strict {
			f.members.declare(t.Fields.Names())
		}
	case t.IsMap():
		pair := t.Fields[0].Type.Fields
		f.key, f.element = newField("", path+"[]", pair[0].Type, strict), newField("", path+"[]", pair[1].Type, strict)
		f.key.isKey = true
	case t.Kind == columnar.List:
		f.element = newField("", path+"[]", t.Fields[0].Type, strict)
	}
	f.choosePlain()
	return f
}

func (f *field) choosePlain() {
	switch kind, unit := f.spelling.Kind, int64(f.spelling.Unit); {
	case kind == columnar.Int64 || kind == columnar.Uint64:
		f.plainFactor, f.plainLimit = 1, math.MaxInt64
	case kind == columnar.Int32:
		f.plainFactor, f.plainLimit = 1, math.MaxInt32
	case kind == columnar.Timestamp && unit != 0:
		// Up to this limit a time is its nanoseconds. Later ones are left to cell.
		f.plainFactor, f.plainLimit = unit, math.MaxInt64/unit
	default:
		f.plainFactor = 0
	}
}

// object finds the declared fields among the members of JSON objects.
type object struct {
	fields []*field
	// marks are those of the members of the object last scanned.
	marks marks
	// start stands before the first member, and predicts it.
	start      leadIn
	leadIns    *leadIns
	byName     map[string]*field
	pathPrefix string

	// declared has the names that members are judged by, which include any that are not read.
	// declaredAt and twins give positions in it, by name and by folded name.
	declared   []string
	declaredAt map[string]int
	twins      map[string][]int

	// These are room to work in.
	present           []bool
	unescaped, folded []byte
}

func newObject(schema columnar.Schema, pathPrefix string, strict bool) *object {
	o := &object{byName: make(map[string]*field, len(schema)), leadIns: newLeadIns(), pathPrefix: pathPrefix}
	o.start.next = &o.leadIns.unknown
	for _, declared := range schema {
		f := newField(declared.Name, pathPrefix+declared.Name, declared.Type, strict)
		o.fields, o.byName[f.name] = append(o.fields, f), f
	}
	return o
}

// watch returns a field that scans will set, even if it is not read. Only marks say whether the last scan did.
func (o *object) watch(name string) *field {
	if o.byName[name] == nil {
		o.byName[name] = &field{name: name}
	}
	return o.byName[name]
}

// scan checks the object whose brace is at pos, and notes where its fields are.
// Values are converted afterwards, so that only the last of a repeated name counts.
// If the result is invalid, culprit is the declared field at fault, or nil.
func (o *object) scan(s *scanner, pos int) (end int, culprit *field) {
	for _, f := range o.fields {
		f.found.end = 0
	}
	o.marks = 0
	data, previous := s.data, &o.start
	for {
		member := previous.next
		if member.headMatches(data, pos) && member.tailMatches(data, pos) {
			pos += member.size
		} else {
			if data[pos] == '}' {
				return pos + 1, nil
			}
			if member, pos = o.readLeadIn(s, previous, pos); member == nil {
				return pos, blame(s, previous)
			}
		}
		start, escaped := pos, false
		// Plain strings and whole numbers are skipped here, without a call.
		if first := data[pos]; first == '"' {
			if pos = skipPlain(data, pos+1) + 1; data[pos-1] != '"' {
				s.escaped = false
				pos = s.stringRest(pos - 1)
				escaped = s.escaped
			}
		} else if first-'1' < 9 {
			if pos = skipDigits(data, pos); data[pos] == '.' || data[pos]|0x20 == 'e' {
				pos = s.number(start)
			}
		} else {
			start, s.escaped = skipSpace(data, pos), false
			pos = s.value(start, 1)
			escaped = s.escaped
		}
		if pos == invalid {
			return invalid, member.field
		}
		if f := member.field; f != nil {
			f.found = token{start, pos, escaped}
		}
		o.marks |= member.marks
		previous = member
	}
}

// blame returns the field whose value runs straight into the last failure, as in 12iii.
func blame(s *scanner, previous *leadIn) *field {
	if f := previous.field; f != nil && f.found.end == s.failedAt {
		return f
	}
	return nil
}

// readLeadIn reads up to the value of a member that was not predicted, and
// predicts it next time. Without a member, end is after the object, or invalid.
func (o *object) readLeadIn(s *scanner, previous *leadIn, start int) (member *leadIn, end int) {
	data, opening := s.data, previous == &o.start
	pos := skipSpace(data, start)
	switch {
	case opening:
		if pos = skipSpace(data, pos+1); data[pos] == '}' {
			return nil, pos + 1
		}
	case data[pos] == '}':
		return nil, pos + 1
	case data[pos] == ',':
		pos = skipSpace(data, pos+1)
	default:
		return nil, s.fail(pos, "a comma or a closing brace")
	}
	s.escaped = false
	nameEnd, end := s.key(pos)
	if end == invalid {
		return nil, invalid
	}
	member, known := o.leadIns.learn(data[start:end], opening)
	if !known {
		name := o.nameOf(s, token{pos, nameEnd, s.escaped})
		member.field, member.marks = o.byName[string(name)], o.marksOf(name)
	}
	previous.next = member
	return member, end
}

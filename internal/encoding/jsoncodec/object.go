package jsoncodec

import (
	"hash/maphash"
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec/vector"
)

type token = vector.Token

// field is a declared column, a struct's field or a list's element.
type field struct {
	// found is the field's last value in the object being read.
	found token
	// place counts from 1 among the fields of its object that are read.
	place int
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
	start      vector.LeadIn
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
	o := &object{byName: make(map[string]*field, len(schema)), leadIns: &leadIns{seed: maphash.MakeSeed()}, pathPrefix: pathPrefix}
	o.start.Next = &o.leadIns.unknown
	for _, declared := range schema {
		f := newField(declared.Name, pathPrefix+declared.Name, declared.Type, strict)
		o.fields, o.byName[f.name] = append(o.fields, f), f
		f.place = len(o.fields)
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
// If the result is invalid, culprit is the found of the field at fault, or nil.
func (o *object) scan(s *scanner, pos int) (end int, culprit *token) {
	for _, f := range o.fields {
		f.found.End = 0
	}
	o.marks = 0
	data, member := s.data, &o.start
	for {
		at, previous, passed, matched := vector.Follow(data, pos, member)
		o.marks |= marks(passed)
		switch member = previous.Next; {
		case data[at] == '}':
			return at + 1, nil
		case matched || member.Size > vector.Width && member.Matches(data[at:]):
			pos = at + member.Size
		default:
			if member, pos = o.readLeadIn(s, previous, at); member == nil {
				return pos, blame(s, previous)
			}
		}
		start := skipSpace(data, pos)
		s.escaped = false
		if pos = s.value(start, 1); pos == invalid {
			return invalid, member.Found
		}
		if member.Found != nil {
			*member.Found = token{Start: start, End: pos, Escaped: s.escaped}
		}
		o.marks |= marks(member.Marks)
	}
}

// blame returns the value that runs straight into the last failure, as in 12iii.
func blame(s *scanner, previous *vector.LeadIn) *token {
	if t := previous.Found; t != nil && t.End == s.failedAt {
		return t
	}
	return nil
}

// readLeadIn reads up to the value of a member that was not predicted, and
// predicts it next time. Without a member, end is after the object, or invalid.
func (o *object) readLeadIn(s *scanner, previous *vector.LeadIn, start int) (member *vector.LeadIn, end int) {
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
		name := o.nameOf(s, token{Start: pos, End: nameEnd, Escaped: s.escaped})
		if f := o.byName[string(name)]; f != nil {
			member.Found, member.Place = &f.found, f.place
		}
		member.Marks = uint16(o.marksOf(name))
	}
	previous.Next = member
	return member, end
}

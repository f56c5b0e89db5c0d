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
	name string
	// path names the field in errors, as in order.lines[].price.
	path string
	typ  columnar.Type
	// found is the field's last value in the object being read.
	found token
	// A run of digits up to plainLimit is stored times plainFactor, if that is set.
	plainFactor, plainLimit int64
	// members is set for a struct, element for a list, and key as well for a map.
	members      *object
	element, key *field
	width        int
}

func newField(name, path string, t columnar.Type) *field {
	f := &field{name: name, path: path, typ: t, width: cell.Width(t)}
	switch kind := t.Kind; {
	case kind == columnar.Int64 || kind == columnar.Uint64:
		f.plainFactor, f.plainLimit = 1, math.MaxInt64
	case kind == columnar.Int32:
		f.plainFactor, f.plainLimit = 1, math.MaxInt32
	case kind == columnar.Timestamp && t.Unit != 0:
		f.plainFactor, f.plainLimit = int64(t.Unit), math.MaxInt64/int64(t.Unit)
	case kind == columnar.Struct:
		f.members = newObject(t.Fields, path+".")
	case t.IsMap():
		pair := t.Fields[0].Type.Fields
		f.key, f.element = newField("", path+"[]", pair[0].Type), newField("", path+"[]", pair[1].Type)
	case kind == columnar.List:
		f.element = newField("", path+"[]", t.Fields[0].Type)
	}
	return f
}

// object finds the declared fields among the members of JSON objects.
type object struct {
	fields []*field
	byName map[string]*field
	// start stands before the first member, and predicts it.
	start   leadIn
	leadIns *leadIns
	// unescaped is room for a name that has escapes.
	unescaped []byte
}

func newObject(schema columnar.Schema, pathPrefix string) *object {
	o := &object{byName: make(map[string]*field, len(schema)), leadIns: newLeadIns()}
	o.start.next = &o.leadIns.unknown
	for _, declared := range schema {
		f := newField(declared.Name, pathPrefix+declared.Name, declared.Type)
		o.fields, o.byName[f.name] = append(o.fields, f), f
	}
	return o
}

// scan checks the object whose brace is at pos, and notes where its fields are.
// Values are converted afterwards, so that only the last of a repeated name counts.
// If the result is invalid, culprit is the declared field at fault, or nil.
func (o *object) scan(s *scanner, pos int) (end int, culprit *field) {
	for _, f := range o.fields {
		f.found.end = 0
	}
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
		name := data[pos+1 : nameEnd-1]
		if s.escaped {
			o.unescaped = appendUnescaped(o.unescaped[:0], name)
			name = o.unescaped
		}
		member.field = o.byName[string(name)]
	}
	previous.next = member
	return member, end
}

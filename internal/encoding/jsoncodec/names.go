package jsoncodec

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxListedNames bounds the names that an error lists.
const maxListedNames = 6

// marks say what kinds of name an object's members have. Each lead-in keeps
// its own, so that judging a record's names costs one OR for each member.
type marks uint16

const (
	// declaredName is any declared column, whether or not it is read.
	declaredName marks = 1 << iota
	// miscasedName is not declared, but folds to a name that is.
	miscasedName
	// Each member has one of these three: Connect's envelope has the first two and no other.
	schemaName
	payloadName
	plainName
	// Debezium's events have op, and before or after. Flattened, they may have a name such as __deleted.
	opName
	imageName
	flattenedName

	// usualMarks are those of a record that needs no more checks.
	usualMarks = declaredName | plainName
)

func (m marks) mayBeEnvelope() bool {
	return m&(schemaName|payloadName|plainName) == schemaName|payloadName
}

func (m marks) fromDebezium() bool {
	return m&flattenedName != 0 || m&(opName|imageName) == opName|imageName
}

// marksOf may overwrite o.folded.
func (o *object) marksOf(name []byte) marks {
	m := plainName
	switch string(name) {
	case "schema":
		m = schemaName
	case "payload":
		m = payloadName
	case "op":
		m |= opName
	case "before", "after":
		m |= imageName
	case "__deleted", "__op", "__table", "__db", "__schema", "__lsn", "__txId", "__ts_ms", "__ts_us", "__ts_ns":
		m |= flattenedName
	}
	if prefix := "__source_"; len(name) > len(prefix) && string(name[:len(prefix)]) == prefix {
		m |= flattenedName
	}
	if _, isDeclared := o.declaredAt[string(name)]; isDeclared {
		return m | declaredName
	}
	if len(o.twinsOf(name)) > 0 {
		m |= miscasedName
	}
	return m
}

// declare notes the names that records are judged by.
func (o *object) declare(names []string) {
	o.declared, o.present = names, make([]bool, len(names))
	o.declaredAt, o.twins = map[string]int{}, map[string][]int{}
	for i, name := range names {
		folded := string(appendFolded(nil, []byte(name)))
		o.declaredAt[name], o.twins[folded] = i, append(o.twins[folded], i)
	}
}

// twinsOf returns the declared names that differ from name at most in case.
func (o *object) twinsOf(name []byte) []int {
	if len(o.twins) == 0 {
		return nil
	}
	o.folded = appendFolded(o.folded[:0], name)
	return o.twins[string(o.folded)]
}

// appendFolded makes ORDER_ID, orderId and order_id alike. Leading underscores stay, since _id is not id.
func appendFolded(dst, name []byte) []byte {
	leading := true
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		name = name[size:]
		leading = leading && r == '_'
		if leading || r != '_' {
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}

// checkCase refuses the object at pos if a declared field is missing, and is there in another case.
func (o *object) checkCase(s *scanner, pos int) error {
	clear(o.present)
	for name := range s.members(pos) {
		if at, isDeclared := o.declaredAt[string(o.nameOf(s, name))]; isDeclared {
			o.present[at] = true
		}
	}
	for t := range s.members(pos) {
		name := o.nameOf(s, t)
		if _, isDeclared := o.declaredAt[string(name)]; isDeclared {
			continue
		}
		for _, at := range o.twinsOf(name) {
			if !o.present[at] {
				return fmt.Errorf("column %q: the record spells it %q: declare it as the record spells it, or declare both if they are different fields",
					o.pathPrefix+o.declared[at], excerpt(name))
			}
		}
	}
	return nil
}

// EventAdvice is the way out for one of Debezium's events that is read as a row.
const EventAdvice = "it is one of Debezium's events, so give the source changes: debezium and a primary_key, or to read the events themselves declare after: {column: type, ...}"

// noMatch describes the object at pos, which has members and no declared one.
func (o *object) noMatch(s *scanner, pos int) error {
	var names []string
	for name := range s.members(pos) {
		if names = append(names, excerpt(o.nameOf(s, name))); len(names) > maxListedNames {
			break
		}
	}
	wayOut := "declare the names that the record has"
	if o.marks&(opName|imageName) == opName|imageName {
		wayOut = EventAdvice
	}
	return fmt.Errorf("none of the record's fields (%s) is a declared column (%s): %s", listed(names), listed(o.declared), wayOut)
}

func listed(names []string) string {
	var quoted []string
	for i, name := range names {
		if i == maxListedNames {
			return strings.Join(quoted, ", ") + ", ..."
		}
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	return strings.Join(quoted, ", ")
}

// nameOf returns a member's name, which is valid until the next call.
func (o *object) nameOf(s *scanner, t token) []byte {
	name := s.data[t.Start+1 : t.End-1]
	if t.Escaped {
		o.unescaped = appendUnescaped(o.unescaped[:0], name)
		return o.unescaped
	}
	return name
}

package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// sameMessage goes by full names, since the field numbers of any two messages may fit.
func sameMessage(writer, reader codec.Schema, _ bool) bool { return writer.Name() == reader.Name() }

// suits refuses a message with none of the columns. If none was named, it also refuses one
// that lacks some, when its file has another with all.
func suits(writer codec.Schema, columns columnar.Schema, isNamed bool) error {
	s := writer.(*schema)
	switch held := s.countFields(columns); {
	case held == 0 && s.message.Fields().ByName("op") != nil && s.message.Fields().ByName("after") != nil:
		return fmt.Errorf("message %s has none of the columns %s: %s", s.Name(), strings.Join(columns.Names(), ", "), codec.EventAdvice)
	case held == 0 && s.message.Fields().Len() > 0:
		return fmt.Errorf("message %s has none of the columns %s. Correct their names, or give the format a `message` and `skip_other_messages: true`",
			s.Name(), strings.Join(columns.Names(), ", "))
	case held == len(columns) || isNamed:
		return nil
	}
	for _, other := range listMessages(s.message.ParentFile().Messages(), nil, false) {
		if other.countFields(columns) == len(columns) {
			return fmt.Errorf("%w, %s, and the columns are those of %s", codec.ErrOtherMessage, s.Name(), other.Name())
		}
	}
	return nil
}

func (s *schema) countFields(columns columnar.Schema) (count int) {
	for _, column := range columns {
		if s.message.Fields().ByName(protoreflect.Name(column.Name)) != nil {
			count++
		}
	}
	return count
}

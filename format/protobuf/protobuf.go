// Package protobuf adds the Protobuf format to a program that imports it.
//
// A schema is the text of a .proto file, or a serialized FileDescriptorProto in base64.
package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Type is the format's name in a pipeline.
const Type = "protobuf"

func init() {
	codec.Register(Type, codec.Language{RegistryType: "PROTOBUF", Imports: imports, Parse: parse, Derive: derive, SameMessage: sameMessage, Suits: suits})
}

// schema is one message of a file.
type schema struct {
	message protoreflect.MessageDescriptor
	indexes []int
}

func (s *schema) Name() string   { return string(s.message.FullName()) }
func (s *schema) Indexes() []int { return slices.Clone(s.indexes) }

func parse(document codec.Document) (codec.Schema, error) {
	file, spellsEntries, err := compile(document)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	all := listMessages(file.Messages(), nil, spellsEntries)
	if len(all) == 0 {
		return nil, errors.New("the Protobuf schema has no message")
	}
	if document.Message != "" {
		return pickByName(all, strings.TrimPrefix(document.Message, "."))
	}
	for _, s := range all {
		if len(document.Indexes) == 0 || slices.Equal(s.indexes, document.Indexes) {
			return s, nil
		}
	}
	return nil, fmt.Errorf("the Protobuf schema has no message at indexes %v: it has %s", document.Indexes, names(all))
}

// listMessages numbers messages as they are spelt: the entry type that map<K, V> implies takes no index.
func listMessages(messages protoreflect.MessageDescriptors, parent []int, spellsEntries bool) (all []*schema) {
	index := 0
	for i := range messages.Len() {
		m := messages.Get(i)
		if !m.IsMapEntry() {
			path := append(slices.Clone(parent), index)
			all = append(append(all, &schema{m, path}), listMessages(m.Messages(), path, spellsEntries)...)
		}
		if !m.IsMapEntry() || spellsEntries {
			index++
		}
	}
	return all
}

func pickByName(all []*schema, name string) (codec.Schema, error) {
	var found []*schema
	for _, s := range all {
		if s.Name() == name {
			return s, nil
		}
		if strings.HasSuffix(s.Name(), "."+name) {
			found = append(found, s)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("the Protobuf schema has no message %q: it has %s", name, names(all))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("several messages are called %q: name one of %s", name, names(found))
}

func names(all []*schema) string {
	const most = 20
	var list []string
	for _, s := range all[:min(len(all), most)] {
		list = append(list, s.Name())
	}
	if len(all) > most {
		list = append(list, "...")
	}
	return strings.Join(list, ", ")
}

package protobuf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

const nameRule = "use letters, digits and _, and no digit first"

// derivedTypes writes decimals as text, which is exact and which every language reads without another file.
var derivedTypes = map[columnar.Kind]struct{ name, file string }{
	columnar.Bool: {name: "bool"}, columnar.Int32: {name: "int32"}, columnar.Int64: {name: "int64"},
	columnar.Uint64: {name: "uint64"}, columnar.Float64: {name: "double"}, columnar.Decimal: {name: "string"},
	columnar.String: {name: "string"}, columnar.Bytes: {name: "bytes"},
	columnar.Date:      {".google.type.Date", "google/type/date.proto"},
	columnar.Timestamp: {".google.protobuf.Timestamp", "google/protobuf/timestamp.proto"},
}

func derive(name string, columns columnar.Schema) (string, error) {
	full := protoreflect.FullName(name)
	if !full.IsValid() {
		return "", fmt.Errorf("%q cannot name a Protobuf message: rename it, and %s", name, nameRule)
	}
	files := map[string]bool{}
	body, err := deriveMessage(string(full.Name()), columns, "", "", files)
	if err != nil {
		return "", err
	}
	text := "syntax = \"proto3\";\n"
	if full.Parent() != "" {
		text += fmt.Sprintf("package %s;\n", full.Parent())
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		text += fmt.Sprintf("import %q;\n", file)
	}
	text += "\n" + body
	if _, _, err := compile(codec.Document{Text: text}); err != nil { // Such as a_b beside aB, which share a JSON name.
		return "", fmt.Errorf("the columns make no valid Protobuf message, so rename or flatten them: %w", err)
	}
	return text, nil
}

func deriveMessage(name string, columns columnar.Schema, path, indent string, files map[string]bool) (string, error) {
	var fields, nested strings.Builder
	taken := map[string]bool{}
	for i, column := range columns {
		path, t, label := codec.Join(path, column.Name), column.Type, ""
		if !protoreflect.Name(column.Name).IsValid() {
			return "", fmt.Errorf("column %q cannot name a Protobuf field: rename it, and %s", path, nameRule)
		}
		spelling := "%s"
		switch {
		case t.IsMap():
			pair := t.Fields[0].Type.Fields
			key := derivedTypes[pair[0].Type.Kind].name
			if !slices.Contains([]string{"bool", "int32", "int64", "uint64"}, key) {
				key = "string"
			}
			spelling, t = "map<"+key+", %s>", pair[1].Type
		case t.Kind == columnar.List:
			label, t = "repeated ", t.Fields[0].Type
		case t.Kind != columnar.Struct && derivedTypes[t.Kind].file == "":
			label = "optional "
		}
		derived := derivedTypes[t.Kind]
		switch {
		case t.Kind == columnar.List:
			return "", fmt.Errorf("column %q: Protobuf has no %s: put the inner one in a struct", path, column.Type)
		case t.Kind == columnar.Struct:
			derived.name = strings.ToUpper(column.Name[:1]) + column.Name[1:] + "Type"
			for taken[derived.name] || columns.Index(derived.name) >= 0 {
				derived.name += "_"
			}
			taken[derived.name] = true
			inner, err := deriveMessage(derived.name, t.Fields, path, indent+"  ", files)
			if err != nil {
				return "", err
			}
			nested.WriteString("\n" + inner)
		case derived.file != "":
			files[derived.file] = true
		}
		number := protowire.Number(i + 1)
		if number >= protowire.FirstReservedNumber {
			number += protowire.LastReservedNumber - protowire.FirstReservedNumber + 1
		}
		fmt.Fprintf(&fields, "%s  %s%s %s = %d;\n", indent, label, fmt.Sprintf(spelling, derived.name), column.Name, number)
	}
	return fmt.Sprintf("%smessage %s {\n%s%s%s}\n", indent, name, &fields, &nested, indent), nil
}

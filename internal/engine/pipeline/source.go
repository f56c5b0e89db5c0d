package pipeline

import (
	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/source"
)

func readSource(v value) op.Step {
	settings := v.settings("topic", "topics", "format", "columns", "key_format", "key_columns", "partitioned_by", "event_time", "changes", "primary_key", "added_columns")
	return source.OfChanges(&source.Source{
		Topics:        append(settings["topic"].texts(), settings["topics"].texts()...),
		Format:        readFormat(settings["format"]),
		KeyFormat:     readFormat(settings["key_format"]),
		Columns:       readColumns(settings["columns"]),
		KeyColumns:    readColumns(settings["key_columns"]),
		PartitionedBy: settings["partitioned_by"].texts(),
		EventTime:     readEventTime(settings["event_time"]),
	}, settings["changes"].text(), settings["primary_key"].texts(), settings["added_columns"].texts())
}

// readColumns leaves a column with a faulty type untyped, so that the rest can be checked.
func readColumns(v value) columnar.Schema {
	var schema columnar.Schema
	for _, entry := range v.entries() {
		before := len(v.file.mistakes)
		field := columnar.Field{Name: entry.key, Type: readType(entry, 0)}
		if found := len(v.file.mistakes) - before; found > 0 || v.file.typesRead > maxTypes {
			field.Type, v.file.typeMistakes = columnar.Type{}, v.file.typeMistakes+found
		}
		schema = append(schema, field)
	}
	return schema
}

// Aliases can make a type contain itself, or double in size at every line.
const maxDepth, maxTypes = codec.MaxDepth, codec.MaxColumns

// readType reads a type's name, [type] for a list, or a mapping for a struct.
func readType(v value, depth int) columnar.Type {
	switch {
	case !countType(v, depth):
		return columnar.Type{}
	case v.is(yaml.SequenceNode) && len(v.content()) == 1:
		return columnar.ListOf(readType(v.child(v.key, v.line, v.content()[0]), depth+1))
	case v.is(yaml.MappingNode) && len(v.yaml.Content) > 0:
		fields := columnar.Schema{}
		for _, entry := range v.entries() {
			fields = append(fields, columnar.Field{Name: entry.key, Type: readType(entry, depth+1)})
		}
		return columnar.Type{Kind: columnar.Struct, Fields: fields}
	case !v.is(yaml.ScalarNode):
		v.errorf("column %q needs one type, such as string, [int64] or {x: float64}", v.key)
		return columnar.Type{}
	}
	parsed, err := columnar.ParseType(v.text())
	if err != nil {
		v.errorf("column %q: %v", v.key, err)
	} else if !countContents(v, parsed, depth) {
		return columnar.Type{}
	}
	return parsed
}

// countType reports whether one more type fits the limits. Only the first that does not is a mistake.
func countType(v value, depth int) bool {
	v.file.typesRead++
	if v.file.typesRead > maxTypes {
		return false
	}
	if depth > maxDepth || v.file.typesRead == maxTypes {
		v.errorf("column %q is too large: types may nest %d deep, and have %d fields in all", v.key, maxDepth, maxTypes)
		v.file.typesRead = maxTypes + 1
		return false
	}
	return true
}

// countContents holds a type that is spelt as text, such as list<int64>, to the same limits.
func countContents(v value, t columnar.Type, depth int) bool {
	fields := t.Fields
	if t.IsMap() { // It is written as one level, and held as two.
		fields = fields[0].Type.Fields
	}
	for _, field := range fields {
		if !countType(v, depth+1) || !countContents(v, field.Type, depth+1) {
			return false
		}
	}
	return true
}

package pipeline

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/ops/source"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// stepReaders has a reader for each key that says what a node does.
var stepReaders = map[string]func(value) op.Step{
	"source":      readSource,
	"filter":      func(v value) op.Step { return &stateless.Filter{Condition: v.text()} },
	"derive":      func(v value) op.Step { return &stateless.Derive{Columns: readAssignments(v)} },
	"select":      func(v value) op.Step { return &stateless.Select{Columns: v.texts()} },
	"merge":       func(v value) op.Step { v.settings(); return &stateless.Merge{} },
	"aggregate":   readAggregate,
	"sink":        readSink,
	"repartition": func(v value) op.Step { return &exchange.Repartition{By: v.settings("by")["by"].texts()} },
	"join":        readJoin,
	"dedupe":      readDedupe,
	"unnest":      readUnnest,
	"top":         readTop,
}

func readNode(v value) plan.NodeDef {
	before, kinds := v.file.spoilers(), slices.Sorted(maps.Keys(stepReaders))
	settings := v.settings(append([]string{"from", "renamed_from", "private"}, kinds...)...)
	node := plan.NodeDef{Name: v.key, From: settings["from"].texts(), RenamedFrom: settings["renamed_from"].text(), Private: settings["private"].flag()}
	given := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return !settings[kind].present() })
	switch {
	case len(given) == 1:
		node.Step = stepReaders[given[0]](settings[given[0]])
	case len(given) > 1:
		v.errorf("a node does one thing, and this has %s: split it into a node for each", strings.Join(given, " and "))
	case v.file.spoilers() == before:
		v.errorf("it does nothing: add one of %s", strings.Join(kinds, ", "))
	}
	// Checking a half-read step would only repeat its mistakes in other words.
	if v.file.spoilers() > before {
		node.Step = nil
	}
	return node
}

func readSource(v value) op.Step {
	settings := v.settings("topic", "topics", "format", "columns", "key_format", "key_columns", "partitioned_by", "event_time")
	return &source.Source{
		Topics:        append(settings["topic"].texts(), settings["topics"].texts()...),
		Format:        readFormat(settings["format"]),
		KeyFormat:     readFormat(settings["key_format"]),
		Columns:       readColumns(settings["columns"]),
		KeyColumns:    readColumns(settings["key_columns"]),
		PartitionedBy: settings["partitioned_by"].texts(),
		EventTime:     readEventTime(settings["event_time"]),
	}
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

func readAssignments(v value) []op.Assignment {
	var assignments []op.Assignment
	for _, entry := range v.entries() {
		assignments = append(assignments, op.Assignment{Name: entry.key, Expression: entry.text()})
	}
	return assignments
}

func readAggregate(v value) op.Step {
	settings := v.settings("by", "values", "window", "ttl")
	return &aggregate.Aggregate{
		By: settings["by"].texts(), Values: readAssignments(settings["values"]),
		Window: readWindow(settings["window"]), TTL: settings["ttl"].period(),
	}
}

func readSink(v value) op.Step {
	settings := v.settings("topic", "format", "key", "key_format", "headers", "timestamp", "raw")
	return &sink.Sink{
		Topic: settings["topic"].text(), Format: readFormat(settings["format"]), Key: settings["key"].texts(), KeyFormat: readFormat(settings["key_format"]),
		Headers: settings["headers"].texts(), Timestamp: settings["timestamp"].text(), Raw: settings["raw"].flag(),
	}
}

// readFormat reads a format's name, or a mapping with its settings.
func readFormat(v value) codec.Spec {
	if !v.is(yaml.MappingNode) {
		return codec.Spec{Type: v.text()}
	}
	settings := v.settings("type", "schema", "message", "framing", "subject", "subject_naming", "version", "no_register", "compression", "decimals", "skip_other_messages")
	spec := codec.Spec{
		Type: settings["type"].text(), Schema: settings["schema"].text(), Message: settings["message"].text(), Framing: settings["framing"].text(),
		Subject: settings["subject"].text(), SubjectNaming: settings["subject_naming"].text(), NoRegister: settings["no_register"].flag(),
		Compression: settings["compression"].text(), Decimals: settings["decimals"].text(), SkipOtherMessages: settings["skip_other_messages"].flag(),
	}
	if version := settings["version"]; version.text() == "latest" {
		spec.Version = -1
	} else if !version.isEmpty() && (version.yaml.Decode(&spec.Version) != nil || spec.Version < 1) {
		version.errorf("version is latest, or a number from 1")
	}
	return spec
}

func readUnnest(v value) op.Step {
	if !v.is(yaml.MappingNode) {
		return &stateless.Unnest{Column: v.text()}
	}
	settings := v.settings("column", "as", "index", "keep_empty")
	return &stateless.Unnest{Column: settings["column"].text(), As: settings["as"].text(), Index: settings["index"].text(), KeepEmpty: settings["keep_empty"].flag()}
}

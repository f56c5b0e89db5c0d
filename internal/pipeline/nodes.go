package pipeline

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
)

// stepReaders has a reader for each key that says what a node does.
var stepReaders = map[string]func(value) dataflow.Step{
	"source":    readSource,
	"filter":    func(v value) dataflow.Step { return &dataflow.Filter{Condition: v.text()} },
	"derive":    func(v value) dataflow.Step { return &dataflow.Derive{Columns: readAssignments(v)} },
	"select":    func(v value) dataflow.Step { return &dataflow.Select{Columns: v.texts()} },
	"merge":     func(v value) dataflow.Step { v.settings(); return &dataflow.Merge{} },
	"aggregate": readAggregate,
	"sink":      readSink,
}

func readNode(v value) dataflow.Node {
	before, kinds := len(v.file.mistakes), slices.Sorted(maps.Keys(stepReaders))
	settings := v.settings(append([]string{"from", "renamed_from"}, kinds...)...)
	node := dataflow.Node{Name: v.key, From: settings["from"].texts(), RenamedFrom: settings["renamed_from"].text()}
	given := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return !settings[kind].present() })
	switch {
	case len(given) == 1:
		node.Step = stepReaders[given[0]](settings[given[0]])
	case len(given) > 1:
		v.errorf("a node does one thing, and this has %s: split it into a node for each", strings.Join(given, " and "))
	case len(v.file.mistakes) == before:
		v.errorf("it does nothing: add one of %s", strings.Join(kinds, ", "))
	}
	// Checking a half-read step would only repeat its mistakes in other words.
	if len(v.file.mistakes) > before {
		node.Step = nil
	}
	return node
}

func readSource(v value) dataflow.Step {
	settings := v.settings("topic", "topics", "format", "columns", "partitioned_by")
	settings["format"].choice("json")
	return &dataflow.Source{
		Topics:        append(settings["topic"].texts(), settings["topics"].texts()...),
		Columns:       readColumns(settings["columns"], 0),
		PartitionedBy: settings["partitioned_by"].texts(),
	}
}

func readColumns(v value, depth int) columnar.Schema {
	var schema columnar.Schema
	for _, entry := range v.entries() {
		schema = append(schema, columnar.Field{Name: entry.key, Type: readType(entry, depth)})
	}
	return schema
}

// readType reads a type's name, [type] for a list, or a mapping for a struct.
func readType(v value, depth int) columnar.Type {
	const maxDepth = 32 // an alias can make a type contain itself
	switch {
	case depth > maxDepth:
		v.errorf("column %q nests more than %d deep", v.key, maxDepth)
		v.yaml.Content = nil // reported once, however often it is reached
		return columnar.Type{}
	case v.is(yaml.SequenceNode) && len(v.yaml.Content) == 1:
		return columnar.ListOf(readType(v.child(v.key, v.line, v.yaml.Content[0]), depth+1))
	case v.is(yaml.MappingNode) && len(v.yaml.Content) > 0:
		return columnar.Type{Kind: columnar.Struct, Fields: readColumns(v, depth+1)}
	case !v.is(yaml.ScalarNode):
		v.errorf("column %q needs one type, such as string, [int64] or {x: float64}", v.key)
		return columnar.Type{}
	}
	parsed, err := columnar.ParseType(v.text())
	if err != nil {
		v.errorf("column %q: %v", v.key, err)
	}
	return parsed
}

func readAssignments(v value) []dataflow.Assignment {
	var assignments []dataflow.Assignment
	for _, entry := range v.entries() {
		assignments = append(assignments, dataflow.Assignment{Name: entry.key, Expression: entry.text()})
	}
	return assignments
}

func readAggregate(v value) dataflow.Step {
	settings := v.settings("by", "values")
	return &dataflow.Aggregate{By: settings["by"].texts(), Values: readAssignments(settings["values"])}
}

func readSink(v value) dataflow.Step {
	settings := v.settings("topic", "format", "key", "raw")
	settings["format"].choice("json")
	return &dataflow.Sink{Topic: settings["topic"].text(), Key: settings["key"].texts(), Raw: settings["raw"].flag()}
}

package pipeline

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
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
	"distinct":    func(v value) op.Step { v.settings(); return &aggregate.Distinct{} },
	"sink":        readSink,
	"repartition": readRepartition,
	"join":        readJoin,
	"dedupe":      readDedupe,
	"unnest":      readUnnest,
	"top":         readTop,
	"sql":         readQuery,
}

// SQL makes the step of a query. It is nil unless the program links the parser, which not every one can.
var SQL func(text string) op.Step

// ErrNoSQL is for a program in which SQL is nil.
var ErrNoSQL = errors.New(`this program was built without SQL: add import _ "github.com/varve-stream/varve/sql"`)

func readQuery(v value) op.Step {
	if SQL == nil {
		v.errorf("%v", ErrNoSQL)
		return nil
	}
	return SQL(v.text())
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

func readRepartition(v value) op.Step {
	return &exchange.Repartition{By: v.settings("by")["by"].texts(), Rekeyer: changes.Rekeyer{}}
}

func readSink(v value) op.Step {
	settings := v.settings("topic", "format", "key", "key_format", "headers", "timestamp", "raw", "changes", "emit")
	return &sink.Sink{
		Topic: settings["topic"].text(), Format: readFormat(settings["format"]), Key: settings["key"].texts(), KeyFormat: readFormat(settings["key_format"]),
		Headers: settings["headers"].texts(), Timestamp: settings["timestamp"].text(), Raw: settings["raw"].flag(),
		Changes: settings["changes"].text(), AtEpochs: settings["emit"].choice("commits", "epochs") == 1,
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

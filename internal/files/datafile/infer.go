package datafile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/files/textfile"
)

const (
	// A sample ends at either bound.
	inferRows, inferBytes = 100_000, 64 << 20
	inferDepth            = 32
	// An object with more distinct names than maxStructFields is taken for a map.
	maxStructFields = 200
)

var textType = columnar.Type{Kind: columnar.String}

// Sample is what the start of a file or topic shows of its columns.
type Sample struct {
	Columns columnar.Schema
	// Notes has, by column, one short line on what to confirm. A note whose
	// name is not among Columns is for a field that no type can read.
	Notes map[string]string
	Rows  int
	// Repeating marks the columns in which a quarter of the values or more are repeats, unlike an id.
	Repeating map[string]bool
	// Values are the rows, as JSON.
	Values [][]byte
	// Changes is set for Debezium's events, and Schemaless too if they came without schemas.
	// The notes on the table's columns in a whole event are then named after.COLUMN.
	Changes, Schemaless bool
}

// Infer returns columns, in the file's order, with which its first 100,000 rows load without a bad record.
func Infer(ctx context.Context, path string) (Sample, error) {
	var (
		values [][]byte
		size   int
		found  findings
	)
	err := readFile(ctx, path, nil, nil, &found, func(_ int, value []byte) error {
		values = append(values, bytes.Clone(value))
		size += len(value)
		if len(values) == inferRows || size > inferBytes {
			return ErrEnough
		}
		return nil
	})
	if err != nil {
		return Sample{}, err
	}
	if found.own != nil {
		return ownSample(found.own, values), nil
	}
	sample, err := inferRecords(values, found)
	if err != nil {
		return Sample{}, fmt.Errorf("%s: %w", path, err)
	}
	return sample, nil
}

// InferJSON is [Infer] for records. It passes over those that are not JSON objects or arrays of them.
func InferJSON(values [][]byte) (Sample, error) {
	return inferRecords(values[:min(len(values), inferRows)], findings{})
}

// ownSample keeps the types that a file or a schema states, but for times that a timestamp cannot hold.
func ownSample(own columnar.Schema, values [][]byte) Sample {
	sample := Sample{Columns: plainTypes(own), Notes: map[string]string{}, Rows: len(values), Values: values}
	_, members := membersOf(values)
	sample.Repeating = repeating(members)
	for i, f := range own {
		if f.Type.Kind == columnar.Timestamp && slices.ContainsFunc(members[f.Name], func(value []byte) bool { return !isISO(textfile.Unquote(value)) }) {
			sample.Columns[i].Type, sample.Notes[f.Name] = textType, "has times outside the years 1 to 9999, the range of a timestamp"
		}
	}
	return sample
}

func repeating(members map[string][][]byte) map[string]bool {
	found := map[string]bool{}
	for name, values := range members {
		seen := map[string]bool{}
		for _, value := range values {
			seen[string(value)] = true
		}
		found[name] = len(seen) <= len(values)*3/4
	}
	return found
}

// plainTypes copies a schema without the mark of tablefile.AsText.
func plainTypes(schema columnar.Schema) columnar.Schema {
	schema = slices.Clone(schema)
	for i := range schema {
		schema[i].Type.Layout, schema[i].Type.Fields = "", plainTypes(schema[i].Type.Fields)
	}
	return schema
}

func inferRecords(values [][]byte, found findings) (Sample, error) {
	objects := objectsIn(values)
	if sample, ok := envelopeSample(objects); ok {
		return sample, nil
	}
	names, members := membersOf(objects)
	if found.header != nil {
		names = found.header
	}
	if len(names) > maxColumns {
		return Sample{}, tooManyColumns(len(names))
	}
	sample := Sample{Notes: map[string]string{}, Rows: len(objects), Repeating: repeating(members), Values: objects}
	var cells *cellJudge
	if found.header != nil {
		cells = newCellJudge(members, found.semicolons)
	}
	for _, name := range names {
		var t columnar.Type
		var note string
		if cells != nil {
			t, note = cells.infer(name, len(objects))
		} else {
			t, note = inferValues(members[name], 0)
		}
		if t.Kind != 0 {
			sample.Columns = append(sample.Columns, columnar.Field{Name: name, Type: t})
		}
		if note != "" {
			sample.Notes[name] = note
		}
	}
	if cells == nil && areChanges(objects) {
		sample.retypeChanges(members)
	}
	if len(sample.Columns) == 0 {
		return Sample{}, errors.New("found no columns: give rows under a header, or JSON objects")
	}
	return sample, nil
}

func objectsIn(records [][]byte) (objects [][]byte) {
	for _, record := range records {
		if record = bytes.TrimSpace(record); !utf8.Valid(record) || !json.Valid(record) {
			continue
		}
		rows := [][]byte{record}
		if record[0] == '[' {
			rows = textfile.SplitJSON(record)
		}
		objects = append(objects, slices.DeleteFunc(rows, func(row []byte) bool { return row[0] != '{' })...)
	}
	return objects
}

// elementsOf returns the elements of arrays that are not null.
func elementsOf(arrays [][]byte) (elements [][]byte) {
	for _, array := range arrays {
		elements = append(elements, slices.DeleteFunc(textfile.SplitJSON(array), func(e []byte) bool { return e[0] == 'n' })...)
	}
	return elements
}

// membersOf returns the names in objects as they first appear, and the values of each that are not null.
func membersOf(objects [][]byte) (names []string, members map[string][][]byte) {
	members = map[string][][]byte{}
	for _, object := range objects {
		for pair := range slices.Chunk(textfile.SplitJSON(object), 2) {
			name := textfile.Unquote(pair[0])
			values, known := members[name]
			if !known {
				names = append(names, name)
			}
			if pair[1][0] != 'n' {
				values = append(values, pair[1])
			}
			members[name] = values
		}
	}
	return names, members
}

// inferValues returns the type of JSON values that are not null, or no type if none reads them all.
func inferValues(values [][]byte, depth int) (t columnar.Type, note string) {
	starting := func(firsts string) (count int) {
		for _, value := range values {
			if strings.IndexByte(firsts, value[0]) >= 0 {
				count++
			}
		}
		return count
	}
	switch all := len(values); {
	case all == 0:
		return textType, noValues
	case depth > inferDepth:
		return t, fmt.Sprintf("left out: it nests more than %d deep", inferDepth)
	case starting("{") == all:
		return inferObjects(values, depth)
	case starting("[") == all:
		if t, note = inferValues(elementsOf(values), depth+1); t.Kind != 0 {
			t = columnar.ListOf(t)
		}
		return t, note
	case starting("{[") > 0:
		return t, "left out: it mixes objects, arrays or single values"
	case starting("tf") == all:
		return columnar.Type{Kind: columnar.Bool}, ""
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = textfile.Unquote(value)
	}
	switch {
	case starting(`"`) == len(values):
		return inferTimes(texts, nil)
	case starting(`"tf`) == 0:
		return inferNumbers(texts, false)
	}
	return textType, "mixes kinds of value"
}

func inferObjects(objects [][]byte, depth int) (t columnar.Type, note string) {
	names, members := membersOf(objects)
	// A struct's declaration has no way to quote a name.
	unspellable := func(name string) bool {
		return name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(name, ":,<>()\n")
	}
	if len(names) == 0 || len(names) > maxStructFields || slices.ContainsFunc(names, unspellable) {
		var values [][]byte
		for _, name := range names {
			values = append(values, members[name]...)
		}
		if t, note = inferValues(values, depth+1); t.Kind != 0 {
			t = columnar.MapOf(textType, t)
		}
		return t, note
	}
	for _, name := range names {
		member, remark := inferValues(members[name], depth+1)
		if member.Kind != 0 {
			t.Kind, t.Fields = columnar.Struct, append(t.Fields, columnar.Field{Name: name, Type: member})
		}
		if remark != "" && (note == "" || member.Kind == 0) {
			note = name + ": " + remark
		}
	}
	return t, note
}

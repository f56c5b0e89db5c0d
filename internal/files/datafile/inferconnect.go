package datafile

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// envelopeSample takes its columns from the last record's schema, if that record is in Connect's envelope.
func envelopeSample(objects [][]byte) (Sample, bool) {
	if len(objects) == 0 {
		return Sample{}, false
	}
	columns, ok := jsoncodec.EnvelopeColumns(objects[len(objects)-1])
	if !ok {
		return Sample{}, false
	}
	batch, decoder, encoder := columnar.NewBatch(columns), jsoncodec.NewDecoder(columns), jsoncodec.NewEncoder(columns)
	var rows [][]byte
	for _, object := range objects {
		batch.Truncate(0)
		if decoder.Decode(object, batch) == nil {
			rows = append(rows, encoder.AppendRow(nil, batch.Columns, 0))
		}
	}
	sample := ownSample(columns, rows)
	sample.Rows, sample.Changes = len(objects), areChanges(rows)
	return sample, true
}

// areChanges also asks for Debezium's own source, since op, before and after are common names.
func areChanges(objects [][]byte) bool {
	if len(objects) == 0 || !jsoncodec.IsChangeEvent(objects[len(objects)-1]) {
		return false
	}
	names, members := membersOf(objects[len(objects)-1:])
	return members["source"] != nil || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "__") })
}

// retypeChanges replaces the guesses about a table's columns in Debezium's events without schemas.
// The rows in before and after get one type, as a sample often has only one of the two.
func (s *Sample) retypeChanges(members map[string][][]byte) {
	s.Changes, s.Schemaless, s.Notes = true, true, map[string]string{}
	rows := slices.Concat(members["after"], members["before"])
	if members["op"] == nil || len(rows) == 0 {
		s.Columns = s.tableColumns(s.Values, "")
		return
	}
	if slices.ContainsFunc(rows, func(row []byte) bool { return row[0] != '{' }) {
		return // MongoDB's documents are text.
	}
	row := columnar.Type{Kind: columnar.Struct, Fields: s.tableColumns(rows, "after.")}
	for i, f := range s.Columns {
		if (f.Name == "before" || f.Name == "after") && len(row.Fields) > 0 {
			s.Columns[i].Type = row
		}
	}
}

func (s *Sample) tableColumns(rows [][]byte, notePrefix string) (columns columnar.Schema) {
	names, members := membersOf(rows)
	for _, name := range names {
		t, note := inferUntyped(members[name], 0)
		if t.Kind == 0 {
			t, note = textType, "holds JSON of several shapes"
		}
		columns = append(columns, columnar.Field{Name: name, Type: t})
		if note != "" {
			s.Notes[notePrefix+name] = note
		}
	}
	return columns
}

// inferUntyped returns a type that keeps Connect's values as they are written, and says what else they may be.
// No scale or unit is guessed, since a wrong one reads without an error.
func inferUntyped(values [][]byte, depth int) (columnar.Type, string) {
	all := func(holds func([]byte) bool) bool {
		return !slices.ContainsFunc(values, func(value []byte) bool { return !holds(value) })
	}
	switch {
	case len(values) == 0 || depth > inferDepth:
	case all(func(value []byte) bool { return value[0] == '[' }):
		t, note := inferUntyped(elementsOf(values), depth+1)
		if t.Kind == 0 {
			return t, note
		} else if note != "" {
			note = "its items: " + note
		}
		return columnar.ListOf(t), note
	case all(isScaled):
		return textType, "the digits of a numeric with no fixed scale: to compute, declare a decimal(p,s) that holds them"
	case all(func(value []byte) bool { return value[0] == '"' }):
		return inferUntypedText(values)
	case all(func(value []byte) bool { _, err := strconv.ParseInt(string(value), 10, 64); return err == nil }):
		return columnar.Type{Kind: columnar.Int64}, timeHint(values)
	case all(func(value []byte) bool { return value[0] == '-' || !notDigit(rune(value[0])) }):
		return columnar.Type{Kind: columnar.Float64}, "if this is a numeric, declare decimal(p,s)"
	}
	return inferValues(values, depth)
}

func isScaled(value []byte) bool {
	if value[0] != '{' {
		return false
	}
	names, _ := membersOf([][]byte{value})
	return slices.Equal(names, []string{"scale", "value"})
}

func inferUntypedText(values [][]byte) (columnar.Type, string) {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = textfile.Unquote(value)
	}
	switch {
	case every(texts, func(text string) bool { return strings.HasSuffix(text, "Z") && isISO(text) }):
		return columnar.Type{Kind: columnar.Timestamp}, ""
	case every(texts, func(text string) bool { _, err := base64.StdEncoding.DecodeString(text); return err == nil }):
		return textType, "may be base64: if a numeric, declare decimal(p,s) and set decimals: base64; if binary, declare bytes"
	}
	return textType, ""
}

// timeHint names the unit, if there is one, in which some of the integers fall between 1980 and 2100.
func timeHint(integers [][]byte) string {
	const day1980, day2100, msPerDay = 3652, 47482, 86_400_000
	for _, unit := range []struct {
		perDay   int64
		declared string
	}{{msPerDay * 1e6, "timestamp(ns)"}, {msPerDay * 1e3, "timestamp(us)"}, {msPerDay, "timestamp(ms)"}, {1, "date(days)"}} {
		if slices.ContainsFunc(integers, func(text []byte) bool {
			count, _ := strconv.ParseInt(string(text), 10, 64) // the caller has checked it
			return count/unit.perDay >= day1980 && count/unit.perDay < day2100
		}) {
			kind, _, _ := strings.Cut(unit.declared, "(")
			return fmt.Sprintf("if this is a %s, declare %s", kind, unit.declared)
		}
	}
	return ""
}

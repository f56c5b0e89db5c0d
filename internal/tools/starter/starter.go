// Package starter writes a first pipeline for a file or a topic.
package starter

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/files/datafile"
)

// Found is what a sample showed.
type Found struct {
	datafile.Sample
	Topic string
	// Format and KeyFormat are as a pipeline file spells them, or empty for the default.
	Format, KeyFormat string
	// Table is the source's setting changes, if its PrimaryKey is known. Columns are then the row's.
	Table      string
	PrimaryKey []string
}

const columnIndent = 8

var (
	notInName = regexp.MustCompile(`[^a-z0-9_-]+`)
	plainWord = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// plainType needs no quotes as a mapping's value.
	plainType = regexp.MustCompile(`^[a-z0-9(),<> ]+$`)
	// keywords are the plain words that YAML reads as something else.
	keywords = []string{"null", "true", "false"}
)

// NameFor makes a topic's name of a file's.
func NameFor(path string) string {
	stem, _, _ := strings.Cut(strings.ToLower(filepath.Base(path)), ".")
	if stem = strings.Trim(notInName.ReplaceAllString(stem, "-"), "-_"); stem == "" {
		return "events"
	}
	return stem[:min(len(stem), 60)]
}

func quoted(name string) string {
	if plainWord.MatchString(name) && !slices.Contains(keywords, strings.ToLower(name)) {
		return name
	}
	return strconv.Quote(name)
}

// Pipeline writes a source for what was found, and an aggregate to start from.
func Pipeline(found Found) string {
	var text strings.Builder
	for line := range strings.Lines(Advice(found)) {
		text.WriteString("# " + line)
	}
	name := NameFor(strings.ReplaceAll(found.Topic, ".", "-"))
	fmt.Fprintf(&text, "name: %s-job\non_error: dead_letter\nnodes:\n", name)
	usable := slices.DeleteFunc(slices.Clone(found.Columns), isReserved)
	writeSource(&text, found)
	switch {
	case found.Table != "":
		writeTotals(&text, usable, found.Repeating)
	case found.Changes: // A table's times are not those of its changes, so the record's timestamp stays the event time.
		writeChangeCounts(&text, usable)
	default:
		if setting := eventTime(usable, found.Values); setting != "" {
			fmt.Fprintf(&text, "      event_time: %s\n", setting)
		}
		writeTotals(&text, usable, found.Repeating)
	}
	fmt.Fprintf(&text, "  output:\n    from: totals\n    sink: {topic: %s-totals}\n", name)
	return text.String()
}

func writeSource(text *strings.Builder, found Found) {
	fmt.Fprintf(text, "  input:\n    source:\n      topic: %s\n", quoted(found.Topic))
	if found.Format != "" {
		fmt.Fprintf(text, "      format: %s\n", found.Format)
	} else if found.Schemaless {
		text.WriteString("      # format: {type: json, decimals: base64}\n")
	}
	if found.Table != "" {
		var key []string
		for _, name := range found.PrimaryKey {
			key = append(key, quoted(name))
		}
		fmt.Fprintf(text, "      changes: %s\n      primary_key: [%s]\n", found.Table, strings.Join(key, ", "))
	}
	text.WriteString("      columns:\n")
	for _, f := range writeImages(text, found) {
		writeColumn(text, f, columnIndent, found.Notes[f.Name])
	}
	for _, name := range slices.Sorted(maps.Keys(found.Notes)) {
		if found.Columns.Index(name) < 0 && !found.Changes {
			fmt.Fprintf(text, "        # %s: %s\n", quoted(name), strings.Join(strings.Fields(found.Notes[name]), " "))
		}
	}
	if found.KeyFormat != "" && found.Table == "" {
		fmt.Fprintf(text, "      # key_format: %s\n", found.KeyFormat)
	}
}

// writeTotals counts the rows, and sums the first column of fractions, for each value of the first text column that repeats.
func writeTotals(text *strings.Builder, columns columnar.Schema, repeating map[string]bool) {
	text.WriteString("  totals:\n    from: input\n    aggregate:\n")
	by := slices.IndexFunc(columns, func(f columnar.Field) bool { return f.Type.Kind == columnar.String && repeating[f.Name] })
	if by < 0 {
		by = first(columns, columnar.String)
	}
	count, total := "rows", "total"
	if by >= 0 {
		fmt.Fprintf(text, "      by: [%s]\n", quoted(columns[by].Name))
		if key := columns[by].Name; key == count || key == total {
			count, total = "row_count", "row_total"
		}
	}
	fmt.Fprintf(text, "      values:\n        %s: count()\n", count)
	if at := first(columns, columnar.Decimal, columnar.Float64); at >= 0 {
		fmt.Fprintf(text, "        %s: %s\n", total, sumOf(columns[at].Name))
	}
}

func sumOf(column string) string {
	sum := "sum(" + expr.Reference(column) + ")"
	if strings.ContainsAny(sum, ":#") {
		return "'" + strings.ReplaceAll(sum, "'", "''") + "'"
	}
	return sum
}

func isReserved(f columnar.Field) bool { return f.Name == "" || op.IsReserved(f.Name) }

func first(columns columnar.Schema, kinds ...columnar.Kind) int {
	return slices.IndexFunc(columns, func(f columnar.Field) bool { return slices.Contains(kinds, f.Type.Kind) })
}

func writeColumn(text *strings.Builder, f columnar.Field, indent int, note string) {
	text.WriteString(strings.Repeat(" ", indent))
	if isReserved(f) && indent == columnIndent {
		fmt.Fprintf(text, "# %s cannot name a column\n", strconv.Quote(f.Name))
		return
	}
	text.WriteString(quoted(f.Name) + ":")
	if f.Type.Kind != columnar.Struct {
		text.WriteString(" " + spell(f.Type))
	}
	if note != "" {
		text.WriteString("  # " + strings.Join(strings.Fields(note), " "))
	}
	text.WriteString("\n")
	if f.Type.Kind == columnar.Struct {
		for _, field := range f.Type.Fields {
			writeColumn(text, field, indent+2, "")
		}
	}
}

// spell writes structs as mappings, whose names may hold anything.
func spell(t columnar.Type) string {
	switch {
	case t.Kind == columnar.Struct:
		var fields []string
		for _, f := range t.Fields {
			fields = append(fields, quoted(f.Name)+": "+spellInBrackets(f.Type))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	case t.Kind == columnar.List && !t.IsMap():
		return "[" + spellInBrackets(t.Fields[0].Type) + "]"
	case plainType.MatchString(t.String()):
		return t.String()
	}
	return strconv.Quote(t.String())
}

func spellInBrackets(t columnar.Type) string {
	if text := spell(t); !plainType.MatchString(text) || !strings.Contains(text, ",") {
		return text
	}
	return strconv.Quote(t.String())
}

package starter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/files/datafile"
)

const schemalessAdvice = `These are Debezium's events without schemas, which do not say what is a decimal, a date or a time.
Such columns are read as they are written, as base64 or as a count, until you declare them as the table has them:
  numeric(p,s)  decimal(p,s) with the very same s, and in the source format: {type: json, decimals: base64}
  date          date(days)
  timestamp     timestamp(us), or timestamp(ms) if the column keeps 3 digits or fewer
  binary        bytes
`

// Advice is what the user must know before trusting the pipeline's columns, in whole lines, or empty.
func Advice(found Found) string {
	if found.Schemaless {
		return schemalessAdvice
	}
	return ""
}

// readAsTable makes a source of changes of Debezium's records, if a record's key names columns of the row.
func (f *Found) readAsTable(key codec.Guess) {
	if key.Spec.Type == codec.JSON {
		sample, _ := datafile.InferJSON([][]byte{key.Plain}) // it has no columns after an error
		key.Columns = sample.Columns
	}
	var changes, prefix string
	row := slices.DeleteFunc(slices.Clone(f.Columns), func(c columnar.Field) bool { return strings.HasPrefix(c.Name, "__") })
	switch names := f.Columns.Names(); {
	case op.ContainsAll(names, []string{"op", "before", "after", "source"}):
		changes, prefix, row = "debezium", "after.", f.Columns[f.Columns.Index("after")].Type.Fields
	case slices.Contains(names, "__deleted"):
		changes = "upsert"
	}
	if changes == "" || key.Spec.IsBare() || len(key.Columns) == 0 || !op.ContainsAll(row.Names(), key.Columns.Names()) {
		return
	}
	notes := map[string]string{}
	for _, column := range row {
		notes[column.Name] = f.Notes[prefix+column.Name]
	}
	f.Table, f.PrimaryKey, f.Columns, f.Notes = changes, key.Columns.Names(), row, notes
}

// writeImages declares the row once for after and before, and returns the other columns.
func writeImages(text *strings.Builder, found Found) (others columnar.Schema) {
	before, after := found.Columns.Index("before"), found.Columns.Index("after")
	if !found.Changes || found.Table != "" || before < 0 || after < 0 {
		return found.Columns
	}
	row := found.Columns[after].Type
	if row.Kind != columnar.Struct || !row.Equal(found.Columns[before].Type) {
		return found.Columns
	}
	text.WriteString("        after: &row\n")
	for _, f := range row.Fields {
		writeColumn(text, f, columnIndent+2, found.Notes["after."+f.Name])
	}
	text.WriteString("        before: *row\n")
	for i, f := range found.Columns {
		if i != before && i != after {
			others = append(others, f)
		}
	}
	return others
}

// writeChangeCounts sums nothing, since a sum over changes would count an updated row twice.
func writeChangeCounts(text *strings.Builder, columns columnar.Schema) {
	text.WriteString("  totals:  # each record is a change, so an updated row is here twice: for the table, give the source changes and primary_key\n    from: input\n    aggregate:\n")
	for _, name := range []string{"__op", "__deleted", "op"} {
		if columns.Index(name) >= 0 {
			fmt.Fprintf(text, "      by: [%s]\n", name)
			break
		}
	}
	text.WriteString("      values:\n        changes: count()\n")
}

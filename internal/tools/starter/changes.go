package starter

import (
	"fmt"
	"strings"

	"github.com/varve-stream/varve/columnar"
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

// writeImages declares the row once for after and before, and returns the other columns.
func writeImages(text *strings.Builder, found Found) (others columnar.Schema) {
	before, after := found.Columns.Index("before"), found.Columns.Index("after")
	if !found.Changes || before < 0 || after < 0 {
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
	text.WriteString("  totals:  # each record is a change, so a row that was updated or deleted is here more than once\n    from: input\n    aggregate:\n")
	for _, name := range []string{"__op", "__deleted", "op"} {
		if columns.Index(name) >= 0 {
			fmt.Fprintf(text, "      by: [%s]\n", name)
			break
		}
	}
	text.WriteString("      values:\n        changes: count()\n")
}

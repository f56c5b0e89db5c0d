package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/files/tablefile"
)

const nullText = "NULL"

func (r *stateReader) printAnswer(rows *columnar.Batch, asCSV bool) error {
	if asCSV {
		return tablefile.WriteCSV(r.out, rows)
	}
	if r.asJSON {
		return r.printRows(rows)
	}
	header, lines := make([]string, len(rows.Schema)), make([][]string, rows.Rows)
	for i, f := range rows.Schema {
		header[i] = terminalText(f.Name)
		spell := tablefile.Speller(f.Type)
		for row := range lines {
			text := nullText
			if !rows.Columns[i].IsNull(row) {
				text = terminalText(string(spell(rows.Columns[i], row)))
			}
			lines[row] = append(lines[row], text)
		}
	}
	if err := r.printTable(header, lines); err != nil {
		return err
	}
	if rows.Rows == 0 {
		fmt.Fprintln(r.out, "(no rows)")
	}
	return nil
}

// terminalText quotes text that a terminal would act on, or that could pass for another value.
func terminalText(text string) string {
	isPlain := utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	if !isPlain || text == "" || text == nullText || text != strings.TrimSpace(text) || text[0] == '"' {
		return strconv.Quote(text)
	}
	return text
}

package datafile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/suggest"
)

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 100

// sepLine is the first line with which a file tells Excel its delimiter.
var sepLine = regexp.MustCompile(`^(?i)"?sep=([^"\n\x00\x{fffd}])"?[,;\t ]*\n`)

// layout is how a CSV file is cut into cells, and where its header starts.
type layout struct {
	delimiter rune
	// padded is set when a space follows every delimiter of the header.
	padded                   bool
	headerLine, headerOffset int
}

func (l layout) reader(from io.Reader) *csv.Reader {
	r := csv.NewReader(from)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = l.delimiter, -1, true
	// With tabs, encoding/csv would trim the delimiters of empty cells too.
	r.TrimLeadingSpace = l.padded && l.delimiter != '\t' && l.delimiter != ' '
	return r
}

// findLayout picks the delimiter and row that name the most declared columns,
// then the widest, then the first. It finds none in a file without cells.
func findLayout(sample []byte, schema columnar.Schema, delimiters string) (best layout, found bool) {
	firstLine := 1
	if match := sepLine.FindSubmatch(sample); match != nil {
		delimiters, firstLine = string(match[1]), 2
	}
	lines := bytes.SplitAfter(sample, []byte("\n"))
	if len(bytes.Trim(bytes.Join(lines[firstLine-1:], nil), " \n\t"+delimiters)) == 0 {
		return layout{}, false
	}
	bestNamed, bestWidth := 0, 0
	for _, delimiter := range delimiters {
		rows := layout{delimiter: delimiter, padded: true}.reader(bytes.NewReader(sample))
		rows.LazyQuotes = true // titles follow no rules
		widestAbove := 0
		for range maxTitleRows + 1 {
			cells, err := rows.Read()
			if err != nil {
				break
			}
			line, _ := rows.FieldPos(0)
			if line < firstLine {
				continue
			}
			// What lies below a whole header is data, however much it looks like a better one.
			if bestNamed > 0 && bestNamed == len(schema) && line > best.headerLine {
				break
			}
			named, width := declaredAmong(cells, schema), filledCells(cells)
			// A row of data may hold one column's name by chance, but is no wider than its header.
			plausible := named > 1 || width > widestAbove
			if plausible && (named > bestNamed || named == bestNamed && width > bestWidth) {
				best, bestNamed, bestWidth = layout{delimiter: delimiter, headerLine: line}, named, width
			}
			widestAbove = max(widestAbove, width)
		}
	}
	if bestWidth == 0 {
		return layout{}, false
	}
	for _, title := range lines[:best.headerLine-1] {
		best.headerOffset += len(title)
	}
	header, delimiter := string(lines[best.headerLine-1]), string(best.delimiter)
	best.padded = bestWidth > 1 && strings.Count(header, delimiter) == strings.Count(header, delimiter+" ")
	return best, true
}

func declaredAmong(cells []string, schema columnar.Schema) int {
	named := 0
	for _, field := range schema {
		if slices.ContainsFunc(cells, func(cell string) bool { return sameName(headerName(cell), field.Name) }) {
			named++
		}
	}
	return named
}

func headerName(cell string) string {
	name, _ := asUTF8(cell) // a name with a lost character matches no column, which is reported
	return strings.TrimSpace(name)
}

func sameName(a, b string) bool {
	return strings.EqualFold(strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " "))
}

// column is one column of a file.
type column struct {
	name string
	// key is the name as JSON, with its colon.
	key []byte
	// declared is zero for a column that the schema does not have.
	declared columnar.Type
	// unnamed columns, such as a data frame's index, are written only where they are filled.
	unnamed bool
}

// matchHeader reports every fault of the header at once.
func matchHeader(header []string, schema columnar.Schema) ([]column, error) {
	names := make([]string, len(header))
	for i, cell := range header {
		names[i] = headerName(cell)
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	var problems, spare []string
	columns, positions := make([]column, len(names)), map[string]int{}
	for i, name := range names {
		c := column{name: name, unnamed: name == ""}
		if field := fieldFor(name, schema); field >= 0 {
			c.name, c.declared = schema[field].Name, schema[field].Type
		} else if c.unnamed {
			c.name = fmt.Sprintf("column_%d", i+1)
		} else {
			spare = append(spare, name)
		}
		if earlier, taken := positions[c.name]; taken {
			problems = append(problems, fmt.Sprintf("columns %d and %d are both named %q: rename or remove one", earlier+1, i+1, c.name))
		}
		c.key = append(appendString(nil, c.name), ':')
		columns[i], positions[c.name] = c, i
	}
	for _, field := range schema {
		if _, present := positions[field.Name]; present {
			continue
		}
		fix := "add it to the file, or remove it from the source's columns"
		if len(spare) > 0 {
			fix = suggest.Among(field.Name, spare)
		}
		problems = append(problems, fmt.Sprintf("the header has no column %q: %s", field.Name, fix))
	}
	if len(problems) == 0 {
		return columns, nil
	}
	if len(schema) > 0 && declaredAmong(header, schema) == 0 {
		problems = append(problems, "if the file has no header, add a first line that names its columns")
	}
	return nil, errors.New(strings.Join(problems, "\n  "))
}

// fieldFor prefers the exact spelling, since a schema may have both "id" and "ID".
func fieldFor(name string, schema columnar.Schema) int {
	if exact := schema.Index(name); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(schema, func(f columnar.Field) bool { return sameName(name, f.Name) })
}

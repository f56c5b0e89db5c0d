package datafile

import (
	"bytes"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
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
	if len(schema) == 0 {
		best, bestWidth = layoutByShape(sample, delimiters, firstLine)
		delimiters = ""
	}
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

// layoutByShape is for when no names are known. The header is the first row that
// is as full as the usual one, under the delimiter that gives most rows its length.
func layoutByShape(sample []byte, delimiters string, firstLine int) (best layout, bestWidth int) {
	type shape struct{ line, length, filled, named int }
	bestScore := -1
	for _, delimiter := range delimiters {
		rows := layout{delimiter: delimiter, padded: true}.reader(bytes.NewReader(sample))
		rows.LazyQuotes = true
		var shapes []shape
		lengths, fills, usual := map[int]int{}, map[int]int{}, 0
		for len(shapes) <= 2*maxTitleRows {
			cells, err := rows.Read()
			if err != nil {
				break
			}
			line, _ := rows.FieldPos(0)
			s := shape{line: line, length: len(cells), filled: filledCells(cells)}
			if line < firstLine || s.filled == 0 || isDebris(cells[0]) {
				continue
			}
			if s.named = s.filled; s.filled > 1 && cells[0] == "" {
				s.named++ // A data frame's index has no name.
			}
			shapes = append(shapes, s)
			lengths[s.length]++
			if fills[s.filled]++; fills[s.filled] >= fills[usual] {
				usual = s.filled
			}
		}
		at := slices.IndexFunc(shapes, func(s shape) bool { return s.named >= usual })
		if at < 0 {
			continue
		}
		header, score := shapes[at], 0
		if header.length > 1 {
			score = lengths[header.length]
		}
		// A comma loses a tie, being the likeliest to stand in titles and numbers.
		yields := header.filled > bestWidth || header.filled == bestWidth && score > 0 && best.delimiter == ','
		if score > bestScore || score == bestScore && yields {
			best, bestWidth, bestScore = layout{delimiter: delimiter, headerLine: header.line}, header.filled, score
		}
	}
	return best, bestWidth
}

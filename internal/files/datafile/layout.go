package datafile

import (
	"bufio"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 100

// sepLine is the first line with which a file tells Excel its delimiter.
var sepLine = regexp.MustCompile(`^(?i)"?sep=([^"\n\x00\x{fffd}])"?[,;\t ]*\n`)

// oneLine matches a line with any end.
var oneLine = regexp.MustCompile(`^[^\r\n]*(\r\n?|\n)`)

// layout is how a CSV file is cut into cells, and where its header starts.
type layout struct {
	delimiter string
	// padded is set when a space follows every delimiter of the header.
	padded     bool
	headerLine int
}

// reader passes over the lines above the header, which must fit in text's buffer.
func (l layout) reader(text *bufio.Reader) *textfile.CSV {
	rows := &textfile.CSV{Text: text, Delimiter: l.delimiter, Padded: l.padded && l.delimiter != " ", MaxBytes: MaxRowBytes}
	for ; rows.Lines < l.headerLine-1; rows.Lines++ {
		_, _ = text.Discard(len(oneLine.Find(textfile.Arrived(text)))) // It is buffered.
	}
	return rows
}

// rowsOf yields a sample's rows from the header's line on, but for blank ones.
func (l layout) rowsOf(sample string) iter.Seq[textfile.Row] {
	return func(yield func(textfile.Row) bool) {
		text := bufio.NewReaderSize(strings.NewReader(sample), len(sample))
		_, _ = text.Peek(len(sample)) // It fills the buffer.
		rows := l.reader(text)
		for row, err := rows.Next(); err == nil; row, err = rows.Next() {
			if !row.Blank() && !yield(row) {
				return
			}
		}
	}
}

// findLayout finds none in a sample without cells.
func findLayout(sample string, schema columnar.Schema, delimiters string) (best layout, found bool) {
	firstLine, body := 1, sample
	if match := sepLine.FindStringSubmatch(sample); match != nil {
		delimiters, firstLine, body = match[1], 2, sample[len(match[0]):]
	}
	if strings.Trim(body, " \n\t"+delimiters) == "" {
		return layout{}, false
	}
	var candidates []layout
	for _, delimiter := range delimiters {
		candidates = append(candidates, layout{delimiter: string(delimiter), padded: true, headerLine: firstLine})
	}
	width := 0
	if len(schema) == 0 {
		best, width = layoutByShape(sample, candidates)
	} else {
		best, width = layoutByNames(sample, candidates, schema)
	}
	if width == 0 {
		return layout{}, false
	}
	header := strings.Split(sample, "\n")[best.headerLine-1]
	best.padded = width > 1 && strings.Count(header, best.delimiter) == strings.Count(header, best.delimiter+" ")
	return best, true
}

// layoutByNames picks the delimiter and row that name the most declared columns, then the widest, then the first.
func layoutByNames(sample string, candidates []layout, schema columnar.Schema) (best layout, bestWidth int) {
	bestNamed := 0
	for _, candidate := range candidates {
		widestAbove, above := 0, 0
		for row := range candidate.rowsOf(sample) {
			// What lies below a whole header is data, however much it looks like a better one.
			if above > maxTitleRows || bestNamed == len(schema) && row.Line > best.headerLine {
				break
			}
			named, width := declaredAmong(row.Cells, schema), filledCells(row.Cells)
			// A row of data may hold one column's name by chance, but is no wider than its header.
			plausible := named > 1 || width > widestAbove
			if plausible && (named > bestNamed || named == bestNamed && width > bestWidth) {
				best, bestNamed, bestWidth = layout{delimiter: candidate.delimiter, headerLine: row.Line}, named, width
			}
			widestAbove = max(widestAbove, width)
			above++
		}
	}
	return best, bestWidth
}

// layoutByShape is for when no names are known. The header is the first row that
// is as full as the usual one, under the delimiter that gives most rows its length.
func layoutByShape(sample string, candidates []layout) (best layout, bestWidth int) {
	type shape struct{ line, length, filled, named int }
	bestScore := -1
	for _, candidate := range candidates {
		var shapes []shape
		lengths, fills, usual := map[int]int{}, map[int]int{}, 0
		for row := range candidate.rowsOf(sample) {
			filled := filledCells(row.Cells)
			if len(shapes) > 2*maxTitleRows {
				break
			} else if filled == 0 || isDebris(row.Cells[0]) {
				continue
			}
			s := shape{line: row.Line, length: len(row.Cells), filled: filled, named: filled}
			if filled > 1 && row.Cells[0] == "" {
				s.named++ // A data frame's index has no name.
			}
			shapes = append(shapes, s)
			lengths[s.length]++
			fills[filled]++
			if fills[filled] >= fills[usual] {
				usual = filled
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
		yields := header.filled > bestWidth || header.filled == bestWidth && score > 0 && best.delimiter == ","
		if score > bestScore || score == bestScore && yields {
			best, bestWidth, bestScore = layout{delimiter: candidate.delimiter, headerLine: header.line}, header.filled, score
		}
	}
	return best, bestWidth
}

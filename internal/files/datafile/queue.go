package datafile

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/files/textfile"
)

// maxHeldBytes bounds the rows that wait for a later one to settle an ambiguous cell.
const maxHeldBytes = 64 << 20

var totalLabel = regexp.MustCompile(`^(?i)((grand )?totals?|sum|summe|gesamt):?$`)

// unsettled is an ambiguity that a later row may resolve.
type unsettled struct{ error }

type heldRow struct {
	line  int
	cells []string
}

// rowQueue emits CSV rows in order, holding back those whose meaning depends on what follows.
type rowQueue struct {
	in      input
	encoder *rowEncoder
	// held starts with a row that failed with doubt.
	held      []heldRow
	heldBytes int
	doubt     error
	// total is the latest row, if it is labelled as a total. Only a last row is one.
	total *heldRow
	// sums has each column's sum over the rows, or NaN once it has held text.
	sums []float64
	rows int
}

func (q *rowQueue) add(line int, cells []string) error {
	if total := q.total; total != nil {
		q.total = nil
		if err := q.push(*total); err != nil {
			return err
		}
	}
	label := slices.IndexFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
	if text := strings.TrimSpace(cells[label]); strings.IndexByte("tTgGsS", text[0]) >= 0 && totalLabel.MatchString(text) {
		q.total = &heldRow{line, slices.Clone(cells)}
		return nil
	}
	return q.push(heldRow{line, cells})
}

func (q *rowQueue) push(row heldRow) error {
	e := q.encoder
	numbers, dates := e.numbers, e.dates
	e.observe(row.cells)
	if len(q.held) > 0 && (numbers != e.numbers || dates != e.dates) {
		held := q.held
		q.held, q.heldBytes = nil, 0
		for _, earlier := range held {
			if err := q.send(earlier); err != nil {
				return err
			}
		}
	}
	return q.send(row)
}

func (q *rowQueue) send(row heldRow) error {
	if len(q.held) == 0 {
		value, err := q.encoder.encode(row.cells)
		if err == nil {
			q.sum(row.cells)
			return q.in.emit(row.line, value)
		}
		q.doubt = q.in.errorAt(row.line, err)
		if !errors.As(err, new(unsettled)) {
			return q.doubt
		}
	}
	const overhead = 24 // of a cell, in memory
	for _, cell := range row.cells {
		q.heldBytes += len(cell) + overhead
	}
	q.held = append(q.held, heldRow{row.line, slices.Clone(row.cells)})
	if q.heldBytes > maxHeldBytes {
		return q.doubt
	}
	return nil
}

func (q *rowQueue) sum(cells []string) {
	q.rows++
	for i, cell := range cells[:min(len(cells), len(q.sums))] {
		if !math.IsNaN(q.sums[i]) {
			q.sums[i] += q.amount(cell)
		}
	}
}

// amount is 0 for a cell without a value, and NaN for text.
func (q *rowQueue) amount(cell string) float64 {
	cell = strings.TrimSpace(cell)
	if textfile.IsNull(cell) {
		return 0
	}
	style := q.encoder.numbers
	cell, _ = undress(cell)
	style.observe(cell)
	literal, _ := style.literal(cell, true)
	amount, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return math.NaN()
	}
	return amount
}

// finish drops a last row that proves to be a total, since Total may also be a name.
func (q *rowQueue) finish() error {
	if q.total != nil && len(q.held) == 0 {
		texts, numbers, sums := 0, 0, 0
		for i, cell := range q.total.cells[:min(len(q.total.cells), len(q.sums))] {
			if amount := q.amount(cell); math.IsNaN(amount) {
				texts++
			} else if amount != 0 {
				numbers++
				if math.Abs(amount-q.sums[i]) <= 1e-9*math.Abs(amount) {
					sums++
				}
			}
		}
		sparse := filledCells(q.total.cells) < len(q.sums)
		// One number alone can be a sum by chance, as the third of ids that count up is.
		if texts == 1 && numbers > 0 && (sparse || sums > 0 && q.rows > 1) {
			if sums == numbers {
				return nil
			}
			return q.in.errorAt(q.total.line, errors.New("the last row looks like a total, but not all its numbers are sums of the rows above: remove it, or move it up if it is data"))
		}
	}
	if q.total != nil {
		if err := q.push(*q.total); err != nil {
			return err
		}
	}
	if len(q.held) > 0 {
		return q.doubt
	}
	return nil
}

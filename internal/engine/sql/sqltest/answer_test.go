//go:build peers

package sqltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

// row has values as JSON gives them, with each number as a [json.Number].
type row []any

func (r row) String() string {
	text, _ := json.Marshal([]any(r)) // it came from JSON
	return string(text)
}

func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// answer adds up the change events so far, and checks that a keyed sink holds the same rows.
func (j *job) answer() ([]row, error) {
	counts := map[string]int{}
	for _, r := range j.output[eventsTopic] {
		var event struct{ Before, After json.RawMessage }
		if err := json.Unmarshal(r.Value, &event); err != nil {
			return nil, err
		}
		counts[string(event.After)]++
		if counts[string(event.Before)]--; counts[string(event.Before)] < 0 && string(event.Before) != "null" {
			return nil, fmt.Errorf("an event removes %s, which is not there", event.Before)
		}
	}
	maps.DeleteFunc(counts, func(text string, count int) bool { return count == 0 || text == "null" })
	if held := j.heldByKey(); slices.Contains(j.plan.Outputs, keyedTopic) && !maps.Equal(held, counts) {
		return nil, fmt.Errorf("the keyed sink holds %v, and the events add up to %v", held, counts)
	}
	var rows []row
	names := resultOf(j.plan).Columns.Names()
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		var named map[string]any
		if err := decode([]byte(text), &named); err != nil {
			return nil, err
		}
		var r row
		for _, name := range names {
			r = append(r, named[name])
		}
		rows = append(rows, slices.Repeat([]row{r}, counts[text])...)
	}
	return rows, nil
}

func (j *job) heldByKey() map[string]int {
	type key struct {
		text   string
		isNull bool
	}
	last, counts := map[key][]byte{}, map[string]int{}
	for _, r := range j.output[keyedTopic] {
		last[key{string(r.Key), r.Key == nil}] = r.Value
	}
	for _, value := range last {
		if value != nil {
			counts[string(value)]++
		}
	}
	return counts
}

// check compares the job's answer with another's.
func (j *job) check(want []row) error {
	got, err := j.answer()
	if err != nil {
		return err
	}
	return compare(resultOf(j.plan).Columns, got, want)
}

var errDiffers = errors.New("the answers differ")

// compare takes rows as multisets. Only a column that we hold as float64 may be off, and by a part in a billion.
func compare(columns columnar.Schema, got, want []row) error {
	type split struct {
		row    row
		floats []float64
	}
	unmatched := map[string][]split{}
	for _, r := range want {
		exact, floats := splitRow(columns, r)
		unmatched[exact] = append(unmatched[exact], split{r, floats})
	}
	var lines []string
	for _, r := range got {
		exact, floats := splitRow(columns, r)
		others := unmatched[exact]
		if at := slices.IndexFunc(others, func(s split) bool { return slices.EqualFunc(s.floats, floats, isClose) }); at >= 0 {
			others[at] = others[0]
			unmatched[exact] = others[1:]
		} else {
			lines = append(lines, "  extra   "+r.String())
		}
	}
	for _, others := range unmatched {
		for _, s := range others {
			lines = append(lines, "  missing "+s.row.String())
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if slices.Sort(lines); len(lines) > 12 {
		lines = slices.Concat(lines[:6], []string{"  ..."}, lines[len(lines)-6:])
	}
	return fmt.Errorf("%w, with %d rows for %d:\n%s", errDiffers, len(got), len(want), strings.Join(lines, "\n"))
}

func isClose(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, math.Abs(a)) }

func splitRow(columns columnar.Schema, r row) (exact string, floats []float64) {
	for i, value := range r {
		if number, ok := value.(json.Number); ok && i < len(columns) && columns[i].Type.Kind == columnar.Float64 {
			float, _ := number.Float64() // one that is out of range is infinite, and close to nothing
			exact, floats = exact+"float,", append(floats, float)
		} else {
			exact += spellExactly(value) + ","
		}
	}
	return exact, floats
}

func spellExactly(value any) string {
	switch value := value.(type) {
	case json.Number:
		number, _ := new(big.Rat).SetString(string(value))
		return number.String()
	case []any:
		exact, _ := splitRow(nil, value)
		return "[" + exact + "]"
	}
	return fmt.Sprintf("%#v", value)
}

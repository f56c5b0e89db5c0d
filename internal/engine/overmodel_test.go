package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/varve-stream/varve/internal/engine/ops/over"
)

// reading is a row under window functions, with a value a, in the partition k, in the order of o. Any of those may be none.
type reading struct {
	id      int
	a, k, o int64
	// tie orders peers.
	tie []int64
}

// overModel computes a step's calls straight from their definitions.
type overModel struct {
	*over.Over
	stepRows   int
	nullsFirst bool
}

func randomOver(random *rand.Rand, inTime bool) overModel {
	m := overModel{Over: &over.Over{By: pickOne(random, nil, []string{"k"}, []string{"k"}), Order: "s", Along: "o", InTime: inTime}}
	if !inTime {
		m.Descending, m.nullsFirst, m.Order = random.IntN(2) == 0, random.IntN(2) == 0, pickOne(random, "s", "s", "s", "s", "")
	}
	for count := 1 + random.IntN(4); len(m.Calls) < count; {
		c := over.Call{Name: fmt.Sprint("f", len(m.Calls)), Argument: pickOne(random, "a", "a", "a", "k"), N: 1 + random.Int64N(4), Function: pickOne(random,
			"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lag", "lead", "first_value", "last_value", "nth_value",
			"count", "sum", "sum", "avg", "min", "max", "count_distinct")}
		switch c.Function {
		case "lag", "lead":
			c.N, c.Default = c.N-pickOne[int64](random, 0, 0, 3), pickOne(random, "", "id")
		case "count":
			c.Argument = pickOne(random, "", "a")
		}
		c.Frame.Unit = pickOne(random, over.Rows, over.Range, over.Groups)
		c.Frame.Start, c.Frame.End = m.randomBound(random, c.Frame.Unit, false), m.randomBound(random, c.Frame.Unit, true)
		if !inTime || over.LookBack([]over.Call{c}) {
			m.Calls = append(m.Calls, c)
		}
	}
	return m
}

func (m overModel) randomBound(random *rand.Rand, unit over.Unit, isEnd bool) over.Bound {
	switch kind := random.IntN(4); {
	case kind == 0:
		return over.Bound{Unbounded: true, Following: isEnd}
	case kind == 1, m.Order == "" && unit != over.Rows:
		return over.Bound{}
	}
	offset := big.NewRat(pickOne[int64](random, 0, 1, 2, 3, 7, 30), 1)
	if unit == over.Range {
		offset.Quo(offset, big.NewRat(pickOne[int64](random, 1, 2), 1))
	}
	if unit == over.Range && m.InTime {
		offset.Mul(offset, big.NewRat(1e9, 1))
	}
	return over.Bound{Following: (random.IntN(4) == 0) != isEnd, Offset: offset}
}

// place is a number that sorts as a row does, and is far from all others for null.
func (m overModel) place(r reading) int64 {
	switch {
	case m.Order == "":
		return 0
	case r.o == none && m.nullsFirst:
		return -1e12
	case r.o == none:
		return 1e12
	case m.Descending:
		return -r.o
	}
	return r.o
}

// results spells each row's id and results.
func (m overModel) results(all []reading) map[string]int {
	partitions, spelt := map[int64][]reading{}, map[string]int{}
	for _, r := range all {
		k := r.k * int64(len(m.By))
		partitions[k] = append(partitions[k], r)
	}
	for _, rows := range partitions {
		slices.SortFunc(rows, func(x, y reading) int {
			return cmp.Or(cmp.Compare(m.place(x), m.place(y)), slices.Compare(x.tie, y.tie))
		})
		groups := make([]int, len(rows))
		for i := 1; i < len(rows); i++ {
			if groups[i] = groups[i-1]; m.place(rows[i]) != m.place(rows[i-1]) {
				groups[i]++
			}
		}
		for i, r := range rows {
			text := fmt.Sprintf(`{"id":%d`, r.id)
			for _, c := range m.Calls {
				value, _ := json.Marshal(m.result(c, rows, groups, i))
				text += fmt.Sprintf(",%q:%s", c.Name, value)
			}
			spelt[text+"}"]++
		}
	}
	return spelt
}

func (r reading) value(column string) any {
	switch {
	case column == "id":
		return r.id
	case column == "a" && r.a != none:
		return r.a
	case column == "k" && r.k != none:
		return r.k
	}
	return nil
}

func (m overModel) result(c over.Call, rows []reading, groups []int, at int) any {
	before, _ := slices.BinarySearch(groups, groups[at])
	upTo, _ := slices.BinarySearch(groups, groups[at]+1)
	valueAt := func(rows []reading, i int, otherwise any) any {
		if i < 0 || i >= len(rows) {
			return otherwise
		}
		return rows[i].value(c.Argument)
	}
	switch c.Function {
	case "row_number":
		return at + 1
	case "rank":
		return before + 1
	case "dense_rank":
		return groups[at] + 1
	case "percent_rank":
		return float64(before) / float64(max(1, len(rows)-1))
	case "cume_dist":
		return float64(upTo) / float64(len(rows))
	case "ntile": // deal the rows out like cards
		buckets := make([]int, len(rows))
		for i := range buckets {
			buckets[i] = 1 + i%int(c.N)
		}
		slices.Sort(buckets)
		return buckets[at]
	case "lag":
		return valueAt(rows, at-int(c.N), rows[at].value(c.Default))
	case "lead":
		return valueAt(rows, at+int(c.N), rows[at].value(c.Default))
	}
	var frame []reading
	if c.Frame.Unit == over.Range && rows[at].o == none { // from null any offset leads to null
		c.Frame.Start.Offset, c.Frame.End.Offset = nil, nil
	}
	for i, r := range rows {
		distance := [...]int64{over.Rows: int64(i - at), over.Range: m.place(r) - m.place(rows[at]), over.Groups: int64(groups[i] - groups[at])}[c.Frame.Unit]
		if c.Frame.Unit == over.Range && m.InTime {
			distance *= 1e9
		}
		if (c.Frame.Start.Unbounded || float64(distance) >= offsetOf(c.Frame.Start)) && (c.Frame.End.Unbounded || float64(distance) <= offsetOf(c.Frame.End)) {
			frame = append(frame, r)
		}
	}
	if i, picks := map[string]int{"first_value": 0, "last_value": len(frame) - 1, "nth_value": int(c.N) - 1}[c.Function]; picks {
		return valueAt(frame, i, nil)
	}
	return aggregateReadings(c, frame)
}

func offsetOf(b over.Bound) float64 {
	offset, _ := cmp.Or(b.Offset, new(big.Rat)).Float64()
	if b.Following {
		return offset
	}
	return -offset
}

func aggregateReadings(c over.Call, frame []reading) any {
	var values []int64
	var sum int64
	for _, r := range frame {
		if v, ok := r.value(c.Argument).(int64); ok || c.Argument == "" {
			values, sum = append(values, v), sum+v
		}
	}
	switch slices.Sort(values); {
	case c.Function == "count":
		return len(values)
	case c.Function == "count_distinct":
		return len(slices.Compact(values))
	case len(values) == 0:
		return nil
	}
	return map[string]any{"sum": sum, "avg": float64(sum) / float64(len(values)), "min": values[0], "max": values[len(values)-1]}[c.Function]
}

package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/base/record"
)

// pair is a row of every random table. No value is negative, so none stands for null.
type pair struct{ k, n int64 }

const none = -1

func spellCell(v int64) string {
	if v == none {
		return "null"
	}
	return strconv.FormatInt(v, 10)
}

func (p pair) String() string { return `{"k":` + spellCell(p.k) + `,"n":` + spellCell(p.n) + `}` }

// edit is one input record.
type edit struct {
	id   int
	row  pair
	gone bool
}

// readSoFar has the edits of each topic that an epoch includes. Those of an id are in order.
type readSoFar map[string][]edit

// relation is a node, and the batch computation of its rows.
type relation struct {
	name string
	rows func(readSoFar) []pair
}

// tablePipeline is a random chain of nodes over tables.
type tablePipeline struct {
	random *rand.Rand
	nodes  string
	count  int
	edits  map[string][][]edit
	inputs map[string][][]record.In
}

func (p *tablePipeline) add(from, step string) string {
	p.count++
	name := fmt.Sprint("n", p.count)
	if from != "" {
		step = "from: " + from + ", " + step
	}
	p.nodes += fmt.Sprintf("\n  %s: {%s}", name, step)
	return name
}

func (p *tablePipeline) pairs(from string) string { return p.add(from, "select: [k, n]") }

func (p *tablePipeline) source(kind string) relation {
	topic, partitions := fmt.Sprint("t", len(p.inputs)), pickOne(p.random, 1, 3, 4)
	p.write(topic, kind, partitions)
	const columns = "columns: {id: int64, k: int64, n: int64"
	var name string
	switch kind {
	case "stream":
		name = p.add("", "source: {topic: "+topic+", "+columns+"}}")
	case "aggregate":
		name = p.add("", "source: {topic: "+topic+", "+columns+", gone: bool}}")
		name = p.add(name, `aggregate: {by: [id], values: {k: 'last(k ?? -1)', n: 'last(n ?? -1)', gone: last(gone)}}`)
		name = p.add(p.add(name, "filter: not gone"), `derive: {k: 'k < 0 ? nil : k', n: 'n < 0 ? nil : n'}`)
	default:
		name = p.add("", "source: {topic: "+topic+", "+columns+"}, changes: "+kind+", primary_key: [id]}")
	}
	return relation{p.pairs(name), func(read readSoFar) []pair {
		rows := map[int]pair{}
		for i, e := range read[topic] {
			if kind == "stream" {
				rows[i] = e.row
			} else if rows[e.id] = e.row; e.gone {
				delete(rows, e.id)
			}
		}
		return slices.Collect(maps.Values(rows))
	}}
}

func (p *tablePipeline) write(topic, kind string, partitions int) {
	p.edits[topic], p.inputs[topic] = make([][]edit, partitions), make([][]record.In, partitions)
	ids, keys, last := pickOne(p.random, 2, 8, 25), pickOne[int64](p.random, 2, 5, 12), edit{}
	for range pickOne(p.random, 5, 30, 30, 90) / map[bool]int{false: 1, true: 3}[kind == "stream"] {
		if p.random.IntN(8) > 0 { // otherwise a repeat
			last = edit{p.random.IntN(ids), pair{p.random.Int64N(keys+1) - 1, p.random.Int64N(14) - 1}, kind != "stream" && p.random.IntN(4) == 0}
		}
		row := fmt.Sprintf(`{"id":%d,"k":%s,"n":%s,"gone":%t}`, last.id, spellCell(last.row.k), spellCell(last.row.n), last.gone)
		r := record.In{Key: fmt.Appendf(nil, `{"id":%d}`, last.id), Value: []byte(row), TimestampMs: 1000}
		switch {
		case kind == "upsert" && last.gone:
			r.Value = nil
		case kind == "debezium" && last.gone:
			r.Value = fmt.Appendf(nil, `{"op":"d","before":%s,"after":null}`, r.Key)
		case kind == "debezium":
			r.Value = fmt.Appendf(nil, `{"op":%q,"before":null,"after":%s}`, pickOne(p.random, "c", "u", "r"), row)
		}
		partition := last.id % partitions
		r.Offset = int64(len(p.inputs[topic][partition]))
		p.edits[topic][partition], p.inputs[topic][partition] = append(p.edits[topic][partition], last), append(p.inputs[topic][partition], r)
	}
}

func (r relation) then(name string, each func(pair) []pair) relation {
	return relation{name, func(read readSoFar) (rows []pair) {
		for _, row := range r.rows(read) {
			rows = append(rows, each(row)...)
		}
		return rows
	}}
}

func (r relation) byKey(name string, isGlobal bool, each func(k int64, rows []pair) []pair) relation {
	return relation{name, func(read readSoFar) (rows []pair) {
		groups := map[int64][]pair{}
		for _, row := range r.rows(read) {
			k := row.k
			if isGlobal {
				k = 0
			}
			groups[k] = append(groups[k], row)
		}
		for k, group := range groups {
			rows = append(rows, each(k, group)...)
		}
		return rows
	}}
}

// table returns a relation whose rows can be removed.
func (p *tablePipeline) table(depth int) relation {
	if depth == 0 {
		return p.source(pickOne(p.random, "upsert", "debezium", "aggregate"))
	}
	in := p.table(depth - 1)
	other := func() relation {
		switch p.random.IntN(4) {
		case 0:
			return p.source("stream")
		case 1:
			return in.then(p.pairs(in.name), func(r pair) []pair { return []pair{r} })
		}
		return p.table(p.random.IntN(min(depth, 2)))
	}
	switch p.random.IntN(12) {
	case 0:
		return in.then(p.add(in.name, "filter: n % 3 != 1"), func(r pair) []pair { return []pair{r}[:bit(r.n != none && r.n%3 != 1)] })
	case 1:
		return in.then(p.add(in.name, `derive: {k: 'n == nil ? nil : 17 % n'}`), func(r pair) []pair {
			switch r.n {
			case 0:
				return nil // it fails, and is skipped
			case none:
				return []pair{{none, none}}
			}
			return []pair{{17 % r.n, r.n}}
		})
	case 2:
		return p.unnest(in)
	case 3:
		return in.then(p.add(in.name, "repartition: {by: ["+pickOne(p.random, "k", "n", "k, n")+"]}"), func(r pair) []pair { return []pair{r} })
	case 4:
		second := other()
		return relation{p.add("["+in.name+", "+second.name+"]", "merge: {}"), func(read readSoFar) []pair { return append(in.rows(read), second.rows(read)...) }}
	case 5:
		return in.byKey(p.add(in.name, "distinct: {}"), false, func(_ int64, rows []pair) []pair {
			return slices.Compact(slices.SortedFunc(slices.Values(rows), func(a, b pair) int { return cmp.Compare(a.n, b.n) }))
		})
	case 6:
		return p.top(in)
	case 7, 8:
		return p.aggregate(in, p.random.IntN(5) == 0)
	case 9:
		return p.join(other(), in)
	}
	return p.join(in, other())
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// unnest gives a row for each digit of n.
func (p *tablePipeline) unnest(in relation) relation {
	keepEmpty := p.random.IntN(2) == 0
	digits := p.add(p.add(in.name, `derive: {d: 'split(string(n * n), "")'}`), fmt.Sprintf("unnest: {column: d, keep_empty: %t}", keepEmpty))
	return in.then(p.pairs(p.add(digits, "derive: {n: int(d)}")), func(r pair) (rows []pair) {
		if r.n == none {
			return []pair{r}[:bit(keepEmpty)]
		}
		for _, digit := range strconv.FormatInt(r.n*r.n, 10) {
			rows = append(rows, pair{r.k, int64(digit - '0')})
		}
		return rows
	})
}

func (p *tablePipeline) top(in relation) relation {
	count, smallest, isGlobal := pickOne(p.random, 1, 2, 5), p.random.IntN(2) == 0, p.random.IntN(3) == 0
	name := p.add(in.name, fmt.Sprintf("top: {n: %d, of: n, smallest: %t, by: [%s]}", count, smallest, "k"[:bit(!isGlobal)]))
	return in.byKey(p.pairs(p.add(name, "derive: {n: n + rank}")), isGlobal, func(_ int64, rows []pair) []pair {
		rows = slices.DeleteFunc(rows, func(r pair) bool { return r.n == none })
		slices.SortFunc(rows, func(a, b pair) int {
			return cmp.Or(cmp.Compare(b.n, a.n)*(1-2*bit(smallest)), cmp.Compare(uint64(a.k), uint64(b.k))) // null is last
		})
		rows = rows[:min(count, len(rows))]
		for i := range rows {
			rows[i].n += int64(i + 1)
		}
		return rows
	})
}

func (p *tablePipeline) aggregate(in relation, isGlobal bool) relation {
	function := pickOne(p.random, "count()", "sum(n)", "min(n)", "max(n)", "count_distinct(n)", "median(2 * n)", "sum(17 % n)")
	name := p.add(in.name, fmt.Sprintf("aggregate: {by: [%s], values: {n: %s}}", "k"[:bit(!isGlobal)], function))
	if isGlobal {
		name = p.pairs(p.add(name, "derive: {k: 0}"))
	}
	if strings.HasPrefix(function, "median") {
		name = p.add(name, "derive: {n: int(n)}")
	}
	return in.byKey(name, isGlobal, func(k int64, rows []pair) []pair {
		if function == "sum(17 % n)" {
			rows = slices.DeleteFunc(rows, func(r pair) bool { return r.n == 0 })
		}
		var values []int64
		for _, r := range rows {
			if r.n != none {
				values = append(values, r.n)
			}
		}
		slices.Sort(values)
		return []pair{{k, summarizeSorted(function, len(rows), values)}}[:min(1, len(rows))]
	})
}

func summarizeSorted(function string, rows int, values []int64) (result int64) {
	switch {
	case function == "count()":
		return int64(rows)
	case function == "count_distinct(n)":
		return int64(len(slices.Compact(values)))
	case len(values) == 0:
		return none
	case function == "min(n)":
		return values[0]
	case function == "max(n)":
		return values[len(values)-1]
	case function == "median(2 * n)":
		return values[len(values)/2] + values[(len(values)-1)/2]
	}
	for _, v := range values {
		if function == "sum(17 % n)" {
			v = 17 % v
		}
		result += v
	}
	return result
}

func (p *tablePipeline) join(left, right relation) relation {
	kind := pickOne(p.random, "inner", "left", "right", "full")
	renamed := p.add(p.add(right.name, "derive: {m: n}"), "select: [k, m]")
	name := p.add("["+left.name+", "+renamed+"]", "join: {by: [k], type: "+kind+"}")
	return relation{p.pairs(p.add(name, `derive: {n: '((n ?? 20) + 3 * (m ?? 30)) % 23'}`)), func(read readSoFar) (rows []pair) {
		add := func(k, n, m int64) {
			rows = append(rows, pair{k, (map[bool]int64{true: 20, false: n}[n == none] + 3*map[bool]int64{true: 30, false: m}[m == none]) % 23})
		}
		lefts, rights := left.rows(read), right.rows(read)
		isAlone := func(k int64, others []pair) bool {
			return k == none || !slices.ContainsFunc(others, func(r pair) bool { return r.k == k })
		}
		for _, l := range lefts {
			for _, r := range rights {
				if l.k == r.k && l.k != none {
					add(l.k, l.n, r.n)
				}
			}
			if (kind == "left" || kind == "full") && isAlone(l.k, rights) {
				add(l.k, l.n, none)
			}
		}
		for _, r := range rights {
			if (kind == "right" || kind == "full") && isAlone(r.k, lefts) {
				add(r.k, none, r.n)
			}
		}
		return rows
	}}
}

package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/base/record"
)

// scenario is a random pipeline, its input, and what the model makes of them.
type scenario struct {
	model
	random *rand.Rand
	nodes  string
	inputs map[string][][]record.In

	rows, keys int
	// startMs is about where time starts. With closing, partitions end in a row that only moves time far on, or else fall quiet.
	startMs int64
	closing bool
	// padding makes keys and values large.
	padding string

	// The newest node, its columns by use, and its rows.
	last            string
	groups, numbers []string
	facts           []fact
	updates         bool
	// lasting are the nodes whose state time does not free, and table is the as-of join.
	lasting []string
	table   string
}

const ignored = 999 // a value that the filter after each source drops

func newScenario(random *rand.Rand) *scenario {
	s := &scenario{
		random: random, inputs: map[string][][]record.In{}, groups: []string{"k", "g"}, numbers: []string{"v"},
		rows: pickOne(random, 3, 30, 100, 200), keys: pickOne(random, 1, 3, 10), closing: random.IntN(2) == 0,
		startMs: pickOne[int64](random, -20_000, -30_000_000_000, 1_700_000_000_000),
	}
	if random.IntN(50) == 0 { // more than a batch of everything
		s.rows, s.keys = 6000, pickOne(random, 200, 3000)
	} else if s.rows <= 100 && random.IntN(3) == 0 {
		s.padding = incompressible(random, 1500)
	}
	partitions, placed := 1+random.IntN(4), random.IntN(2) == 0
	s.last, s.facts = s.source("a", "v", "t", partitions, placed, false)
	if random.IntN(6) == 0 {
		s.add("moved", "repartition: {by: ["+pickOne(random, "k", "g", "g, k")+"]}")
		placed = false
	}
	used := map[string]bool{}
	for i := 0; i < 3 && !s.updates && (i == 0 || random.IntN(i+2) < 2-i/2); i++ {
		name := fmt.Sprint("stage", i)
		kind := pickOne(random, "aggregate", "aggregate", "join", "dedupe", "top")
		switch {
		case kind == "join" && !used[kind] && slices.Contains(s.groups, "k"):
			s.addJoin(name, partitions, i == 0 && placed && random.IntN(2) == 0)
		case kind == "dedupe" && len(s.groups) > 0:
			s.addDedupe(name)
		case kind == "top" && !used[kind]:
			s.addTop(name)
		default:
			s.addAggregate(name)
		}
		used[kind] = true
	}
	if s.updates && random.IntN(3) == 0 {
		of := pickOne(random, s.numbers...)
		s.add("odd", "filter: "+of+" % 2 != 0")
		s.facts = slices.DeleteFunc(s.facts, func(f fact) bool { n, _ := f.columns[of].(int64); return n%2 == 0 })
	}
	s.add("out", "sink: {topic: out}")
	return s
}

func incompressible(random *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

func (s *scenario) add(name, step string) {
	s.nodes, s.last = s.nodes+fmt.Sprintf("\n  %s: {from: %s, %s}", name, s.last, step), name
}

func (s *scenario) seconds(choices ...float64) int64 {
	return int64(pickOne(s.random, choices...) * float64(time.Second))
}

func (s *scenario) someGroups(atLeast int) []string {
	by := slices.Clone(s.groups)
	if s.random.IntN(4) == 0 {
		slices.Reverse(by)
	}
	return by[:max(atLeast, min(len(by), pickOne(s.random, 0, 1, 1, 1, 2)))]
}

func (s *scenario) addAggregate(name string) {
	by, of, window := s.someGroups(0), pickOne(s.random, s.numbers...), ""
	var w span
	switch s.random.IntN(7) {
	case 0:
		s.updates, s.lasting = true, append(s.lasting, name)
	case 1, 2:
		w.size = s.seconds(1, 7, 20)
		w.every, window = w.size, fmt.Sprint("tumble: ", time.Duration(w.size))
	case 3, 4:
		w.size, w.every = s.seconds(4, 7, 10, 20), s.seconds(1.5, 2, 3)
		window = fmt.Sprint("size: ", time.Duration(w.size), ", every: ", time.Duration(w.every))
	default:
		w.gap = s.seconds(0.5, 1, 3, 8)
		window = fmt.Sprint("session: ", time.Duration(w.gap))
	}
	if window != "" {
		if s.updates = s.random.IntN(4) == 0; s.updates {
			window += ", emit: updates"
		}
		window = "window: {" + window + "}, "
	}
	s.add(name, fmt.Sprintf("aggregate: {by: [%s], %svalues: %s}", strings.Join(by, ", "), window, strings.ReplaceAll(everyFunction, "X", of)))
	s.facts = s.aggregate(name, s.facts, by, of, w)
	s.groups, s.numbers = by, []string{"rows", "total", "latest", "kinds", "lowest"}
}

func (s *scenario) addDedupe(name string) {
	by, within, setting := s.someGroups(1), s.seconds(0, 0.5, 2, 10), ""
	// Which of a key's rows is kept depends on timing once one is judged behind its watermark.
	if slices.ContainsFunc(s.facts, func(f fact) bool { return f.time < f.watermark && (within == 0 || f.time >= f.watermark-within) }) {
		s.addAggregate(name)
		return
	}
	if within > 0 {
		setting = fmt.Sprint(", within: ", time.Duration(within))
	} else {
		s.lasting = append(s.lasting, name)
	}
	s.add(name, fmt.Sprintf("dedupe: {by: [%s]%s}", strings.Join(by, ", "), setting))
	s.facts = s.dedupe(name, s.facts, by, within)
}

func (s *scenario) addTop(name string) {
	by, of, n, smallest := s.someGroups(0), pickOne(s.random, s.numbers...), pickOne(s.random, 1, 2, 5), s.random.IntN(2) == 0
	size, window := s.seconds(0, 3, 10), ""
	if s.updates = size == 0; s.updates {
		s.lasting = append(s.lasting, name)
	} else {
		window = fmt.Sprint(", window: {tumble: ", time.Duration(size), "}")
	}
	s.add(name, fmt.Sprintf("top: {n: %d, of: %s, smallest: %t, by: [%s]%s}", n, of, smallest, strings.Join(by, ", "), window))
	s.facts = s.top(name, s.facts, by, of, n, smallest, span{size: size, every: size})
	s.numbers = append(s.numbers, "rank")
}

func (s *scenario) addJoin(name string, partitions int, copartitioned bool) {
	if !copartitioned {
		partitions = 1 + s.random.IntN(4)
	}
	asOf, kind, how := s.random.IntN(2) == 0, pickOne(s.random, "inner", "left"), "as_of: true"
	right, rights := s.source("b", "w", "u", partitions, copartitioned || s.random.IntN(2) == 0, asOf)
	if asOf {
		s.facts, s.table = s.asOfJoin(name, s.facts, rights, kind), name
	} else {
		within, noLeft := s.seconds(0, 0.5, 3), noPartner()
		if strings.Contains(s.nodes, "window:") {
			noLeft = noPartner("window_start", "window_end")
		}
		kind, how = pickOne(s.random, "inner", "left", "full"), fmt.Sprint("within: ", time.Duration(within))
		s.facts = s.intervalJoin(name, s.facts, rights, kind, within, noLeft)
	}
	s.last, s.numbers = "["+s.last+", "+right+"]", append(s.numbers, "w")
	s.add(name, fmt.Sprintf("join: {by: [k], type: %s, %s, copartitioned: %t}", kind, how, copartitioned))
}

// feed is how one topic is written and declared.
type feed struct {
	topic, number, clock string
	// placed puts equal keys in one partition, and promised says so and does the same for null keys.
	placed, promised, ownClock, table bool
	lateness                          int64
	// strict leaves the lateness at its default.
	strict bool
}

// source adds a source and its filter, and returns the filter's name and rows.
func (s *scenario) source(topic, number, clock string, partitions int, placed, table bool) (string, []fact) {
	f := feed{
		topic: topic, number: number, clock: clock, placed: placed, promised: placed && s.random.IntN(3) > 0,
		ownClock: s.random.IntN(5) > 0, table: table, lateness: s.seconds(0, 1, 4, 30),
	}
	if table { // a version that comes behind its watermark is seen from whenever it comes
		f.lateness = s.seconds(30)
	}
	more, promise, column, lateness := "", "", "", fmt.Sprint("lateness: ", time.Duration(f.lateness))
	if f.strict = s.random.IntN(5) < 2; f.strict {
		f.lateness, lateness = s.seconds(10), ""
	}
	if topic == "a" {
		more = ", g: string"
	}
	if f.promised {
		promise = ", partitioned_by: [k]"
	}
	if f.ownClock {
		column = "column: " + clock + ", "
	}
	s.nodes += fmt.Sprintf("\n  %s: {source: {topic: %[1]s, changes: none, columns: {k: string, %s: int64, %s: timestamp(ms)%s}%s, event_time: {%s%s}}}",
		topic, number, clock, more, promise, column, lateness)
	s.nodes += fmt.Sprintf("\n  %s-kept: {from: %[1]s, filter: \"(%s ?? 0) != %d\"}", topic, number, ignored)
	s.inputs[topic] = s.write(f, partitions)
	var facts []fact
	for partition, log := range s.inputs[topic] {
		facts = append(facts, s.read(f, partition, log)...)
	}
	return topic + "-kept", facts
}

// write makes records with disorder, ties, nulls, broken values, tombstones and times far ahead.
func (s *scenario) write(f feed, partitions int) [][]record.In {
	log, nowMs := make([][]record.In, partitions), s.startMs
	oneIn := func(n int) bool { return s.random.IntN(n) == 0 }
	put := func(partition int, r record.In) {
		r.Offset = int64(len(log[partition]))
		log[partition] = append(log[partition], r)
	}
	written := pickOne(s.random, partitions, partitions, 1+s.random.IntN(partitions))
	if f.placed {
		written = partitions
	}
	for range s.rows {
		if oneIn(1 + s.rows/300) {
			nowMs += pickOne[int64](s.random, 0, 0, 500, 500, 1000, 1000, 1, 6000)
		}
		t, key, partition := nowMs-pickOne[int64](s.random, 0, 0, 0, 0, 500, 1000, 3000, 9000), s.random.IntN(s.keys), s.random.IntN(written)
		if oneIn(30) && !f.table {
			t += pickOne(s.random, -15*time.Second, 55*time.Minute).Milliseconds()
		}
		r, columns := record.In{TimestampMs: max(0, t)}, map[string]any{}
		if oneIn(40) && (!f.table || t > 0) {
			t += (24 * time.Hour).Milliseconds()
		}
		if !oneIn(10) {
			r.Key = fmt.Appendf(nil, "k%04d%s", key, s.padding)
			if columns["k"] = string(r.Key); f.placed {
				partition = key % partitions
			}
		} else if f.promised {
			partition = 0
		}
		if !oneIn(8) {
			columns["g"] = pickOne(s.random, "x", "y") + s.padding
		}
		if !oneIn(8) {
			columns[f.number] = pickOne(s.random, -4, 0, 1, 1, 2, 3, 3, 7, 50, ignored)
		}
		if !oneIn(30) {
			columns[f.clock] = t
		}
		r.Value, _ = json.Marshal(columns)
		if oneIn(40) {
			r.Value = r.Value[:len(r.Value)-1]
		} else if oneIn(30) || f.table && oneIn(5) {
			r.Value = nil
		}
		put(partition, r)
	}
	for partition := 0; s.closing && partition < partitions; partition++ {
		// A partition can only follow those that share a node with it.
		if (f.table || partition > 0 && !f.placed) && oneIn(2) {
			continue
		}
		t := max(0, s.startMs) + (30 * 24 * time.Hour).Milliseconds()
		put(partition, record.In{TimestampMs: t, Value: fmt.Appendf(nil, `{%q:%d,%q:%d}`, f.number, ignored, f.clock, t)})
	}
	return log
}

// read is the model of a source and its filter, on one input partition.
func (m *model) read(f feed, partition int, log []record.In) (facts []fact) {
	newest, leap, newestRecorded := int64(noWatermark), int64(noWatermark), int64(noWatermark)
	patience := max(f.lateness, int64(10*time.Second))
	for _, r := range log {
		recorded := r.TimestampMs * 1e6
		row := fact{
			columns: map[string]any{"k": nil}, time: recorded, watermark: noWatermark, tombstone: r.Value == nil,
			origin: fmt.Sprintf("%s/%d/%d", f.topic, partition, r.Offset), partition: partition, offset: r.Offset, strict: f.strict, ownClock: f.ownClock,
		}
		switch {
		case row.tombstone && !f.table:
			continue
		case row.tombstone && r.Key != nil:
			row.columns["k"] = string(r.Key)
		case json.Unmarshal(r.Value, &row.columns) != nil, f.topic != "a" && len(row.columns) == 2 && row.columns["k"] == nil && row.columns["g"] != nil: // it has only g, which is not declared
			m.bad = append(m.bad, f.topic+" "+row.origin)
			continue
		}
		if f.topic != "a" {
			delete(row.columns, "g")
		}
		if n, known := row.columns[f.number].(float64); known {
			row.columns[f.number] = int64(n)
		}
		ms, known := row.columns[f.clock].(float64)
		if known {
			row.columns[f.clock] = timeText(int64(ms) * 1e6)
		}
		if f.ownClock && !row.tombstone {
			row.time, row.timeless = int64(ms)*1e6, !known
		}
		row.tooFar = row.time > recorded+int64(time.Hour)
		movesTime := !row.timeless && !row.tooFar && (!row.tombstone || !f.ownClock)
		if movesTime && leap != noWatermark && row.time >= leap-patience {
			newest = leap
		}
		if newest != noWatermark {
			row.watermark = newest - f.lateness
		}
		if movesTime {
			doubted := !f.ownClock || f.strict || row.time > recorded+patience || newestRecorded != noWatermark && recorded > newestRecorded+patience
			if leap = noWatermark; doubted && (newest == noWatermark || row.time > newest+patience) {
				leap = row.time
			} else {
				newest = max(newest, row.time)
			}
		}
		newestRecorded = max(newestRecorded, recorded)
		if row.order = sortable(row.time); !f.ownClock {
			row.order = sortable(newestRecorded)
		}
		if row.order += fmt.Sprintf("%s%d%06d", f.topic, partition, r.Offset); row.columns[f.number] != int64(ignored) {
			facts = append(facts, row)
		}
	}
	return facts
}

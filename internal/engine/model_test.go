package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// model does a pipeline's work on all the input at once, with no partitions, batches or state.
type model struct {
	late, bad []string
	// versions is the number of keys that an as-of join's table ends with.
	versions int
}

// fact is a row of the model.
type fact struct {
	columns         map[string]any
	time, watermark int64
	// order is text that sorts as rows do.
	order, origin               string
	timeless, tooFar, tombstone bool
	// These are of a source's row.
	strict, ownClock bool
	partition        int
	offset           int64
}

const noWatermark = math.MinInt64

func sortable(n int64) string { return fmt.Sprintf("%020d", uint64(n)+1<<63) }

func timeText(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339Nano) }

func madeFact(columns map[string]any, t int64, tie string) fact {
	return fact{columns: columns, time: t, watermark: noWatermark, order: sortable(t) + tie}
}

func (f fact) key(by []string) (key string) {
	for _, name := range by {
		text, _ := f.columns[name].(string)
		key += text + " "
	}
	return key
}

func byTime(a, b fact) int {
	return cmp.Or(cmp.Compare(a.time, b.time), strings.Compare(a.order, b.order))
}

// grouped returns each key's rows in order of time.
func grouped(facts []fact, by []string) map[string][]fact {
	groups := map[string][]fact{}
	for _, f := range slices.SortedFunc(slices.Values(facts), byTime) {
		groups[f.key(by)] = append(groups[f.key(by)], f)
	}
	return groups
}

// span is a window: sessions have only a gap.
// Slack is how far behind its watermark a row without one may be.
type span struct{ size, every, gap, slack int64 }

// endsFor lists the windows that hold a row and that its partition had not closed.
func (w span) endsFor(f fact) (ends []int64) {
	for start := (f.time/w.every + 1) * w.every; start+w.size > f.time; start -= w.every {
		if start <= f.time && start+w.size > f.watermark {
			ends = append(ends, start+w.size)
		}
	}
	return ends
}

func (m *model) inTime(node string, facts []fact, w span) (kept []fact) {
	for _, f := range facts {
		whole := f
		whole.watermark = noWatermark
		late := w.size > 0 && len(w.endsFor(f)) == 0 || w.size == 0 && f.time+w.slack < f.watermark
		switch {
		case f.timeless, f.strict && (f.tooFar || late || w.size > 0 && len(w.endsFor(f)) < len(w.endsFor(whole))):
			m.bad = append(m.bad, node+" "+f.origin)
		case f.tooFar:
			m.late = append(m.late, node+" "+f.origin+" too far ahead")
		case late:
			m.late = append(m.late, node+" "+f.origin+" late")
		default:
			kept = append(kept, f)
		}
	}
	return kept
}

// windows divides one key's rows by the start and end of their windows.
func (w span) windows(facts []fact) map[[2]int64][]fact {
	windows, first := map[[2]int64][]fact{}, 0
	for i, f := range facts {
		switch {
		case w.size > 0:
			for _, end := range w.endsFor(f) {
				windows[[2]int64{end - w.size, end}] = append(windows[[2]int64{end - w.size, end}], f)
			}
		case w.gap == 0:
			windows[[2]int64{}] = facts
		case i+1 == len(facts) || facts[i+1].time-f.time >= w.gap:
			windows[[2]int64{facts[first].time, f.time + w.gap}], first = facts[first:i+1], i+1
		}
	}
	return windows
}

const everyFunction = `{rows: count(), known: count(X), total: sum(X), least: min(X), most: max(X), mean: avg(X), earliest: first(X),
      latest: last(X), kinds: count_distinct(X), highs: count() where X > 2, lowest: last(X) where X <= 2}`

func summarize(facts []fact, of string) map[string]any {
	var all, lows []int64
	var total int64
	for _, f := range slices.SortedFunc(slices.Values(facts), func(a, b fact) int { return strings.Compare(a.order, b.order) }) {
		if v, known := f.columns[of].(int64); known {
			if all, total = append(all, v), total+v; v <= 2 {
				lows = append(lows, v)
			}
		}
	}
	out := map[string]any{
		"rows": int64(len(facts)), "known": int64(len(all)), "highs": int64(len(all) - len(lows)),
		"kinds": int64(len(slices.Compact(slices.Sorted(slices.Values(all))))),
	}
	if len(all) > 0 {
		out["total"], out["mean"] = total, float64(total)/float64(len(all))
		out["least"], out["most"], out["earliest"], out["latest"] = slices.Min(all), slices.Max(all), all[0], all[len(all)-1]
	}
	if len(lows) > 0 {
		out["lowest"] = lows[len(lows)-1]
	}
	return out
}

func (m *model) aggregate(node string, facts []fact, by []string, of string, w span) (out []fact) {
	if w != (span{}) {
		facts = m.inTime(node, facts, w)
	}
	for key, group := range grouped(facts, by) {
		for bounds, inside := range w.windows(group) {
			columns := summarize(inside, of)
			for _, name := range by {
				columns[name] = inside[0].columns[name]
			}
			if w != (span{}) {
				columns["window_start"], columns["window_end"] = timeText(bounds[0]), timeText(bounds[1])
			}
			out = append(out, madeFact(columns, bounds[1]-1, key))
		}
	}
	return out
}

func (m *model) dedupe(node string, facts []fact, by []string, within int64) (out []fact) {
	for _, group := range grouped(m.inTime(node, facts, span{}), by) {
		var kept int64
		for i, f := range group {
			if i == 0 || within > 0 && f.time-kept >= within {
				kept, out = f.time, append(out, madeFact(f.columns, f.time, f.order))
			}
		}
	}
	return out
}

func (m *model) top(node string, facts []fact, by []string, of string, n int, smallest bool, w span) (out []fact) {
	if w.size > 0 {
		facts = m.inTime(node, facts, w)
	}
	facts = slices.DeleteFunc(slices.Clone(facts), func(f fact) bool { return f.columns[of] == nil })
	for _, group := range grouped(facts, by) {
		for bounds, inside := range w.windows(group) {
			slices.SortStableFunc(inside, func(a, b fact) int {
				if smallest {
					a, b = b, a
				}
				return cmp.Compare(b.columns[of].(int64), a.columns[of].(int64))
			})
			for i, f := range inside[:min(n, len(inside))] {
				columns := maps.Clone(f.columns)
				if columns["rank"] = int64(i + 1); w.size > 0 && !hasBounds(columns) {
					columns["window_start"], columns["window_end"] = timeText(bounds[0]), timeText(bounds[1])
				}
				out = append(out, madeFact(columns, bounds[1]-1, f.order))
			}
		}
	}
	return out
}

func hasBounds(columns map[string]any) bool { _, has := columns["window_end"]; return has }

func paired(left, right fact) fact {
	columns := maps.Clone(right.columns)
	maps.Copy(columns, left.columns)
	return madeFact(columns, max(left.time, right.time), left.order+right.order)
}

// noPartner stands for the missing side of a pair, and has its columns as nulls.
func noPartner(columns ...string) fact {
	f := fact{columns: map[string]any{}, time: math.MinInt64}
	for _, name := range columns {
		f.columns[name] = nil
	}
	return f
}

var joinKey = []string{"k"}

func (m *model) intervalJoin(node string, lefts, rights []fact, kind string, within int64, noLeft fact) (out []fact) {
	lefts, rights = m.inTime(node, lefts, span{}), m.inTime(node, rights, span{})
	candidates, matched := grouped(rights, joinKey), map[string]bool{}
	for _, left := range lefts {
		before := len(out)
		for _, right := range candidates[left.key(joinKey)] {
			if left.columns["k"] != nil && max(left.time-right.time, right.time-left.time) <= within {
				out, matched[right.order] = append(out, paired(left, right)), true
			}
		}
		if len(out) == before && kind != "inner" {
			out = append(out, paired(left, noPartner()))
		}
	}
	for _, right := range rights {
		if kind == "full" && !matched[right.order] {
			out = append(out, paired(noLeft, right))
		}
	}
	return out
}

// superseded drops the versions that a record's timestamp has put after the next of their partition.
func superseded(versions []fact, next fact) []fact {
	isAhead := func(f fact) bool {
		return f.key(joinKey) == next.key(joinKey) && f.partition == next.partition && byTime(f, next) > 0
	}
	upTo := int64(-1)
	for _, f := range versions {
		if isAhead(f) && (f.tombstone || next.tombstone || !next.ownClock) {
			upTo = f.offset
		}
	}
	return slices.DeleteFunc(versions, func(f fact) bool { return isAhead(f) && f.offset <= upTo })
}

func (m *model) asOfJoin(node string, lefts, rights []fact, kind string) (out []fact) {
	var versions []fact
	for _, right := range rights {
		if right.timeless {
			m.bad = append(m.bad, node+" "+right.origin)
		} else {
			versions = append(superseded(versions, right), right)
		}
	}
	table := grouped(versions, joinKey)
	for _, left := range m.inTime(node, lefts, span{}) {
		version := fact{tombstone: true}
		for _, right := range table[left.key(joinKey)] {
			if left.columns["k"] != nil && right.time <= left.time {
				version = right
			}
		}
		if !version.tombstone {
			out = append(out, paired(left, version))
		} else if kind == "left" {
			out = append(out, paired(left, noPartner()))
		}
	}
	for _, versions := range table {
		if newest := versions[len(versions)-1]; !newest.tombstone && newest.columns["k"] != nil {
			m.versions++
		}
	}
	return out
}

package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Total is what the totals job holds and emits for a key.
type Total struct{ Key, Count, Sum, Max int64 }

func (t Total) String() string {
	return fmt.Sprintf("key %d: count %d, sum %d, max %d", t.Key, t.Count, t.Sum, t.Max)
}

// TotalsTopics names the topics of the totals job.
type TotalsTopics struct {
	Inputs         [2]string
	Totals, Copies string
}

// Totals models count, sum and max of a positive amount by key over two topics, and a copy of every record.
type Totals struct {
	topics TotalsTopics
	input  []Record
	keys   map[int64]*keyInput
}

// keyInput is one key's records in each topic. The job may interleave the two as it likes.
type keyInput struct {
	partition int32
	offsets   [2][]int64
	// sums and maxes are of the first n records, from n = 0.
	sums, maxes [2][]int64
}

// prefix is how many of a key's records have been taken from each topic.
type prefix [2]int

// NewTotals reads the input, whose values are JSON with a key and an amount.
func NewTotals(topics TotalsTopics, input []Record) (*Totals, error) {
	t := &Totals{topics: topics, input: input, keys: map[int64]*keyInput{}}
	for _, r := range input {
		var row struct{ Key, Amount int64 }
		if err := json.Unmarshal(r.Value, &row); err != nil {
			return nil, fmt.Errorf("reading input %v: %w", r, err)
		}
		k := t.keys[row.Key]
		if k == nil {
			k = &keyInput{partition: r.Partition, sums: [2][]int64{{0}, {0}}, maxes: [2][]int64{{0}, {0}}}
			t.keys[row.Key] = k
		}
		side := slices.Index(topics.Inputs[:], r.Topic)
		if side < 0 || k.partition != r.Partition {
			return nil, fmt.Errorf("input %v is not where key %d belongs", r, row.Key)
		}
		n := len(k.offsets[side])
		k.offsets[side] = append(k.offsets[side], r.Offset)
		k.sums[side] = append(k.sums[side], k.sums[side][n]+row.Amount)
		k.maxes[side] = append(k.maxes[side], max(k.maxes[side][n], row.Amount))
	}
	return t, nil
}

func (t *Totals) below(key int64, cut Cut) (p prefix) {
	k := t.keys[key]
	for side, topic := range t.topics.Inputs {
		p[side], _ = slices.BinarySearch(k.offsets[side], cut[topic][k.partition])
	}
	return p
}

func (t *Totals) total(key int64, p prefix) Total {
	k := t.keys[key]
	return Total{key, int64(p[0] + p[1]), k.sums[0][p[0]] + k.sums[1][p[1]], max(k.maxes[0][p[0]], k.maxes[1][p[1]])}
}

// State implements Model.
func (t *Totals) State(cut Cut) (rows []string) {
	for key := range t.keys {
		if total := t.total(key, t.below(key, cut)); total.Count > 0 {
			rows = append(rows, total.String())
		}
	}
	return rows
}

// CheckOutput implements Model.
func (t *Totals) CheckOutput(output []Record, timelines []Timeline) error {
	totals := inTopic(output, t.topics.Totals)
	return errors.Join(Copies(t.input, inTopic(output, t.topics.Copies), timelines), t.checkTotals(withoutMends(totals), timelines), t.checkMended(totals, timelines))
}

// checkMended holds that each mend that ended left the totals of its timeline's cut.
func (t *Totals) checkMended(output []Record, timelines []Timeline) error {
	for number, timeline := range timelines {
		if !timeline.Mended {
			continue
		}
		soFar := where(output, func(r Record) bool { return r.Timeline < int64(number) || r.Timeline == int64(number) && r.Mends })
		if err := sameTable(fmt.Sprint("the table after the mend of timeline ", number), soFar, wordTotal, t.State(timeline.From)); err != nil {
			return err
		}
	}
	return nil
}

func wordTotal(r Record) (string, error) {
	var total Total
	if err := json.Unmarshal(r.Value, &total); err != nil {
		return "", fmt.Errorf("%v is not a total: %s", r, r.Value)
	}
	return total.String(), nil
}

func (t *Totals) checkTotals(output []Record, timelines []Timeline) error {
	emitted := make([]map[int64]prefix, len(timelines))
	for number, timeline := range timelines {
		emitted[number] = map[int64]prefix{}
		for key := range t.keys {
			emitted[number][key] = t.below(key, timeline.From)
		}
	}
	newest := map[int64]int64{}
	for _, r := range output {
		var got Total
		if err := json.Unmarshal(r.Value, &got); err != nil || t.keys[got.Key] == nil {
			return fmt.Errorf("%v is not a total of a key in the input: %s", r, r.Value)
		}
		last := emitted[r.Timeline][got.Key]
		now, found := t.extend(last, got)
		switch before := t.total(got.Key, last); {
		case r.Timeline < newest[got.Key]:
			return fmt.Errorf("%v is on timeline %d, after a total of its key on timeline %d", r, r.Timeline, newest[got.Key])
		case got.Count <= before.Count:
			return fmt.Errorf("a total does not rise on timeline %d: %v says (%v) after (%v)", r.Timeline, r, got, before)
		case !found:
			return fmt.Errorf("a total is wrong on timeline %d: %v says (%v), which no prefix of the input gives after (%v)", r.Timeline, r, got, before)
		}
		emitted[r.Timeline][got.Key], newest[got.Key] = now, r.Timeline
	}
	for number, timeline := range timelines {
		for key, last := range emitted[number] {
			if due := t.below(key, timeline.Reached); last[0] < due[0] || last[1] < due[1] {
				return fmt.Errorf("a total is missing on timeline %d: the last is (%v), and the job reached (%v)", number, t.total(key, last), t.total(key, due))
			}
		}
	}
	return nil
}

// extend finds the prefix, no shorter than last in either topic, that gives a
// total. Amounts are wide and random, so no two prefixes give the same one.
func (t *Totals) extend(last prefix, want Total) (prefix, bool) {
	offsets := t.keys[want.Key].offsets
	for first := last[0]; first <= len(offsets[0]) && int(want.Count)-first >= last[1]; first++ {
		p := prefix{first, int(want.Count) - first}
		if p[1] <= len(offsets[1]) && t.total(want.Key, p) == want {
			return p, true
		}
	}
	return prefix{}, false
}

package check

import (
	"encoding/json"
	"errors"
	"fmt"
)

// QuietMs is the silence after which the bursts job's timer ends a key's burst.
const QuietMs = 300

// Visit is an output row of the bursts job: one for each record, and one with Quiet set for each timer.
type Visit struct {
	Key, N int64
	// Burst is the number of records in the key's burst so far.
	Burst int64
	Quiet bool
	Row   TableRow
}

// TableRow is a key's row in the job's SQL table.
type TableRow struct {
	// Calls counts every committed call with the key. A restore does not take it back.
	Calls int64
	// Stamp is new at each call, so a call that was aborted and made again shows.
	Stamp int64
}

func (v Visit) String() string {
	return fmt.Sprintf("key %d at %d: record %d of a burst, quiet %t", v.Key, v.N, v.Burst, v.Quiet)
}

// InBurst words a key's state.
func InBurst(key, records int64) string {
	return fmt.Sprintf("key %d has had %d records", key, records)
}

// Timer words a timer.
func Timer(key, atMs int64) string { return fmt.Sprintf("key %d has a timer at %d", key, atMs) }

// Bursts models the bursts job.
type Bursts struct {
	topic string
	*timedInput
	table Table
}

// Table is what was seen in the SQL table.
type Table struct {
	// Seen has each key's rows in the order in which they were read. The last is the final one.
	Seen map[int64][]TableRow
}

// NewBursts reads the input, whose values are JSON with a key and n.
func NewBursts(topic string, input []Record, table Table) (*Bursts, error) {
	events, err := readEvents(input)
	return &Bursts{topic, events, table}, err
}

func (b *Bursts) at(cut Cut) (state, output []string) {
	events, watermark := b.below(b.topic, cut)
	last := map[int64]Visit{}
	end := func(v Visit) {
		v.Quiet = true
		output = append(output, v.String())
		delete(last, v.Key)
	}
	for _, e := range events {
		if e.n >= watermark {
			state = append(state, Waiting(e.n))
			continue
		}
		if v, ok := last[e.key]; ok && v.N+QuietMs <= e.n {
			end(v)
		}
		last[e.key] = Visit{Key: e.key, N: e.n, Burst: last[e.key].Burst + 1}
		output = append(output, last[e.key].String())
	}
	for _, v := range last {
		if v.N+QuietMs <= watermark {
			end(v)
		} else {
			state = append(state, InBurst(v.Key, v.Burst), Timer(v.Key, v.N+QuietMs))
		}
	}
	return state, output
}

// State implements Model.
func (b *Bursts) State(cut Cut) []string {
	state, _ := b.at(cut)
	return state
}

func readVisit(r Record) (v Visit, err error) {
	if err := json.Unmarshal(r.Value, &v); err != nil || v.Burst == 0 {
		return v, fmt.Errorf("%v is not a visit: %s", r, r.Value)
	}
	return v, nil
}

// CheckOutput implements Model.
func (b *Bursts) CheckOutput(output []Record, timelines []Timeline) error {
	word := func(r Record) (string, error) {
		v, err := readVisit(r)
		return v.String(), err
	}
	return errors.Join(checkOnce(output, timelines, b.at, word), b.table.Check(output))
}

// Check holds that the job counted each committed call once, across every timeline,
// and that the table showed only committed rows, never went back, and ended at the last.
func (t Table) Check(output []Record) error {
	committed := map[int64][]TableRow{}
	for _, r := range output {
		v, err := readVisit(r)
		if err != nil {
			return err
		}
		if committed[v.Key] = append(committed[v.Key], v.Row); v.Row.Calls != int64(len(committed[v.Key])) {
			return fmt.Errorf("%v is call %d with key %d, and the table's count was %d", r, len(committed[v.Key]), v.Key, v.Row.Calls)
		}
	}
	for key, seen := range t.Seen {
		for i, row := range seen {
			switch {
			case row.Calls < 1 || row.Calls > int64(len(committed[key])) || committed[key][row.Calls-1] != row:
				return fmt.Errorf("the table showed %+v for key %d, which was never committed", row, key)
			case i > 0 && row.Calls < seen[i-1].Calls:
				return fmt.Errorf("the table went back for key %d, from %+v to %+v", key, seen[i-1], row)
			}
		}
	}
	for key, rows := range committed {
		if seen := t.Seen[key]; len(seen) == 0 || seen[len(seen)-1] != rows[len(rows)-1] {
			return fmt.Errorf("the table does not end at %+v for key %d", rows[len(rows)-1], key)
		}
	}
	return nil
}

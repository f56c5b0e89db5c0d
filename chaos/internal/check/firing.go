package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// FiringMs is the size of the firing job's windows, in which it sums n by key.
const FiringMs = 1000

// Firing models the firing job.
type Firing struct {
	input string
	*timedInput
}

// NewFiring reads the input, whose values are JSON with a key and n.
func NewFiring(topic string, input []Record) (*Firing, error) {
	events, err := readEvents(input)
	return &Firing{topic, events}, err
}

// windows words those that the input below a cut has closed, or else those that it leaves open.
func (f *Firing) windows(cut Cut, closed bool) (rows []string) {
	events, watermark := f.below(f.input, cut)
	totals := map[Window][2]int64{}
	for _, e := range events {
		w := Window{Stage: "firing", Key: e.key, EndMs: (e.n/FiringMs + 1) * FiringMs}
		if (w.EndMs <= watermark) == closed {
			totals[w] = [2]int64{totals[w][0] + 1, totals[w][1] + e.n}
		}
	}
	for w, total := range totals {
		w.Count, w.Sum = total[0], total[1]
		rows = append(rows, w.String())
	}
	return rows
}

// State implements Model.
func (f *Firing) State(cut Cut) []string { return f.windows(cut, false) }

// CheckOutput implements Model.
func (f *Firing) CheckOutput(output []Record, timelines []Timeline) error {
	at := func(cut Cut) (state, output []string) { return nil, f.windows(cut, true) }
	return checkOnce(output, timelines, at, func(r Record) (string, error) {
		w, err := firedWindow(r)
		return w.String(), err
	})
}

func firedWindow(r Record) (Window, error) {
	var row struct {
		Key, Count, Sum int64
		End             time.Time `json:"window_end"`
	}
	if err := json.Unmarshal(r.Value, &row); err != nil || row.End.IsZero() {
		return Window{}, fmt.Errorf("%v is not a window: %s", r, r.Value)
	}
	return Window{"firing", row.Key, row.End.UnixMilli(), row.Count, row.Sum}, nil
}

// Kill is the death of a partition's owner.
type Kill struct {
	Partition int32
	// Producer is the owner's, and End is where the partition's output ended once it was dead.
	Producer, End int64
}

// KillsInsideFirings counts the kills at which the victim had committed some windows of a firing and
// left the rest to another. It fails if there is none. Output is that of one topic, in order.
func KillsInsideFirings(output []Record, kills []Kill) (inside int, err error) {
	for _, kill := range kills {
		next := slices.IndexFunc(output, func(r Record) bool { return r.Partition == kill.Partition && r.Offset >= kill.End })
		if next < 1 {
			continue
		}
		before, after := output[next-1], output[next]
		if before.Partition != kill.Partition || before.Producer != kill.Producer || after.Producer == kill.Producer {
			continue
		}
		last, lastErr := firedWindow(before)
		first, firstErr := firedWindow(after)
		if err := errors.Join(lastErr, firstErr); err != nil {
			return 0, err
		}
		if last.EndMs == first.EndMs {
			inside++
		}
	}
	if inside == 0 {
		return 0, fmt.Errorf("none of %d kills fell inside a firing, so the run shows nothing about one: make -state-memory smaller, or add faults", len(kills))
	}
	return inside, nil
}

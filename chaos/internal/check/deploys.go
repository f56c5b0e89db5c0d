package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The deploys job counts and sums n by key, in all and in windows of DeploysMs. It sends the rows whose count is above 1.
const (
	DeploysMs    = 1000
	WindowsStage = "tumbling"
)

// DeploysTopics names the topics of the deploys job.
type DeploysTopics struct{ Input, Totals, Windows string }

// Deploys models a deploys job that never went wrong.
type Deploys struct {
	topics DeploysTopics
	*timedInput
}

// NewDeploys reads the input, whose values are JSON with a key and n.
func NewDeploys(topics DeploysTopics, input []Record) (*Deploys, error) {
	events, err := readEvents(input)
	return &Deploys{topics, events}, err
}

// at returns the state that the input below a cut gives, and each output's table.
func (d *Deploys) at(cut Cut) (state []string, tables map[string][]string) {
	events, watermark := d.below(d.topics.Input, cut)
	totals, windows := map[int64]Total{}, map[[2]int64]Window{}
	for _, e := range events {
		total := totals[e.key]
		totals[e.key] = Total{Key: e.key, Count: total.Count + 1, Sum: total.Sum + e.n}
		end := (e.n/DeploysMs + 1) * DeploysMs
		w := windows[[2]int64{e.key, end}]
		windows[[2]int64{e.key, end}] = Window{WindowsStage, e.key, end, w.Count + 1, w.Sum + e.n}
	}
	tables = map[string][]string{}
	for _, total := range totals {
		state = append(state, total.String())
		if total.Count > 1 {
			tables[d.topics.Totals] = append(tables[d.topics.Totals], total.String())
		}
	}
	for _, w := range windows {
		if w.EndMs > watermark {
			state = append(state, w.String())
		} else if w.Count > 1 {
			tables[d.topics.Windows] = append(tables[d.topics.Windows], w.String())
		}
	}
	return state, tables
}

// State implements Model.
func (d *Deploys) State(cut Cut) []string {
	state, _ := d.at(cut)
	return state
}

// CheckOutput implements Model. It compares only the final tables, since compaction has thinned out what led to them.
func (d *Deploys) CheckOutput(output []Record, timelines []Timeline) (err error) {
	_, want := d.at(timelines[len(timelines)-1].Reached)
	for _, topic := range []string{d.topics.Totals, d.topics.Windows} {
		err = errors.Join(err, sameTable("the final table of "+topic, inTopic(output, topic), d.word, want[topic]))
		if !slices.ContainsFunc(output, func(r Record) bool { return r.Topic == topic && r.Mends && r.Value == nil }) {
			err = errors.Join(err, fmt.Errorf("no mend deleted a key of %s, though each wrong version writes some that should not exist", topic))
		}
	}
	return err
}

func (d *Deploys) word(r Record) (string, error) {
	if r.Topic == d.topics.Totals {
		return wordTotal(r)
	}
	var row struct {
		Key, Count, Sum int64
		End             time.Time `json:"window_end"`
	}
	if err := json.Unmarshal(r.Value, &row); err != nil {
		return "", fmt.Errorf("%v is not a window: %s", r, r.Value)
	}
	return Window{WindowsStage, row.Key, row.End.UnixMilli(), row.Count, row.Sum}.String(), nil
}

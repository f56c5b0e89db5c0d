package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
)

// The stages job sums n by key in narrow windows, and those by band of keys in
// wide ones. It also joins each left record with the right ones near it in time.
const (
	NarrowMs = 1000
	WideMs   = 3000
	Bands    = 7
	WithinMs = 200
)

// StagesTopics names the topics of the stages job.
type StagesTopics struct{ Left, Right, Windows, Pairs string }

// Window is one key's sum in one window.
type Window struct {
	Stage                  string
	Key, EndMs, Count, Sum int64
}

func (w Window) String() string {
	return fmt.Sprintf("%s window of key %d ending at %d: count %d, sum %d", w.Stage, w.Key, w.EndMs, w.Count, w.Sum)
}

// Waiting words a record that a node holds until the watermark passes.
func Waiting(n int64) string { return fmt.Sprintf("record %d waits", n) }

func pair(left int64, right *int64) string {
	if right == nil {
		return fmt.Sprintf("record %d alone", left)
	}
	return fmt.Sprintf("record %d with %d", left, *right)
}

// event is an input record. Its time is its number, n.
type event struct {
	Record
	key, n int64
}

// Stages models the stages job.
type Stages struct {
	topics StagesTopics
	*timedInput
}

// NewStages reads the input, whose values are JSON with a key and n.
func NewStages(topics StagesTopics, input []Record) (*Stages, error) {
	events, err := readEvents(input)
	return &Stages{topics, events}, err
}

// timedInput is records whose time is their number.
type timedInput struct {
	events     []event // in order of time
	partitions int32
}

func readEvents(input []Record) (*timedInput, error) {
	s := &timedInput{}
	for _, r := range input {
		var row struct{ Key, N int64 }
		if err := json.Unmarshal(r.Value, &row); err != nil {
			return nil, fmt.Errorf("reading input %v: %w", r, err)
		}
		s.events, s.partitions = append(s.events, event{r, row.Key, row.N}), max(s.partitions, r.Partition+1)
	}
	slices.SortFunc(s.events, func(a, b event) int { return cmp.Compare(a.n, b.n) })
	return s, nil
}

// below returns a topic's events in the cut, and the time that all its partitions have reached.
func (s *timedInput) below(topic string, cut Cut) (events []event, watermark int64) {
	newest := slices.Repeat([]int64{math.MinInt64}, int(s.partitions))
	for _, e := range s.events {
		if e.Topic == topic && e.Offset < cut[topic][e.Partition] {
			events, newest[e.Partition] = append(events, e), e.n
		}
	}
	return events, slices.Min(newest)
}

// at returns the state that the input below a cut gives, and all the output up to there.
func (s *Stages) at(cut Cut) (state, output []string) {
	lefts, leftTime := s.below(s.topics.Left, cut)
	rights, rightTime := s.below(s.topics.Right, cut)
	windows := map[Window][2]int64{}
	for _, e := range lefts {
		w := Window{Stage: "narrow", Key: e.key, EndMs: (e.n/NarrowMs + 1) * NarrowMs}
		if w.EndMs <= leftTime {
			w = Window{Stage: "wide", Key: e.key % Bands, EndMs: (e.n/WideMs + 1) * WideMs}
		}
		windows[w] = [2]int64{windows[w][0] + 1, windows[w][1] + e.n}
	}
	for w, total := range windows {
		if w.Count, w.Sum = total[0], total[1]; w.EndMs <= leftTime {
			output = append(output, w.String())
		} else {
			state = append(state, w.String())
		}
	}
	waits := func(e event) bool { return e.n+WithinMs >= min(leftTime, rightTime) }
	byKey := map[int64][]int64{}
	for _, e := range rights {
		byKey[e.key] = append(byKey[e.key], e.n)
	}
	for _, e := range lefts {
		partners := byKey[e.key]
		first, _ := slices.BinarySearch(partners, e.n-WithinMs)
		end, _ := slices.BinarySearch(partners, e.n+WithinMs+1)
		for _, partner := range partners[first:end] {
			output = append(output, pair(e.n, &partner))
		}
		if first == end && !waits(e) {
			output = append(output, pair(e.n, nil))
		}
	}
	for _, e := range slices.Concat(lefts, rights) {
		if waits(e) {
			state = append(state, Waiting(e.n))
		}
	}
	return state, output
}

// State implements Model.
func (s *Stages) State(cut Cut) []string {
	state, _ := s.at(cut)
	return state
}

func (s *Stages) word(r Record) (string, error) {
	var row struct {
		Key, Count, Sum, N int64
		M                  *int64
		End                time.Time `json:"window_end"`
	}
	if err := json.Unmarshal(r.Value, &row); err != nil || r.Topic != s.topics.Windows && r.Topic != s.topics.Pairs {
		return "", fmt.Errorf("%v is not a window or a pair: %s", r, r.Value)
	}
	if r.Topic == s.topics.Pairs {
		return pair(row.N, row.M), nil
	}
	return Window{"wide", row.Key, row.End.UnixMilli(), row.Count, row.Sum}.String(), nil
}

// CheckOutput implements Model.
func (s *Stages) CheckOutput(output []Record, timelines []Timeline) error {
	return checkOnce(output, timelines, s.at, s.word)
}

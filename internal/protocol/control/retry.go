package control

import (
	"maps"
	"slices"
	"strconv"
)

const (
	kindRetry = 120 + iota
	kindRetried
)

// Retry asks the owners to retry letters. It replaces any earlier one, and lapses at a restore.
// It only says where to look: what a partition has stored decides whether a letter counts.
type Retry struct {
	ID       string `json:"id"`
	Timeline int64  `json:"timeline"`
	// Spans are by logical partition.
	Spans map[int32][]Span `json:"spans"`
}

// Span is the offsets of one topic partition from From, and below To.
type Span struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Retried says that a partition has done its part of a retry. It commits with the last of that work.
type Retried struct {
	ID        string `json:"id"`
	Partition int32  `json:"partition"`
	Tally
	// Failure is why it could not read all its letters.
	Failure string `json:"failure,omitempty"`
}

// Both keys are written again by each retry, so compaction keeps only the last.
func (Retry) address() (int16, int64, string) { return kindRetry, 0, "" }
func (e Retried) address() (int16, int64, string) {
	return kindRetried, 0, strconv.Itoa(int(e.Partition))
}

// Tally counts letters by what became of them.
type Tally struct {
	Sent     int64  `json:"sent,omitempty"`
	SetAside int64  `json:"set_aside,omitempty"`
	Repeats  int64  `json:"repeats,omitempty"`
	Left     []Left `json:"left,omitempty"`
}

// Left counts the letters that were not retried for one reason.
type Left struct {
	Count   int64  `json:"count"`
	Reason  string `json:"reason"`
	Example string `json:"example,omitempty"`
}

// NoteSent counts a letter whose record has got past its node, and says whether a later node set it aside.
func (t *Tally) NoteSent(setAside bool) {
	t.Sent++
	if setAside {
		t.SetAside++
	}
}

// NoteRepeat counts one that was retried before.
func (t *Tally) NoteRepeat() { t.Repeats++ }

// NoteLeft counts one that was not retried.
func (t *Tally) NoteLeft(reason, example string) { t.addLeft(Left{1, reason, example}) }

func (t *Tally) addLeft(left Left) {
	const maxReasons = 100
	isSame := func(other Left) bool { return other.Reason == left.Reason }
	if len(t.Left) >= maxReasons && !slices.ContainsFunc(t.Left, isSame) {
		left.Reason, left.Example = "other reasons", left.Reason
	}
	if at := slices.IndexFunc(t.Left, isSame); at >= 0 {
		t.Left[at].Count += left.Count
	} else {
		t.Left = append(t.Left, left)
	}
}

// Add adds other to t.
func (t *Tally) Add(other Tally) {
	t.Sent += other.Sent
	t.SetAside += other.SetAside
	t.Repeats += other.Repeats
	for _, left := range other.Left {
		t.addLeft(left)
	}
}

func (s *State) applyRetry(retry Retry) {
	s.Retry, s.Retried = retry, map[int32]Retried{}
}

// applyRetried copies the map, which clones share.
func (s *State) applyRetried(report Retried) {
	if report.ID == s.Retry.ID && s.Retried != nil {
		s.Retried = maps.Clone(s.Retried)
		s.Retried[report.Partition] = report
	}
}

// AwaitsRetry reports whether a partition has yet to do its part of the retry.
func (s *State) AwaitsRetry(partition int32) bool {
	_, done := s.Retried[partition]
	return !done && len(s.Retry.Spans[partition]) > 0 && s.Retry.Timeline == s.Timeline.Number
}

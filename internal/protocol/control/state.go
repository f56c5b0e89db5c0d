package control

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/cutwire"
)

// historyLimit bounds the verdicts, answers and leases that are remembered.
const historyLimit = 1000

// Verdict is how an epoch ended.
type Verdict struct {
	barrier.Cut
	Timeline int64 `json:"timeline"`
	// Versions are those of the job that took it, sorted.
	Versions []string `json:"versions,omitempty"`
	// Output is zero for an epoch of the first release.
	Output Extent `json:"output,omitzero"`
	// SplitsKey says that it is partial because two partitions reported one key. Compaction forgets that.
	SplitsKey bool `json:"-"`
}

// OpenEpoch is an epoch that has started and has no verdict.
type OpenEpoch struct {
	Start
	Reports map[int32]Report
}

type answer struct {
	request string
	number  int64
}

// State is what the control topic says so far. Apply changes only the state
// it is called on, so a Clone can be read while the original moves on.
type State struct {
	Group    string
	Identity Identity
	// Open is nil between epochs. There is never more than one.
	Open     *OpenEpoch
	Timeline Timeline
	// Mended is the last mend that ended.
	Mended Mended
	// Rescaled is the last timeline that began with a rescale, or zero.
	Rescaled Timeline
	// Verdicts are the newest, oldest first.
	Verdicts []Verdict
	// Latest is the newest complete epoch in the timeline's ancestry.
	Latest int64
	// Leases were taken by restores, up to the timeline's own.
	Leases []string
	// Decisions counts the leader's records, so that it can tell when it has read its own.
	Decisions int
	// Retry is the last that was asked for, and Retried holds its reports.
	Retry   Retry
	Retried map[int32]Retried

	lastEpoch   int64
	lastStarted time.Time
	requests    []Request
	answers     []answer
	origins     []origin
	inputs      []Input
	applied     map[int32]bool
	// versions wait for their verdict.
	versions  Versions
	producers []int64 // sorted
	// extent comes just before its verdict.
	extent Extent
	// followed holds a broker's cuts that are still to take, and newest the last of them all.
	followed []Request
	newest   Request
}

// New returns the state of an empty control topic.
func New(group string) *State {
	return &State{Group: group, Latest: NoEpoch, lastEpoch: NoEpoch, applied: map[int32]bool{}}
}

// Clone returns a copy that later calls of Apply leave alone.
func (s *State) Clone() *State {
	c := *s
	c.requests, c.followed, c.applied = slices.Clone(s.requests), slices.Clone(s.followed), maps.Clone(s.applied)
	c.Verdicts, c.Leases, c.answers = slices.Clip(s.Verdicts), slices.Clip(s.Leases), slices.Clip(s.answers)
	c.origins, c.inputs = slices.Clip(s.origins), slices.Clip(s.inputs)
	if s.Open != nil {
		c.Open = &OpenEpoch{s.Open.Start, maps.Clone(s.Open.Reports)}
	}
	return &c
}

// Apply takes the next committed record. It skips kinds that it does not know.
func (s *State) Apply(record Record) error {
	cut, isCut, err := barrier.DecodeCut(record.Key, record.Value)
	if isCut {
		s.applyVerdict(cut)
	}
	if isCut || err != nil {
		return err
	}
	key := cutwire.Reader{Rest: record.Key}
	switch kind := key.Kind(); {
	case record.Value == nil && kind == kindRequest:
		_, _ = key.Text(), key.Int(8)
		if id := key.Text(); s.waiting(id) >= 0 {
			s.answer(id, NoEpoch)
		}
	case record.Value == nil:
	case kind == kindIdentity:
		return decodeInto(record, s.applyIdentity)
	case kind == kindRequest:
		return decodeInto(record, s.applyRequest)
	case kind == kindStart:
		return decodeInto(record, s.applyStart)
	case kind == kindReport:
		return decodeInto(record, s.applyReport)
	case kind == kindTimeline:
		return decodeInto(record, s.applyTimeline)
	case kind == kindRetry:
		return decodeInto(record, s.applyRetry)
	case kind == kindRetried:
		return decodeInto(record, s.applyRetried)
	case kind == kindInput:
		return decodeInto(record, func(input Input) { s.inputs = append(s.inputs, input) })
	case kind == kindVersions:
		return decodeInto(record, func(v Versions) { s.versions = v })
	case kind == kindProducer:
		return decodeInto(record, s.applyProducer)
	case kind == kindExtent:
		return decodeInto(record, func(e Extent) { s.extent = e })
	case kind == kindMended:
		return decodeInto(record, func(m Mended) { s.Mended = m })
	case kind == kindApplied:
		return decodeInto(record, func(a Applied) {
			if a.Timeline == s.Timeline.Number {
				s.applied[a.Partition] = true
			}
		})
	}
	return nil
}

func decodeInto[E Entry](record Record, apply func(E)) error {
	var entry E
	value := cutwire.Reader{Rest: record.Value}
	value.Version()
	if value.Err == nil {
		value.Err = json.Unmarshal(value.Rest, &entry)
	}
	if value.Err != nil {
		return fmt.Errorf("reading a %T: %w", entry, value.Err)
	}
	apply(entry)
	return nil
}

func (s *State) applyIdentity(identity Identity) {
	if s.Identity.ID == "" {
		s.Identity = identity
	}
}

// applyRequest skips a request without an id, which could never be answered and
// would start epochs for ever, and one that was sent twice.
func (s *State) applyRequest(request Request) {
	if request.ID != "" && s.waiting(request.ID) < 0 {
		s.requests = append(s.requests, request)
	}
}

func (s *State) waiting(request string) int {
	return slices.IndexFunc(s.requests, func(r Request) bool { return r.ID == request })
}

func (s *State) applyStart(start Start) {
	s.Open = &OpenEpoch{start, map[int32]Report{}}
	s.numbered(start.Epoch, start.At)
	for _, id := range start.Requests {
		s.answer(id, start.Epoch)
	}
}

func (s *State) applyReport(report Report) {
	if s.Open != nil && s.Open.Epoch == report.Epoch {
		s.Open.Reports[report.Partition] = report
	}
}

// applyVerdict takes the timeline from the order of the log: a restore waits
// for the open epoch's verdict.
func (s *State) applyVerdict(cut barrier.Cut) {
	verdict := Verdict{Cut: cut, Timeline: s.Timeline.Number, SplitsKey: s.Open != nil && s.Open.splitsKey()}
	if s.versions.Epoch == cut.Epoch {
		verdict.Versions = s.versions.Versions
	}
	if s.extent.Epoch == cut.Epoch {
		verdict.Output = s.extent
	}
	s.Open, s.Verdicts = nil, remember(s.Verdicts, verdict)
	s.numbered(cut.Epoch, cut.TriggeredAt)
	if cut.Complete {
		s.Latest = cut.Epoch
	}
}

func (s *State) numbered(epoch int64, started time.Time) {
	s.lastEpoch, s.lastStarted = max(s.lastEpoch, epoch), started
	s.followed = slices.DeleteFunc(s.followed, func(r Request) bool { return r.number <= s.lastEpoch })
	s.Decisions++
}

func (s *State) applyTimeline(timeline Timeline) {
	s.Timeline, s.Latest, s.applied = timeline, timeline.Epoch, map[int32]bool{}
	s.origins = remember(s.origins, origin{timeline.Number, timeline.Parent, timeline.Epoch, timeline.Mend})
	if timeline.Rescale != nil {
		s.Rescaled = timeline
	}
	if timeline.Lease != "" {
		s.Leases = remember(s.Leases, timeline.Lease)
	}
	s.answer(timeline.Request, timeline.Number)
	s.Decisions++
}

// answer overrides a withdrawal that reached the log just before the leader's decision.
func (s *State) answer(request string, number int64) {
	if at := s.waiting(request); at >= 0 {
		s.requests = slices.Delete(s.requests, at, at+1)
	}
	s.answers = remember(s.answers, answer{request, number})
}

// remember only appends and reslices, so clones may share the memory up to their length.
func remember[T any](history []T, newest T) []T {
	history = append(history, newest)
	return history[max(0, len(history)-historyLimit):]
}

// Follow takes a complete cut that a broker published.
func (s *State) Follow(cut barrier.Cut) {
	request := Request{Target: cut.Offsets, number: cut.Epoch}
	if cut.Epoch >= s.newest.number {
		s.newest = request
	}
	at, known := slices.BinarySearchFunc(s.followed, cut.Epoch, func(r Request, epoch int64) int { return cmp.Compare(r.number, epoch) })
	if cut.Epoch > s.lastEpoch && !known {
		s.followed = slices.Insert(s.followed, at, request)
	}
}

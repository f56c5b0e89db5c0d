package ledger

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

// Ledger is what the control topic says so far. Apply changes only the ledger
// it is called on, so a Clone can be read while the original moves on.
type Ledger struct {
	Group    string
	Identity Identity
	// Open is nil between epochs. There is never more than one.
	Open     *OpenEpoch
	Timeline Timeline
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

	lastEpoch   int64
	lastStarted time.Time
	requests    []Request
	answers     []answer
	origins     []origin
	inputs      []Input
	applied     map[int32]bool
	// followed holds a broker's cuts that are still to take, and newest the last of them all.
	followed []Request
	newest   Request
}

// New returns the ledger of an empty control topic.
func New(group string) *Ledger {
	return &Ledger{Group: group, Latest: NoEpoch, lastEpoch: NoEpoch, applied: map[int32]bool{}}
}

// Clone returns a copy that later calls of Apply leave alone.
func (l *Ledger) Clone() *Ledger {
	c := *l
	c.requests, c.followed, c.applied = slices.Clone(l.requests), slices.Clone(l.followed), maps.Clone(l.applied)
	c.Verdicts, c.Leases, c.answers = slices.Clip(l.Verdicts), slices.Clip(l.Leases), slices.Clip(l.answers)
	c.origins, c.inputs = slices.Clip(l.origins), slices.Clip(l.inputs)
	if l.Open != nil {
		c.Open = &OpenEpoch{l.Open.Start, maps.Clone(l.Open.Reports)}
	}
	return &c
}

// Apply takes the next committed record. It skips kinds that it does not know.
func (l *Ledger) Apply(record Record) error {
	cut, isCut, err := barrier.DecodeCut(record.Key, record.Value)
	if isCut {
		l.applyVerdict(cut)
	}
	if isCut || err != nil {
		return err
	}
	key := cutwire.Reader{Rest: record.Key}
	switch kind := key.Kind(); {
	case record.Value == nil && kind == kindRequest:
		_, _ = key.Text(), key.Int(8)
		if id := key.Text(); l.waiting(id) >= 0 {
			l.answer(id, NoEpoch)
		}
	case record.Value == nil:
	case kind == kindIdentity:
		return decodeInto(record, l.applyIdentity)
	case kind == kindRequest:
		return decodeInto(record, l.applyRequest)
	case kind == kindStart:
		return decodeInto(record, l.applyStart)
	case kind == kindReport:
		return decodeInto(record, l.applyReport)
	case kind == kindTimeline:
		return decodeInto(record, l.applyTimeline)
	case kind == kindInput:
		return decodeInto(record, func(input Input) { l.inputs = append(l.inputs, input) })
	case kind == kindApplied:
		return decodeInto(record, func(a Applied) {
			if a.Timeline == l.Timeline.Number {
				l.applied[a.Partition] = true
			}
		})
	}
	return nil
}

func decodeInto[E Entry](record Record, apply func(E)) error {
	var entry E
	value := cutwire.Reader{Rest: record.Value}
	if value.Version(); value.Err == nil {
		value.Err = json.Unmarshal(value.Rest, &entry)
	}
	if value.Err != nil {
		return fmt.Errorf("reading a %T: %w", entry, value.Err)
	}
	apply(entry)
	return nil
}

func (l *Ledger) applyIdentity(identity Identity) {
	if l.Identity.ID == "" {
		l.Identity = identity
	}
}

// applyRequest skips a request without an id, which could never be answered and
// would start epochs for ever, and one that was sent twice.
func (l *Ledger) applyRequest(request Request) {
	if request.ID != "" && l.waiting(request.ID) < 0 {
		l.requests = append(l.requests, request)
	}
}

func (l *Ledger) waiting(request string) int {
	return slices.IndexFunc(l.requests, func(r Request) bool { return r.ID == request })
}

func (l *Ledger) applyStart(start Start) {
	l.Open = &OpenEpoch{start, map[int32]Report{}}
	l.numbered(start.Epoch, start.At)
	for _, id := range start.Requests {
		l.answer(id, start.Epoch)
	}
}

func (l *Ledger) applyReport(report Report) {
	if l.Open != nil && l.Open.Epoch == report.Epoch {
		l.Open.Reports[report.Partition] = report
	}
}

// applyVerdict takes the timeline from the order of the log: a restore waits
// for the open epoch's verdict.
func (l *Ledger) applyVerdict(cut barrier.Cut) {
	verdict := Verdict{Cut: cut, Timeline: l.Timeline.Number, SplitsKey: l.Open != nil && l.Open.splitsKey()}
	l.Open, l.Verdicts = nil, remember(l.Verdicts, verdict)
	l.numbered(cut.Epoch, cut.TriggeredAt)
	if cut.Complete {
		l.Latest = cut.Epoch
	}
}

func (l *Ledger) numbered(epoch int64, started time.Time) {
	l.lastEpoch, l.lastStarted = max(l.lastEpoch, epoch), started
	l.followed = slices.DeleteFunc(l.followed, func(r Request) bool { return r.number <= l.lastEpoch })
	l.Decisions++
}

func (l *Ledger) applyTimeline(timeline Timeline) {
	l.Timeline, l.Latest, l.applied = timeline, timeline.Epoch, map[int32]bool{}
	l.origins = remember(l.origins, origin{timeline.Number, timeline.Parent, timeline.Epoch})
	if timeline.Rescale != nil {
		l.Rescaled = timeline
	}
	if timeline.Lease != "" {
		l.Leases = remember(l.Leases, timeline.Lease)
	}
	l.answer(timeline.Request, timeline.Number)
	l.Decisions++
}

// answer overrides a withdrawal that reached the log just before the leader's decision.
func (l *Ledger) answer(request string, number int64) {
	if at := l.waiting(request); at >= 0 {
		l.requests = slices.Delete(l.requests, at, at+1)
	}
	l.answers = remember(l.answers, answer{request, number})
}

// remember only appends and reslices, so clones may share the memory up to their length.
func remember[T any](history []T, newest T) []T {
	history = append(history, newest)
	return history[max(0, len(history)-historyLimit):]
}

// Follow takes a complete cut that a broker published.
func (l *Ledger) Follow(cut barrier.Cut) {
	request := Request{Target: cut.Offsets, number: cut.Epoch}
	if cut.Epoch >= l.newest.number {
		l.newest = request
	}
	at, known := slices.BinarySearchFunc(l.followed, cut.Epoch, func(r Request, epoch int64) int { return cmp.Compare(r.number, epoch) })
	if cut.Epoch > l.lastEpoch && !known {
		l.followed = slices.Insert(l.followed, at, request)
	}
}

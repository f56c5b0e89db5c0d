package control

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
)

// A restore mends the output that the job wrote after the epoch. These entries tell which records those are,
// and add nothing to a record unless it is written while an epoch is open.

// The headers that the protocol puts on output.
const (
	// TimelineHeader is on all that follows a restore.
	TimelineHeader = "varve-timeline"
	// AfterHeader names an open epoch that the record's partition has already taken.
	AfterHeader = "varve-after"
	// MendHeader is on the records that mend, and names the epoch that was restored.
	MendHeader = "varve-mend"
)

// Producer is an id under which a member has committed output. It is appended in the first transaction that does.
type Producer struct {
	ID int64 `json:"id"`
}

// Extent is where the sinks' topics ended just before an epoch began, and once every partition had taken it.
// It lacks a topic that the job did not write then.
type Extent struct {
	Epoch int64           `json:"epoch"`
	From  barrier.Offsets `json:"from,omitempty"`
	To    barrier.Offsets `json:"to,omitempty"`
	// IDs tell each topic from a later one of its name.
	IDs map[string]string `json:"ids,omitempty"`
}

// Mend asks that a restore put right the keyed output that was written after an epoch.
type Mend struct {
	Since Extent `json:"since"`
	// At is when that epoch began.
	At time.Time `json:"at"`
	// Inexact says that some of that output stands, and will not be sent again. Only rows that state holds can then be mended.
	Inexact bool `json:"inexact,omitempty"`
	// Forward says that an earlier restore has taken back output from before the epoch, which must be put back.
	Forward bool `json:"forward,omitempty"`
	// All is for a cut-over. Every key is brought to the new state, whenever it was written.
	All bool `json:"all,omitempty"`
	// Copies say, by topic, where a backfill has written the closed windows.
	Copies map[string]Copy `json:"copies,omitempty"`
}

// Copy is a backfill's topic, up to where its state stands.
type Copy struct {
	Topic string          `json:"topic"`
	Ends  map[int32]int64 `json:"ends"`
	// Producers are the backfill's, sorted. An earlier one of its name may have left records.
	Producers []int64 `json:"producers"`
	// Whole says that it has every window, so that one which it lacks should not exist.
	Whole bool `json:"whole,omitempty"`
}

// IsExactFor reports that all which the job wrote to a topic since the epoch is undone.
func (m *Mend) IsExactFor(topic string) bool {
	return !m.Inexact && m.Since.From[topic] != nil && m.Since.To[topic] != nil
}

// Mended ends a timeline's mend. No partition reads input before it.
type Mended struct {
	Timeline int64         `json:"timeline"`
	Topics   []MendedTopic `json:"topics,omitempty"`
}

// MendedTopic is explained by runner.MendedTopic.
type MendedTopic struct {
	Topic      string `json:"topic"`
	Keyed      bool   `json:"keyed"`
	Replaced   int64  `json:"replaced"`
	Deleted    int64  `json:"deleted"`
	Unsure     int64  `json:"unsure,omitempty"`
	Incomplete bool   `json:"incomplete,omitempty"`
	Undone     []Run  `json:"undone,omitempty"`
}

// Run has the fields of runner.UndoneRecords.
type Run struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	Last      int64 `json:"last"`
	Records   int64 `json:"records"`
}

func (e Producer) address() (int16, int64, string) { return kindProducer, e.ID, "" }
func (e Extent) address() (int16, int64, string)   { return kindExtent, e.Epoch, "" }
func (e Mended) address() (int16, int64, string)   { return kindMended, e.Timeline, "" }

// Written is what says whose an output record is, and when it was written.
type Written struct {
	barrier.Partition
	Offset, Producer int64
	// Timeline and After are its headers' values: 0 and NoEpoch if it has none.
	Timeline, After int64
}

// Follows reports whether one of the job's records was written after the epoch.
func (e Extent) Follows(r Written) bool {
	return r.Offset >= e.To[r.Topic][r.Partition.Partition] || r.After == e.Epoch && r.Offset >= e.From[r.Topic][r.Partition.Partition]
}

// IsProducer reports whether the job has written under an id.
func (s *State) IsProducer(id int64) bool {
	_, found := slices.BinarySearch(s.producers, id)
	return found
}

// Producers returns them all. The caller must not change them.
func (s *State) Producers() []int64 { return s.producers }

// HasWholeHistory reports that the job has itself read an input from the first record that it ever had.
func (s *State) HasWholeHistory(topic string) bool {
	return !s.HasInherited() && slices.ContainsFunc(s.inputs, func(input Input) bool { return input.Topic == topic && input.Whole })
}

// HasInherited reports that the job has taken state from another, or from files.
func (s *State) HasInherited() bool {
	return slices.ContainsFunc(s.origins, func(from origin) bool { return from.epoch == NoEpoch })
}

func (s *State) applyProducer(p Producer) {
	if at, found := slices.BinarySearch(s.producers, p.ID); !found {
		s.producers = slices.Insert(slices.Clip(s.producers), at, p.ID) // a copy, since clones share it
	}
}

// IsMending reports that the current timeline's mend has yet to end.
func (s *State) IsMending() bool {
	return s.Timeline.Mend != nil && s.Mended.Timeline != s.Timeline.Number
}

// IsMendDue reports that it may begin, since no partition can commit on an older timeline any more.
func (s *State) IsMendDue() bool {
	return s.IsMending() && len(s.applied) >= int(s.Timeline.Partitions)
}

// UndoneBy returns the restore that undid an output record, or 0 if it stands or is another producer's.
func (s *State) UndoneBy(r Written) (timeline int64) {
	ancestry := s.Ancestry()
	for _, from := range s.origins {
		_, isAncestor := ancestry.Left[from.timeline]
		if (isAncestor || from.timeline == ancestry.Timeline) && from.mend != nil && from.mend.IsExactFor(r.Topic) &&
			r.Timeline < from.timeline && s.IsProducer(r.Producer) && from.mend.Since.Follows(r) {
			return from.timeline
		}
	}
	return 0
}

package exchange

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// NoEpoch stands where there is no epoch.
const NoEpoch int64 = -1

// Stage is one repartition, as one partition sees it.
type Stage struct {
	Node   string `json:"node"`
	Layout string `json:"layout"`
	// Marked is the last epoch whose marker this partition sent.
	Marked int64 `json:"marked"`
	// Unsettled says that rows sent from here may be unread until an epoch numbered
	// at least this less one is complete. It is 0 if none were ever sent.
	Unsettled int64 `json:"unsettled,omitempty"`
	// Reach is the end of the last window that this partition has sent combined rows for.
	Reach int64 `json:"reach"`
	// Senders has one entry for each, or their summary.
	Senders []Sender `json:"senders,omitempty"`
	// Reports are the last of each child in the tree, which had a topic of ReportsAmong partitions.
	Reports      map[int32]Sender `json:"reports,omitempty"`
	ReportsAmong int32            `json:"reports_among,omitempty"`
	// Taken counts the rows that have been run of the record at this partition's offset.
	Taken int `json:"taken,omitempty"`
	// Pieces holds, by sender, the start of a message whose last piece is still to be run.
	Pieces map[int32][]byte `json:"pieces,omitempty"`
	// Told is the highest watermark that this partition has sent.
	Told int64 `json:"told"`
	// Singly says that its combiner has stopped combining, and Parked are the rows that wait for the others to.
	Singly bool     `json:"singly,omitempty"`
	Parked []Parked `json:"parked,omitempty"`
}

// Unused returns the stage as a partition that has sent and heard nothing sees it.
func (s Stage) Unused() Stage {
	return Stage{Node: s.Node, Layout: s.Layout, Marked: NoEpoch, Reach: eventtime.Never, Told: eventtime.Never, Singly: s.Singly}
}

// UnmarshalJSON leaves a time that a stored stage lacks at never.
func (s *Stage) UnmarshalJSON(data []byte) error {
	type plain Stage
	*s = Stage{Told: eventtime.Never}
	return json.Unmarshal(data, (*plain)(s))
}

// unmarked is Unsettled for rows that no marker has followed.
const unmarked = eventtime.Forever

// Sender is the last that a partition has heard from one of those that send to it.
type Sender struct {
	eventtime.Mark
	Marker int64 `json:"marker"`
	Reach  int64 `json:"reach"`
	// Due is its nextDue, and Loaded says that it has sent all that its tables held at first.
	Due    int64 `json:"due"`
	Loaded bool  `json:"loaded,omitempty"`
	Singly bool  `json:"singly,omitempty"`
	// Of is 0 for one partition's own news. In a report or a summary it counts the job's partitions, the
	// fields above hold for all that it speaks for, and SomeSingly says that any has stopped combining.
	Of         int32 `json:"of,omitempty"`
	SomeSingly bool  `json:"some_singly,omitempty"`
}

// recalled is stored news. A sender that has nothing new to say stays silent, so none is waited for until it speaks.
func (s Sender) recalled() Sender {
	s.Slowest = eventtime.Forever
	return s
}

// Unheard is a sender that has yet to speak.
var Unheard = Sender{Mark: eventtime.Mark{Time: eventtime.Never, High: eventtime.Never, Active: eventtime.Forever, Slowest: eventtime.Never}, Marker: NoEpoch, Reach: eventtime.Never, Due: eventtime.Forever}

// UnmarshalJSON leaves what a stored sender lacks as unheard.
func (s *Sender) UnmarshalJSON(data []byte) error {
	type plain Sender
	*s = Unheard
	return json.Unmarshal(data, (*plain)(s))
}

// Save returns a copy of the stage.
func (x *Exchange) Save() Stage {
	stage := x.Stage
	stage.Senders, stage.Reports, stage.Pieces = slices.Clone(stage.Senders), maps.Clone(stage.Reports), maps.Clone(stage.Pieces)
	return stage
}

// Restore goes on from a stored stage, which it leaves unchanged.
func (x *Exchange) Restore(stored Stage) {
	x.Marked, x.Unsettled, x.Reach, x.Taken = stored.Marked, stored.Unsettled, stored.Reach, stored.Taken
	x.Told, x.Singly, x.Pieces = stored.Told, stored.Singly, map[int32][]byte{}
	for sender, start := range stored.Pieces {
		x.Pieces[sender] = slices.Clip(start)
	}
	x.Parked, x.parks = slices.Clip(stored.Parked), len(stored.Parked) > 0
	x.restoreReports(stored)
	switch {
	case !x.Receives || len(stored.Senders) == 0, isSummary(stored.Senders) && !x.isWhole(stored.Senders[0]):
		return
	case !isSummary(stored.Senders):
		// They may be from before the job had a tree, with markers still to be read. All of those come before the first summary.
		x.Senders = x.eachUnheard()
	}
	for i := range min(len(x.Senders), len(stored.Senders)) {
		x.Senders[i] = stored.Senders[i].recalled()
	}
}

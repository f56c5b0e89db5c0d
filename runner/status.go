package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// Status is what this member is doing. Its counts are of what it has committed since it was made.
type Status struct {
	// Ready says that it is in the group, and has loaded all its partitions.
	Ready bool `json:"ready"`
	// Version is the fingerprint of its pipeline or build.
	Version string `json:"version"`
	// Partitions are those that it owns, in order.
	Partitions []PartitionStatus `json:"partitions"`
	// Following are those that it keeps a copy of, as a standby or as their next owner, in order.
	Following []FollowerStatus `json:"following,omitempty"`
	// Nodes come each after those that feed it.
	Nodes []NodeStatus `json:"nodes"`

	// Commits run from sealing to the transaction's end, and Epochs from start to verdict.
	Commits Timing `json:"commits"`
	Loads   Timing `json:"loads"`
	Epochs  Timing `json:"epochs"`
	// Aborts counts transactions, and Restarts the times that it dropped its memory and went on from the last commit.
	Aborts        int64 `json:"aborts"`
	Restarts      int64 `json:"restarts"`
	PartialEpochs int64 `json:"partial_epochs"`
	// BadRecords are some of the latest that it skipped or dead-lettered, oldest first.
	BadRecords []BadRecord `json:"bad_records"`
}

// PartitionStatus is what a member has committed for a partition that it owns.
type PartitionStatus struct {
	Partition int32 `json:"partition"`
	// Loading is true until its state is loaded.
	Loading bool `json:"loading"`
	// Offsets holds the next offset to read, by topic, and Lag how many lay beyond it a second ago at most.
	Offsets  map[string]int64 `json:"offsets"`
	Lag      map[string]int64 `json:"lag"`
	Timeline int64            `json:"timeline"`
	// The counts are of records since the partition came to this member.
	Read       int64 `json:"read"`
	Written    int64 `json:"written"`
	Bad        int64 `json:"bad"`
	Late       int64 `json:"late"`
	Tombstones int64 `json:"tombstones"`
	// Watermarks has an entry for each node that waits for event time.
	Watermarks []Watermark `json:"watermarks,omitempty"`
}

// FollowerStatus is a member's copy of a partition that another owns.
type FollowerStatus struct {
	Partition int32 `json:"partition"`
	// Warm says that the copy has caught up with the owner's commits.
	Warm bool `json:"warm"`
}

// Watermark is how far event time has come at one node.
type Watermark struct {
	Node string `json:"node"`
	// Time is zero until every input partition that is not idle has had a row.
	Time time.Time `json:"time,omitzero"`
	// HeldBy is the input partition that must move for Time to.
	HeldBy barrier.Partition `json:"held_by"`
}

// NodeStatus counts a node's rows, and sizes its state in the member's partitions.
type NodeStatus struct {
	Node string `json:"node"`
	In   int64  `json:"in"`
	Out  int64  `json:"out"`
	Bad  int64  `json:"bad"`
	Late int64  `json:"late"`
	// StateKeys counts stored rows: a key has one for each open window, map entry and timer.
	StateKeys  int64 `json:"state_keys"`
	StateBytes int64 `json:"state_bytes"`
}

// Timing sums up how long something has taken.
type Timing struct {
	Count int64         `json:"count"`
	Total time.Duration `json:"total_ns"`
	Last  time.Duration `json:"last_ns"`
}

// BadRecord describes a record or row that a node could not use.
type BadRecord struct {
	At     time.Time `json:"at"`
	Node   string    `json:"node"`
	Record string    `json:"record"`
	Error  string    `json:"error"`
}

// Status says what this member is doing. It has no partitions unless Run is running.
func (r *GroupRunner) Status(context.Context) Status {
	f := r.admin.Meter.Figures()
	timing := func(t meter.Timing) Timing { return Timing{t.Count, t.Total, t.Last} }
	status := Status{
		Version: r.admin.Plan.Version(), Partitions: []PartitionStatus{}, BadRecords: []BadRecord{},
		Commits: timing(f.Commits), Loads: timing(f.Loads), Epochs: timing(f.Epochs), Aborts: f.Aborts, Restarts: f.Restarts, PartialEpochs: f.PartialEpochs,
	}
	for _, bad := range f.Bad {
		status.BadRecords = append(status.BadRecords, BadRecord{bad.At, bad.Node, bad.What, bad.Cause})
	}
	var owned map[int32]commit.Progress
	if s := r.admin.Session(); s != nil {
		owned, _ = s.Progress()
		status.Ready = s.HasJoined()
		following := s.Following()
		for _, partition := range slices.Sorted(maps.Keys(following)) {
			status.Following = append(status.Following, FollowerStatus{partition, following[partition]})
		}
		for _, partition := range slices.Sorted(maps.Keys(owned)) {
			status.Partitions = append(status.Partitions, partitionStatus(partition, owned[partition], s.Ends()))
			status.Ready = status.Ready && owned[partition].Offsets != nil
		}
	}
	for _, node := range r.admin.Plan.Nodes() {
		counted := f.Nodes[node.Name]
		n := NodeStatus{Node: node.Name, In: counted.In, Out: counted.Out, Bad: counted.Bad, Late: counted.Late}
		for _, p := range owned {
			n.StateKeys, n.StateBytes = n.StateKeys+p.Nodes[node.Name].StateRows, n.StateBytes+p.Nodes[node.Name].StateBytes
		}
		status.Nodes = append(status.Nodes, n)
	}
	return status
}

func partitionStatus(partition int32, p commit.Progress, ends barrier.Offsets) PartitionStatus {
	status := PartitionStatus{
		Partition: partition, Loading: p.Offsets == nil, Offsets: maps.Clone(p.Offsets), Lag: lagOf(partition, p.Offsets, ends), Timeline: p.Timeline,
		Read: p.Counts.Read, Written: p.Counts.Written, Bad: p.Counts.Bad, Late: p.Counts.Late, Tombstones: p.Counts.Tombstones,
	}
	for _, node := range p.Times {
		status.Watermarks = append(status.Watermarks, Watermark{node.Node, node.Watermark, barrier.Partition{Topic: node.Topic, Partition: node.Partition}})
	}
	return status
}

func lagOf(partition int32, offsets map[string]int64, ends barrier.Offsets) map[string]int64 {
	lag := map[string]int64{}
	for topic, offset := range offsets {
		if end, known := ends[topic][partition]; known {
			lag[topic] = max(0, end-offset)
		}
	}
	return lag
}

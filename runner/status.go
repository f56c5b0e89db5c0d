package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/job/meter"
)

// Status is what this member is doing. Its counts are of what it has committed since it was made.
type Status struct {
	// Ready says that it is in the group, in touch with it, and has loaded all its partitions.
	Ready bool `json:"ready"`
	// Problem is what keeps it from its work, such as an outage of Kafka, if that is known.
	Problem string `json:"problem,omitempty"`
	// Version is the fingerprint of its pipeline or build.
	Version string `json:"version"`
	// Partitions are those that it owns, in order.
	Partitions []PartitionStatus `json:"partitions"`
	// Following are those that it keeps a copy of, as a standby or as their next owner, in order.
	Following []FollowerStatus `json:"following,omitempty"`
	// Nodes come each after those that feed it.
	Nodes []NodeStatus `json:"nodes"`
	// Steps are the inner nodes of its queries, named QUERY:STEP. They have no In.
	Steps []NodeStatus `json:"steps,omitempty"`

	// Commits run from sealing to the transaction's end, and Epochs from start to verdict.
	Commits Timing `json:"commits"`
	Loads   Timing `json:"loads"`
	Epochs  Timing `json:"epochs"`
	// Aborts counts transactions, and Restarts the times that it dropped its memory and went on from the last commit.
	Aborts        int64 `json:"aborts"`
	Restarts      int64 `json:"restarts"`
	PartialEpochs int64 `json:"partial_epochs"`
	// BadRecords are the latest 20 that it skipped or dead-lettered, oldest first.
	BadRecords []BadRecord `json:"bad_records"`
}

// PartitionStatus is what a member has committed for a partition that it owns.
type PartitionStatus struct {
	Partition int32 `json:"partition"`
	// Loading is true until its state is loaded.
	Loading bool `json:"loading"`
	// Since is when it came to this member.
	Since time.Time `json:"since"`
	// Offsets holds the next offset to read, by topic.
	Offsets map[string]int64 `json:"offsets"`
	// Lag is what lay beyond them a second or two ago: offsets in an input, and rows in a repartition. It lacks a topic for which that is not known.
	Lag map[string]int64 `json:"lag"`
	// Stalled is how long it has had input and committed none.
	Stalled  time.Duration `json:"stalled_ns"`
	Timeline int64         `json:"timeline"`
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
	// HeldBy is the input partition that must move for Time to. Its topic is empty while some partition has yet to speak through a repartition.
	HeldBy barrier.Partition `json:"held_by"`
	// Awaited says that the node holds rows in this partition.
	Awaited bool `json:"awaited"`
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
	// Key is the record's Kafka key, quoted if it is not plain text. It is empty for a row whose record is gone, and in a job that has any private state.
	Key string `json:"key,omitempty"`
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
		status.BadRecords = append(status.BadRecords, BadRecord{bad.At, bad.Node, bad.What, bad.Cause, bad.Key})
	}
	var owned map[int32]member.Standing
	if s := r.admin.Session(); s != nil {
		owned, status.Ready = s.Standings(), s.IsMember()
		following := s.Following()
		for _, partition := range slices.Sorted(maps.Keys(following)) {
			status.Following = append(status.Following, FollowerStatus{partition, following[partition]})
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(owned)) {
		status.Partitions = append(status.Partitions, partitionStatus(partition, owned[partition]))
		status.Ready = status.Ready && owned[partition].Offsets != nil
	}
	if problem := r.admin.Problem(owned); problem != nil {
		status.Problem = problem.Error()
	}
	for _, node := range r.admin.Plan.Nodes() {
		status.Nodes = append(status.Nodes, nodeStatus(node.Name, f, owned))
		for _, step := range node.Steps {
			status.Steps = append(status.Steps, nodeStatus(step, f, owned))
		}
	}
	return status
}

// nodeStatus is of a node or of a query's step.
func nodeStatus(name string, f meter.Figures, owned map[int32]member.Standing) NodeStatus {
	counted := f.Nodes[name]
	n := NodeStatus{Node: name, In: counted.In, Out: counted.Out, Bad: counted.Bad, Late: counted.Late}
	for _, p := range owned {
		stored := p.Nodes[name].Plus(p.Steps[name])
		n.StateKeys, n.StateBytes = n.StateKeys+stored.StateRows, n.StateBytes+stored.StateBytes
	}
	return n
}

func partitionStatus(partition int32, p member.Standing) PartitionStatus {
	status := PartitionStatus{
		Partition: partition, Loading: p.Offsets == nil, Since: p.Since.UTC(), Offsets: maps.Clone(p.Offsets), Lag: p.Lag, Stalled: p.Stalled, Timeline: p.Timeline,
		Read: p.Counts.Read, Written: p.Counts.Written, Bad: p.Counts.Bad, Late: p.Counts.Late, Tombstones: p.Counts.Tombstones,
	}
	for _, node := range p.Times {
		status.Watermarks = append(status.Watermarks, Watermark{node.Node, node.Watermark, barrier.Partition{Topic: node.Topic, Partition: node.Partition}, p.Nodes[node.Node].StateRows > 0})
	}
	return status
}

package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
)

// Status is what this member is doing.
type Status struct {
	// Partitions are those that it owns, in order.
	Partitions []PartitionStatus `json:"partitions"`
}

// PartitionStatus is what a member has committed for a partition that it owns.
type PartitionStatus struct {
	Partition int32 `json:"partition"`
	// Loading is true until its state is loaded.
	Loading bool `json:"loading"`
	// Offsets holds the next offset to read, by topic.
	Offsets  map[string]int64 `json:"offsets"`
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

// Watermark is how far event time has come at one node.
type Watermark struct {
	Node string `json:"node"`
	// Time is zero until every input partition that is not idle has had a row.
	Time time.Time `json:"time,omitzero"`
	// HeldBy is the input partition that must move for Time to.
	HeldBy barrier.Partition `json:"held_by"`
}

// Status says what this member is doing. It is empty unless Run is running.
func (r *GroupRunner) Status(ctx context.Context) Status {
	var status Status
	session := r.session.Load()
	if session == nil {
		return status
	}
	owned, _ := session.Progress(ctx)
	for _, partition := range slices.Sorted(maps.Keys(owned)) {
		p := owned[partition]
		var watermarks []Watermark
		for _, node := range p.Times {
			watermarks = append(watermarks, Watermark{node.Node, node.Watermark, barrier.Partition{Topic: node.Topic, Partition: node.Partition}})
		}
		status.Partitions = append(status.Partitions, PartitionStatus{
			Partition: partition, Loading: p.Offsets == nil, Offsets: maps.Clone(p.Offsets), Timeline: p.Timeline,
			Read: p.Counts.Read, Written: p.Counts.Written, Bad: p.Counts.Bad, Late: p.Counts.Late, Tombstones: p.Counts.Tombstones,
			Watermarks: watermarks,
		})
	}
	return status
}

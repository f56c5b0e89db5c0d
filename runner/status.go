package runner

import (
	"context"
	"maps"
	"slices"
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
	Tombstones int64 `json:"tombstones"`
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
		status.Partitions = append(status.Partitions, PartitionStatus{
			Partition: partition, Loading: p.Offsets == nil, Offsets: maps.Clone(p.Offsets), Timeline: p.Timeline,
			Read: p.Counts.Read, Written: p.Counts.Written, Bad: p.Counts.Bad, Tombstones: p.Counts.Tombstones,
		})
	}
	return status
}

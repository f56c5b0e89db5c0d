package runner

import (
	"context"
	"time"

	"github.com/varve-stream/varve/internal/job/admin"
)

// RescaleOptions say where [GroupRunner.Rescale] moves the state, and from which epoch.
type RescaleOptions struct {
	// Partitions is the new count of the job's repartition topics. Zero keeps the count that
	// they have, or gives the job's first ones that of its largest input.
	Partitions int32
	// Epoch is nil for a fresh one if the job can still run as it is, and otherwise for the latest.
	Epoch *int64
	// Partitioner is how the producers of an input under PartitionedBy place keys: murmur2, crc32 or fnv1a.
	Partitioner string
	// AllowLate accepts that unread rows may be set aside as late, where the old partitions had reached different times.
	AllowLate bool
}

// Rescaled describes a finished rescale. It is a restore of the epoch that was moved, or zero if there was nothing to do.
type Rescaled struct {
	Restored
	// Repartitions is the count of the job's repartition topics, or zero if it has none.
	Repartitions int32       `json:"repartitions"`
	Moved        []MovedNode `json:"moved"`
}

// MovedNode is a node whose state has changed partitions.
type MovedNode struct {
	Node string `json:"node"`
	From int32  `json:"from"`
	To   int32  `json:"to"`
	// LateBefore, unless zero, is a time that only some old partitions had reached. Rows before it are now late in all.
	LateBefore time.Time `json:"late_before,omitzero"`
}

// Rescale moves a stopped job's state to where its keys now belong: after a change to the count of its
// repartition topics, the growth of an input, or a change to how the topology places keys.
//
// It is all or nothing. One that is interrupted has changed nothing, or is finished by the next call or the next member.
func (r *GroupRunner) Rescale(ctx context.Context, options RescaleOptions) (Rescaled, error) {
	done, err := r.admin.Rescale(ctx, admin.RescaleOptions(options))
	rescaled := Rescaled{Repartitions: done.Repartitions, Moved: []MovedNode{}}
	for _, move := range done.Moves {
		rescaled.Moved = append(rescaled.Moved, MovedNode{move.Node, move.From, move.To, move.LateBefore})
	}
	rescaled.Restored, err = restoredOf(done, err)
	return rescaled, err
}

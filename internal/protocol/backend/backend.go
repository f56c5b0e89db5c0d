// Package backend keeps a job's state in its store. Every kind of store stands behind one
// interface, so that the protocol is the same for all.
package backend

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Backend is a job's store, as the protocol uses it. What a store has no means to record, it leaves out.
type Backend interface {
	// String says where the store is.
	fmt.Stringer
	Traits() Traits
	// Engine is nil unless the store is built in. It is for what no other has: followers, pins, forks and the like.
	Engine() *segstore.Store

	// Last finds the state that a partition goes on from, given its committed offsets, or nil for a new
	// partition. Blank is the header that the partition would have with nothing read.
	Last(ctx context.Context, blank protocol.Header, offsets map[string]protocol.Offset) (*Stored, error)
	// Snapshot finds what a partition saved for an epoch, or nil.
	Snapshot(ctx context.Context, partition int32, epoch int64) (*Stored, error)
	// HasSnapshot is false only if the store can tell, without reading it, that the snapshot is missing.
	HasSnapshot(ctx context.Context, partition int32, epoch int64) (bool, error)
	// HighestSeq returns the highest number of any commit that the store has of a partition.
	HighestSeq(ctx context.Context, partition int32) (uint64, error)
	// NewWriter starts an ownership after its last commit, which is nil for a new partition.
	NewWriter(partition int32, last *Stored, budget *spill.Budget, now func() time.Time) Writer

	// Retain leases an epoch.
	Retain(ctx context.Context, epoch int64) (statestore.EpochLease, error)
	// Retained returns the epochs that the store may hold, ascending.
	Retained(ctx context.Context, ctl *control.State) ([]int64, error)
	// Reclaim deletes the epochs that retention no longer covers.
	Reclaim(ctx context.Context) error
	Pins(ctx context.Context) ([]segstore.Pin, error)
	// MarkComplete copies a verdict to the store, so that reading the epoch needs no broker. Anyone who has read it may.
	MarkComplete(ctx context.Context, verdict control.Verdict) error
	// Verdict returns that copy, or an error that wraps ErrNotRetained.
	Verdict(ctx context.Context, epoch int64) (control.Verdict, error)
	// FinishRestores likewise copies the timeline of a settled state, and ends its restores' leases.
	FinishRestores(ctx context.Context, settled *control.State) error

	// Identity returns the job that the store belongs to, if it knows of one.
	Identity(ctx context.Context) (segstore.Identity, bool, error)
	SetIdentity(ctx context.Context, identity segstore.Identity) error
	// HasWork reports that the store knows of state in it.
	HasWork(ctx context.Context) (bool, error)
	// Wipe forgets the state of a job with so many partitions.
	Wipe(ctx context.Context, partitions int32) error
}

// Traits say what a kind of store promises.
type Traits struct {
	// Kind is its name in the control topic.
	Kind string
	// KeepsEpochs is false for a store that keeps nothing.
	KeepsEpochs bool
	// KeepsCommits says that each commit is durable before its transaction, which makes output exactly once.
	KeepsCommits bool
}

// The kinds of store. Their spellings are stored format.
const (
	segmentsKind  = "segments"
	snapshotsKind = "snapshots"
	noneKind      = "none"
)

// Descriptions has the users' words for each Kind.
var Descriptions = map[string]string{segmentsKind: "a built-in store", snapshotsKind: "a store of your own", noneKind: "no store"}

// Of returns the backend for a user's choice of store. The cache, for a remote store's segments, may be nil.
func Of(store statestore.ColumnarStateStore, cache *segstore.Cache) Backend {
	if engine, ok := segstore.Of(store); ok {
		return segments{engine.WithCache(cache), store}
	}
	if segstore.IsNone(store) {
		return none{snapshots{store}}
	}
	return snapshots{store}
}

// Writer stores the commits of one ownership.
type Writer interface {
	// IsWhole reports whether the next commit must hold the whole state. Asked says that
	// the owner wants it to, and toBeSaved that it is an epoch or the ownership's last.
	IsWhole(asked, toBeSaved bool) bool
	// Write makes a commit durable, if this store does so before the transaction,
	// and returns what the offsets' metadata says about it.
	Write(ctx context.Context, c *Commit) (string, error)
	// Confirm follows the transaction that committed what was last written. It reports whether LiveEpoch must now be saved.
	Confirm(c *Commit) (saveLive bool)
	// Save stores the last confirmed commit under an epoch, or LiveEpoch.
	Save(ctx context.Context, epoch int64) error
	// IsLost reports that the store no longer has all of that commit.
	IsLost(ctx context.Context) (bool, error)
	// OutgrewBase reports that the next merge would rewrite much of the state.
	OutgrewBase() bool
	// IsLong reports that the list of segments needs merging whatever they hold.
	IsLong() bool
	// Tidy collects, and may merge. It may run beside the other methods.
	Tidy(ctx context.Context, merge bool) error
}

// Commit is one partition's state on its way to the store.
type Commit struct {
	Header protocol.Header
	exec.Sealed
	Whole bool
	// Seq is its number, once a store that keeps commits has written it.
	Seq uint64
}

func retain(ctx context.Context, store statestore.ColumnarStateStore, epoch int64) (statestore.EpochLease, error) {
	if retainer, ok := store.(statestore.EpochRetainer); ok {
		return retainer.Retain(ctx, epoch)
	}
	return io.NopCloser(nil), nil
}

// refuseForeign refuses offsets that no member of the job committed.
func refuseForeign(partition int32, offsets map[string]protocol.Offset) error {
	for _, topic := range slices.Sorted(maps.Keys(offsets)) {
		if offset := offsets[topic]; !offset.IsOurs() {
			return refuseMoved(topic, partition, offset.At)
		}
	}
	return nil
}

func refuseMoved(topic string, partition int32, at int64) error {
	return fatal.Errorf("the group's offset for topic %q, partition %d was set to %d by hand or by another consumer, and no saved state matches it: %s",
		topic, partition, at, protocol.RestoreOrReset)
}

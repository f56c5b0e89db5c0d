// Package statestore keeps a job's state: durable bytes by partition and epoch.
//
// Most jobs use [NewFileColumnarStateStore]. A store of your own needs only the
// two methods of [ColumnarStateStore]; package storetest checks it.
package statestore

import (
	"context"
	"io"

	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// LiveEpoch (-1) names the running state. Barrier epochs are never negative.
const LiveEpoch int64 = segstore.LiveEpoch

var (
	// ErrCorrupt is wrapped by errors about damaged or missing files. Trying again does not help.
	ErrCorrupt = frame.ErrCorrupt
	// ErrNotRetained is wrapped by Retain's error for an epoch that is not stored or is being removed.
	ErrNotRetained = segstore.ErrNotRetained
)

// Snapshot is one partition's state: operator name to bytes.
type Snapshot = map[string][]byte

// ColumnarStateStore stores snapshots. It must be safe for concurrent use.
type ColumnarStateStore interface {
	// Load returns a snapshot that the caller may change. It is empty, with no
	// error, when nothing is stored.
	Load(ctx context.Context, partition int32, epoch int64) (Snapshot, error)
	// Save replaces what was stored there, atomically and durably. The caller
	// may reuse the snapshot afterwards.
	Save(ctx context.Context, partition int32, epoch int64, snapshot Snapshot) error
}

// EpochLister is a store that can say which epochs it holds.
type EpochLister interface {
	// RetainedEpochs returns the partition's barrier epochs, ascending.
	RetainedEpochs(ctx context.Context, partition int32) ([]int64, error)
}

// EpochRetainer is a store whose epochs can be kept from its retention.
type EpochRetainer interface {
	// Retain keeps the epoch until the lease is closed. It fails for an epoch that is not stored.
	Retain(ctx context.Context, epoch int64) (EpochLease, error)
}

// EpochLease keeps an epoch from being reclaimed until Close, which may be called more than once.
type EpochLease = io.Closer

// None returns the store that keeps nothing: state is lost on rebalance and restart.
func None() ColumnarStateStore { return segstore.None{} }

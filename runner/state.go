package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/protocol/backend"
)

type snapshotHandle = snapshot.Handle

// Snapshot is a job's state at one moment. It needs no running member. Close it when done.
// [State] reads it as structs.
//
// Rows come in batches that are valid during the call. Those of an aggregate are in its
// output columns. Those of a node with several tables start with the column __state, which names one.
type Snapshot struct{ snapshotHandle }

// Snapshot opens the state at an epoch, which it leases and for which it needs only
// the store. [statestore.LiveEpoch] gives each partition's last commit when it is read.
func (r *GroupRunner) Snapshot(ctx context.Context, epoch int64) (*Snapshot, error) {
	return snapshotOf(r.admin.Snapshot(ctx, epoch))
}

// SnapshotAt opens the state that the input up to a time gives: in each partition,
// all before the first record whose Kafka timestamp is later. It replays that input
// from the nearest earlier epoch that is not undone, in this process's memory, and writes nothing.
//
// It fails if the input is gone, or if the job's state depends on the wall clock.
func (r *GroupRunner) SnapshotAt(ctx context.Context, at time.Time) (*Snapshot, error) {
	return snapshotOf(r.admin.SnapshotAt(ctx, at))
}

func snapshotOf(s *snapshot.Snapshot, err error) (*Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return &Snapshot{s.Handle()}, nil
}

// Epoch returns the epoch that the snapshot is, or was replayed from.
func (s *Snapshot) Epoch() int64 { return snapshot.Of(s).Epoch }

// Close ends the snapshot's lease.
func (s *Snapshot) Close() error { return snapshot.Of(s).Close() }

// Read calls each with all of a node's rows, in no order.
func (s *Snapshot) Read(ctx context.Context, node string, each func(*columnar.Batch) error) error {
	state := snapshot.Of(s)
	c, err := state.Plan.Catalog(node)
	for partition := int32(0); partition < state.Partitions() && err == nil; partition++ {
		var source *backend.Stored
		if source, err = state.Source(ctx, partition); err == nil {
			err = state.Each(ctx, c, source, func(e *catalog.Excerpt) error {
				return e.Show(func(table string, rows *columnar.Batch) error { return each(c.Label(table, rows)) })
			})
		}
	}
	return err
}

// Get calls each with the rows of one key, if it has any. The key has a value for each of its columns:
// a Go value, or its text, or nil for null.
func (s *Snapshot) Get(ctx context.Context, node string, key []any, each func(*columnar.Batch) error) error {
	state := snapshot.Of(s)
	c, err := state.Plan.Catalog(node)
	if err != nil {
		return err
	}
	keys, err := lookup.KeysOf(c.Key, [][]any{key})
	if err = cmp.Or(c.CheckLookup(), err); err != nil {
		return fmt.Errorf("node %q: %w", node, err)
	}
	var question lookup.Question
	for _, table := range c.Shown {
		question.Tables = append(question.Tables, table.Name)
	}
	answer, _, err := state.Lookup(c).Get(ctx, question, keys)
	for _, table := range answer.Tables {
		if err == nil {
			err = each(c.Label(table.Name, table.Rows))
		}
	}
	return err
}

// Diff calls each for every row of a node that differs in a later snapshot, with a batch of
// one row as it was and another as it is. Before is nil for a row that was added, and after for one that was removed.
func (s *Snapshot) Diff(ctx context.Context, later *Snapshot, node string, each func(before, after *columnar.Batch) error) error {
	c, err := snapshot.Of(s).Plan.Catalog(node)
	if err != nil {
		return err
	}
	if later == nil || snapshot.Of(later).Plan != snapshot.Of(s).Plan {
		return errors.New("a diff needs two snapshots of one topology")
	}
	return snapshot.Diff(ctx, c, snapshot.Of(s), snapshot.Of(later), each)
}

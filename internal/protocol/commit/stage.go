package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Stage saves a state that no epoch holds, and does for it what PrepareRestore does.
// Ancestor is the epoch that it comes from, or NoEpoch.
func (j *Job) Stage(ctx context.Context, ancestor int64, state []Whole) (*control.Restore, statestore.EpochLease, error) {
	return j.stage(ctx, ancestor, int32(len(state)), func(partition int32) (protocol.Header, segstore.Nodes, error) {
		return state[partition].Header, segstore.Nodes{Held: state[partition].State, Dir: j.Budget.SpoolDir()}, nil
	})
}

// StageSpools is Stage in bounded memory. It asks for each partition in turn, and closes the spools that it is given.
func (j *Job) StageSpools(ctx context.Context, ancestor int64, partitions int32, state func(partition int32) (protocol.Header, map[string]*spill.Spool, error)) (*control.Restore, statestore.EpochLease, error) {
	return j.stage(ctx, ancestor, partitions, func(partition int32) (protocol.Header, segstore.Nodes, error) {
		header, spools, err := state(partition)
		return header, segstore.Nodes{Spooled: spools, Dir: cmp.Or(j.Budget.SpoolDir(), os.TempDir())}, err
	})
}

func (j *Job) stage(ctx context.Context, ancestor int64, partitions int32, state func(int32) (protocol.Header, segstore.Nodes, error)) (*control.Restore, statestore.EpochLease, error) {
	if j.Store.Kind != Segments {
		return nil, nil, errors.New("this needs a directory or S3 as the job's store")
	}
	cut := barrier.Cut{Epoch: segstore.FirstStaged + rand.Int64N(1<<48), Offsets: barrier.Offsets{}}
	for partition := range partitions {
		header, nodes, err := state(partition)
		var encoded []byte
		if err == nil {
			encoded, err = header.Encode()
		}
		if err == nil {
			err = j.Store.Engine.Stage(ctx, partition, cut.Epoch, encoded, nodes)
		}
		if spill.Spools(nodes.Spooled).Close(); err != nil {
			return nil, nil, fmt.Errorf("saving partition %d: %w", partition, err)
		}
		for topic, offset := range header.SourceOffsets() {
			cut.Offsets.Set(topic, partition, offset)
		}
		if partition == 0 { // the earliest that it can be leased
			lease, err := j.Store.Retain(ctx, cut.Epoch)
			if err != nil {
				return nil, nil, fmt.Errorf("retention met the state as it was being saved, so try again: %w", err)
			}
			defer lease.Close()
		}
	}
	restore, lease, err := j.PrepareRestore(ctx, cut)
	if err == nil {
		restore.Epoch, restore.Staged = ancestor, cut.Epoch
	}
	return restore, lease, err
}

package commit

import (
	"context"
	"maps"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// findInSnapshots returns LiveEpoch, whose own offsets decide: the group's may
// be further on, and the input between the two is then read again.
func (j *Job) findInSnapshots(ctx context.Context, partition int32, offsets map[string]protocol.Offset) (*stored, error) {
	found, err := j.Store.snapshot(ctx, partition, statestore.LiveEpoch)
	if err == nil && found == nil && len(offsets) > 0 {
		err = fatal.Errorf("the group has committed offsets for partition %d, but the store has no state for it: give the job the store that it had, or %s", partition, protocol.OnlyReset)
	}
	return found, err
}

// findInOffsets is for a job without a store, which has only its offsets.
func (j *Job) findInOffsets(partition int32, offsets map[string]protocol.Offset) *stored {
	if len(offsets) == 0 {
		return nil
	}
	header := j.NewHeader(partition)
	for topic, offset := range offsets {
		header.Offsets[topic] = offset.At
	}
	return &stored{header: header, state: statestore.Snapshot{}}
}

// snapshotKeeper saves whole snapshots, each after the commit that it describes.
type snapshotKeeper struct {
	store     Store
	partition int32
	// newest is the last confirmed commit, if that was a whole snapshot.
	newest statestore.Snapshot
	isLive bool
	// isNew is set until a new partition's first commit is confirmed.
	isNew bool
}

func (k *snapshotKeeper) write(ctx context.Context, p *part) (string, error) {
	if !p.whole {
		return k.store.Kind, nil
	}
	header, err := p.header.Encode()
	if err != nil {
		return "", fatal.Mark(err)
	}
	p.State[segstore.HeaderKey] = header
	if k.isNew {
		// It holds no input, and without it the offsets would have no snapshot after a crash.
		err = k.store.Public.Save(ctx, k.partition, statestore.LiveEpoch, maps.Clone(p.State))
	}
	return k.store.Kind, err
}

func (k *snapshotKeeper) confirm(p *part) {
	k.newest, k.isLive, k.isNew = nil, false, false
	if p.whole {
		k.newest = p.State
	}
}

func (k *snapshotKeeper) save(ctx context.Context, epoch int64) error {
	if k.newest == nil || k.isLive && epoch == statestore.LiveEpoch {
		return nil
	}
	err := k.store.Public.Save(ctx, k.partition, epoch, maps.Clone(k.newest))
	k.isLive = k.isLive || err == nil && epoch == statestore.LiveEpoch
	return err
}

func (*snapshotKeeper) isLost(context.Context) (bool, error) { return false, nil }

func (*snapshotKeeper) outgrown() bool { return false }

func (*snapshotKeeper) isLong() bool { return false }

func (*snapshotKeeper) tidy(context.Context, bool) error { return nil }

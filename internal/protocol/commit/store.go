package commit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// The kinds of store, as the control topic records them.
const (
	// Segments is a built-in store: incremental, and exactly once.
	Segments = "segments"
	// Snapshots is a user's store: whole snapshots, with output at least once.
	Snapshots = "snapshots"
	// Nothing keeps no state.
	Nothing = "none"
)

// Store is a user's choice of store, and the way the protocol uses it.
type Store struct {
	Public statestore.ColumnarStateStore
	Kind   string
	// Engine is nil unless Kind is Segments.
	Engine *segstore.Store
}

// StoreOf finds out what kind of store it is given.
func StoreOf(store statestore.ColumnarStateStore) Store {
	if engine, ok := segstore.Of(store); ok {
		return Store{store, Segments, engine}
	}
	if segstore.IsNone(store) {
		return Store{Public: store, Kind: Nothing}
	}
	return Store{Public: store, Kind: Snapshots}
}

// stored is a partition's state at one commit, found but perhaps not yet read.
type stored struct {
	header protocol.Header
	commit segstore.Commit // with Segments
	state  statestore.Snapshot
	// unnamed is set when the group's offsets do not describe it, so it must be committed again.
	unnamed bool
	// forgotten is set when the group has no offsets at all, and only its being the newest vouches for it.
	forgotten bool
	// warm may hold most of the state already.
	warm *Follower
	// only, if set, names the one node to load.
	only string
	// uncached keeps local copies from standing in for the store.
	uncached bool
}

// keeper stores the commits of one ownership.
type keeper interface {
	// write makes a part durable, if this store does so before the transaction,
	// and returns what the offsets' metadata says about it.
	write(ctx context.Context, p *part) (string, error)
	// confirm follows the transaction that committed the part last written.
	confirm(p *part)
	// save stores the last confirmed commit under an epoch, or LiveEpoch.
	save(ctx context.Context, epoch int64) error
	// isLost reports that the store no longer has all of that commit.
	isLost(ctx context.Context) (bool, error)
	// outgrown reports that the next merge would rewrite much of the state.
	outgrown() bool
	// isLong reports that the list of segments needs merging whatever they hold.
	isLong() bool
	// tidy collects, and may merge. It may run beside the other methods.
	tidy(ctx context.Context, merge bool) error
}

// epoch finds what one partition saved for an epoch.
func (s Store) epoch(ctx context.Context, partition int32, epoch int64) (*stored, error) {
	found, err := s.snapshot(ctx, partition, epoch)
	if err == nil && found == nil {
		err = fatal.Errorf("the store has no epoch %d for partition %d: list what it has with `epochs`", epoch, partition)
	}
	return found, err
}

// snapshot returns nil when nothing is stored. Of a built-in store it reads only the header.
func (s Store) snapshot(ctx context.Context, partition int32, epoch int64) (found *stored, err error) {
	found = &stored{unnamed: true}
	var header []byte
	if s.Engine != nil {
		found.commit, err = s.Engine.EpochCommit(ctx, partition, epoch)
		header = found.commit.Header
	} else {
		found.state, err = s.Public.Load(ctx, partition, epoch)
		header = found.state[segstore.HeaderKey]
	}
	if err != nil || len(found.state) == 0 && found.commit.Name == "" {
		return nil, err
	}
	if found.header, err = protocol.DecodeHeader(header); err != nil {
		return nil, fmt.Errorf("epoch %d of partition %d: %w", epoch, partition, err)
	}
	return found, nil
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

package backend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Stored is a partition's state at one commit, found but perhaps not yet read.
type Stored struct {
	Header protocol.Header
	// State holds the nodes' bytes, unless Commit names them in a built-in store.
	State  statestore.Snapshot
	Commit segstore.Commit
	// Unnamed is set when the group's offsets do not describe it, so it must be committed again.
	Unnamed bool
	// Forgotten is set when the group has no offsets at all, and only its being the newest vouches for it.
	Forgotten bool

	engine    *segstore.Store // nil if State holds the bytes
	partition int32
	copy      spill.Spools
}

// AtEpoch finds what one partition saved for an epoch, and fails if there is nothing.
func AtEpoch(ctx context.Context, store Backend, partition int32, epoch int64) (*Stored, error) {
	found, err := store.Snapshot(ctx, partition, epoch)
	if err == nil && found == nil {
		err = fatal.Errorf("the store has no epoch %d for partition %d: list what it has with `epochs`", epoch, partition)
	}
	return found, err
}

// asSnapshot gives the state of an epoch its header.
func (s *Stored) asSnapshot(header []byte, epoch int64) (_ *Stored, err error) {
	s.Unnamed = true
	if s.Header, err = protocol.DecodeHeader(header); err != nil {
		return nil, fmt.Errorf("epoch %d of partition %d: %w", epoch, s.partition, err)
	}
	return s, nil
}

// Bytes is about the state's size when compressed.
func (s *Stored) Bytes() int64 {
	size := s.Commit.Size()
	for _, data := range s.State {
		size += int64(len(data))
	}
	return size
}

// Each gives every node's bytes in one pass, oldest first. A piece is valid during
// the call, and all are sound only if Each returns nil. Progress may be nil.
func (s *Stored) Each(ctx context.Context, progress func(done, total int64), each func(node string, piece []byte) error) error {
	if s.engine != nil {
		return s.engine.Each(ctx, s.partition, s.Commit, progress, each)
	}
	for _, node := range slices.Sorted(maps.Keys(s.State)) {
		if node == segstore.HeaderKey {
			continue
		}
		if err := each(node, s.State[node]); err != nil {
			return err
		}
	}
	return nil
}

// stream is Each for one node.
func (s *Stored) stream(ctx context.Context, node string, each func([]byte) error) error {
	switch {
	case s.copy != nil:
		return cmp.Or(s.copy[node], &spill.Spool{}).Each(each)
	case s.engine != nil:
		return s.engine.Stream(ctx, s.partition, s.Commit, node, each)
	}
	return each(s.State[node])
}

// Nodes returns the state as a plan reads it.
func (s *Stored) Nodes() plan.Stored {
	return plan.Stored{Shapes: s.Header.Nodes, Clock: s.Header.Clock, Stream: s.stream}
}

// Spool copies the nodes' bytes to files in dir, or to memory if that is empty.
func (s *Stored) Spool(ctx context.Context, dir string) (spill.Spools, error) {
	nodes := spill.Spools{}
	if err := s.Each(ctx, nil, func(node string, piece []byte) error { return nodes.Add(dir, node, piece) }); err != nil {
		nodes.Close()
		return nil, err
	}
	return nodes, nil
}

// Detach lets Nodes do without the store. A large state waits in dir, in files
// that have no name, and that are freed once nothing refers to it.
func (s *Stored) Detach(ctx context.Context, dir string) (err error) {
	const maxHeldBytes = 4 << 20
	if s.Bytes() <= maxHeldBytes {
		dir = ""
	}
	if s.engine != nil {
		s.copy, err = s.Spool(ctx, dir)
	}
	return err
}

// SkipCache keeps local copies from standing in for the store.
func (s *Stored) SkipCache() { s.engine = s.engine.WithCache(nil) }

// Check decodes all that a built-in store holds of the state, and keeps none of it.
func (s *Stored) Check(ctx context.Context) error {
	return s.engine.WithCache(nil).Visit(ctx, s.partition, s.Commit, nil, func(_ string, node segstore.Pieces) error { return CheckChunks(ctx, node) })
}

// CheckChunks decodes a node's bytes. It needs no plan, so it also reads nodes that the job no longer has.
func CheckChunks(ctx context.Context, node segstore.Pieces) (err error) {
	defer recoverInto(&err)
	return keyed.Split(ctx, node, func(_ string, _ *columnar.Batch, _ int, parts []int32) error {
		for row := range parts {
			parts[row] = -1
		}
		return nil
	}, nil)
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

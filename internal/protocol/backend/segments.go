package backend

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// segments is a built-in store: incremental, and exactly once.
type segments struct {
	*segstore.Store
	public statestore.ColumnarStateStore
}

func (segments) Traits() Traits {
	return Traits{Kind: segmentsKind, KeepsEpochs: true, KeepsCommits: true}
}

func (s segments) Engine() *segstore.Store { return s.Store }

// Last returns the commit that the offsets name.
func (s segments) Last(ctx context.Context, blank protocol.Header, offsets map[string]protocol.Offset) (*Stored, error) {
	partition := blank.Partition
	if err := refuseForeign(partition, offsets); err != nil {
		return nil, err
	}
	var head string
	var highest uint64
	for _, topic := range slices.Sorted(maps.Keys(offsets)) {
		name := strings.TrimPrefix(offsets[topic].Metadata, protocol.MetadataPrefix)
		if seq, err := segstore.SeqOf(name); err == nil && seq >= highest {
			head, highest = name, seq
		}
	}
	if head == "" {
		return s.findWithoutOffsets(ctx, partition)
	}
	commit, err := s.Head(ctx, partition, head)
	if err != nil {
		return nil, err
	}
	found := &Stored{Commit: commit, engine: s.Store, partition: partition}
	if found.Header, err = protocol.DecodeHeader(commit.Header); err != nil {
		return nil, err
	}
	for _, topic := range slices.Sorted(maps.Keys(found.Header.Offsets)) {
		committed, ok := offsets[topic]
		if ok && committed.At != found.Header.Offsets[topic] {
			return nil, refuseMoved(topic, partition, committed.At)
		}
		found.Unnamed = found.Unnamed || !ok
	}
	return found, nil
}

// findWithoutOffsets tells a new partition from one whose offsets Kafka has forgotten.
func (s segments) findWithoutOffsets(ctx context.Context, partition int32) (*Stored, error) {
	live, standing, err := s.Newest(ctx, partition)
	switch {
	case err != nil || standing == segstore.Empty:
		return nil, err
	case standing == segstore.LiveIsNewest:
		header, err := protocol.DecodeHeader(live.Header)
		return &Stored{Header: header, Commit: live, Forgotten: true, engine: s.Store, partition: partition}, err
	}
	// A first commit holds no input, so whatever its fate it counted nothing.
	if highest, err := s.HighestSeq(ctx, partition); err != nil || highest <= 1 {
		return nil, err
	}
	return nil, fatal.Errorf("the group has no offsets for partition %d (they expire, and go when a topic is deleted), and the store cannot tell which of its commits was the last: %s",
		partition, protocol.RestoreOrReset)
}

// Snapshot reads only the header.
func (s segments) Snapshot(ctx context.Context, partition int32, epoch int64) (*Stored, error) {
	commit, err := s.EpochCommit(ctx, partition, epoch)
	if err != nil || commit.Name == "" {
		return nil, err
	}
	found := &Stored{Commit: commit, engine: s.Store, partition: partition}
	return found.asSnapshot(commit.Header, epoch)
}

func (s segments) Retain(ctx context.Context, epoch int64) (statestore.EpochLease, error) {
	return retain(ctx, s.public, epoch)
}

func (s segments) Retained(ctx context.Context, ctl *control.State) ([]int64, error) {
	// The leader may not have marked the newest yet.
	epochs, err := s.CompleteEpochs(ctx)
	if newest, ok := ctl.NewestComplete(); ok && (len(epochs) == 0 || epochs[len(epochs)-1] < newest.Epoch) {
		epochs = append(epochs, newest.Epoch)
	}
	return epochs, err
}

func (s segments) MarkComplete(ctx context.Context, verdict control.Verdict) error {
	note, err := json.Marshal(verdict)
	if err == nil {
		err = s.Store.MarkComplete(ctx, verdict.Epoch, verdict.CompletedAt, note)
	}
	if err != nil {
		return fmt.Errorf("marking epoch %d complete: %w", verdict.Epoch, err)
	}
	return nil
}

func (s segments) FinishRestores(ctx context.Context, settled *control.State) error {
	if settled.Timeline.Number == 0 {
		return nil
	}
	if err := s.MarkTimeline(ctx, segstore.Timeline{Number: settled.Timeline.Number, Epoch: settled.Timeline.Epoch, Left: settled.Ancestry().Left}); err != nil {
		return fmt.Errorf("marking a restore finished: %w", err)
	}
	leases, err := s.Leases(ctx)
	for _, lease := range leases {
		if err == nil && slices.Contains(settled.Leases, lease.ID) {
			err = s.BreakLease(ctx, lease.ID)
		}
	}
	if err != nil {
		return fmt.Errorf("ending a restore's lease: %w", err)
	}
	return nil
}

func (s segments) Verdict(ctx context.Context, epoch int64) (verdict control.Verdict, err error) {
	note, err := s.EpochNote(ctx, epoch)
	if err != nil {
		return verdict, err
	}
	if err := json.Unmarshal(note, &verdict); err != nil {
		return verdict, fmt.Errorf("reading the store's note on epoch %d: %w", epoch, err)
	}
	return verdict, nil
}

func (s segments) Wipe(ctx context.Context, _ int32) error { return s.Store.Wipe(ctx) }

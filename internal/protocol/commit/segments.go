package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// collectEvery spaces the listings that collection takes, which S3 charges for.
const collectEvery = 10 * time.Second

// findInSegments returns the commit that the offsets name, or nil for a new partition.
func (j *Job) findInSegments(ctx context.Context, partition int32, offsets map[string]protocol.Offset) (*stored, error) {
	var head string
	var highest uint64
	for _, topic := range slices.Sorted(maps.Keys(offsets)) {
		name := strings.TrimPrefix(offsets[topic].Metadata, protocol.MetadataPrefix)
		if seq, err := segstore.SeqOf(name); err == nil && seq >= highest {
			head, highest = name, seq
		}
	}
	if head == "" {
		return j.findWithoutOffsets(ctx, partition)
	}
	commit, err := j.Store.Engine.Head(ctx, partition, head)
	if err != nil {
		return nil, err
	}
	found := &stored{commit: commit}
	if found.header, err = protocol.DecodeHeader(commit.Header); err != nil {
		return nil, err
	}
	for _, topic := range slices.Sorted(maps.Keys(found.header.Offsets)) {
		committed, ok := offsets[topic]
		if ok && committed.At != found.header.Offsets[topic] {
			return nil, refuseMoved(topic, partition, committed.At)
		}
		found.unnamed = found.unnamed || !ok
	}
	return found, nil
}

// findWithoutOffsets tells a new partition from one whose offsets Kafka has forgotten.
func (j *Job) findWithoutOffsets(ctx context.Context, partition int32) (*stored, error) {
	live, standing, err := j.Store.Engine.Newest(ctx, partition)
	switch {
	case err != nil || standing == segstore.Empty:
		return nil, err
	case standing == segstore.LiveIsNewest:
		header, err := protocol.DecodeHeader(live.Header)
		return &stored{header: header, commit: live, forgotten: true}, err
	}
	// Invariant 4: a first commit, whatever its fate, counted nothing.
	if highest, err := j.Store.Engine.HighestSeq(ctx, partition); err != nil || highest <= 1 {
		return nil, err
	}
	return nil, fatal.Errorf("the group has no offsets for partition %d (they expire, and go when a topic is deleted), and the store cannot tell which of its commits was the last: %s",
		partition, protocol.RestoreOrReset)
}

type segmentKeeper struct {
	job       *Job
	partition int32
	writer    *segstore.Writer
	written   segstore.Commit
	confirmed segstore.Commit
	collected time.Time
}

func (k *segmentKeeper) write(ctx context.Context, p *part) (_ string, err error) {
	header, err := p.header.Encode()
	if err != nil {
		return "", fatal.Mark(err)
	}
	k.written, err = k.writer.WriteNodes(ctx, header, segstore.Nodes{Held: p.State, Spooled: p.Cold, Dir: k.job.Budget.SpoolDir()}, p.whole)
	if errors.As(err, new(segstore.LocalError)) {
		err = fatal.Mark(err)
	}
	p.seq = k.written.Seq
	return k.written.Name, err
}

func (k *segmentKeeper) confirm(p *part) {
	p.RecycleState()
	k.confirmed = k.written
	k.writer.Confirm(k.confirmed)
}

func (k *segmentKeeper) save(ctx context.Context, epoch int64) error {
	if k.confirmed.Name == "" {
		return nil
	}
	return k.job.Store.Engine.SaveCommit(ctx, k.partition, epoch, k.confirmed)
}

func (k *segmentKeeper) isLost(ctx context.Context) (bool, error) {
	err := k.job.Store.Engine.CheckListed(ctx, k.partition, k.confirmed)
	if errors.Is(err, frame.ErrCorrupt) { // a later owner may simply have collected it
		return !errors.Is(err, segstore.ErrSuperseded), nil
	}
	return false, err
}

func (k *segmentKeeper) outgrown() bool { return k.writer.OutgrewBase() }

func (k *segmentKeeper) isLong() bool { return k.writer.IsLong() }

// merging holds the budgets under which a merge is running. A process has one budget.
var merging sync.Map

func (k *segmentKeeper) merge(ctx context.Context) error {
	budget := k.job.Budget
	if budget == nil {
		return k.writer.Merge(ctx, dataflow.MergeState)
	}
	if !k.writer.WantsMerge() {
		return nil
	}
	// Waiting would hold up collection, and the next tidying tries again.
	if _, busy := merging.LoadOrStore(budget, nil); busy {
		return nil
	}
	defer merging.Delete(budget)
	return k.writer.MergeLarge(ctx, largeMerge(ctx, budget.SpoolDir()))
}

func (k *segmentKeeper) tidy(ctx context.Context, merge bool) (err error) {
	if merge {
		err = k.merge(ctx)
	}
	// Collecting goes on when merging fails, since a full disk needs it most.
	if now := k.job.Now(); now.Sub(k.collected) >= collectEvery {
		k.collected, err = now, errors.Join(err, k.writer.Collect(ctx))
	}
	if err != nil {
		return fmt.Errorf("tidying partition %d: %w", k.partition, err)
	}
	return nil
}

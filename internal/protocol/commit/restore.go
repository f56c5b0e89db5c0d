package commit

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

func (o *Owner) restore(ctx context.Context, timeline control.Timeline, w backend.Writer, passed map[string]int64) (offsets map[string]int64, err error) {
	j := o.job
	o.warm.Close()
	if err := j.checkTopicsAreNew(timeline); err != nil {
		return nil, err
	}
	how := loadOptions{skipLost: timeline.SkipLostInput || j.SkipLostInput, timeline: timeline.Number, restoring: true, passed: passed}
	l, err := j.loadEpoch(ctx, o.Partition, timeline.Snapshots(), how)
	defer o.closeUnused(&l)
	if mend := timeline.Mend; err == nil && mend != nil && (timeline.Staged != 0 || l.from.Header.Version != j.Plan.Version()) {
		err = j.Outputs.Recall(ctx, l.flow, l.from)
	}
	if err == nil {
		l.flow.TakeLoadedWrites() // the tables hold later values
		err = j.share(&l)
	}
	if fatal.Is(err) {
		err = j.unlessOvertaken(ctx, err, timeline, o.Partition)
	}
	if err != nil {
		return nil, fmt.Errorf("restoring partition %d to epoch %d: %w", o.Partition, timeline.Epoch, err)
	}
	err = o.locked(ctx, func() error {
		// A new base means that no commit ever points back at the epoch's segments.
		o.next = wholeState
		o.writer = w
		o.leave(loading)
		if len(j.Plan.WrittenTables()) > 0 {
			o.phase = restored
		}
		offsets = o.install(l)
		return nil
	})
	j.Logger.Info("restored", zap.Int32("partition", o.Partition), zap.Int64("epoch", timeline.Epoch), zap.Int64("timeline", timeline.Number))
	return offsets, err
}

// unlessOvertaken softens a restore's failure when the group has moved on
// without this member, and so was free to remove the epoch.
func (j *Job) unlessOvertaken(ctx context.Context, failure error, timeline control.Timeline, partition int32) error {
	if err := j.Log.Sync(ctx); err != nil {
		return err
	}
	ctl := j.Log.State()
	if ctl.Timeline.Number != timeline.Number || ctl.RestoreRequested() || j.Store.Traits().KeepsCommits && !ctl.AwaitsRestore(partition) {
		return ErrMoved
	}
	return failure
}

// startOf returns what a partition restores an epoch from. One that was added
// since has no snapshot, and starts with no state and no input read.
func (j *Job) startOf(ctx context.Context, partition int32, epoch int64) (*backend.Stored, error) {
	from, missing := backend.AtEpoch(ctx, j.Store, partition, epoch)
	if !fatal.Is(missing) || partition == 0 {
		return from, missing
	}
	first, err := backend.AtEpoch(ctx, j.Store, 0, epoch)
	if err != nil {
		return nil, err
	}
	if partition < first.Header.Partitions {
		return nil, missing
	}
	h := first.Header
	for _, name := range j.Inputs(partition) {
		if input, wasRead := h.Dormant[name]; wasRead && input.TopicID == j.Topics[name].ID {
			return nil, fatal.Errorf("the job had stopped reading topic %q by then, and the epoch does not say where in partition %d, which would be counted again: choose an epoch from when the job read it, or %s",
				name, partition, protocol.OnlyReset)
		}
	}
	h.Partition, h.Offsets, h.Dormant, h.LastRead = partition, map[string]int64{}, nil, nil
	h.Clock = progress.Clock{Stages: map[string]exchange.Stage{}}
	for topic, stage := range first.Header.Clock.Stages {
		h.Clock.Stages[topic] = stage.Unused()
	}
	return &backend.Stored{Header: h, Unnamed: true}, nil
}

// LoadEpoch starts a partition from an epoch as a restore would, for a replay that commits nothing.
func (j *Job) LoadEpoch(ctx context.Context, partition int32, epoch int64) (*exec.Partition, protocol.Header, error) {
	l, err := j.loadEpoch(ctx, partition, epoch, loadOptions{restoring: true})
	return l.flow, l.header, err
}

func (j *Job) loadEpoch(ctx context.Context, partition int32, epoch int64, how loadOptions) (loaded, error) {
	from, err := j.startOf(ctx, partition, epoch)
	if err != nil {
		return loaded{}, err
	}
	l, err := j.load(ctx, partition, from, how)
	if err == nil {
		err = j.reshare(ctx, l, epoch)
	}
	if err != nil {
		l.flow.Close()
		return loaded{}, err
	}
	return l, nil
}

// PrepareRestore leases a complete epoch, and loads every partition's snapshot
// as its owner will. Only then may the restore be requested. Close the lease
// when it is done; a built-in store's lasts until then regardless.
func (j *Job) PrepareRestore(ctx context.Context, cut barrier.Cut) (_ *control.Restore, _ statestore.EpochLease, err error) {
	lease, err := j.Store.Retain(ctx, cut.Epoch)
	if err != nil {
		return nil, nil, err
	}
	restore := &control.Restore{Epoch: cut.Epoch, SkipLostInput: j.SkipLostInput}
	restore.Reread, err = j.CheckRestore(ctx, cut)
	if own, ok := lease.(*segstore.Lease); ok && err == nil {
		restore.Lease, err = own.ID(), own.HoldForRestore(ctx)
	}
	if err != nil {
		return nil, nil, errors.Join(err, lease.Close())
	}
	return restore, lease, nil
}

// CheckRestore makes the refusals of PrepareRestore, for an epoch that the caller has leased. It returns the restore's Reread.
func (j *Job) CheckRestore(ctx context.Context, cut barrier.Cut) (reread barrier.Offsets, err error) {
	reread = barrier.Offsets{}
	for partition := int32(0); partition < j.Partitions() && err == nil; partition++ {
		err = j.checkEpoch(ctx, partition, cut, reread)
	}
	return reread, err
}

// maxTrialBytes is the largest stored snapshot that a check loads when there is no budget.
const maxTrialBytes = 16 << 20

func (j *Job) checkEpoch(ctx context.Context, partition int32, cut barrier.Cut, reread barrier.Offsets) error {
	from, err := j.startOf(ctx, partition, cut.Epoch)
	if err != nil {
		return err
	}
	// Nothing fences a user's store, so a member that had lost its place may have saved last.
	for topic, offset := range from.Header.SourceOffsets() {
		if want := cut.Offsets[topic][partition]; offset != want {
			return fatal.Errorf("the snapshot of partition %d is at offset %d of topic %q, and the cut at %d: choose another epoch", partition, offset, topic, want)
		}
	}
	from.SkipCache()
	if j.Budget == nil && from.Commit.Size() > maxTrialBytes {
		// It might not fit in memory, so it is decoded and dropped, and only its header is tried on the plan.
		if err := from.Check(ctx); err != nil {
			return err
		}
		from = &backend.Stored{Header: from.Header}
	}
	l, err := j.load(ctx, partition, from, loadOptions{skipLost: j.SkipLostInput, restoring: true})
	l.flow.Close()
	if err != nil {
		return err
	}
	return j.CheckReplay(ctx, partition, l.header.Offsets, cut.Offsets, reread)
}

// checkTopicsAreNew stops a member that was starting as a rescale was decided.
func (j *Job) checkTopicsAreNew(timeline control.Timeline) error {
	for name, topic := range j.Topics {
		if timeline.Rescale.Replaces(topic.ID) {
			return fatal.Errorf("a rescale is replacing topic %q: start this member again", name)
		}
	}
	return nil
}

// homes counts the partitions that hold a node's state.
func homes(shape plan.Shape, topics map[string]protocol.Topic, isRepartition func(string) bool) (count int32) {
	for name, topic := range topics {
		if shape.LivesIn(name, isRepartition(name)) {
			count = max(count, topic.Partitions)
		}
	}
	return count
}

// reshare deals out again the unkeyed state of nodes whose partition count has
// changed. That takes an epoch, the only moment that all partitions have in common.
func (j *Job) reshare(ctx context.Context, l loaded, epoch int64) error {
	h := l.from.Header
	claims, err := j.Plan.Claims(h.Nodes)
	if err != nil {
		return fatal.Mark(err)
	}
	for name, owner := range claims {
		was, now := homes(h.Nodes[name], h.Topics, h.IsRepartition), homes(l.header.Nodes[owner], j.Topics, j.IsRepartition)
		if !h.Nodes[name].Unkeyed || was == now {
			continue
		}
		before := make([]*exec.Partition, was)
		for partition := range was {
			from, err := backend.AtEpoch(ctx, j.Store, partition, epoch)
			if err != nil {
				return err
			}
			if before[partition], err = j.openFlow(ctx, partition, from, loadOptions{only: name}); err != nil {
				return err
			}
			defer before[partition].Close()
		}
		l.flow.Reshare(owner, before, now)
	}
	return nil
}

package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// Advance loads the partition if it is not loaded, and applies any restore that
// it has not. When it has done either it returns the offsets to read from, and
// otherwise nil. It can be called again after an error that is not fatal.
func (o *Owner) Advance(ctx context.Context) (map[string]int64, error) {
	// Only this goroutine sets flow and the timeline, so it reads them without the lock.
	if o.flow == nil {
		return o.open(ctx)
	}
	timeline := o.job.Log.State().Timeline
	if o.header.Timeline >= timeline.Number {
		return nil, nil
	}
	var passed map[string]int64
	if err := o.locked(ctx, func() error { passed = maps.Clone(o.header.Offsets); return nil }); err != nil {
		return nil, err
	}
	return o.restore(ctx, timeline, o.keeper, passed)
}

func (o *Owner) open(ctx context.Context) (offsets map[string]int64, err error) {
	j := o.job
	// The last owner's reports and decisions were written before it was fenced, so this sees them all.
	if err := j.Log.Sync(ctx); err != nil {
		return nil, err
	}
	if o.Partition == 0 && o.leader == nil {
		if err := o.locked(ctx, func() error { o.leader = j.newLeader(); return nil }); err != nil {
			return nil, err
		}
	}
	ctl := j.Log.State()
	if ctl.RestoreRequested() {
		return nil, nil
	}
	var l loaded
	defer o.closeUnused(&l)
	var last *stored
	err = j.atLastCommit(ctx, o.Partition, func(from *stored) (err error) {
		if last = from; !isBehind(from, ctl, o.Partition) {
			how := loadOptions{skipLost: j.SkipLostInput, timeline: ctl.Timeline.Number}
			if from != nil {
				how.timeline, from.warm = from.header.Timeline, o.warm
			}
			l, err = j.load(ctx, o.Partition, from, how)
			if err == nil && from != nil {
				err = tableWritesOf(l.flow.TakeLoadedWrites(), from.header, from.commit.Seq).apply(ctx)
			}
		} else {
			err = j.settleTables(ctx, from)
		}
		return err
	})
	switch {
	case fatal.Is(err) && ctl.AwaitsRestore(o.Partition) && !errors.Is(err, errUnwritten):
		j.Logger.Warn("the restore replaces state that cannot be used", zap.Int32("partition", o.Partition), zap.Error(err))
	case err != nil:
		return nil, err
	case !isBehind(last, ctl, o.Partition):
		var above keeper
		if last == nil {
			above, err = j.keeperAboveRetired(ctx, o.Partition, ctl)
		}
		if err := cmp.Or(err, j.share(&l)); err != nil {
			return nil, err
		}
		err = o.locked(ctx, func() error { offsets = o.takeOver(l, ctl); o.keeper = cmp.Or(above, o.keeper); return nil })
		return offsets, err
	}
	k, err := j.keeperAboveAll(ctx, o.Partition)
	if err != nil {
		return nil, err
	}
	// Rows that a commit on this very timeline had read are needed again, if they are still there.
	var passed map[string]int64
	if last != nil && last.header.Timeline < ctl.Timeline.Number && maps.Equal(last.header.Topics, j.Topics) {
		passed = last.header.Offsets
	}
	return o.restore(ctx, ctl.Timeline, k, passed)
}

// closeUnused frees a partition that was loaded and then not installed.
func (o *Owner) closeUnused(l *loaded) {
	if l.flow != o.flow {
		l.flow.Close()
	}
}

func isBehind(from *stored, ctl *control.State, partition int32) bool {
	if from == nil {
		return ctl.AwaitsRestore(partition)
	}
	return from.header.Timeline < ctl.Timeline.Number
}

// takeOver goes on from the last commit, and takes on what that commit still owes.
func (o *Owner) takeOver(l loaded, ctl *control.State) map[string]int64 {
	o.keeper = o.job.keeperAfter(o.Partition, l.from)
	o.phase = running
	if l.from == nil || l.reshaped {
		o.next = wholeState
	}
	if l.from == nil || l.from.forgotten {
		o.phase = starting
	}
	if l.from != nil {
		last := l.from.header
		o.noteChanges(len(last.Tables) > 0 || l.from.unnamed || !maps.Equal(last.Offsets, l.header.Offsets) || !maps.Equal(last.Topics, l.header.Topics))
		o.postCommit.add(last, ctl)
		if l.from.forgotten {
			// A new segment would hide that this one is the newest, so its offsets go back first.
			o.recommit = &part{header: last.Clone(), metadata: protocol.MetadataPrefix + l.from.commit.Name}
			o.recommit.header.Offsets, _ = last.Positions(o.job.Topics)
		}
	}
	o.progress.Store(&Progress{Offsets: maps.Clone(l.header.Offsets), Timeline: l.header.Timeline, Times: l.flow.Times(), Nodes: l.flow.TakeFigures()})
	return o.install(l)
}

func (o *Owner) restore(ctx context.Context, timeline control.Timeline, k keeper, passed map[string]int64) (offsets map[string]int64, err error) {
	j := o.job
	o.warm.Close()
	if err := j.checkTopicsAreNew(timeline); err != nil {
		return nil, err
	}
	var l loaded
	defer o.closeUnused(&l)
	from, err := j.startOf(ctx, o.Partition, timeline.Snapshots())
	if err == nil {
		l, err = j.load(ctx, o.Partition, from, loadOptions{timeline.SkipLostInput || j.SkipLostInput, timeline.Number, true, passed})
	}
	if err == nil {
		l.flow.TakeLoadedWrites() // the tables hold later values
		err = j.reshare(ctx, l, timeline.Snapshots())
	}
	if err == nil {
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
		o.keeper = k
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
	if ctl.Timeline.Number != timeline.Number || ctl.RestoreRequested() || j.Store.Kind == Segments && !ctl.AwaitsRestore(partition) {
		return errMoved
	}
	return failure
}

func (j *Job) keeperAfter(partition int32, last *stored) keeper {
	isNew := last == nil
	last = cmp.Or(last, &stored{})
	if j.Store.Kind != Segments {
		k := &snapshotKeeper{store: j.Store, partition: partition, isNew: isNew}
		if last.header.IsEpoch {
			k.newest, k.isLive = last.state, true // the epoch may still be owed
		}
		return k
	}
	return &segmentKeeper{job: j, partition: partition, writer: j.Store.Engine.Own(partition, last.commit), confirmed: last.commit}
}

// keeperAboveAll is for an ownership that starts with a restore, and so builds on no commit.
func (j *Job) keeperAboveAll(ctx context.Context, partition int32) (keeper, error) {
	if j.Store.Kind != Segments {
		return j.keeperAfter(partition, &stored{}), nil
	}
	highest, err := j.Store.Engine.HighestSeq(ctx, partition)
	// Number 1 is kept for a commit that holds no input.
	return j.keeperAfter(partition, &stored{commit: segstore.Commit{Seq: max(highest, 1)}}), err
}

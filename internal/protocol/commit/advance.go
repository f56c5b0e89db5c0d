package commit

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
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
	return o.restore(ctx, timeline, o.writer, passed)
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
	var last *backend.Stored
	err = j.AtLastCommit(ctx, o.Partition, func(from *backend.Stored) (err error) {
		last = from
		if !isBehind(from, ctl, o.Partition) {
			how := loadOptions{skipLost: j.SkipLostInput, timeline: ctl.Timeline.Number}
			if from != nil {
				how.timeline, how.warm = from.Header.Timeline, o.warm
			}
			l, err = j.load(ctx, o.Partition, from, how)
			if err == nil && from != nil {
				err = tableWritesOf(l.flow.TakeLoadedWrites(), from.Header, from.Commit.Seq).apply(ctx)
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
		w, err := j.writerAfter(ctx, o.Partition, last, ctl)
		if err := cmp.Or(err, j.share(&l)); err != nil {
			return nil, err
		}
		err = o.locked(ctx, func() error { offsets = o.takeOver(l, w, ctl); return nil })
		return offsets, err
	}
	// An ownership that starts with a restore builds on no commit. Number 1 is kept for one that holds no input.
	highest, err := j.Store.HighestSeq(ctx, o.Partition)
	if err != nil {
		return nil, err
	}
	// Rows that a commit on this very timeline had read are needed again, if they are still there.
	var passed map[string]int64
	if last != nil && last.Header.Timeline < ctl.Timeline.Number && maps.Equal(last.Header.Topics, j.Topics) {
		passed = last.Header.Offsets
	}
	return o.restore(ctx, ctl.Timeline, j.writerAbove(o.Partition, max(highest, 1)), passed)
}

// closeUnused frees a partition that was loaded and then not installed.
func (o *Owner) closeUnused(l *loaded) {
	if l.flow != o.flow {
		l.flow.Close()
	}
}

func isBehind(from *backend.Stored, ctl *control.State, partition int32) bool {
	if from == nil {
		return ctl.AwaitsRestore(partition)
	}
	return from.Header.Timeline < ctl.Timeline.Number
}

// takeOver goes on from the last commit, and takes on what that commit still owes.
func (o *Owner) takeOver(l loaded, w backend.Writer, ctl *control.State) map[string]int64 {
	o.writer = w
	o.phase = running
	if l.from == nil || l.reshaped {
		o.next = wholeState
	}
	if l.from == nil || l.from.Forgotten {
		o.phase = starting
	}
	if l.from != nil {
		last := l.from.Header
		o.noteChanges(len(last.Tables) > 0 || l.from.Unnamed || !maps.Equal(last.Offsets, l.header.Offsets) || !maps.Equal(last.Topics, l.header.Topics))
		o.postCommit.add(last, ctl)
		if last.Partitions != l.header.Partitions {
			o.spoilt = last.Marking // others may have had all the markers that they knew of, and sent later rows
		}
		if l.from.Forgotten {
			// A new segment would hide that this one is the newest, so its offsets go back first.
			o.recommit = &part{Commit: backend.Commit{Header: last.Clone()}, metadata: protocol.MetadataPrefix + l.from.Commit.Name}
			o.recommit.Header.Offsets, _ = last.Positions(o.job.Topics)
		}
	}
	nodes, steps := l.flow.TakeFigures()
	at := l.header.Clone()
	o.progress.Store(&Progress{Offsets: at.Offsets, Timeline: at.Timeline, Times: l.flow.Times(), Nodes: nodes, Steps: steps, Stages: at.Clock.Stages, place: at.Place()})
	return o.install(l)
}

// writerAfter goes on from the last commit. It numbers a new partition's commits above any that it made before a rescale.
func (j *Job) writerAfter(ctx context.Context, partition int32, last *backend.Stored, ctl *control.State) (backend.Writer, error) {
	if last == nil && ctl.Rescaled.Number > 0 {
		if highest, err := j.Store.HighestSeq(ctx, partition); err != nil || highest > 1 {
			return j.writerAbove(partition, highest), err
		}
	}
	return j.Store.NewWriter(partition, last, j.Budget, j.Now), nil
}

func (j *Job) writerAbove(partition int32, seq uint64) backend.Writer {
	return j.Store.NewWriter(partition, &backend.Stored{Commit: segstore.Commit{Seq: seq}}, j.Budget, j.Now)
}

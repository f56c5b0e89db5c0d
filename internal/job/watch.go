package job

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/protocol/control"
)

const notStarted = control.NoEpoch - 1

// runWatched runs a session together with the watchers that the config asks for.
func (r *Runner) runWatched(ctx context.Context, l *Link, role *role, session *member.Session) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if role.notified == notStarted {
		role.notified = control.NoEpoch
		if verdicts := l.Log.State().Verdicts; len(verdicts) > 0 {
			role.notified = verdicts[len(verdicts)-1].Epoch
		}
	}
	// A member that is leaving runs on for a while after ctx has ended.
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	watchers.Go(func() {
		for {
			changed := l.Log.Changed()
			if err := r.announceEpochs(l.Log.State(), role); err != nil {
				session.Fail(err)
			}
			if running.Err() != nil {
				return
			}
			select {
			case <-changed:
			case <-running.Done():
			}
		}
	})
	if r.Budget == nil {
		watchers.Go(func() { r.watchMemory(ctx, session) })
	}
	if r.StopAtEnd {
		watchers.Go(func() {
			if err := r.finishAtEnd(ctx, l, role.ends, session); err != nil && ctx.Err() == nil {
				session.Fail(err)
			}
			stop()
		})
	}
	err := session.Run(ctx)
	stop()
	ended()
	watchers.Wait()
	return err
}

func (r *Runner) announceEpochs(ctl *control.State, role *role) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fatal.Errorf("OnEpoch panicked: %v", cause)
		}
	}()
	for _, verdict := range ctl.Verdicts {
		if verdict.Epoch <= role.notified {
			continue
		}
		role.notified = verdict.Epoch
		r.Meter.Change(func(f *meter.Figures) {
			if verdict.Complete {
				f.Epochs.Add(verdict.CompletedAt.Sub(verdict.TriggeredAt))
			} else {
				f.PartialEpochs++
			}
		})
		if verdict.SplitsKey {
			return fmt.Errorf("looking for the key: %w", errSplitKey) // the next session finds the key, and stops
		}
		if !verdict.Complete {
			r.Logger.Warn("epoch is partial and cannot be restored", zap.Int64("epoch", verdict.Epoch), zap.Any("missing", verdict.Missing))
			continue
		}
		r.Logger.Info("epoch complete", zap.Int64("epoch", verdict.Epoch))
		if r.OnEpoch != nil {
			r.OnEpoch(verdict)
		}
	}
	return nil
}

// finishAtEnd waits until the whole group has committed up to ends, and takes an epoch there.
func (r *Runner) finishAtEnd(ctx context.Context, l *Link, ends barrier.Offsets, session *member.Session) error {
	for {
		done, err := reachedEnds(ctx, l, ends, session)
		if err != nil {
			return err
		}
		if done {
			break
		}
		if err := retry.Sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
	if !r.Store.Traits().KeepsEpochs || r.FollowBarriers != "" {
		return nil
	}
	if _, err := r.cut(ctx, l, control.Request{Drain: r.Drain}, l.Log.Await); err != nil {
		return fmt.Errorf("taking the last epoch: %w", err)
	}
	return nil
}

func reachedEnds(ctx context.Context, l *Link, ends barrier.Offsets, session *member.Session) (bool, error) {
	// Offsets from before a restore, or ahead of a user's snapshot, prove nothing.
	ctl := l.Log.State()
	owned, assigned := session.Progress()
	if !assigned || !ctl.Settled() || !session.HasFinished() {
		return false, nil
	}
	for partition, progress := range owned {
		for _, topic := range l.Job.Inputs(partition) {
			if progress.Offsets == nil || progress.Offsets[topic] < ends[topic][partition] || progress.Timeline != ctl.Timeline.Number {
				return false, nil
			}
		}
	}
	committed, err := l.Cluster.Committed(ctx)
	for topic, partitions := range ends {
		for partition, end := range partitions {
			if at, ok := committed[topic][partition]; !ok || at < end {
				return false, err
			}
		}
	}
	return true, nil
}

// memoryLimit is the container's, or GOMEMLIMIT if that is lower. Without either it is the largest int64.
func memoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	if container, err := memlimit.FromCgroup(); err == nil && container < uint64(limit) {
		return int64(container)
	}
	return limit
}

// watchMemory warns while there is still time. The garbage collector lets the heap double, and
// a merge holds a partition's state again, so trouble starts at about a third of the limit, and it warns at a quarter.
func (r *Runner) watchMemory(ctx context.Context, session *member.Session) {
	limit := memoryLimit()
	for warnAt := limit / 4; retry.Sleep(ctx, time.Second) == nil; {
		var held int64
		owned, _ := session.Progress()
		for _, progress := range owned {
			for _, node := range progress.Nodes {
				held += node.StateBytes
			}
		}
		if held > warnAt {
			r.Logger.Warn("state is on its way to the memory limit: cap it with --state-memory (StateCache in Go), or add members",
				zap.Int64("state_bytes", held), zap.Int64("limit_bytes", limit))
			warnAt = held + held/4
		}
	}
}

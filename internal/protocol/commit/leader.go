package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// leader is the extra duty of whoever owns partition 0. It needs no state, so it
// goes on while that partition loads or waits for a restore.
type leader struct {
	job   *Job
	rules control.Rules
	// decided is the control state's count of decisions once it holds this leader's last.
	decided int
	// marked and finished are the epoch and timeline last recorded in the store.
	marked, finished int64
	// checked is the last epoch that rules.Unloadable was set for.
	checked int64
	// reclaimDue is the epoch that retention has yet to run for, or nil. Only a
	// finished run clears it, so that a handover repeats one that it interrupts.
	reclaimDue atomic.Pointer[int64]
	// mending waits for the next seal. Mended is the last timeline that Owner.Mend has finished with.
	mending atomic.Pointer[mending]
	mended  int64
	// mayStart says that OutputEnds were looked up for the next epoch.
	mayStart bool
}

func (j *Job) newLeader() *leader {
	rules := control.Rules{
		Inputs: protocol.Counts(j.Sources()), Partitions: j.Partitions(), Aligns: len(j.Plan.Repartitions) > 0,
		Interval: j.EpochInterval, Timeout: j.EpochTimeout, Since: j.Now(),
	}
	return &leader{job: j, rules: rules, marked: control.NoEpoch, checked: control.NoEpoch}
}

// decide waits for the last complete epoch to be marked, since retention takes
// an unmarked epoch below a marked one for partial.
func (l *leader) decide() []control.Record {
	ctl := l.job.Log.State()
	if newest, ok := ctl.NewestComplete(); ctl.Decisions < l.decided || ok && newest.Epoch != l.marked {
		return nil
	}
	if l.mustCheck(ctl) || ctl.Open == nil && !l.mayStart {
		return nil
	}
	records := ctl.Decide(l.rules, l.job.Now())
	if len(records) > 0 {
		l.decided = ctl.Decisions + 1
	}
	return records
}

func (l *leader) mustCheck(ctl *control.State) bool {
	return ctl.Open != nil && ctl.Open.Epoch != l.checked && ctl.Open.IsTaken(l.rules.Partitions)
}

// record brings the store up to date with the control state.
func (l *leader) record(ctx context.Context) error {
	ctl := l.job.Log.State()
	if newest, ok := ctl.NewestComplete(); ok && newest.Epoch != l.marked {
		if err := l.job.Store.MarkComplete(ctx, newest); err != nil {
			return err
		}
		// Until a timeline has an epoch of its own, "latest" is the one that it was restored from.
		l.marked = newest.Epoch
		if newest.Timeline == ctl.Timeline.Number {
			l.reclaimDue.Store(new(newest.Epoch))
		} else {
			l.reclaimDue.Store(nil)
		}
	}
	l.mayStart = false
	if ctl.Open == nil && len(ctl.Decide(l.rules, l.job.Now())) > 0 {
		if err := l.lookAtOutputs(ctx); err != nil {
			return err
		}
		l.mayStart = true
	}
	if l.mustCheck(ctl) {
		if err := l.lookAtOutputs(ctx); err != nil {
			return err
		}
		loadable, err := l.job.isLoadable(ctx, ctl.Open.Epoch)
		if err != nil {
			return fmt.Errorf("checking epoch %d: %w", ctl.Open.Epoch, err)
		}
		l.checked = ctl.Open.Epoch
		l.rules.Unloadable = !loadable
		if !loadable {
			l.job.Logger.Warn("the store lacks some partition's snapshot of an epoch: it has lost files, or the members do not share it", zap.Int64("epoch", l.checked))
		}
	}
	if ctl.Settled() && ctl.Timeline.Number > l.finished {
		if err := l.job.Store.FinishRestores(ctx, ctl); err != nil {
			return err
		}
		l.finished = ctl.Timeline.Number
	}
	return nil
}

func (l *leader) reclaim(ctx context.Context) error {
	due := l.reclaimDue.Load()
	if l.job.StandIn || due == nil {
		return nil
	}
	// A restore since then has made an older epoch the latest.
	if l.job.Log.State().Latest < *due {
		return nil
	}
	if err := l.job.Store.Reclaim(ctx); err != nil {
		return fmt.Errorf("removing old epochs: %w", err)
	}
	l.reclaimDue.CompareAndSwap(due, nil)
	return nil
}

// isLoadable reports that this member sees every partition's snapshot of an epoch.
func (j *Job) isLoadable(ctx context.Context, epoch int64) (bool, error) {
	found, failures := make([]bool, j.Partitions()), make([]error, j.Partitions())
	j.InParallel(len(found), func(partition int) {
		found[partition], failures[partition] = j.Store.HasSnapshot(ctx, int32(partition), epoch)
	})
	return !slices.Contains(found, false), cmp.Or(failures...)
}

package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Restored describes a finished restore.
type Restored struct {
	// Epoch is the one that was restored, or replayed from.
	Epoch Epoch `json:"epoch"`
	// Offsets is where the group now stands.
	Offsets barrier.Offsets `json:"offsets"`
	// Timeline is the new timeline. Output carries it in the header varve-timeline.
	Timeline int64 `json:"timeline"`
	// Before is where the group stood. Output for the input between the two is sent again.
	Before barrier.Offsets `json:"before"`
	// Members is how many were running. They go on from the restored state, with whatever code they have.
	Members int `json:"members"`
}

// RestoreToEpoch takes the whole group back to an epoch, or changes nothing,
// and waits until every partition is there. With no member running it joins as
// one that reads no new input.
func (r *GroupRunner) RestoreToEpoch(ctx context.Context, epoch int64) (Restored, error) {
	return r.restore(ctx, func(*control.State) (int64, error) { return epoch, nil })
}

// RestoreToLatestCut is [GroupRunner.RestoreToEpoch] for the newest complete
// epoch that the current state descends from.
func (r *GroupRunner) RestoreToLatestCut(ctx context.Context) (Restored, error) {
	return r.restore(ctx, latestIn)
}

func (r *GroupRunner) restore(ctx context.Context, choose func(*control.State) (int64, error)) (done Restored, err error) {
	if err := cmp.Or(r.requireStore(), r.checkMayRewind()); err != nil {
		return done, err
	}
	l, err := r.connect(ctx, visitJob)
	if err != nil {
		return done, err
	}
	defer l.close()
	number, err := choose(l.log.State())
	if err != nil {
		return done, err
	}
	if done.Epoch, err = r.restorable(ctx, l.log.State(), number); err != nil {
		return done, err
	}
	done.Offsets = done.Epoch.Offsets
	if err := done.noteBefore(ctx, l); err != nil {
		return done, err
	}
	restore, lease, err := l.job.PrepareRestore(ctx, done.Epoch.Cut)
	if err != nil {
		return done, fmt.Errorf("epoch %d cannot be restored, and nothing has changed: %w", number, err)
	}
	defer lease.Close()
	done.Timeline, err = r.requestRestore(ctx, l, restore, done.Epoch)
	return done, err
}

func (done *Restored) noteBefore(ctx context.Context, l *link) (err error) {
	if done.Members, err = l.cluster.Members(ctx); err != nil {
		return err
	}
	done.Before, err = l.cluster.Committed(ctx)
	maps.DeleteFunc(done.Before, func(topic string, _ map[int32]int64) bool { return done.Offsets[topic] == nil })
	return err
}

func (r *GroupRunner) checkMayRewind() error {
	if tables := r.plan.WrittenTables(); len(tables) > 0 && !r.config.KeepExternalState {
		return fmt.Errorf("the job writes table %q, which cannot go back with it, so input that is read again would change the table twice: to accept that, pass --keep-external-state (KeepExternalState in Go)", tables[0])
	}
	return nil
}

func (r *GroupRunner) restorable(ctx context.Context, ctl *control.State, number int64) (Epoch, error) {
	epochs, err := r.epochs(ctx, ctl)
	if err != nil {
		return Epoch{}, err
	}
	at := slices.IndexFunc(epochs, func(e Epoch) bool { return e.Epoch == number })
	switch {
	case at >= 0 && epochs[at].Complete:
		return epochs[at], nil
	case at >= 0:
		return Epoch{}, fmt.Errorf("epoch %d is partial and cannot be restored: choose a complete one from `epochs`", number)
	case len(epochs) == 0:
		return Epoch{}, fmt.Errorf("there is no epoch %d: the job has none yet", number)
	}
	return Epoch{}, fmt.Errorf("there is no epoch %d: the store retains epochs from %d to %d, which `epochs` lists", number, epochs[0].Epoch, epochs[len(epochs)-1].Epoch)
}

func (r *GroupRunner) requestRestore(ctx context.Context, l *link, restore *control.Restore, from Epoch) (timeline int64, err error) {
	restore.Parent = from.Timeline
	request := control.Request{ID: rand.Text(), Restore: restore}
	if err := l.log.Append(ctx, control.Encode(r.plan.Name, request)); err != nil {
		return 0, fmt.Errorf("the restore may or may not have been requested, so run it again: %w", err)
	}
	ctl, err := r.awaitWithStandIn(l)(ctx, func(ctl *control.State) (numbered bool) {
		timeline, numbered = ctl.Answer(request.ID)
		return numbered && ctl.Settled()
	})
	if err != nil {
		return 0, fmt.Errorf("the restore is requested, and members will finish it when they next run: %w", err)
	}
	if ctl.Timeline.Number != timeline {
		return 0, fmt.Errorf("a later restore, to epoch %d, took over from this one", ctl.Timeline.Epoch)
	}
	return timeline, r.store.FinishRestores(ctx, ctl)
}

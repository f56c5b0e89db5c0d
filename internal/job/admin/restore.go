package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/engine/rescale"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Restored describes a finished restore or rescale, as runner.Rescaled does.
type Restored struct {
	Epoch           Epoch
	Offsets, Before barrier.Offsets
	Timeline        int64
	Members         int
	Output          []control.MendedTopic
	// Examples are, after a dry run, a few of the keys that would change in each topic.
	Examples map[string][]string

	Repartitions int32
	Moves        []rescale.Move
}

// Restore takes the whole group back to an epoch or, if that is nil, to the latest.
func (a Admin) Restore(ctx context.Context, epoch *int64) (done Restored, err error) {
	if err := cmp.Or(a.RequireEpochs(), a.checkMayRewind()); err != nil {
		return done, err
	}
	l, err := a.ConnectPatiently(ctx, job.Visit)
	if err != nil {
		return done, err
	}
	defer l.Close()
	var number int64
	if epoch != nil {
		number = *epoch
	} else if number, err = latestIn(l.Log.State()); err != nil {
		return done, err
	}
	if done.Epoch, err = a.restorable(ctx, l.Log.State(), number); err != nil {
		return done, err
	}
	done.Offsets = done.Epoch.Offsets
	if err := done.noteBefore(ctx, l); err != nil {
		return done, err
	}
	if err := a.RequireOwnVersion(ctx, l); err != nil {
		return done, err
	}
	how, err := a.mendSince(ctx, l, done.Epoch, false)
	if err != nil {
		return done, err
	}
	if a.DryRun {
		err = a.previewEpoch(ctx, l, how, &done)
		return done, err
	}
	restore, lease, err := l.Job.PrepareRestore(ctx, done.Epoch.Cut)
	if err != nil {
		return done, fmt.Errorf("epoch %d cannot be restored, and nothing has changed: %w", number, err)
	}
	defer lease.Close()
	restore.Mend = how
	err = a.rewind(ctx, l, restore, &done)
	return done, err
}

func (done *Restored) noteBefore(ctx context.Context, l *job.Link) (err error) {
	if done.Members, err = l.Cluster.Members(ctx); err != nil {
		return err
	}
	done.Before, err = l.Cluster.Committed(ctx)
	maps.DeleteFunc(done.Before, func(topic string, _ map[int32]int64) bool { return done.Offsets[topic] == nil })
	return err
}

func (a Admin) checkMayRewind() error {
	if tables := a.Plan.WrittenTables(); len(tables) > 0 && !a.KeepExternalState {
		return fmt.Errorf("the job writes table %q, which cannot go back with it, so input that is read again would change the table twice: to accept that, pass --keep-external-state (KeepExternalState in Go)", tables[0])
	}
	return nil
}

func (a Admin) restorable(ctx context.Context, ctl *control.State, number int64) (Epoch, error) {
	epochs, err := a.epochs(ctx, ctl)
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

func (a Admin) requestRestore(ctx context.Context, l *job.Link, restore *control.Restore, from Epoch) (timeline int64, err error) {
	restore.Parent = from.Timeline
	request := control.Request{ID: rand.Text(), Restore: restore}
	if err := l.Log.Append(ctx, control.Encode(a.Plan.Name, request)); err != nil {
		return 0, fmt.Errorf("the restore may or may not have been requested, so run it again: %w", err)
	}
	ctl, err := a.Await(ctx, l, func(ctl *control.State) (numbered bool) {
		timeline, numbered = ctl.Answer(request.ID)
		return numbered && ctl.Settled()
	})
	if err != nil {
		return 0, fmt.Errorf("the restore is requested, and members will finish it when they next run: %w", err)
	}
	if ctl.Timeline.Number != timeline {
		return 0, fmt.Errorf("a later restore, to epoch %d, took over from this one", ctl.Timeline.Epoch)
	}
	return timeline, a.Store.FinishRestores(ctx, ctl)
}

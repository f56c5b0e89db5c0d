package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// RescaleOptions has the fields of runner.RescaleOptions.
type RescaleOptions struct {
	Partitions  int32
	Epoch       *int64
	Partitioner string
	AllowLate   bool
}

// Rescale moves a stopped job's state to where its keys now belong, all or nothing.
func (a Admin) Rescale(ctx context.Context, options RescaleOptions) (done Restored, err error) {
	if err := a.checkRescaleOptions(options); err != nil {
		return done, err
	}
	l, err := a.connectStopped(ctx)
	if err != nil {
		return done, err
	}
	defer l.Close()
	target, rescale, err := a.targetOf(l, options.Partitions)
	if err != nil {
		return done, err
	}
	done.Repartitions = rescale.Repartitions
	// fresh says that the job has done nothing since the epoch.
	fresh := false
	if options.Epoch == nil {
		if l.Log.State().RestoreRequested() {
			return done, errRequested
		}
		runs, err := a.canRun(ctx, l)
		if err != nil {
			return done, err
		}
		if runs && len(rescale.Old) == 0 {
			return done, a.cutAfterRescale(ctx, l)
		}
		fresh = runs && a.FollowBarriers == ""
		if fresh {
			if _, err := a.CutNow(ctx, l); err != nil {
				return done, err
			}
		}
		options.Epoch = new(l.Log.State().Latest)
		if *options.Epoch == control.NoEpoch {
			return done, errors.New("the job has no complete epoch to move: take one with `cut`, using the version of the job that last ran. If an input has grown since, only `reset` is left")
		}
	}
	if done.Epoch, err = a.restorable(ctx, l.Log.State(), *options.Epoch); err != nil {
		return done, err
	}
	var how *control.Mend
	if !fresh {
		if how, err = a.mendSince(ctx, l, done.Epoch, false); err != nil {
			return done, err
		}
	}
	restore, lease, err := a.stageRescale(ctx, l, target, options, fresh, &done)
	if err != nil {
		return done, fmt.Errorf("epoch %d cannot be rescaled, and nothing has changed: %w", *options.Epoch, err)
	}
	defer lease.Close()
	// The record is the point of no return. The stand-in that serves it replaces the topics, as any member would.
	restore.Rescale, restore.Mend = rescale, how
	if err := a.rewind(ctx, l, restore, &done); err != nil {
		return done, err
	}
	return done, a.cutAfterRescale(ctx, l)
}

func (a Admin) checkRescaleOptions(o RescaleOptions) error {
	switch {
	case a.Store.Engine() == nil:
		return errors.New("a rescale needs a directory or S3 as the job's store")
	case o.Partitions < 0 || o.Partitions > exchange.KeyGroups:
		return fmt.Errorf("a job can have from 1 to %d partitions, not %d", exchange.KeyGroups, o.Partitions)
	case o.Partitions > 0 && len(a.Plan.Repartitions) == 0:
		return errors.New("the job has no repartition, so it has as many partitions as its input: grow that, and rescale without a count")
	case o.Partitioner != "" && !slices.Contains(catalog.Partitioners, o.Partitioner):
		return fmt.Errorf("there is no partitioner %q: choose one of %s", o.Partitioner, strings.Join(catalog.Partitioners, ", "))
	}
	return nil
}

// connectStopped first sees out any rescale that was interrupted.
func (a Admin) connectStopped(ctx context.Context) (*job.Link, error) {
	l, err := a.ConnectPatiently(ctx, job.Visit)
	if err != nil {
		return nil, err
	}
	ctl := l.Log.State()
	unfinished := !ctl.Settled() && ctl.LastRescale() != nil
	if err = a.checkStopped(ctx, l); err == nil && !unfinished {
		return l, nil
	}
	defer l.Close()
	if err == nil {
		ctl, err = a.Await(ctx, l, (*control.State).Settled)
	}
	if err == nil {
		err = a.Store.FinishRestores(ctx, ctl)
	}
	if err != nil {
		return nil, err
	}
	return a.ConnectPatiently(ctx, job.Visit)
}

func (a Admin) checkStopped(ctx context.Context, l *job.Link) error {
	members, err := l.Cluster.Members(ctx)
	if members > 0 {
		return fmt.Errorf("job %q still has %d running: stop every member first (one that was killed counts until its session times out)", a.Plan.Name, members)
	}
	return err
}

// targetOf returns the job as it will be, with repartition topics that may be yet to be made.
func (a Admin) targetOf(l *job.Link, count int32) (*commit.Job, *control.Rescale, error) {
	target, rescale := *l.Job, &control.Rescale{}
	target.Topics = l.Job.Sources()
	target.Broker = a.Reader(l, l.Job.Sources())
	for _, name := range a.Plan.Repartitions {
		rescale.Repartitions = max(rescale.Repartitions, l.Job.Topics[name].Partitions)
	}
	if len(a.Plan.Repartitions) > 0 {
		rescale.Repartitions = cmp.Or(count, rescale.Repartitions, target.Partitions())
	}
	for _, name := range a.Plan.Repartitions {
		if now, exists := l.Job.Topics[name]; exists && now.Partitions != rescale.Repartitions {
			rescale.Old = append(rescale.Old, now.ID)
			if now.ID == "" {
				return nil, nil, errors.New("the brokers give topics no ids, which a rescale needs to replace one safely: upgrade them to Kafka 2.8 or later")
			}
		}
		target.Topics[name] = protocol.Topic{Partitions: rescale.Repartitions}
	}
	rescale.Partitions = target.Partitions()
	return &target, rescale, a.Plan.CheckPartitionCounts(protocol.Counts(target.Topics))
}

// canRun reports whether a member could take up the committed state as it is.
func (a Admin) canRun(ctx context.Context, l *job.Link) (bool, error) {
	if len(l.Job.Topics) < len(a.Plan.Reads()) {
		return false, nil // it would first make topics, which a rescale that is refused must not leave behind
	}
	err := fatal.Mark(a.Plan.CheckPartitionCounts(protocol.Counts(l.Job.Topics)))
	if err == nil {
		err = l.Preflight(ctx)
	}
	if fatal.Is(err) {
		return false, nil
	}
	return err == nil, err
}

// cutAfterRescale gives `restore --epoch latest` an epoch with the new counts.
func (a Admin) cutAfterRescale(ctx context.Context, l *job.Link) error {
	ctl := l.Log.State()
	if newest, _ := ctl.NewestComplete(); newest.Timeline >= ctl.Rescaled.Number || a.FollowBarriers != "" {
		return nil
	}
	if _, err := a.CutNow(ctx, l); err != nil {
		return fmt.Errorf("the job is rescaled, but taking its first epoch failed: %w", err)
	}
	return nil
}

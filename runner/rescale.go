package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// RescaleOptions say where [GroupRunner.Rescale] moves the state, and from which epoch.
type RescaleOptions struct {
	// Partitions is the new count of the job's repartition topics. Zero keeps the count that
	// they have, or gives the job's first ones that of its largest input.
	Partitions int32
	// Epoch is nil for a fresh one if the job can still run as it is, and otherwise for the latest.
	Epoch *int64
	// Partitioner is how the producers of an input under PartitionedBy place keys: murmur2, crc32 or fnv1a.
	Partitioner string
	// AllowLate accepts that unread rows may be set aside as late, where the old partitions had reached different times.
	AllowLate bool
}

// Rescaled describes a finished rescale. It is a restore of the epoch that was moved, or zero if there was nothing to do.
type Rescaled struct {
	Restored
	// Repartitions is the count of the job's repartition topics, or zero if it has none.
	Repartitions int32       `json:"repartitions"`
	Moved        []MovedNode `json:"moved"`

	// fresh says that the job has done nothing since the epoch.
	fresh bool
}

// MovedNode is a node whose state has changed partitions.
type MovedNode struct {
	Node string `json:"node"`
	From int32  `json:"from"`
	To   int32  `json:"to"`
	// LateBefore, unless zero, is a time that only some old partitions had reached. Rows before it are now late in all.
	LateBefore time.Time `json:"late_before,omitzero"`
}

// Rescale moves a stopped job's state to where its keys now belong: after a change to the count of its
// repartition topics, the growth of an input, or a change to how the topology places keys.
//
// It is all or nothing. One that is interrupted has changed nothing, or is finished by the next call or the next member.
func (r *GroupRunner) Rescale(ctx context.Context, options RescaleOptions) (done Rescaled, err error) {
	if err := r.checkRescaleOptions(options); err != nil {
		return done, err
	}
	l, err := r.connectStopped(ctx)
	if err != nil {
		return done, err
	}
	defer l.close()
	target, rescale, err := r.targetOf(l, options.Partitions)
	if err != nil {
		return done, err
	}
	done.Repartitions, done.Moved = rescale.Repartitions, []MovedNode{}
	if options.Epoch == nil {
		if l.log.State().RestoreRequested() {
			return done, errRequested
		}
		runs, err := r.canRun(ctx, l)
		if err != nil {
			return done, err
		}
		if runs && len(rescale.Old) == 0 {
			return done, r.cutAfterRescale(ctx, l)
		}
		if done.fresh = runs && r.config.FollowBarriers == ""; done.fresh {
			if _, err := r.cut(ctx, l, control.Request{}, r.awaitWithStandIn(l)); err != nil {
				return done, err
			}
		}
		if options.Epoch = new(l.log.State().Latest); *options.Epoch == control.NoEpoch {
			return done, errors.New("the job has no complete epoch to move: take one with `cut`, using the version of the job that last ran. If an input has grown since, only `reset` is left")
		}
	}
	if done.Epoch, err = r.restorable(ctx, l.log.State(), *options.Epoch); err != nil {
		return done, err
	}
	restore, lease, err := r.stageRescale(ctx, l, target, options, &done)
	if err != nil {
		return done, fmt.Errorf("epoch %d cannot be rescaled, and nothing has changed: %w", *options.Epoch, err)
	}
	defer lease.Close()
	// The record is the point of no return. The stand-in that serves it replaces the topics, as any member would.
	restore.Rescale = rescale
	if done.Timeline, err = r.requestRestore(ctx, l, restore, done.Epoch); err != nil {
		return done, err
	}
	return done, r.cutAfterRescale(ctx, l)
}

func (r *GroupRunner) checkRescaleOptions(o RescaleOptions) error {
	switch {
	case r.store.Kind != commit.Segments:
		return errors.New("a rescale needs a directory or S3 as the job's store")
	case o.Partitions < 0 || o.Partitions > dataflow.KeyGroups:
		return fmt.Errorf("a job can have from 1 to %d partitions, not %d", dataflow.KeyGroups, o.Partitions)
	case o.Partitions > 0 && len(r.plan.Repartitions) == 0:
		return errors.New("the job has no repartition, so it has as many partitions as its input: grow that, and rescale without a count")
	case o.Partitioner != "" && !slices.Contains(dataflow.Partitioners, o.Partitioner):
		return fmt.Errorf("there is no partitioner %q: choose one of %s", o.Partitioner, strings.Join(dataflow.Partitioners, ", "))
	}
	return nil
}

// connectStopped first sees out any rescale that was interrupted.
func (r *GroupRunner) connectStopped(ctx context.Context) (*link, error) {
	l, err := r.connect(ctx, visitJob)
	if err != nil {
		return nil, err
	}
	ctl := l.log.State()
	unfinished := !ctl.Settled() && ctl.LastRescale() != nil
	if err = r.checkStopped(ctx, l); err == nil && !unfinished {
		return l, nil
	}
	defer l.close()
	if err == nil {
		ctl, err = r.awaitWithStandIn(l)(ctx, (*control.State).Settled)
	}
	if err == nil {
		err = r.store.FinishRestores(ctx, ctl)
	}
	if err != nil {
		return nil, err
	}
	return r.connect(ctx, visitJob)
}

func (r *GroupRunner) checkStopped(ctx context.Context, l *link) error {
	members, err := l.cluster.Members(ctx)
	if members > 0 {
		return fmt.Errorf("job %q still has %d running: stop every member first (one that was killed counts until its session times out)", r.plan.Name, members)
	}
	return err
}

// targetOf returns the job as it will be, with repartition topics that may be yet to be made.
func (r *GroupRunner) targetOf(l *link, count int32) (*commit.Job, *control.Rescale, error) {
	target, rescale := *l.job, &control.Rescale{}
	target.Topics = l.job.Sources()
	target.Broker = l.reader(l.job.Sources(), r.config.StartAt)
	for _, name := range r.plan.Repartitions {
		rescale.Repartitions = max(rescale.Repartitions, l.job.Topics[name].Partitions)
	}
	if len(r.plan.Repartitions) > 0 {
		rescale.Repartitions = cmp.Or(count, rescale.Repartitions, target.Partitions())
	}
	for _, name := range r.plan.Repartitions {
		if now, exists := l.job.Topics[name]; exists && now.Partitions != rescale.Repartitions {
			if rescale.Old = append(rescale.Old, now.ID); now.ID == "" {
				return nil, nil, errors.New("the brokers give topics no ids, which a rescale needs to replace one safely: upgrade them to Kafka 2.8 or later")
			}
		}
		target.Topics[name] = protocol.Topic{Partitions: rescale.Repartitions}
	}
	rescale.Partitions = target.Partitions()
	return &target, rescale, r.plan.CheckPartitionCounts(protocol.Counts(target.Topics))
}

// canRun reports whether a member could take up the committed state as it is.
func (r *GroupRunner) canRun(ctx context.Context, l *link) (bool, error) {
	if len(l.job.Topics) < len(r.plan.Reads()) {
		return false, nil // it would first make topics, which a rescale that is refused must not leave behind
	}
	err := fatal.Mark(r.plan.CheckPartitionCounts(protocol.Counts(l.job.Topics)))
	if err == nil {
		err = preflight(ctx, l.job)
	}
	if fatal.Is(err) {
		return false, nil
	}
	return err == nil, err
}

// cutAfterRescale gives `restore --epoch latest` an epoch with the new counts.
func (r *GroupRunner) cutAfterRescale(ctx context.Context, l *link) error {
	ctl := l.log.State()
	if newest, _ := ctl.NewestComplete(); newest.Timeline >= ctl.Rescaled.Number || r.config.FollowBarriers != "" {
		return nil
	}
	if _, err := r.cut(ctx, l, control.Request{}, r.awaitWithStandIn(l)); err != nil {
		return fmt.Errorf("the job is rescaled, but taking its first epoch failed: %w", err)
	}
	return nil
}

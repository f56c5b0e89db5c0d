package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// Forked has the fields of runner.Forked.
type Forked struct {
	Source             string
	SourceEpoch, Epoch int64
}

// Fork gives this job, which has never run, the state and positions of an epoch in another job's store.
func (a Admin) Fork(ctx context.Context, from statestore.ColumnarStateStore, epoch string) (done Forked, err error) {
	if from == nil || a.Store.Engine() == nil {
		return done, errors.New("a fork needs two stores, each a directory or S3: its source's and its own")
	}
	if err := a.checkMayRewind(); err != nil {
		return done, err
	}
	origin, err := a.openForkSource(ctx, backend.Of(from, nil), epoch)
	if err != nil {
		return done, err
	}
	defer origin.Close()
	done = Forked{Source: origin.Group, SourceEpoch: origin.Epoch}
	if err := a.checkApart(ctx, origin); err != nil {
		return done, err
	}
	var producers []int64
	takesOver := slices.ContainsFunc(a.Plan.SinkTopics(), func(topic string) bool { return slices.Contains(origin.outputs, topic) })
	if takesOver {
		if producers, err = a.checkSourceHasStopped(ctx, origin); err != nil {
			return done, err
		}
	}
	if err := a.claimForFork(ctx, origin); err != nil {
		return done, err
	}
	l, err := a.ConnectPatiently(ctx, job.Claim)
	if err != nil {
		return done, err
	}
	defer l.Close()
	switch ctl := l.Log.State(); {
	case !ctl.Identity.Fork:
		return done, a.nameInUse("another process has just started a job under it")
	case ctl.AwaitsFork():
		var how *control.Mend
		if takesOver {
			if how, err = a.takeOverOutput(ctx, l, producers); err != nil {
				return done, err
			}
		}
		restore, lease, err := origin.stage(ctx, l.Job)
		if err != nil {
			return done, fmt.Errorf("epoch %d of job %q cannot be forked: %w", origin.Epoch, origin.Group, err)
		}
		defer lease.Close()
		restore.Mend = how
		done.Epoch, err = a.startFrom(ctx, l, restore)
		return done, err
	default:
		done.Epoch, err = a.finishFork(ctx, l, origin)
	}
	return done, err
}

// checkApart refuses a fork that would share its name, its store or a topic that it writes with its source.
func (a Admin) checkApart(ctx context.Context, origin *forkSource) error {
	if origin.Group == a.Plan.Name {
		return a.nameInUse("it is the source's")
	}
	if own, _, err := a.Store.Identity(ctx); err != nil {
		return err
	} else if own == origin.Identity {
		return fmt.Errorf("the store %s is the source's: give the fork an empty one of its own", a.Store)
	}
	for _, topic := range slices.Concat(a.Plan.Outputs, a.Plan.Repartitions, []string{a.Plan.ControlTopic()}) {
		if slices.Contains(origin.taken, topic) || slices.Contains(origin.outputs, topic) && !slices.Contains(a.Plan.Outputs, topic) {
			return fmt.Errorf("the fork would write to topic %q, which job %q depends on: give the fork another name, or its sink another topic", topic, origin.Group)
		}
	}
	_, err := a.StoreIdentity(ctx)
	return cmp.Or(err, a.CheckOutputs(origin.outputs))
}

func (a Admin) nameInUse(why string) error {
	return fmt.Errorf("the name %q is in use: %s. Its state is untouched. Give the fork another with --name (topology.Fork in Go)", a.Plan.Name, why)
}

// claimForFork makes every refusal that it can before it leaves a trace. It
// then marks the name as a fork's, so that no member can start the job empty.
func (a Admin) claimForFork(ctx context.Context, origin *forkSource) (err error) {
	l, err := a.Dial(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	l.Cluster.WaitOutOutages()
	ctl := control.New(a.Plan.Name)
	if err := a.OpenControl(ctx, l, job.Visit); err == nil {
		ctl = l.Log.State()
	} else if !errors.Is(err, job.ErrNeverRan) {
		return err
	}
	switch _, hasEpoch := ctl.NewestComplete(); {
	case hasEpoch || ctl.Identity.ID != "" && !ctl.Identity.Fork:
		return a.nameInUse("these brokers have a job of that name, which `reset` would delete")
	case ctl.Identity.Fork && !ctl.AwaitsFork():
		return nil
	}
	if err := a.checkNameIsFree(ctx, l.Cluster); err != nil {
		return err
	}
	if l.Job.Topics, err = l.Cluster.ExpectedTopics(ctx, a.Plan.Inputs...); err != nil {
		return err
	}
	l.Job.Broker = a.Reader(l, l.Job.Topics)
	if err = a.CheckInputs(l.Job.Topics); err == nil {
		err = origin.check(ctx, *l.Job)
	}
	if err != nil {
		return fmt.Errorf("epoch %d of job %q cannot be forked, and nothing has changed: %w", origin.Epoch, origin.Group, err)
	}
	if l.Log == nil {
		if err := a.OpenControl(ctx, l, job.Claim); err != nil {
			return err
		}
	}
	if ctl.Identity.ID == "" {
		if err := a.CheckStoreIsFree(ctx); err != nil {
			return err
		}
	}
	if err := a.CreateRepartitions(ctx, l.Cluster, cmp.Or(origin.homes(), l.Job.Partitions())); err != nil || ctl.Identity.Fork {
		return err
	}
	identity := control.Identity{ID: rand.Text(), Store: a.Store.Traits().Kind, Fork: true}
	if !a.Plan.CutsOver {
		identity.Avoid = slices.Compact(slices.Sorted(slices.Values(origin.outputs)))
	}
	return l.Log.Append(ctx, control.Encode(a.Plan.Name, identity))
}

// checkNameIsFree looks for users of the name that the control topic does not know.
func (a Admin) checkNameIsFree(ctx context.Context, cluster *kafka.Cluster) error {
	members, err := cluster.Members(ctx)
	if err != nil {
		return err
	}
	committed, err := cluster.Committed(ctx)
	if err != nil {
		return err
	}
	if members > 0 || len(committed) > 0 {
		return a.nameInUse("a consumer group of that name has members or offsets")
	}
	own, err := cluster.Topics(ctx, a.Plan.Repartitions...)
	if err != nil || len(own) == 0 {
		return err
	}
	ends, err := cluster.List(ctx, kafka.AllOf(own), kafka.End)
	for topic, offsets := range ends {
		for _, end := range offsets {
			if end > 0 {
				return a.nameInUse(fmt.Sprintf("topic %q has had rows, which the fork would count", topic))
			}
		}
	}
	return err
}

// finishFork goes on with a fork that got as far as its restore. That is
// never made twice, since members may have finished it and moved on.
func (a Admin) finishFork(ctx context.Context, l *job.Link, origin *forkSource) (int64, error) {
	ctl, err := a.Await(ctx, l, (*control.State).Settled)
	if err != nil {
		return 0, err
	}
	if ctl.Timeline.Origin != origin.String() {
		return 0, a.nameInUse("it was started from " + cmp.Or(ctl.Timeline.Origin, "other state") + ", and can be run")
	}
	if err := a.Store.FinishRestores(ctx, ctl); err != nil {
		return 0, err
	}
	return a.takeFirstEpoch(ctx, l)
}

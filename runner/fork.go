package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// Origin says what to fork.
type Origin struct {
	// Store is the source job's, a directory or S3. It gets a lease, and is otherwise only read.
	Store statestore.ColumnarStateStore
	// Epoch is one of the source's: a number, a pin's name, or "latest".
	Epoch string
}

// Forked describes a finished fork.
type Forked struct {
	Source      string `json:"source"`
	SourceEpoch int64  `json:"source_epoch"`
	// Epoch is the new job's first, which holds the forked state.
	Epoch int64 `json:"epoch"`
}

// Fork gives this job, which has never run, the state and positions of another job's
// epoch. [GroupRunner.Run] then goes on from there. The source may be running, and is not
// disturbed. Build the topology with topology.Fork or topology.CutOver, or give
// it a name and sinks of its own.
//
// A fork that was interrupted can be made again.
func (r *GroupRunner) Fork(ctx context.Context, from Origin) (done Forked, err error) {
	if from.Store == nil || r.store.Engine == nil {
		return done, errors.New("a fork needs two stores, each a directory or S3: its source's and its own")
	}
	if err := r.checkMayRewind(); err != nil {
		return done, err
	}
	origin, err := commit.OpenOrigin(ctx, commit.StoreOf(from.Store), from.Epoch)
	if err != nil {
		return done, err
	}
	defer origin.Close()
	done = Forked{Source: origin.Group, SourceEpoch: origin.Epoch}
	if err := r.checkApart(ctx, origin); err != nil {
		return done, err
	}
	if err := r.claimForFork(ctx, origin); err != nil {
		return done, err
	}
	l, err := r.connect(ctx, claimJob)
	if err != nil {
		return done, err
	}
	defer l.close()
	switch ctl := l.log.State(); {
	case !ctl.Identity.Fork:
		return done, r.nameInUse("another process has just started a job under it")
	case ctl.AwaitsFork():
		restore, lease, err := origin.Stage(ctx, l.job)
		if err != nil {
			return done, fmt.Errorf("epoch %d of job %q cannot be forked: %w", origin.Epoch, origin.Group, err)
		}
		defer lease.Close()
		done.Epoch, err = r.startFrom(ctx, l, restore)
		return done, err
	default:
		done.Epoch, err = r.finishFork(ctx, l, origin)
	}
	return done, err
}

// checkApart refuses a fork that would share its name, its store or a topic that it writes with its source.
func (r *GroupRunner) checkApart(ctx context.Context, origin *commit.Origin) error {
	if origin.Group == r.plan.Name {
		return r.nameInUse("it is the source's")
	}
	if own, _, err := r.store.Engine.Identity(ctx); err != nil {
		return err
	} else if own == origin.Identity {
		return fmt.Errorf("the store %s is the source's: give the fork an empty one of its own", r.store.Engine)
	}
	for _, topic := range slices.Concat(r.plan.Outputs, r.plan.Repartitions, []string{r.plan.ControlTopic()}) {
		if slices.Contains(origin.Taken, topic) || slices.Contains(origin.Outputs, topic) && !slices.Contains(r.plan.Outputs, topic) {
			return fmt.Errorf("the fork would write to topic %q, which job %q depends on: give the fork another name, or its sink another topic", topic, origin.Group)
		}
	}
	_, err := r.storeIdentity(ctx)
	return cmp.Or(err, r.checkOutputs(origin.Outputs))
}

func (r *GroupRunner) checkOutputs(sources []string) error {
	for _, topic := range r.plan.Outputs {
		if slices.Contains(sources, topic) && !r.plan.CutsOver {
			return fatal.Errorf("the job that %q is forked from also writes to topic %q, which would get its output twice: give the sink another topic or, to cut over from that job, pass --same-outputs (topology.CutOver in Go)", r.plan.Name, topic)
		}
	}
	return nil
}

// checkFork is for a member, which may have been given another pipeline than the fork was.
func (r *GroupRunner) checkFork(ctl *control.State) error {
	if ctl.AwaitsFork() {
		return fatal.Errorf("job %q is a fork that has not got its state: run `fork` again, or give it up with `reset`", r.plan.Name)
	}
	return r.checkOutputs(ctl.Identity.Avoid)
}

func (r *GroupRunner) nameInUse(why string) error {
	return fmt.Errorf("the name %q is in use: %s. Its state is untouched. Give the fork another with --name (topology.Fork in Go)", r.plan.Name, why)
}

// claimForFork makes every refusal that it can before it leaves a trace. It
// then marks the name as a fork's, so that no member can start the job empty.
func (r *GroupRunner) claimForFork(ctx context.Context, origin *commit.Origin) (err error) {
	l := &link{job: r.newJob()}
	if l.cluster, err = r.dial(ctx); err != nil {
		return err
	}
	defer l.close()
	ctl := control.New(r.plan.Name)
	if err := r.openControl(ctx, l, visitJob); err == nil {
		ctl = l.log.State()
	} else if !errors.Is(err, errNeverRan) {
		return err
	}
	switch _, hasEpoch := ctl.NewestComplete(); {
	case hasEpoch || ctl.Identity.ID != "" && !ctl.Identity.Fork:
		return r.nameInUse("these brokers have a job of that name, which `reset` would delete")
	case ctl.Identity.Fork && !ctl.AwaitsFork():
		return nil
	}
	if err := r.checkNameIsFree(ctx, l.cluster); err != nil {
		return err
	}
	if l.job.Topics, err = l.cluster.ExpectedTopics(ctx, r.plan.Inputs...); err != nil {
		return err
	}
	l.job.Broker = kafka.Reader{Cluster: l.cluster, Topics: l.job.Topics, Begin: r.config.StartAt.position()}
	if err = r.checkInputs(l.job.Topics); err == nil {
		err = origin.Check(ctx, *l.job)
	}
	if err != nil {
		return fmt.Errorf("epoch %d of job %q cannot be forked, and nothing has changed: %w", origin.Epoch, origin.Group, err)
	}
	if l.log == nil {
		if err := r.openControl(ctx, l, claimJob); err != nil {
			return err
		}
	}
	if ctl.Identity.ID == "" {
		if err := r.checkStoreIsFree(ctx); err != nil {
			return err
		}
	}
	if err := r.createRepartitions(ctx, l.cluster, cmp.Or(origin.Homes(), l.job.Partitions())); err != nil || ctl.Identity.Fork {
		return err
	}
	identity := control.Identity{ID: rand.Text(), Store: r.store.Kind, Fork: true}
	if !r.plan.CutsOver {
		identity.Avoid = slices.Compact(slices.Sorted(slices.Values(origin.Outputs)))
	}
	return l.log.Append(ctx, control.Encode(r.plan.Name, identity))
}

// checkNameIsFree looks for users of the name that the control topic does not know.
func (r *GroupRunner) checkNameIsFree(ctx context.Context, cluster *kafka.Cluster) error {
	members, err := cluster.Members(ctx)
	if err != nil {
		return err
	}
	committed, err := cluster.Committed(ctx)
	if err != nil {
		return err
	}
	if members > 0 || len(committed) > 0 {
		return r.nameInUse("a consumer group of that name has members or offsets")
	}
	own, err := cluster.Topics(ctx, r.plan.Repartitions...)
	if err != nil || len(own) == 0 {
		return err
	}
	ends, err := cluster.List(ctx, kafka.AllOf(own), kafka.End)
	for topic, offsets := range ends {
		for _, end := range offsets {
			if end > 0 {
				return r.nameInUse(fmt.Sprintf("topic %q has had rows, which the fork would count", topic))
			}
		}
	}
	return err
}

// finishFork goes on with a fork that got as far as its restore. That is
// never made twice, since members may have finished it and moved on.
func (r *GroupRunner) finishFork(ctx context.Context, l *link, origin *commit.Origin) (int64, error) {
	ctl, err := r.awaitWithStandIn(l)(ctx, (*control.State).Settled)
	if err != nil {
		return 0, err
	}
	if ctl.Timeline.Origin != origin.String() {
		return 0, r.nameInUse("it was started from " + cmp.Or(ctl.Timeline.Origin, "other state") + ", and can be run")
	}
	if err := r.store.FinishRestores(ctx, ctl); err != nil {
		return 0, err
	}
	return r.takeFirstEpoch(ctx, l)
}

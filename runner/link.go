package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
)

// link is a connection to a job: its topics as they are now, and its control topic read to the end.
type link struct {
	cluster *kafka.Cluster
	log     *kafka.ControlLog
	control protocol.Topic
	job     *commit.Job
}

// intent says what to do about a job that has never run.
type intent bool

const (
	claimJob intent = true  // create its control topic and claim its store
	visitJob intent = false // leave no trace, and return errNeverRan
)

var errNeverRan = errors.New("the job has not run yet on these brokers")

func (r *GroupRunner) dial(ctx context.Context) (*kafka.Cluster, error) {
	if len(r.config.Brokers) == 0 {
		return nil, fatal.Errorf("the job needs brokers: give at least one as HOST:PORT")
	}
	options := append(kafka.Secured(r.config.TLS, r.config.SASL), r.config.KafkaOptions...)
	cluster, err := kafka.Connect(ctx, r.config.Brokers, r.plan.Name, options, r.config.Logger)
	if err != nil {
		return nil, unreachableError{err}
	}
	return cluster, nil
}

// unreachableError says that no broker answered at all.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func (r *GroupRunner) connect(ctx context.Context, why intent) (_ *link, err error) {
	l := &link{job: r.newJob()}
	if l.cluster, err = r.dial(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if l.job.Topics, err = l.cluster.ExpectedTopics(ctx, r.plan.Inputs...); err != nil {
		return nil, err
	}
	if err := r.checkInputs(l.job.Topics); err != nil {
		return nil, err
	}
	if err := r.openControl(ctx, l, why); err != nil {
		return nil, err
	}
	if err := r.checkIdentity(ctx, l, why); err != nil {
		return nil, err
	}
	if err := r.addRepartitions(ctx, l, why); err != nil {
		return nil, err
	}
	l.job.Broker, l.job.Log = l.reader(l.job.Topics, r.config.StartAt), l.log
	return l, nil
}

func (l *link) reader(topics map[string]protocol.Topic, begin Start) kafka.Reader {
	return kafka.Reader{Cluster: l.cluster, Topics: topics, Begin: begin.position()}
}

// addRepartitions finds the job's own topics, and makes any that are missing like the rest, or as a rescale says.
func (r *GroupRunner) addRepartitions(ctx context.Context, l *link, why intent) error {
	own, err := l.cluster.Topics(ctx, r.plan.Repartitions...)
	if err == nil && why == claimJob && len(own) < len(r.plan.Repartitions) {
		err = l.log.Sync(ctx) // a rescale that was decided just now may be why
	}
	if err == nil && why == claimJob {
		err = dropReplaced(ctx, l, own)
	}
	if err == nil && why == claimJob && len(own) < len(r.plan.Repartitions) {
		rescaled := cmp.Or(l.log.State().LastRescale(), &control.Rescale{})
		count := cmp.Or(protocol.Partitions(own), rescaled.Repartitions, l.job.Partitions())
		if err = r.createRepartitions(ctx, l.cluster, count); err == nil {
			own, err = l.cluster.ExpectedTopics(ctx, r.plan.Repartitions...)
		}
	}
	if maps.Copy(l.job.Topics, own); err != nil || why == visitJob {
		return err
	}
	return fatal.Mark(r.plan.CheckPartitionCounts(protocol.Counts(l.job.Topics)))
}

func (r *GroupRunner) createRepartitions(ctx context.Context, cluster *kafka.Cluster, count int32) error {
	// Retention would lose rows in flight. Members delete what they have read.
	forever, policy := "-1", "delete"
	configs := map[string]*string{"retention.ms": &forever, "retention.bytes": &forever, "cleanup.policy": &policy}
	return cluster.EnsureTopics(ctx, count, configs, r.plan.Repartitions...)
}

func (l *link) close() {
	if l.log != nil {
		l.log.Close()
	}
	l.cluster.Close()
}

func (r *GroupRunner) newJob() *commit.Job {
	return &commit.Job{
		Plan: r.plan, Store: r.store, Logger: r.config.Logger, Now: time.Now, InParallel: inParallel,
		EpochInterval: max(0, r.config.BarrierInterval), EpochTimeout: r.config.BarrierTimeout,
		SkipLostInput: r.config.SkipLostInput, FollowsBroker: r.config.FollowBarriers != "", Budget: spill.Of(r.config.StateCache),
	}
}

func (r *GroupRunner) checkInputs(topics map[string]protocol.Topic) error {
	for _, name := range r.plan.Inputs {
		if topics[name].Partitions == 0 {
			return fatal.Errorf("input topic %q does not exist: check its name, create it, or send a file to it with `load`", name)
		}
	}
	return nil
}

func (r *GroupRunner) openControl(ctx context.Context, l *link, why intent) error {
	name := r.plan.ControlTopic()
	topics, err := l.cluster.Topics(ctx, name)
	if err == nil && len(topics) == 0 {
		topics, err = r.createControl(ctx, l.cluster, why)
	}
	if err != nil {
		return err
	}
	// Only partition 0 is ever written.
	l.control = protocol.Topic{ID: topics[name].ID, Partitions: 1}
	read := map[string]protocol.Topic{name: l.control}
	if r.config.FollowBarriers != "" {
		published, err := l.cluster.Topics(ctx, kafka.BarrierTopic)
		if err != nil {
			return err
		}
		if len(published) == 0 {
			return fatal.Errorf("the brokers have no topic %s, so they publish no barriers to follow: run without following them", kafka.BarrierTopic)
		}
		maps.Copy(read, published)
	}
	inputs := l.job.Sources()
	if l.log, err = l.cluster.FollowControl(name, read, func(cut barrier.Cut) bool { return r.follows(cut, inputs) }); err != nil {
		return err
	}
	return l.log.Sync(ctx)
}

func (r *GroupRunner) createControl(ctx context.Context, cluster *kafka.Cluster, why intent) (map[string]protocol.Topic, error) {
	name, compact := r.plan.ControlTopic(), "compact"
	refusal := r.checkStoreIsFree(ctx)
	if refusal == nil && why == visitJob {
		return nil, errNeverRan
	}
	if refusal == nil {
		refusal = cluster.EnsureTopics(ctx, 1, map[string]*string{"cleanup.policy": &compact}, name)
	}
	// A member that started with this one may have made the topic, and the work in the store.
	topics, err := cluster.ExpectedTopics(ctx, name)
	if err == nil && len(topics) == 0 {
		err = cmp.Or(refusal, fmt.Errorf("topic %q was created and is gone again", name))
	}
	return topics, err
}

func (r *GroupRunner) follows(cut barrier.Cut, inputs map[string]protocol.Topic) bool {
	if cut.Group != r.config.FollowBarriers {
		return false
	}
	err := checkCovers(cut.Offsets, inputs)
	if err != nil {
		r.config.Logger.Warn("skipping a broker's cut", zap.Int64("epoch", cut.Epoch), zap.Error(err))
	}
	return err == nil
}

// eachPartition visits partitions, some at a time, and returns the first error.
func eachPartition(ctx context.Context, count int32, atOnce int, visit func(context.Context, int32) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for partition := range count {
		group.Go(func() error { return visit(ctx, partition) })
	}
	return group.Wait()
}

func inParallel(n int, do func(int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

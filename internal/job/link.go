package job

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/job/mend"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// Link is a connection to a job: its topics as they are now, and its control topic read to the end.
type Link struct {
	Cluster *kafka.Cluster
	Log     *kafka.ControlLog
	Job     *commit.Job

	controlTopic protocol.Topic
}

// Intent says what to do about a job that has never run.
type Intent bool

// The intents.
const (
	Claim Intent = true  // create its control topic and claim its store
	Visit Intent = false // leave no trace, and return ErrNeverRan
)

// ErrNeverRan is the answer to a visit.
var ErrNeverRan = errors.New("the job has not run yet on these brokers")

// Dial returns a link that has only reached the brokers, and knows no topic yet.
func (r *Runner) Dial(ctx context.Context) (*Link, error) {
	if len(r.Brokers) == 0 {
		return nil, fatal.Errorf("the job needs brokers: give at least one as HOST:PORT")
	}
	cluster, err := kafka.Connect(ctx, r.Brokers, r.Plan.Name, r.KafkaOptions, r.Logger)
	if err != nil {
		return nil, unreachableError{err}
	}
	return &Link{Cluster: cluster, Job: &commit.Job{
		Plan: r.Plan, Store: r.Store, Logger: r.Logger, Secrecy: r.Secrecy, Now: time.Now, InParallel: inParallel,
		EpochInterval: max(0, r.BarrierInterval), EpochTimeout: r.BarrierTimeout,
		SkipLostInput: r.SkipLostInput, FollowsBroker: r.FollowBarriers != "", Budget: r.Budget,
		Outputs: r.Mender(cluster),
	}}, nil
}

// unreachableError says that no broker answered at all.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// Connect returns a whole link, to a job whose store and brokers belong together.
func (r *Runner) Connect(ctx context.Context, why Intent) (*Link, error) {
	l, err := r.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return r.complete(ctx, l, why)
}

// ConnectPatiently is Connect for a command that should outlast a broker that is down.
// Some broker must answer at first, since that is how a wrong address shows.
func (r *Runner) ConnectPatiently(ctx context.Context, why Intent) (*Link, error) {
	l, err := r.Dial(ctx)
	if err != nil {
		return nil, err
	}
	l.Cluster.WaitOutOutages()
	return r.complete(ctx, l, why)
}

// complete makes a dialled link whole, or closes it.
func (r *Runner) complete(ctx context.Context, l *Link, why Intent) (_ *Link, err error) {
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if l.Job.Topics, err = l.Cluster.ExpectedTopics(ctx, r.Plan.Inputs...); err != nil {
		return nil, err
	}
	if err := r.CheckInputs(l.Job.Topics); err != nil {
		return nil, err
	}
	if err := r.OpenControl(ctx, l, why); err != nil {
		return nil, err
	}
	if err := r.checkIdentity(ctx, l, why); err != nil {
		return nil, err
	}
	if err := r.addRepartitions(ctx, l, why); err != nil {
		return nil, err
	}
	l.Job.Broker, l.Job.Log = r.Reader(l, l.Job.Topics), l.Log
	return l, nil
}

// Reader answers an owner's questions about the topics.
func (r *Runner) Reader(l *Link, topics map[string]protocol.Topic) kafka.Reader {
	return kafka.Reader{Cluster: l.Cluster, Topics: topics, StartAt: r.StartAt}
}

// List returns the offsets of the topics at each position, which it asks for in order.
func (l *Link) List(ctx context.Context, topics map[string]protocol.Topic, positions ...kafka.Position) (map[kafka.Position]barrier.Offsets, error) {
	listed := map[kafka.Position]barrier.Offsets{}
	for _, position := range positions {
		var err error
		if listed[position], err = l.Cluster.List(ctx, kafka.AllOf(topics), position); err != nil {
			return nil, err
		}
	}
	return listed, nil
}

// Close ends the connection.
func (l *Link) Close() {
	if l.Log != nil {
		l.Log.Close()
	}
	l.Cluster.Close()
}

// EachPartition visits partitions, some at a time, and returns the first error.
func EachPartition(ctx context.Context, count int32, atOnce int, visit func(context.Context, int32) error) error {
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

// Mender reads and mends the job's output.
func (r *Runner) Mender(cluster *kafka.Cluster) mend.Mender {
	return mend.Mender{Plan: r.Plan, Store: r.Store, Cluster: cluster}
}

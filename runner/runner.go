// Package runner runs a topology as a member of a Kafka consumer group, exactly
// once, and takes and restores its epochs.
//
// Start the same job in as many processes as you like, with one store between
// them. Kafka shares the partitions out, and each partition's state follows it.
package runner

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/job/backstage"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/topology"
)

// GroupRunner is a handle on a job. [GroupRunner.Run] makes it a member of the
// job's group; its other methods act on the whole group, running or stopped,
// from any process. It is safe for concurrent use.
type GroupRunner struct {
	backstageHandle
	plan   *dataflow.Plan
	config Config
	store  commit.Store

	running atomic.Bool
	session atomic.Pointer[session]
	meter   meter.Meter
	// segments holds copies only while the runner is a member.
	segments segstore.Cache
}

// session is a member's present one, and its link.
type session struct {
	*member.Session
	link  *link
	shown backstage.Running
}

// NewGroupRunner checks the config. It connects to nothing.
func NewGroupRunner(job *topology.Topology, config Config) (*GroupRunner, error) {
	if job == nil || dataflow.PlanOf(job) == nil {
		return nil, errors.New("the runner needs a topology: make one with topology.Builder or topology.ReadPipeline")
	}
	plan := dataflow.PlanOf(job)
	config, err := config.settled(plan)
	if err != nil {
		return nil, err
	}
	r := &GroupRunner{plan: plan, config: config, store: commit.StoreOf(config.Store)}
	r.store.Engine = r.store.Engine.WithCache(&r.segments)
	r.backstageHandle = backstage.NewHandle(inside{r})
	return r, nil
}

// Run joins the group and processes its share of the partitions. When ctx ends
// it commits, saves [statestore.LiveEpoch], leaves, and returns nil. With large state
// and other members, it first runs on for up to 20 s while they load that state.
//
// It saves LiveEpoch when a partition is revoked, saves each epoch at its cut,
// and loads on assignment. Once started it rides out passing faults, and
// returns an error only for what needs a person.
func (r *GroupRunner) Run(ctx context.Context) error { return r.run(ctx, "") }

func (r *GroupRunner) run(ctx context.Context, url string) error {
	if r.running.Swap(true) {
		return errors.New("this runner is already running: make another GroupRunner for another member")
	}
	defer r.running.Store(false)
	r.cacheSegments()
	defer r.segments.Stop()
	return r.serve(ctx, &role{notified: notStarted, url: url})
}

// role is what a member keeps from one session to the next.
type role struct {
	// standIn is a member that reads no input, and only serves a cut or a restore.
	standIn bool
	// ends is where StopAtEnd stops.
	ends     barrier.Offsets
	notified int64
	joined   bool
	// url is where the member answers queries, if it does.
	url string

	// refusal is what ended the last session, if a topic did, and assumed are the limits that such refusals have shown.
	refusal *kafka.Refusal
	assumed map[string]record.Limits

	transactionalID string
	// instance is zero unless the membership is static.
	instance kafka.Instance
}

// serve runs one session after another. A session ends when memory can no
// longer be trusted; the next starts again from what is committed.
func (r *GroupRunner) serve(ctx context.Context, role *role) error {
	r.identify(role)
	var backoff retry.Backoff
	for started := time.Now(); ; {
		committed, err := r.runSession(ctx, role)
		switch {
		case err == nil || ctx.Err() != nil && !fatal.Is(err):
			return nil
		case fatal.Is(err) || !role.joined && (isMisconfigured(err) || time.Since(started) > startPatience):
			return err
		case committed:
			backoff.Reset()
		}
		if refusal, ok := errors.AsType[*kafka.Refusal](err); ok {
			role.refusal = refusal
		}
		delay := backoff.Next()
		r.meter.Change(func(f *meter.Figures) { f.Restarts++ })
		r.config.Logger.Warn("starting again from the last commit", zap.Duration("in", delay), zap.Error(err))
		if retry.Sleep(ctx, delay) != nil {
			return nil
		}
	}
}

// workStep is short, since a commit waits for a step several times.
const workStep = 25 * time.Millisecond

// startPatience is how long a member that has never joined waits out faults,
// such as one broker being down, before it takes them for a wrong setting.
const startPatience = 2 * time.Minute

// isMisconfigured picks the errors that, at the start, most likely mean a wrong address or path.
func isMisconfigured(err error) bool {
	return errors.As(err, &unreachableError{}) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS)
}

func (r *GroupRunner) runSession(ctx context.Context, role *role) (committed bool, err error) {
	if err := r.fence(ctx, role); err != nil {
		return false, err
	}
	link, err := r.connect(ctx, claimJob)
	if err != nil {
		return false, err
	}
	defer link.close()
	if err := r.prepare(ctx, link, role); err != nil {
		return false, err
	}
	link.job.Queried, link.job.Meter, link.job.Step = role.url != "", &r.meter, workStep
	session, err := member.Start(ctx, member.Config{
		Job: link.job, Cluster: link.cluster, Log: link.log, StandIn: role.standIn, Control: link.control,
		TransactionalID: role.transactionalID, InstanceID: role.instance.ID, URL: role.url,
		Warms: r.store.Kind == commit.Segments && !role.standIn && !r.config.StopAtEnd, Standbys: r.config.Standbys,
		CommitInterval: r.config.CommitInterval, SessionTimeout: r.config.SessionTimeout,
	})
	if err != nil {
		return false, err
	}
	if role.joined = true; role.standIn {
		err = session.Run(ctx)
	} else {
		r.session.Store(newSession(session, link))
		defer r.session.Store(nil)
		err = r.accompany(ctx, link, role, session)
	}
	return session.HasCommitted(), err
}

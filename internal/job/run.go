package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
)

// Run is a member until ctx ends. The URL is where it answers queries, or empty.
func (r *Runner) Run(ctx context.Context, url string) error {
	if err := r.checkTakesEpochs(); err != nil {
		return err
	}
	if r.running.Swap(true) {
		return errors.New("this runner is already running: make another GroupRunner for another member")
	}
	defer r.running.Store(false)
	r.cacheSegments()
	defer r.segments.Stop()
	return r.serve(ctx, &role{notified: notStarted, url: url})
}

// checkTakesEpochs refuses a job whose sink would wait for ever.
func (r *Runner) checkTakesEpochs() error {
	sink := r.Plan.HoldsForEpochs()
	if sink == "" || r.Store.Traits().KeepsEpochs && (r.BarrierInterval > 0 || r.StopAtEnd || r.FollowBarriers != "") {
		return nil
	}
	return fmt.Errorf("node %q has emit: epochs, and the job takes no epochs, so it would send nothing: "+
		"give the job a store and a positive --barrier-interval (BarrierInterval in Go), or remove emit", sink)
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
func (r *Runner) serve(ctx context.Context, role *role) error {
	r.identify(role)
	var backoff retry.Backoff
	for started := time.Now(); ; {
		committed, err := r.runSession(ctx, role)
		switch {
		case err == nil || ctx.Err() != nil && !fatal.Is(err):
			return nil
		case fatal.Is(err) || !role.joined && (!role.standIn && isMisconfigured(err) || time.Since(started) > startPatience):
			return r.Shown(err)
		case committed:
			backoff.Reset()
		}
		if refusal, ok := errors.AsType[*kafka.Refusal](err); ok {
			role.refusal = refusal
		}
		delay := backoff.Next()
		r.Meter.Change(func(f *meter.Figures) { f.Restarts++ })
		r.Meter.Fail(err)
		r.Logger.Warn("starting again from the last commit", zap.Duration("in", delay), zap.Error(err))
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
// A stand-in's command has already reached both.
func isMisconfigured(err error) bool {
	return errors.As(err, &unreachableError{}) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS)
}

func (r *Runner) runSession(ctx context.Context, role *role) (committed bool, err error) {
	if err := r.fence(ctx, role); err != nil {
		return false, err
	}
	l, err := r.Connect(ctx, Claim)
	if err != nil {
		return false, err
	}
	defer l.Close()
	if err := r.prepare(ctx, l, role); err != nil {
		return false, err
	}
	l.Job.Queried, l.Job.Step = role.url != "", workStep
	l.Job.Count, l.Job.Retrying = r.Meter.Count, r.Meter.Fail
	session, err := member.Start(ctx, member.Config{
		Job: l.Job, Cluster: l.Cluster, Log: l.Log, Control: l.controlTopic, Meter: &r.Meter,
		TransactionalID: role.transactionalID, InstanceID: role.instance.ID, URL: role.url, Profile: r.profile(),
		Warms: r.Store.Traits().KeepsCommits && !role.standIn && !r.StopAtEnd, Standbys: r.Standbys,
		CommitInterval: r.CommitInterval, SessionTimeout: r.SessionTimeout, KeepAlive: r.KeepAlive,
	})
	if err != nil {
		return false, err
	}
	role.joined = true
	if role.standIn {
		err = session.Run(ctx)
	} else {
		r.session.Store(session)
		defer r.session.Store(nil)
		err = r.runWatched(ctx, l, role, session)
	}
	return session.HasCommitted(), err
}

const defaultSegmentCacheMiB = 1024

func (r *Runner) cacheSegments() {
	if !r.Store.Engine().IsRemote() || r.SegmentCacheMiB < 0 {
		return
	}
	limit := int64(cmp.Or(r.SegmentCacheMiB, defaultSegmentCacheMiB)) << 20
	r.segments.Start(r.Budget.SpoolDir(), limit, func(cause error) {
		r.Logger.Warn("segments are no longer cached, since the local disk failed", zap.Error(cause))
	})
}

// identify names a member for as long as it serves. A stand-in is never static:
// it would take the place of the member whose config it shares.
func (r *Runner) identify(role *role) {
	run := rand.Text()
	role.transactionalID = r.Plan.Name + "-" + run
	if !role.standIn && r.InstanceID != "" {
		role.instance = kafka.Instance{ID: r.InstanceID, Run: run}
		// No job's name has a colon, so two jobs cannot arrive at one id.
		role.transactionalID = r.Plan.Name + "-instance:" + r.InstanceID
	}
}

// fence ends whatever transaction the last session, or the instance's last
// process, left open. Every reader of the offsets or the control topic would
// otherwise wait it out.
func (r *Runner) fence(ctx context.Context, role *role) error {
	static := role.instance.ID != ""
	if !role.joined && !static {
		return nil
	}
	l, err := r.Dial(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	if role.joined && static {
		if err := l.Cluster.CheckNotReplaced(ctx, role.instance); err != nil {
			return err
		}
	}
	transactor, err := l.Cluster.NewTransactor(ctx, kafka.TransactorConfig{ID: role.transactionalID, Timeout: r.SessionTimeout})
	if err == nil {
		transactor.Close()
	}
	return err
}

// RunTo is a member until the job has read up to some offsets, and takes an epoch there.
func (r *Runner) RunTo(ctx context.Context, ends barrier.Offsets) error {
	bounded := &Runner{Config: r.Config, Store: r.Store}
	bounded.StopAtEnd, bounded.Drain = true, false
	return cmp.Or(bounded.serve(ctx, &role{notified: notStarted, ends: ends}), ctx.Err())
}

package runner

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/job/backstage"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
)

type backstageHandle = backstage.Handle

// inside implements backstage.Runner.
type inside struct{ *GroupRunner }

func (r inside) Plan() *dataflow.Plan                        { return r.plan }
func (r inside) Logger() *zap.Logger                         { return r.config.Logger }
func (r inside) Figures() meter.Figures                      { return r.meter.Figures() }
func (r inside) RunAt(ctx context.Context, url string) error { return r.run(ctx, url) }

func newSession(s *member.Session, l *link) *session {
	return &session{s, l, backstage.Running{
		Counts: protocol.Counts(l.job.Topics), Timeline: func() int64 { return l.log.State().Timeline.Number }, View: s.View, Routes: l.cluster.Routes,
	}}
}

func (r inside) Running() *backstage.Running {
	if s := r.session.Load(); s != nil {
		return &s.shown
	}
	return nil
}

// Import is a restore, so it is all or nothing, and members finish one that is interrupted.
func (r inside) Import(ctx context.Context, build func(*commit.Job) ([]commit.Whole, error)) (int64, error) {
	l, err := r.connect(ctx, claimJob)
	if err != nil {
		return 0, err
	}
	defer l.close()
	committed, err := l.cluster.Committed(ctx)
	if err != nil {
		return 0, err
	}
	if ctl := l.log.State(); len(committed) > 0 || ctl.HasWork() || ctl.RestoreRequested() {
		return 0, fmt.Errorf("job %q has run before, and an import starts a new one: give the pipeline a new name and an empty store, or `reset` it", r.plan.Name)
	}
	state, err := build(l.job)
	if err != nil {
		return 0, err
	}
	restore, lease, err := l.job.Stage(ctx, control.NoEpoch, state)
	if err != nil {
		return 0, fmt.Errorf("the state cannot be imported: %w", err)
	}
	defer lease.Close()
	return r.startFrom(ctx, l, restore)
}

// startFrom restores a new job to a staged state, and takes its first epoch.
func (r *GroupRunner) startFrom(ctx context.Context, l *link, restore *control.Restore) (int64, error) {
	if _, err := r.requestRestore(ctx, l, restore, Epoch{}); err != nil {
		return 0, err
	}
	return r.takeFirstEpoch(ctx, l)
}

func (r *GroupRunner) takeFirstEpoch(ctx context.Context, l *link) (int64, error) {
	first, err := r.cut(ctx, l, control.Request{}, r.awaitWithStandIn(l))
	if err != nil {
		return 0, fmt.Errorf("the job has its state, but taking its first epoch failed: %w", err)
	}
	return first.Epoch, nil
}

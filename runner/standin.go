package runner

import (
	"context"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// awaiter waits for a view of the control topic that satisfies done.
type awaiter func(ctx context.Context, done func(*control.State) bool) (*control.State, error)

// awaitWithStandIn waits, and joins the group as a member that reads no input
// as soon as the group has no other to do the work.
func (r *GroupRunner) awaitWithStandIn(l *link) awaiter {
	return func(ctx context.Context, done func(*control.State) bool) (*control.State, error) {
		ctx, stop := context.WithCancelCause(ctx)
		left := make(chan struct{})
		go func() {
			defer close(left)
			stop(r.standIn(ctx, l.cluster))
		}()
		ctl, err := l.log.Await(ctx, done)
		stop(nil)
		<-left
		return ctl, err
	}
}

func (r *GroupRunner) standIn(ctx context.Context, cluster *kafka.Cluster) error {
	for {
		members, err := cluster.Members(ctx)
		if fatal.Is(err) {
			return err
		}
		if err == nil && members == 0 {
			r.config.Logger.Info("no member is running, so joining as one that reads no input")
			return r.serve(ctx, &role{standIn: true})
		}
		if err := retry.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

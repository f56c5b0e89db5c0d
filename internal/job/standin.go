package job

import (
	"context"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Await waits for a control state that satisfies done. It joins the group as a member
// that reads no input as soon as the group has no other to do the work.
func (r *Runner) Await(ctx context.Context, l *Link, done func(*control.State) bool) (*control.State, error) {
	ctx, stop := context.WithCancelCause(ctx)
	left := make(chan struct{})
	go func() {
		defer close(left)
		stop(r.standIn(ctx, l.Cluster))
	}()
	ctl, err := l.Log.Await(ctx, done)
	stop(nil)
	<-left
	return ctl, err
}

func (r *Runner) standIn(ctx context.Context, cluster *kafka.Cluster) error {
	for {
		members, err := cluster.Members(ctx)
		if fatal.Is(err) {
			return err
		}
		if err == nil && members == 0 {
			r.Logger.Info("no member is running, so joining as one that reads no input")
			return r.serve(ctx, &role{standIn: true})
		}
		if err := retry.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

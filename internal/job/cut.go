package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Cut takes an epoch at the target or, if that is nil, wherever each partition stands.
func (r *Runner) Cut(ctx context.Context, target barrier.Offsets) (control.Verdict, error) {
	if err := r.RequireEpochs(); err != nil {
		return control.Verdict{}, err
	}
	if r.FollowBarriers != "" {
		return control.Verdict{}, errors.New("the job follows a broker's barriers: ask the broker for a cut")
	}
	l, err := r.ConnectPatiently(ctx, Claim)
	if err != nil {
		return control.Verdict{}, err
	}
	defer l.Close()
	if target == nil {
		return r.CutNow(ctx, l)
	}
	if err := checkCovers(target, l.Job.Sources()); err != nil {
		return control.Verdict{}, err
	}
	return r.cut(ctx, l, control.Request{Target: target}, l.Log.Await)
}

// RequireEpochs refuses a job whose store keeps none.
func (r *Runner) RequireEpochs() error {
	if !r.Store.Traits().KeepsEpochs {
		return errors.New("a job without a store has no epochs: give it one")
	}
	return nil
}

func checkCovers(offsets barrier.Offsets, inputs map[string]protocol.Topic) error {
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		for partition := range inputs[name].Partitions {
			if offset, ok := offsets[name][partition]; !ok || offset < 0 {
				return fmt.Errorf("the cut has no offset for topic %q, partition %d: it needs one for every input partition", name, partition)
			}
		}
	}
	return nil
}

var errSplitKey = errors.New("two partitions hold one key, against the promise of partitioned_by or copartitioned")

// CutNow takes an epoch wherever each partition stands, with a stand-in if no member is running.
func (r *Runner) CutNow(ctx context.Context, l *Link) (control.Verdict, error) {
	return r.cut(ctx, l, control.Request{}, func(ctx context.Context, done func(*control.State) bool) (*control.State, error) {
		return r.Await(ctx, l, done)
	})
}

// awaiter waits for a control state that satisfies done.
type awaiter func(ctx context.Context, done func(*control.State) bool) (*control.State, error)

func (r *Runner) cut(ctx context.Context, l *Link, request control.Request, await awaiter) (control.Verdict, error) {
	request.ID = rand.Text()
	if err := l.Log.Append(ctx, control.Encode(r.Plan.Name, request)); err != nil {
		return control.Verdict{}, err
	}
	var verdict control.Verdict
	_, err := await(ctx, func(ctl *control.State) (decided bool) {
		if epoch, numbered := ctl.Answer(request.ID); numbered {
			verdict, decided = ctl.Verdict(epoch)
		}
		return decided
	})
	if err != nil {
		// A declared cut that nobody waits for would still stop the job at its offsets.
		withdraw, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = l.Log.Append(withdraw, control.Tombstone(r.Plan.Name, request))
		return control.Verdict{}, err
	}
	if verdict.SplitsKey {
		return verdict, fmt.Errorf("epoch %d is partial: %w; `run` names it, and the way out", verdict.Epoch, errSplitKey)
	}
	if !verdict.Complete && len(verdict.Missing) == 0 {
		return verdict, fmt.Errorf("epoch %d is partial: some partition did not save it, or the store has lost files. Take another", verdict.Epoch)
	}
	if !verdict.Complete {
		return verdict, fmt.Errorf("epoch %d is partial: partitions %v were past the cut, did not reach it in time, or were being restored. Take another",
			verdict.Epoch, verdict.Missing[:min(len(verdict.Missing), 8)])
	}
	return verdict, r.Store.MarkComplete(ctx, verdict)
}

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

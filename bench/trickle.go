package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
)

const trickleStep = 10 * time.Millisecond

// trickle is a member under steady input.
type trickle struct {
	task
	// stepBids come in each step, and are enough for every partition to get some.
	stepBids int
	fail     context.CancelCauseFunc
	first    *watched
	sent     atomic.Int64
}

// run sends a bid for every key, calls during while more keep coming, and verifies the output.
func (r *trickle) run(ctx context.Context, o options, keys int, during func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return err
	}
	defer stop()
	r.Brokers, r.Job = h.brokers, newName()
	r.Input = input{Topic: r.Job + "-bids", Records: math.MaxInt, Keys: keys, EveryKey: true}
	if r.StateDir, err = os.MkdirTemp("", "varve-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.StateDir), h.deleteTopics(ctx, r.Job)) }()
	if err := h.createTopic(ctx, r.Input.Topic); err != nil {
		return err
	}
	if err := r.feed(ctx, h, during); err != nil {
		return err
	}
	if r.Shape.Size > 0 { // its last windows are still open
		if err := runJob(ctx, r.task); err != nil {
			return err
		}
	}
	r.Input.Records = int(r.sent.Load())
	_, err = verify(ctx, r.task)
	return err
}

func (r *trickle) feed(ctx context.Context, h *harness, during func(context.Context) error) (err error) {
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	next, stop := iter.Pull(r.Input.bids())
	defer stop()
	send := func(count int) error {
		defer r.sent.Add(int64(count))
		return produce(ctx, h.client, r.Input.Topic, take(next, count))
	}
	if err := send(r.Input.Keys); err != nil {
		return err
	}
	if r.first, err = startWatched(ctx, r.task, r.fail); err != nil {
		return err
	}
	defer func() { r.first.stop() }()
	finished := make(chan error, 1)
	go func() { finished <- during(ctx) }()
	steps := time.NewTicker(trickleStep)
	defer steps.Stop()
	for {
		select {
		case <-steps.C:
			if err := send(r.stepBids); err != nil {
				r.fail(err)
			}
		case err := <-finished:
			return errors.Join(err, r.catchUp(ctx))
		}
	}
}

// catchUp waits until the first member has every partition, and has committed all that was sent before the call.
func (r *trickle) catchUp(ctx context.Context) error {
	sent := r.sent.Load()
	return await(ctx, func() bool {
		committed, total := r.first.activity().committed, int64(0)
		for _, offset := range committed {
			total += offset
		}
		return total >= sent && !slices.Contains(committed[:], 0)
	})
}

func await(ctx context.Context, condition func() bool) error {
	for !condition() {
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

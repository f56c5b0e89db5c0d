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

	"github.com/varve-stream/varve/internal/kafka"
)

const (
	// The trickle gives every partition some bids in each step.
	trickleStep = 10 * time.Millisecond
	trickleBids = 10 * partitions
)

// probeHandover measures what a planned handover costs the partitions that move, and those that stay.
func probeHandover(ctx context.Context, o options, r *report) error {
	got, err := measureHandovers(ctx, o, 1_000_000, 3*time.Second)
	if err != nil {
		return err
	}
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	r.Figures = append(r.Figures,
		figure{"staying-quiet", ms(got.quiet.processing), "ms at most between batches, with no handover"},
		figure{"staying-during", ms(got.during.processing), "ms at most between batches, in a handover"},
		figure{"commits-quiet", ms(got.quiet.commits), "ms at most between commits, with no handover"},
		figure{"commits-during", ms(got.during.commits), "ms at most between commits, in a handover"})
	r.addVerdict("handover-moving", target{Unit: "s without processing, at 1M keys a partition", Limit: 2, Exclusive: true}, got.pause.Seconds())
	// A partition that waited for any step of a rebalance would lose a heartbeat's 250 ms or more.
	r.addVerdict("handover-staying", target{Unit: "ms added to the longest gap between batches", Limit: 100, Exclusive: true},
		ms(max(0, got.during.processing-got.quiet.processing)))
	return nil
}

// gaps are the longest waits of the partitions that stay.
type gaps struct{ processing, commits time.Duration }

func (g *gaps) widen(a activity, partition int, from, to time.Time) {
	g.processing = max(g.processing, longestGap(a.batches[partition], from, to))
	g.commits = max(g.commits, longestGap(a.commits[partition], from, to))
}

// handovers holds the worst figures of all the runs.
type handovers struct {
	// pause runs from the old owner's last batch of a partition to the new owner's first.
	pause         time.Duration
	quiet, during gaps
}

// handoverRun is a member under a trickle of input, which another joins and leaves.
type handoverRun struct {
	task
	period time.Duration
	fail   context.CancelCauseFunc
	first  *watched
	sent   atomic.Int64
	worst  handovers
}

// measureHandovers compares the period that starts with each join to the one before it, and verifies the totals.
func measureHandovers(ctx context.Context, o options, keysEach int, period time.Duration) (_ handovers, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return handovers{}, err
	}
	defer stop()
	run := handoverRun{task: task{Brokers: h.brokers, Job: newName()}, period: period}
	run.Input = input{Topic: run.Job + "-bids", Records: math.MaxInt, Keys: keysEach * partitions, EveryKey: true}
	if run.StateDir, err = os.MkdirTemp("", "varve-bench-"); err != nil {
		return handovers{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(run.StateDir), h.deleteTopics(ctx, run.Job)) }()
	if err := h.createTopic(ctx, run.Input.Topic); err != nil {
		return handovers{}, err
	}
	if err := run.underTrickle(ctx, h); err != nil {
		return handovers{}, err
	}
	run.Input.Records = int(run.sent.Load())
	return run.worst, verifyTotals(ctx, run.task)
}

func (r *handoverRun) underTrickle(ctx context.Context, h *harness) (err error) {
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
	defer r.first.stop()
	finished := make(chan error, 1)
	go func() {
		var err error
		for run := 0; run < h.runs && err == nil; run++ {
			err = r.handOverOnce(ctx)
		}
		finished <- err
	}()
	steps := time.NewTicker(trickleStep)
	defer steps.Stop()
	for {
		select {
		case <-steps.C:
			if err := send(trickleBids); err != nil {
				r.fail(err)
			}
		case err := <-finished:
			return errors.Join(err, r.catchUp(ctx))
		}
	}
}

// catchUp waits until the first member has every partition, and has committed all that was sent before the call.
func (r *handoverRun) catchUp(ctx context.Context) error {
	sent := r.sent.Load()
	return await(ctx, func() bool {
		committed, total := r.first.activity().committed, int64(0)
		for _, offset := range committed {
			total += offset
		}
		return total >= sent && !slices.Contains(committed[:], 0)
	})
}

func (r *handoverRun) handOverOnce(ctx context.Context) error {
	// The first period lets merges end, which would otherwise flatter the comparison with the second.
	if err := errors.Join(r.catchUp(ctx), kafka.Sleep(ctx, 2*r.period)); err != nil {
		return err
	}
	joined := time.Now()
	second, err := startWatched(ctx, r.task, r.fail)
	if err != nil {
		return err
	}
	defer second.stop()
	if err := await(ctx, func() bool {
		taken, moved := second.activity(), 0
		for partition := range partitions {
			// The first change of offset is the load, and the next is a commit.
			if len(taken.commits[partition]) > 1 {
				moved++
			}
		}
		return moved == partitions/2 && time.Since(joined) >= r.period
	}); err != nil {
		return err
	}
	ended := time.Now()
	old, taken := r.first.activity(), second.activity()
	for partition, batches := range old.batches {
		if moved := taken.batches[partition]; len(moved) > 0 {
			r.worst.pause = max(r.worst.pause, moved[0].Sub(batches[len(batches)-1]))
		} else {
			r.worst.quiet.widen(old, partition, joined.Add(-r.period), joined)
			r.worst.during.widen(old, partition, joined, ended)
		}
	}
	return nil
}

func await(ctx context.Context, condition func() bool) error {
	for !condition() {
		if err := kafka.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
)

// probeEpochPause measures how long an epoch keeps a two-stage job from its input.
func probeEpochPause(ctx context.Context, o options, r *report) error {
	const epochs = 6
	got, err := measureEpochs(ctx, o, epochs, time.Second)
	if err != nil {
		return err
	}
	r.Figures = append(r.Figures,
		figure{"epoch-load", got.bidsPerSecond / 1000, "thousand bids a second"},
		figure{"epoch-quiet", ms(got.quiet), "ms at most between batches, with no epoch"},
		figure{"epoch-length", ms(got.longest), "ms at most until an epoch is complete"})
	r.addVerdict("epoch-pause", target{Unit: fmt.Sprintf("ms at most between batches, around %d epochs", epochs), Limit: 500, Exclusive: true}, ms(got.pause))
	return nil
}

// epochCosts holds the worst figures of all the epochs.
type epochCosts struct {
	// pause and quiet are the longest gaps between a partition's source batches, with an epoch and without.
	pause, quiet time.Duration
	// longest runs from asking for an epoch to its completion.
	longest time.Duration
	// bidsPerSecond is the load that was reached, since a slow machine skips steps.
	bidsPerSecond float64
}

// measureEpochs compares each epoch, and half a period after it, to the period before it, and verifies the windows.
func measureEpochs(ctx context.Context, o options, epochs int, period time.Duration) (worst epochCosts, err error) {
	r := trickle{task: task{Shape: twoStages}, stepBids: 50 * partitions}
	err = r.run(ctx, o, 10_000, func(ctx context.Context) error {
		start, sent := time.Now(), r.sent.Load()
		for range epochs {
			if err := errors.Join(r.catchUp(ctx), retry.Sleep(ctx, period)); err != nil {
				return err
			}
			asked := time.Now()
			if _, err := r.first.member.Cut(ctx); err != nil {
				return err
			}
			worst.longest = max(worst.longest, time.Since(asked))
			// Catching up ends any gap that the epoch began.
			if err := errors.Join(retry.Sleep(ctx, period/2), r.catchUp(ctx)); err != nil {
				return err
			}
			ended := time.Now()
			for _, batches := range r.first.activity().batches {
				worst.quiet = max(worst.quiet, longestGap(batches, asked.Add(-period), asked))
				worst.pause = max(worst.pause, longestGap(batches, asked, ended))
			}
		}
		worst.bidsPerSecond = float64(r.sent.Load()-sent) / time.Since(start).Seconds()
		return nil
	})
	return worst, err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/bench/internal/rig"
)

const (
	// The load repeats after this many ticks. Each has a probe of its own, whose count tells the round.
	ticksInRound = 100
	// The first period lets the job settle, and each later one is a run.
	ticksInPeriod = 600
)

// measureLatency feeds each engine at half of its own rate, and times probes from sending to committed output.
func measureLatency(ctx context.Context, h *harness) error {
	var all []latencyResult
	t, err := h.prepare(ctx, fewKeys.as(hasty))
	if err != nil {
		return err
	}
	for _, engine := range h.enginesWithState() {
		result, err := h.latency(ctx, t, t.setup(engine, cmp.Or(h.results.find(t.name).cheapest(engine).State, heap), bothCores))
		if err != nil {
			return fmt.Errorf("%s: %w", engine, err)
		}
		fmt.Fprintf(h.progress, "latency, %s: p99 of %v ms at %.0f records a second\n", engine, result.P99Millis, result.PerSecond)
		all = append(all, result)
	}
	h.results.Latency = all
	return nil
}

func (h *harness) latency(ctx context.Context, t trial, how setup) (result latencyResult, err error) {
	s, err := h.open(how)
	if err != nil {
		return result, err
	}
	in, err := h.load(ctx, h.newName(passing), t.workload, 0)
	job, jobErr := h.newJob(ctx)
	defer func() { s.close(); err = errors.Join(err, h.deleteTopics(ctx, in.name), h.deleteTopics(ctx, job)) }()
	if err := errors.Join(err, jobErr); err != nil {
		return result, err
	}
	// These runs give the full rate, and settle a JVM.
	full, err := h.repeat(ctx, s, t, setupResult{})
	if err == nil && !onJVM(how.engine) {
		err = h.restart(ctx, s)
	}
	if err != nil {
		return result, err
	}
	perTick, period := max(1, int(full.PerSecond.median()/2*rig.Tick.Seconds())), max(ticksInRound, h.scaled(ticksInPeriod))
	var load rig.Load
	for events := range slices.Chunk(slices.Collect(t.from.events(perTick*ticksInRound)), perTick) {
		if err := load.Add(in.asRecords(slices.Values(append(events, probe(int64(len(load))))))); err != nil {
			return result, err
		}
	}
	sentAt, seenAt, err := h.follow(ctx, s, job, in, load, (1+h.runs)*period)
	if err != nil {
		return result, err
	}
	last := len(sentAt) - 1
	result = latencyResult{Engine: how.engine, CommitMillis: how.commitEvery.Milliseconds(), PerSecond: math.Round(float64(perTick*last) / sentAt[last].Sub(sentAt[0]).Seconds())}
	for from := period; from < last; from += period {
		var millis []float64
		for i := from; i < from+period; i++ {
			millis = append(millis, float64(seenAt[i].Sub(sentAt[i]).Milliseconds()))
		}
		slices.Sort(millis)
		result.P50Millis, result.P99Millis = append(result.P50Millis, millis[period/2]), append(result.P99Millis, millis[period*99/100])
	}
	return result, nil
}

// follow runs a job under a load, and gives the times at which each tick was sent and its probe was seen.
func (h *harness) follow(ctx context.Context, s *session, job string, in input, load rig.Load, ticks int) (sentAt, seenAt []time.Time, err error) {
	debug.FreeOSMemory() // or this process would collect while it times probes
	group, ctx := errgroup.WithContext(ctx)
	until, err := h.watch(ctx, job)
	if err = errors.Join(err, s.order(ctx, "follow", totals, job, in.name), s.await(ctx, "started")); err != nil {
		return nil, nil, err
	}
	seenAt = make([]time.Time, ticks)
	group.Go(func() error {
		left := ticks
		return until(func(number, bids int64) bool {
			for tick := int(number); tick < min(ticks, int(bids)*ticksInRound); tick += ticksInRound {
				if seenAt[tick].IsZero() {
					seenAt[tick], left = time.Now(), left-1
				}
			}
			return left > 0
		})
	})
	group.Go(func() (err error) {
		sentAt, err = load.Feed(ctx, h.client, in.topic(bid), ticks)
		return err
	})
	err = group.Wait()
	return sentAt, seenAt, err
}

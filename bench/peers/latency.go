package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/retry"
)

const (
	probeEvery = 10 * time.Millisecond
	// The first period lets the job settle, and each later one is a run.
	probesInPeriod = 600
)

// measureLatency feeds each engine at half of its own rate, and times probes from sending to committed output.
func measureLatency(ctx context.Context, h *harness) error {
	var all []latencyResult
	t, err := h.prepare(ctx, workloads[0])
	if err != nil {
		return err
	}
	for _, engine := range h.enginesWithState() {
		best, err := h.best(ctx, t, engine)
		if err != nil {
			return err
		}
		result, err := h.latency(ctx, t, t.setup(engine, best.State, bothCores), best.PerSecond.median()/2)
		if err != nil {
			return fmt.Errorf("%s: %w", engine, err)
		}
		fmt.Fprintf(h.progress, "latency, %s: p99 of %v ms at %.0f records a second\n", engine, result.P99Millis, result.PerSecond)
		all = append(all, result)
	}
	h.results.Latency = all
	return nil
}

func (h *harness) latency(ctx context.Context, t trial, how setup, rate float64) (result latencyResult, err error) {
	s, err := h.open(how)
	if err != nil {
		return result, err
	}
	in, err := h.load(ctx, t.workload, 0)
	job, jobErr := h.newJob(ctx)
	defer func() { s.close(); err = errors.Join(err, h.deleteTopics(ctx, in.name), h.deleteTopics(ctx, job)) }()
	if err := errors.Join(err, jobErr, h.restart(ctx, s, t)); err != nil {
		return result, err
	}
	group, ctx := errgroup.WithContext(ctx)
	until, err := h.watch(ctx, job)
	if err = errors.Join(err, s.order(ctx, "follow", totals, job, in.name), s.await(ctx, "started")); err != nil {
		return result, err
	}
	probes, between := (1+h.runs)*probesInPeriod, int(rate*probeEvery.Seconds())
	sentAt, seenAt, left := make([]time.Time, probes), make([]time.Time, probes), probes
	group.Go(func() error {
		return until(func(number, _ int64) bool {
			seenAt[number], left = time.Now(), left-1
			return left > 0
		})
	})
	group.Go(func() error { return h.feed(ctx, in.name, t.events(between), sentAt) })
	if err := group.Wait(); err != nil {
		return result, err
	}
	result = latencyResult{Engine: how.engine, PerSecond: math.Round(float64(between*(probes-1)) / sentAt[probes-1].Sub(sentAt[0]).Seconds())}
	for from := probesInPeriod; from < probes; from += probesInPeriod {
		var millis []float64
		for i := from; i < from+probesInPeriod; i++ {
			millis = append(millis, float64(seenAt[i].Sub(sentAt[i]).Milliseconds()))
		}
		slices.Sort(millis)
		result.P50Millis, result.P99Millis = append(result.P50Millis, millis[len(millis)/2]), append(result.P99Millis, millis[len(millis)*99/100])
	}
	return result, nil
}

// feed sends a probe and then the same load at every tick. The load is encoded once, since the harness shares the engine's cores.
func (h *harness) feed(ctx context.Context, in string, load iter.Seq[event], sentAt []time.Time) error {
	var encoded []kgo.Record
	for e := range load {
		encoded = append(encoded, kgo.Record{Topic: in + "-bid", Key: strconv.AppendInt(nil, e.id, 10), Value: e.json()})
	}
	started := time.Now()
	return rig.Produce(ctx, h.client, func(yield func(*kgo.Record) bool) {
		for i := range sentAt {
			if retry.Sleep(ctx, time.Until(started.Add(time.Duration(i)*probeEvery))) != nil {
				return
			}
			p := probe(int64(i))
			tick := append([]kgo.Record{{Topic: in + "-bid", Key: strconv.AppendInt(nil, p.id, 10), Value: p.json()}}, encoded...)
			sentAt[i] = time.Now()
			for j := range tick {
				if tick[j].Timestamp = sentAt[i]; !yield(&tick[j]) {
					return
				}
			}
		}
	})
}

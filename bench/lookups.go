package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/runner"
)

// probeLookups measures lookups in 10M keys at full load and at half of it, what they cost the job, and an export's memory.
func probeLookups(ctx context.Context, o options, r *report) error {
	got, err := measureLookups(ctx, o, 10_000_000, o.records)
	if err != nil {
		return err
	}
	quiet, spread := summarize(got.quiet, wallSeconds)
	asked, _ := summarize(got.asked, wallSeconds)
	r.Figures = append(r.Figures,
		figure{"lookup-p50", percentile(got.atHalfLoad, 50), "ms, at half load"},
		figure{"lookup-load", got.halfLoad, "records a second at half load"},
		figure{"lookup-full-p50", percentile(got.atFullLoad, 50), "ms, at full load"},
		figure{"lookup-full-p99", percentile(got.atFullLoad, 99), "ms, at full load"},
		figure{"lookup-baseline", 1 / quiet, "records a second at 10M keys, without HTTP"},
		figure{"lookup-spread", 100 * spread / quiet, "% between those runs"},
		figure{"export-quarter", got.exports[0].PeakBytes / (1 << 20), "MiB at the peak, for 2.5M keys"},
		figure{"export-whole", got.exports[1].PeakBytes / (1 << 20), "MiB at the peak, for 10M keys"},
		figure{"export-time", got.exports[1].WallSeconds, "s for 10M keys, as Parquet"})
	r.addVerdict("lookup-p99", target{Unit: "ms, at 10M keys and half load", Limit: 5, Exclusive: true}, percentile(got.atHalfLoad, 99))
	r.addVerdict("lookup-cost", target{Unit: "% of throughput, for 1,000 lookups a second", Limit: 10, Exclusive: true}, 100*(1-quiet/asked))
	if got.exports[0].PeakBytes > 0 {
		r.addVerdict("export-memory", target{Unit: "times the peak memory, for four times the keys", Limit: 1.5}, got.exports[1].PeakBytes/got.exports[0].PeakBytes)
	}
	return nil
}

type lookups struct {
	// quiet and asked have each run's wall time for one record.
	quiet, asked           []sample
	atFullLoad, atHalfLoad []time.Duration
	// halfLoad is the rate that was reached, in records a second.
	halfLoad float64
	// exports are of a quarter of the keys, and of all.
	exports []sample
}

func wallSeconds(s sample) float64 { return s.WallSeconds }

// percentile is in ms.
func percentile(latencies []time.Duration, p int) float64 {
	return ms(slices.Sorted(slices.Values(latencies))[len(latencies)*p/100])
}

func measureLookups(ctx context.Context, o options, keys, backlog int) (got lookups, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return got, err
	}
	defer stop()
	t := task{Brokers: h.brokers, Job: newName(), Input: input{Topic: newName(), Records: keys + backlog, Keys: keys, EveryKey: true}}
	if t.StateDir, err = os.MkdirTemp("", "varve-bench-"); err != nil {
		return got, err
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(t.StateDir), h.deleteTopics(ctx, t.Job), h.deleteTopics(ctx, t.Input.Topic))
	}()
	group, err := newMember(t, runner.Config{}, nil)
	if err = errors.Join(err, h.createTopic(ctx, t.Input.Topic)); err != nil {
		return got, err
	}
	next, stopBids := iter.Pull(input{Records: math.MaxInt, Keys: keys, EveryKey: true}.bids())
	defer stopBids()
	sent := 0
	for _, upTo := range []int{keys / 4, keys} {
		if err := produce(ctx, h.client, t.Input.Topic, take(next, upTo-sent)); err != nil {
			return got, err
		}
		sent = upTo
		if t.Epoch, err = got.export(ctx, t, group, upTo); err != nil {
			return got, err
		}
	}
	if err := produce(ctx, h.client, t.Input.Topic, take(next, backlog)); err != nil {
		return got, err
	}
	for run := 0; run < 2*o.runs && err == nil; run++ {
		t.Serves, t.ProfileFile = run%2 == 1, o.profileFile(fmt.Sprint("lookups-", run+1))
		if err = h.deleteTopics(ctx, t.outputTopic()); err == nil {
			err = got.replay(ctx, t, group)
		}
	}
	if err == nil {
		t.ProfileFile = o.profileFile("lookups-half")
		err = got.feedHalf(ctx, h, t, next, backlog/2)
	}
	return got, err
}

// feedHalf lets the job go on from the end of its backlog, with new bids at half the rate at which it took that.
func (l *lookups) feedHalf(ctx context.Context, h *harness, t task, next func() (bid, bool), bids int) (err error) {
	const mostTicks = 2000
	secondsEach, _ := summarize(l.quiet, wallSeconds)
	perTick := max(1, int(rig.Tick.Seconds()/secondsEach/2))
	var load rig.Load
	for range min(bids/perTick+1, mostTicks) {
		if err := load.Add(asRecords(t.Input.Topic, take(next, perTick))); err != nil {
			return err
		}
	}
	debug.FreeOSMemory()
	t.Role, t.Serves, t.Input.Records = backlogRole, true, t.Input.Records+perTick*len(load)
	l.halfLoad, l.atHalfLoad, err = t.measureBacklog(ctx, func() error {
		_, err := load.Feed(ctx, h.client, t.Input.Topic, len(load))
		return err
	})
	return err
}

// export counts the input so far, which has that many keys, and exports the epoch at its end.
func (l *lookups) export(ctx context.Context, t task, group *runner.GroupRunner, keys int) (epoch int64, err error) {
	t.Role, t.Input.Records = jobRole, keys
	if _, err := t.measure(ctx); err != nil {
		return 0, err
	}
	if t.Epoch, err = group.FindEpoch(ctx, "latest"); err != nil {
		return 0, err
	}
	t.Role = exportRole
	exported, err := t.measure(ctx)
	l.exports = append(l.exports, exported)
	return t.Epoch, err
}

// replay takes the job back to the epoch before its backlog, and measures it over that.
func (l *lookups) replay(ctx context.Context, t task, group *runner.GroupRunner) error {
	if _, err := group.RestoreToEpoch(ctx, t.Epoch); err != nil {
		return err
	}
	debug.FreeOSMemory() // or this process would collect the restored state while it times lookups
	t.Role = backlogRole
	perSecond, latencies, err := t.measureBacklog(ctx, func() error { return nil })
	if run := (sample{WallSeconds: 1 / perSecond}); t.Serves {
		l.asked, l.atFullLoad = append(l.asked, run), append(l.atFullLoad, latencies...)
	} else {
		l.quiet = append(l.quiet, run)
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/varve-stream/varve/runner"
)

// probeLookups measures lookups in 10M keys while the job works through a backlog, what they cost it, and an export's memory.
func probeLookups(ctx context.Context, o options, r *report) error {
	got, err := measureLookups(ctx, o, 10_000_000, o.records)
	if err != nil {
		return err
	}
	same := func(s sample) float64 { return s.WallSeconds }
	quiet, spread := summarize(got.quiet, same)
	asked, _ := summarize(got.asked, same)
	r.Figures = append(r.Figures,
		figure{"lookup-p50", ms(got.percentile(50)), "ms, at 1,000 lookups a second"},
		figure{"lookup-baseline", 1 / quiet, "records a second at 10M keys, without HTTP"},
		figure{"lookup-spread", 100 * spread / quiet, "% between those runs"},
		figure{"export-quarter", got.exports[0].PeakBytes / (1 << 20), "MiB at the peak, for 2.5M keys"},
		figure{"export-whole", got.exports[1].PeakBytes / (1 << 20), "MiB at the peak, for 10M keys"},
		figure{"export-time", got.exports[1].WallSeconds, "s for 10M keys, as Parquet"})
	r.addVerdict("lookup-p99", target{Unit: "ms, at 10M keys under full load", Limit: 5, Exclusive: true}, ms(got.percentile(99)))
	r.addVerdict("lookup-cost", target{Unit: "% of throughput, for 1,000 lookups a second", Limit: 10, Exclusive: true}, 100*(1-quiet/asked))
	if got.exports[0].PeakBytes > 0 {
		r.addVerdict("export-memory", target{Unit: "times the peak memory, for four times the keys", Limit: 1.5}, got.exports[1].PeakBytes/got.exports[0].PeakBytes)
	}
	return nil
}

type lookups struct {
	// quiet and asked have each run's wall time for one record.
	quiet, asked []sample
	latencies    []time.Duration
	// exports are of a quarter of the keys, and of all.
	exports []sample
}

func (l lookups) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(l.latencies))[len(l.latencies)*p/100]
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
	next, stopBids := iter.Pull(t.Input.bids())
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
	return got, err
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
	perSecond, latencies, err := t.measureBacklog(ctx)
	if run := (sample{WallSeconds: 1 / perSecond}); t.Serves {
		l.asked, l.latencies = append(l.asked, run), append(l.latencies, latencies...)
	} else {
		l.quiet = append(l.quiet, run)
	}
	return err
}

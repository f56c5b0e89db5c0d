package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/topology"
)

const mib = 1 << 20

// probeSpill runs 10M keys with and without a budget.
func probeSpill(ctx context.Context, o options, r *report) error {
	in := input{Keys: 10_000_000, Records: 10_000_000 + 2*o.records, HotKeys: 100_000}
	runs, err := fillAndFollow(ctx, o, in, shape{}, 64*mib, 0)
	if err != nil {
		return err
	}
	capped, free, later := runs[0], runs[1], float64(in.Records-in.Keys)
	r.Figures = append(r.Figures,
		figure{"spill-fill", capped[0].CPUSeconds / free[0].CPUSeconds, "times the CPU in memory, to add 10M keys"},
		figure{"spill-uncapped", max(free[0].PeakBytes, free[1].PeakBytes) / mib, "MiB at the peak, without a budget"},
		figure{"spill-hot-cpu", capped[1].CPUSeconds * 1e9 / later, "ns of CPU a record, the load included"})
	r.addVerdict("spill-memory", target{Unit: "MiB at the peak, for 10M keys in 64 MiB", Limit: 400, Exclusive: true}, max(capped[0].PeakBytes, capped[1].PeakBytes)/mib)
	r.addVerdict("spill-hot", target{Unit: "times the CPU in memory, with 90% of records on hot keys", Limit: 3}, capped[1].CPUSeconds/free[1].CPUSeconds)
	return nil
}

// probeClosing has a window open for each of 10M keys, under a budget, and closes them all at once.
func probeClosing(ctx context.Context, o options, r *report) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return err
	}
	defer stop()
	in := input{Topic: newName(), Keys: o.records, Records: o.records, EveryKey: true, Scattered: true}
	dir, err := os.MkdirTemp("", "varve-bench-")
	defer func() { err = errors.Join(err, os.RemoveAll(dir), h.deleteTopics(ctx, in.Topic)) }()
	if err = errors.Join(err, h.createTopic(ctx, in.Topic)); err != nil {
		return err
	}
	if err := h.send(ctx, in, in.bids()); err != nil {
		return err
	}
	t := task{
		Role: jobRole, Brokers: h.brokers, Input: in, Shape: shape{Size: 365 * 24 * time.Hour}, Job: in.Topic + "-job", StateDir: dir, StateMemory: 64 * mib,
		ProfileFile: o.profileFile("closing-job"),
	}
	run, err := t.measure(ctx)
	if err != nil {
		return err
	}
	// Each key has one window, so its one output is its total.
	if outputs, err := verifyTotals(ctx, t); err != nil || outputs != in.Keys {
		return cmp.Or(err, fmt.Errorf("%d windows were written for %d keys", outputs, in.Keys))
	}
	r.Figures = append(r.Figures, figure{"closing-cpu", run.CPUSeconds * 1e9 / float64(in.Keys), "ns of CPU to open and close a window"})
	r.addVerdict("closing-memory", target{Unit: "MiB at the peak, to close every key's window in 64 MiB", Limit: 400, Exclusive: true}, run.PeakBytes/mib)
	return nil
}

// probeHuge is in Arrow both ways, since the broker holds its topics in memory.
func probeHuge(ctx context.Context, o options, r *report) error {
	in := input{Keys: 100_000_000, Records: 101_000_000, Format: topology.Arrow}
	runs, err := fillAndFollow(ctx, o, in, shape{Format: topology.Arrow, OutputFormat: topology.Arrow}, 1024*mib)
	if err == nil {
		r.Figures = append(r.Figures,
			figure{"huge-memory", max(runs[0][0].PeakBytes, runs[0][1].PeakBytes) / mib, "MiB at the peak, for 100M keys in 1 GiB"},
			figure{"huge-fill", runs[0][0].CPUSeconds, "s of CPU to add them"},
			figure{"huge-again", runs[0][1].CPUSeconds, "s of CPU to load them in a new process, and update 1M"})
	}
	return err
}

// fillAndFollow has one process for each budget take a bid for every key, and then
// another load that state and take the rest of the input. It verifies each job's output.
func fillAndFollow(ctx context.Context, o options, in input, s shape, budgets ...int64) (runs [][2]sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 4*stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return nil, err
	}
	defer stop()
	in.Topic, in.EveryKey, in.Scattered = newName(), true, true
	dir, err := os.MkdirTemp("", "varve-bench-")
	defer func() { err = errors.Join(err, os.RemoveAll(dir), h.deleteTopics(ctx, in.Topic)) }()
	if err = errors.Join(err, h.createTopic(ctx, in.Topic)); err != nil {
		return nil, err
	}
	next, stopBids := iter.Pull(in.bids())
	defer stopBids()
	runs = make([][2]sample, len(budgets))
	for phase, count := range []int{in.Keys, in.Records - in.Keys} {
		if err := h.send(ctx, in, take(next, count)); err != nil {
			return nil, err
		}
		for i, budget := range budgets {
			name := fmt.Sprint(in.Topic, "-", i)
			t := task{
				Role: jobRole, Brokers: h.brokers, Input: in, Shape: s, Job: name, StateDir: dir + "/" + name, StateMemory: budget,
				ProfileFile: o.profileFile(fmt.Sprint("spill-", budget/mib, "-", phase+1)),
			}
			if runs[i][phase], err = t.measure(ctx); err == nil && phase == 1 {
				_, err = verify(ctx, t)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return runs, nil
}

// verifyBatches checks each key's last count and total, in little memory.
func verifyBatches(ctx context.Context, t task) (outputs int, err error) {
	left := make([]struct{ bids, total uint32 }, t.Input.Keys)
	err = t.eachOutput(ctx, func(r *kgo.Record) error {
		rows, err := arrowipc.Read(r.Value)
		if err != nil {
			return err
		}
		bids, total := rows.Column("bids").Ints, rows.Column("total").Ints
		for row, auction := range rows.Column("auction").Ints {
			left[auction].bids, left[auction].total = uint32(bids[row]), uint32(total[row])
		}
		outputs += rows.Rows
		return nil
	})
	for b := range t.Input.bids() {
		left[b.auction].bids--
		left[b.auction].total -= uint32(b.price)
	}
	for auction, rest := range left {
		if err == nil && rest.bids|rest.total != 0 {
			err = fmt.Errorf("auction %d is off by %d bids and a total of %d", auction, int32(rest.bids), int32(rest.total))
		}
	}
	return outputs, err
}

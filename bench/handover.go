package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
)

// probeHandover measures what a planned handover costs the partitions that move, and those that stay.
func probeHandover(ctx context.Context, o options, r *report) error {
	got, err := measureHandovers(ctx, o, 10_000_000/partitions, 3*time.Second)
	if err != nil {
		return err
	}
	r.Figures = append(r.Figures,
		figure{"staying-quiet", ms(got.quiet.processing), "ms at most between batches, with no handover"},
		figure{"staying-during", ms(got.during.processing), "ms at most between batches, in a handover"},
		figure{"commits-quiet", ms(got.quiet.commits), "ms at most between commits, with no handover"},
		figure{"commits-during", ms(got.during.commits), "ms at most between commits, in a handover"})
	moving := target{Unit: "s without processing, at 10M keys", Limit: 1, Exclusive: true}
	r.addVerdict("handover-join", moving, got.join.Seconds())
	r.addVerdict("handover-leave", moving, got.leave.Seconds())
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
	// join and leave run from the old owner's last batch of a partition to the new owner's first.
	join, leave   time.Duration
	quiet, during gaps
}

// handoverRun is a member under a trickle of input, which another joins and leaves.
type handoverRun struct {
	trickle
	period time.Duration
	worst  handovers
}

// measureHandovers compares the period that starts with each join to the one before it, and verifies the totals.
func measureHandovers(ctx context.Context, o options, keysEach int, period time.Duration) (handovers, error) {
	r := handoverRun{trickle: trickle{stepBids: 10 * partitions}, period: period}
	err := r.run(ctx, o, keysEach*partitions, func(ctx context.Context) (err error) {
		for run := 0; run < o.runs && err == nil; run++ {
			err = r.handOverOnce(ctx)
		}
		return err
	})
	return r.worst, err
}

func (r *handoverRun) handOverOnce(ctx context.Context) error {
	// The first period lets merges end, which would otherwise flatter the comparison with the second.
	if err := errors.Join(r.catchUp(ctx), retry.Sleep(ctx, 2*r.period)); err != nil {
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
			r.worst.join = max(r.worst.join, moved[0].Sub(batches[len(batches)-1]))
		} else {
			r.worst.quiet.widen(old, partition, joined.Add(-r.period), joined)
			r.worst.during.widen(old, partition, joined, ended)
		}
	}
	second.stop()
	return r.measureLeave(ctx, second.activity())
}

// measureLeave waits for the first member to run the partitions of one that has left.
func (r *handoverRun) measureLeave(ctx context.Context, left activity) error {
	for partition, batches := range left.batches {
		if len(batches) == 0 {
			continue
		}
		last := batches[len(batches)-1]
		if err := await(ctx, func() bool {
			resumed := r.first.activity().batches[partition]
			next := slices.IndexFunc(resumed, last.Before)
			if next >= 0 {
				r.worst.leave = max(r.worst.leave, resumed[next].Sub(last))
			}
			return next >= 0
		}); err != nil {
			return err
		}
	}
	return nil
}

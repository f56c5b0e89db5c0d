// Package pipebench times a job's nodes on files, in one partition, with no broker and no store.
package pipebench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/tools/load"
)

const (
	// maxInputBytes bounds the records that are held. The files share it equally.
	maxInputBytes = 256 << 20
	// A round is long enough to take in its share of garbage collection.
	roundTime = 200 * time.Millisecond
	// The figure is steady when the last steadyRounds are within steadySpread of each other.
	steadyRounds, steadySpread = 3, 0.05
)

// Config says what to measure, and for how long.
type Config struct {
	Files []load.Request
	// MaxRecords is for each file. Here and in CommitEvery, a record of many rows counts as its rows.
	MaxRecords, CommitEvery int64
	// MaxTime is when no further pass begins.
	MaxTime  time.Duration
	Retrying func(node string, delay time.Duration, cause error)
}

type bench struct {
	Config
	plan  *plan.Plan
	feeds []feed
	// now stands still, so that every pass does the same work.
	now     time.Time
	records []record.In
}

// round is some passes: the counts of one, and the times of all.
type round struct {
	costs    []exec.Cost
	firstBad string
	passes   int
}

// Run reads the files, and takes them through the job until the figure is steady or time is up.
func Run(ctx context.Context, plan *plan.Plan, config Config) (*Report, error) {
	if written := plan.WrittenTables(); len(written) > 0 {
		return nil, fmt.Errorf("the job writes the SQL tables %q, and every pass would change them: measure a version of it that keeps those values in its own state", written)
	}
	if err := plan.CheckTables(ctx); err != nil {
		return nil, err
	}
	b, report := &bench{Config: config, plan: plan}, &Report{Job: plan.Name, CommitEvery: config.CommitEvery}
	if err := b.readFiles(ctx, report); err != nil {
		return nil, err
	}
	runtime.GC() // no node should pay for the garbage of reading
	b.now = time.Now()
	deadline := b.now.Add(b.MaxTime)
	var latest []round
	for {
		r, err := b.runRound(ctx, deadline)
		if err != nil {
			return nil, err
		}
		latest = append(latest[max(0, len(latest)+1-steadyRounds):], r)
		ranked := slices.SortedFunc(slices.Values(latest), func(a, b round) int { return cmp.Compare(a.nsPerPass(), b.nsPerPass()) })
		report.Passes += r.passes
		report.Steady = len(ranked) == steadyRounds && ranked[steadyRounds-1].nsPerPass() <= ranked[0].nsPerPass()*(1+steadySpread)
		if report.Steady || !time.Now().Before(deadline) {
			report.fill(ranked[(len(ranked)-1)/2])
			return report, nil
		}
	}
}

func (b *bench) readFiles(ctx context.Context, report *Report) error {
	b.feeds = make([]feed, len(b.plan.Inputs))
	for _, file := range b.Files {
		sample, err := load.ReadSample(ctx, file, b.MaxRecords, maxInputBytes/int64(len(b.Files)))
		if err != nil {
			return err
		}
		input := slices.Index(b.plan.Inputs, file.Topic)
		f := &b.feeds[input]
		f.input, f.batches, f.rows = input, append(f.batches, sample.Batches...), f.rows+sample.Rows
		report.Records += sample.Rows
		report.Inputs = append(report.Inputs, Input{file.Source.Name, file.Path, sample.Rows, sample.Bytes, sample.Whole})
	}
	if report.Records == 0 {
		return errors.New("the input has no records, so there is nothing to measure: give --input a file with rows")
	}
	return nil
}

func (b *bench) runRound(ctx context.Context, deadline time.Time) (r round, err error) {
	for started := time.Now(); r.passes == 0 || time.Since(started) < roundTime && time.Now().Before(deadline); r.passes++ {
		p, err := b.runPass(ctx)
		if err != nil {
			return round{}, err
		}
		costs := p.flow.Costs()
		for i, earlier := range r.costs {
			costs[i].Working += earlier.Working
			costs[i].Saving += earlier.Saving
		}
		r.costs, r.firstBad = costs, p.firstBad
	}
	return r, nil
}

func (r round) nsPerPass() float64 {
	var total time.Duration
	for _, c := range r.costs {
		total += c.Working + c.Saving
	}
	return float64(total) / float64(r.passes)
}

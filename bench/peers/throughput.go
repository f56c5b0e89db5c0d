package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
)

const (
	bothCores = 2
	// hopeless is how many times the best first run so far a setup may take in its own, and still get the rest.
	hopeless = 1.05
	// tooSlow is how many times that run's CPU it may use before it is stopped. Its memory until then still counts.
	tooSlow = 2
)

// trial is a workload, ready to run.
type trial struct {
	workload
	warmUp, whole input
	want          expectation
}

func (h *harness) prepare(ctx context.Context, w workload) (t trial, err error) {
	t = trial{workload: w, want: expect(w.query, w.events(h.scaled(w.records)))}
	if t.warmUp, err = h.load(ctx, w, h.scaled(warmUpRecords)); err != nil {
		return t, err
	}
	t.whole, err = h.load(ctx, w, h.scaled(w.records))
	return t, err
}

func (w workload) measure(ctx context.Context, h *harness) error {
	t, err := h.prepare(ctx, w)
	if err != nil {
		return err
	}
	result := workloadResult{Name: w.name, Family: w.family, Records: t.whole.records, Rows: t.want.rows}
	for _, engine := range h.engines {
		giveUpAt := math.Inf(1)
		for _, state := range h.statesOf(engine, w) {
			runs, err := h.repeat(ctx, t, w.setup(engine, state, bothCores), giveUpAt)
			if err != nil {
				return fmt.Errorf("%s %s: %w", engine, state, err)
			}
			if result.Setups = append(result.Setups, runs); len(runs.CPUNanos) > 0 {
				giveUpAt = min(giveUpAt, hopeless*runs.CPUNanos[0])
			}
		}
	}
	h.results.put(result)
	return nil
}

// measureScaling runs the first workload again, on one core and on two.
func measureScaling(ctx context.Context, h *harness) error {
	var all []scalingResult
	t, err := h.prepare(ctx, workloads[0])
	if err != nil {
		return err
	}
	for _, engine := range h.enginesWithState() {
		two, err := h.best(ctx, t, engine)
		if err != nil {
			return err
		}
		one, err := h.repeat(ctx, t, t.setup(engine, two.State, 1), math.Inf(1))
		if err != nil {
			return fmt.Errorf("%s: %w", engine, err)
		}
		all = append(all, scalingResult{engine, one.PerSecond, two.PerSecond})
	}
	h.results.Scaling = all
	return nil
}

func (h *harness) enginesWithState() []string {
	return slices.DeleteFunc(slices.Clone(h.engines), func(engine string) bool { return engine == bare })
}

// best is an engine's cheapest setup for a workload, which it runs now if it has not yet.
func (h *harness) best(ctx context.Context, t trial, engine string) (setupResult, error) {
	for _, w := range h.results.Workloads {
		if w.Name == t.name && w.cheapest(engine).Engine != "" {
			return w.cheapest(engine), nil
		}
	}
	return h.repeat(ctx, t, t.setup(engine, h.statesOf(engine, t.workload)[0], bothCores), math.Inf(1))
}

// repeat runs a workload in one setup, and checks every run's output. It stops early if the first takes over giveUpAt ns a record.
func (h *harness) repeat(ctx context.Context, t trial, how setup, giveUpAt float64) (runs setupResult, err error) {
	runs = setupResult{Engine: how.engine, State: how.state}
	s, err := h.open(how)
	if err != nil {
		return runs, err
	}
	defer s.close()
	for run := range h.runs {
		if run == 0 || !onJVM(how.engine) {
			if err := h.restart(ctx, s, t); err != nil {
				return runs, err
			}
		}
		limit := math.Inf(1)
		if onJVM(how.engine) {
			limit = tooSlow * giveUpAt * float64(t.whole.records)
		}
		job, used, err := h.runOnce(ctx, s.process, t.job(), t.whole, limit)
		if errors.Is(err, errTooSlow) {
			fmt.Fprintf(h.progress, "%s, %s, %s: %v\n", t.name, how.engine, how.state, err)
			runs.PeakMiB = append(runs.PeakMiB, float64(used.peakBytes>>20))
			return runs, nil
		}
		outputs := 0
		if err == nil && how.engine != bare {
			outputs, err = h.check(ctx, job, t.want)
		}
		if err = errors.Join(err, h.deleteTopics(ctx, job)); err != nil {
			return runs, err
		}
		records := float64(t.whole.records)
		runs.CPUNanos, runs.PerSecond = append(runs.CPUNanos, math.Round(float64(used.cpu)/records)), append(runs.PerSecond, math.Round(records/used.wall.Seconds()))
		runs.PeakMiB, runs.Outputs = append(runs.PeakMiB, float64(used.peakBytes>>20)), append(runs.Outputs, float64(outputs))
		fmt.Fprintf(h.progress, "%s, %s, %s: %.0f ns of CPU a record, %.1f s, %.0f MiB, %d records out\n",
			t.name, how.engine, how.state, runs.CPUNanos[run], used.wall.Seconds(), runs.PeakMiB[run], outputs)
		if runs.CPUNanos[0] > giveUpAt {
			break
		}
	}
	return runs, nil
}

type usage struct {
	cpu, wall time.Duration
	peakBytes int64
}

func (h *harness) runOnce(ctx context.Context, p *process, query string, in input, cpuLimitNanos float64) (job string, used usage, err error) {
	if job, err = h.newJob(ctx); err != nil {
		return job, used, err
	}
	debug.FreeOSMemory() // or this process would collect while the engine is measured
	const resetPeak = "5"
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.command.Process.Pid), []byte(resetPeak), 0); err != nil {
		return job, used, err
	}
	if err := p.order(ctx, "run", query, job, in.name); err != nil {
		return job, used, err
	}
	if err := p.await(ctx, "started"); err != nil {
		return job, used, err
	}
	started := time.Now()
	before, err := p.cpu()
	if err = errors.Join(err, p.awaitDone(ctx, float64(before)+cpuLimitNanos)); err != nil {
		return job, usage{peakBytes: rig.PeakMemory(p.command.Process.Pid)}, err
	}
	after, err := p.cpu()
	used = usage{after - before, time.Since(started), rig.PeakMemory(p.command.Process.Pid)}
	return job, used, errors.Join(err, p.await(ctx, "closed"))
}

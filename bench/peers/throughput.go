package main

import (
	"cmp"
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

const bothCores = 2

func (w workload) measure(ctx context.Context, h *harness) error {
	t, err := h.prepare(ctx, w)
	if err != nil {
		return err
	}
	result := workloadResult{Name: w.name, Records: t.whole.records, Rows: t.want.rows}
	for _, engine := range h.engines {
		states := w.statesOf(engine)
		// Flink has one job for a query, whether Varve's is a pipeline or SQL. It runs again, since a machine's speed drifts.
		if same := h.results.find(w.query).cheapest(flink); engine == flink && w.variant == inSQL && same.Engine != "" {
			states = []string{same.State}
		}
		for i, state := range states {
			if i > 0 && h.firstState {
				break
			}
			runs, err := h.runIn(ctx, t, w.setup(engine, state, bothCores), result.cheapest(engine))
			if err != nil {
				return err
			}
			result.Setups = append(result.Setups, runs)
		}
	}
	h.results.put(result)
	return nil
}

// measureScaling runs the first workload on one core and on two.
func measureScaling(ctx context.Context, h *harness) error {
	var all []scalingResult
	for _, engine := range h.enginesWithState() {
		w, state := fewKeys, cmp.Or(h.results.find(fewKeys.name).cheapest(engine).State, heap)
		if engine == varve { // or its start and its last commit would be much of a run
			w.from.records *= 4
		}
		t, err := h.prepare(ctx, w)
		if err != nil {
			return err
		}
		two, err := h.runIn(ctx, t, w.setup(engine, state, bothCores), setupResult{})
		if err != nil {
			return err
		}
		one, err := h.runIn(ctx, t, w.setup(engine, state, 1), setupResult{})
		if err != nil {
			return err
		}
		all = append(all, scalingResult{engine, one.PerSecond, two.PerSecond, one.Alone, two.Alone})
	}
	h.results.Scaling = all
	return nil
}

func (h *harness) enginesWithState() []string {
	return slices.DeleteFunc(slices.Clone(h.engines), func(engine string) bool { return engine == bare })
}

func (h *harness) runIn(ctx context.Context, t trial, how setup, rival setupResult) (setupResult, error) {
	s, err := h.open(how)
	if err != nil {
		return setupResult{}, err
	}
	defer s.close()
	runs, err := h.repeat(ctx, s, t, rival)
	if err != nil {
		return runs, fmt.Errorf("%s %s: %w", how.engine, how.state, err)
	}
	return runs, nil
}

// repeat runs a workload until it has enough runs, and checks the output of each. It has none if it has lost to its rival.
func (h *harness) repeat(ctx context.Context, s *session, t trial, rival setupResult) (runs setupResult, err error) {
	runs = setupResult{Engine: s.engine, State: s.state}
	for !runs.enough(h.options, t.whole.records) {
		in, cold := t.whole, onJVM(s.engine) && len(runs.everyRun()) == 0
		if cold {
			in = t.warmUp
		}
		if cold || !onJVM(s.engine) {
			if err := h.restart(ctx, s); err != nil {
				return runs, err
			}
		}
		records := float64(in.records)
		job, used, err := h.runOnce(ctx, s, t.job(), in, runs.limitBeside(rival)*records)
		if errors.Is(err, errTooSlow) {
			fmt.Fprintf(h.progress, "%s, %s, %s: %v\n", t.name, s.engine, s.state, err)
			runs.setAside()
			return runs, nil
		}
		outputs := 0
		if err == nil && !cold && s.engine != bare {
			outputs, err = h.check(ctx, job, t.want)
		}
		if err = errors.Join(err, h.deleteTopics(ctx, job)); err != nil {
			return runs, err
		}
		nanos := math.Round(float64(used.cpu) / records)
		if cold {
			runs.SetAside = samples{nanos}
			fmt.Fprintf(h.progress, "%s, %s, %s: %.0f ns of CPU a record to warm up, %.1f s\n", t.name, s.engine, s.state, nanos, used.wall.Seconds())
			continue
		}
		runs.add(nanos)
		runs.PerSecond = append(runs.PerSecond, math.Round(records/used.wall.Seconds()))
		runs.Alone = append(runs.Alone, math.Round(records*float64(s.cores)/max(used.cpu+used.idle, tick).Seconds()))
		runs.PeakMiB, runs.Outputs = append(runs.PeakMiB, float64(used.peakBytes>>20)), append(runs.Outputs, float64(outputs))
		fmt.Fprintf(h.progress, "%s, %s, %s: %.0f ns of CPU a record, %.1f s, %d MiB, %d records out\n",
			t.name, s.engine, s.state, nanos, used.wall.Seconds(), used.peakBytes>>20, outputs)
	}
	runs.keepCheapest(h.runs)
	return runs, nil
}

type usage struct {
	// idle is how long the engine's cores did nothing at all, in sum.
	cpu, wall, idle time.Duration
	peakBytes       int64
}

func (h *harness) runOnce(ctx context.Context, s *session, query string, in input, cpuLimitNanos float64) (job string, used usage, err error) {
	if job, err = h.newJob(ctx); err != nil {
		return job, used, err
	}
	debug.FreeOSMemory() // or this process would collect while the engine is measured
	const resetPeak = "5"
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.command.Process.Pid), []byte(resetPeak), 0); err != nil {
		return job, used, err
	}
	if err := s.order(ctx, "run", query, job, in.name); err != nil {
		return job, used, err
	}
	if err := s.await(ctx, "started"); err != nil {
		return job, used, err
	}
	started := time.Now()
	before, err := s.cpu()
	idleBefore, idleErr := idleTime(s.cores)
	if err = errors.Join(err, idleErr, s.awaitDone(ctx, float64(before)+cpuLimitNanos)); err != nil {
		return job, used, err
	}
	after, err := s.cpu()
	idleAfter, idleErr := idleTime(s.cores)
	used = usage{after - before, time.Since(started), idleAfter - idleBefore, rig.PeakMemory(s.command.Process.Pid)}
	if float64(used.cpu) > cpuLimitNanos {
		return job, used, errTooSlow
	}
	return job, used, errors.Join(err, idleErr, s.await(ctx, "closed"))
}

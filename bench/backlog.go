package main

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// probeBacklogMemory compares the peak memory of a two-stage job over an uneven backlog and over one ten times as long.
func probeBacklogMemory(ctx context.Context, o options, r *report) error {
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return err
	}
	defer stop()
	short := max(1, o.records/5)
	var peaks [2]float64
	for i, records := range []int{short, 10 * short} {
		runs, err := h.replay(ctx, records)
		if err != nil {
			return fmt.Errorf("over %d bids: %w", records, err)
		}
		var spread float64
		if peaks[i], spread = summarize(runs, func(s sample) float64 { return s.PeakBytes }); peaks[i] == 0 {
			return nil // the system does not say
		}
		r.Figures = append(r.Figures, figure{fmt.Sprintf("backlog-%dx", records/short), peaks[i] / (1 << 20),
			fmt.Sprintf("MiB at the peak, over %d bids with a spread of %.0f%%", records, 100*spread/peaks[i])})
	}
	// A longer run meets a worse moment of the garbage collector.
	r.addVerdict("backlog-memory", target{Unit: "times the peak memory, over ten times the input", Limit: 1.5}, peaks[1]/peaks[0])
	return nil
}

func (h *harness) replay(ctx context.Context, records int) (runs []sample, err error) {
	in := input{Topic: newName(), Records: records, Keys: 10_000, Uneven: true}
	defer func() { err = errors.Join(err, h.deleteTopics(ctx, in.Topic)) }()
	if err := h.load(ctx, in); err != nil {
		return nil, err
	}
	for round := range h.runs {
		got, err := h.runOnce(ctx, scenario{name: fmt.Sprint("backlog-", records), job: &twoStages}, in, round+1)
		if err != nil {
			return nil, err
		}
		runs = append(runs, got)
	}
	return runs, nil
}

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
	// At the default, the short one is just long enough for an input to get as far ahead as it may.
	short := max(1, o.records/5)
	var peaks [2]float64
	for i, records := range []int{short, 10 * short} {
		got, err := h.replay(ctx, records)
		if err != nil {
			return fmt.Errorf("over %d bids: %w", records, err)
		}
		peaks[i] = got.PeakBytes
		if got.PeakBytes == 0 {
			return nil // the system does not say
		}
		r.Figures = append(r.Figures, figure{fmt.Sprintf("backlog-%dx", records/short), got.PeakBytes / (1 << 20),
			fmt.Sprintf("MiB at the peak, over %d bids in %.1f s, %.1f for each output", records, got.WallSeconds, float64(records)/float64(got.Outputs))})
	}
	// A longer run meets a worse moment of the garbage collector.
	r.addVerdict("backlog-memory", target{Unit: "times the peak memory, over ten times the input", Limit: 1.5}, peaks[1]/peaks[0])
	return nil
}

func (h *harness) replay(ctx context.Context, records int) (_ sample, err error) {
	in := input{Topic: newName(), Records: records, Keys: 10_000, Uneven: true}
	defer func() { err = errors.Join(err, h.deleteTopics(ctx, in.Topic)) }()
	if err := h.load(ctx, in); err != nil {
		return sample{}, err
	}
	return h.runOnce(ctx, scenario{name: "backlog", job: &twoStages}, in, records)
}

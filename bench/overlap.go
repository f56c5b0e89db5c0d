package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"runtime"
	"time"

	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
)

const (
	// The longest window is full after warmSlides, and is then replaced twice while it is timed.
	warmSlides  = 600
	timedSlides = 2 * warmSlides
	sealSlides  = 25
	// slideBidsPerKey is low, so that decoding does not hide the window's work.
	slideBidsPerKey = 2
)

// probeOverlap times one partition, with no broker, on one input under ever longer windows with the same slide.
func probeOverlap(ctx context.Context, o options, r *report) error {
	keys := max(1, o.records/10_000)
	for _, overlap := range []int{6, 60, warmSlides} {
		perSlide, err := timeSlides(ctx, keys, overlap)
		if err != nil {
			return fmt.Errorf("at an overlap of %d: %w", overlap, err)
		}
		r.Figures = append(r.Figures, figure{fmt.Sprint("overlap-", overlap), ms(perSlide),
			fmt.Sprintf("ms a slide in the engine alone, with %d bids over %d keys in each", slideBidsPerKey*keys, keys)})
	}
	return nil
}

// timeSlides returns the mean time of a slide once the window is full, and verifies every window.
func timeSlides(ctx context.Context, keys, overlap int) (time.Duration, error) {
	slideBids := slideBidsPerKey * keys
	slide := time.Duration(slideBids) * time.Millisecond
	in, s := input{Records: (warmSlides + timedSlides) * slideBids, Keys: keys}, shape{Size: time.Duration(overlap) * slide, Every: slide}
	_, partition, err := openPartition(s)
	if err != nil {
		return 0, err
	}
	runtime.GC()
	f, windows := feeder{partition: partition}, newWindowCheck(in, s)
	seal := func(sealing exec.Sealing) error {
		sealed, err := f.sealFor(ctx, sealing)
		for r := range sealed.Output.All() {
			err = cmp.Or(err, windows.see(r.Value))
		}
		return err
	}
	next, stop := iter.Pull(in.bids())
	defer stop()
	for done := 0; done < warmSlides+timedSlides; done += sealSlides {
		if done == warmSlides {
			f.busy = 0
		}
		for b := range take(next, sealSlides*slideBids) {
			if err := f.add(ctx, b); err != nil {
				return 0, err
			}
		}
		if err := seal(exec.Sealing{Epoch: exchange.NoEpoch}); err != nil {
			return 0, err
		}
	}
	perSlide := f.busy / timedSlides
	if err := seal(exec.Sealing{Drain: true}); err != nil {
		return 0, err
	}
	return perSlide, windows.complete()
}

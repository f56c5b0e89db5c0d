package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

type windowRow struct {
	totals
	Start time.Time `json:"window_start"`
	End   time.Time `json:"window_end"`
}

// windowCheck holds that every window with a bid is written once, with the right totals.
type windowCheck struct {
	// Slide 0 begins at originMs, as does the earliest window that can hold a bid.
	originMs, slideMs, overlap int64
	// slides and seen are by auction, and then by slide or by a window's first slide.
	slides  [][]totals
	seen    [][]bool
	outputs int
}

func newWindowCheck(in input, s shape) *windowCheck {
	c := &windowCheck{slideMs: cmp.Or(s.Every, s.Size).Milliseconds(), slides: make([][]totals, in.Keys), seen: make([][]bool, in.Keys)}
	c.overlap = s.Size.Milliseconds() / c.slideMs
	c.originMs = (startMs/c.slideMs - c.overlap + 1) * c.slideMs
	count := (startMs+int64(in.Records)-1-c.originMs)/c.slideMs + 1
	for auction := range in.Keys {
		c.slides[auction], c.seen[auction] = make([]totals, count), make([]bool, count)
	}
	for b := range in.bids() {
		slide := &c.slides[b.auction][(b.timeMs-c.originMs)/c.slideMs]
		*slide = slide.with(b.totals())
	}
	return c
}

func (c *windowCheck) slidesOf(auction, window int64) []totals {
	slides := c.slides[auction][window:]
	return slides[:min(c.overlap, int64(len(slides)))]
}

// see checks one output record's value.
func (c *windowCheck) see(value []byte) error {
	var row windowRow
	err := json.Unmarshal(value, &row)
	window := (row.Start.UnixMilli() - c.originMs) / c.slideMs
	fromMs := c.originMs + window*c.slideMs
	if err != nil || row.Bids == 0 || row.Auction < 0 || row.Auction >= int64(len(c.seen)) || window < 0 || window >= int64(len(c.seen[0])) ||
		!row.Start.Equal(time.UnixMilli(fromMs)) || !row.End.Equal(time.UnixMilli(fromMs+c.overlap*c.slideMs)) {
		return fmt.Errorf("unexpected output %q", value)
	}
	var want totals
	for _, slide := range c.slidesOf(row.Auction, window) {
		want = want.with(slide)
	}
	if row.totals != want {
		return fmt.Errorf("wrong totals in %s: want %+v", value, want)
	}
	if c.seen[row.Auction][window] {
		return fmt.Errorf("a window was written twice: %s", value)
	}
	c.seen[row.Auction][window] = true
	c.outputs++
	return nil
}

// complete checks that no window is missing.
func (c *windowCheck) complete() error {
	for auction, windows := range c.seen {
		for window, seen := range windows {
			if !seen && slices.ContainsFunc(c.slidesOf(int64(auction), int64(window)), func(t totals) bool { return t.Bids > 0 }) {
				return fmt.Errorf("no output for auction %d in the window from %v", auction, time.UnixMilli(c.originMs+int64(window)*c.slideMs).UTC())
			}
		}
	}
	return nil
}

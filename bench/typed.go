package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

// emitEvery gives the typed job at least as much output as the built-in aggregate's commits give it.
const emitEvery = 32

type typedBid struct {
	Auction int64 `json:"auction"`
	Price   int64 `json:"price"`
}

type tally struct{ Bids, Total, Highest int64 }

type auctionKey = topology.Key[int64, totals]

func perAuction(bids topology.Stream, functions topology.Keyed[int64, typedBid, totals]) topology.Stream {
	functions.By = []string{"auction"}
	return topology.PerKey(topology.Rows[typedBid](bids), "totals", functions).Derive("keyed", topology.As("auction", "Auction")).Select("named", "auction", "Bids", "Total", "Highest")
}

// typedTotals is the built-in aggregate as a user would write it.
func typedTotals(bids topology.Stream) topology.Stream {
	kept := state.Value[tally]("tally")
	return perAuction(bids, topology.Keyed[int64, typedBid, totals]{State: []state.Descriptor{kept}, OnRow: func(k *auctionKey, b typedBid) error {
		t := kept.Of(k).OrDefault(tally{})
		if t.Bids, t.Total, t.Highest = t.Bids+1, t.Total+b.Price, max(t.Highest, b.Price); t.Bids%emitEvery == 0 {
			k.Emit(totals{b.Auction, t.Bids, t.Total, t.Highest})
		}
		return nil
	}})
}

func verifyTyped(ctx context.Context, t task) (outputs int, err error) {
	running, want := make([]totals, t.Input.Keys), map[totals]bool{}
	for b := range t.Input.bids() {
		if running[b.auction] = running[b.auction].with(b.totals()); running[b.auction].Bids%emitEvery == 0 {
			want[running[b.auction]] = true
		}
	}
	outputs = len(want)
	err = t.eachOutput(ctx, func(r *kgo.Record) error {
		var row totals
		if json.Unmarshal(r.Value, &row) != nil || !want[row] {
			return fmt.Errorf("wrong or doubled output %q", r.Value)
		}
		delete(want, row)
		return nil
	})
	if err == nil && len(want) > 0 {
		err = fmt.Errorf("%d outputs are missing", len(want))
	}
	return outputs, err
}

// openFunction starts one partition of a function, with no broker.
func openFunction(functions topology.Keyed[int64, typedBid, totals]) (*feeder, error) {
	b := topology.NewBuilder("bench")
	bids := b.Source("bids", topology.Source{Topics: []string{"bids"}, Columns: bidColumns, PartitionedBy: []string{"auction"}})
	perAuction(bids, functions).Sink("output", topology.Sink{Topic: "totals"})
	job, err := b.Build()
	if err != nil {
		return nil, err
	}
	partition, err := exec.Open(dataflow.PlanOf(job), exec.Environment{})
	return &feeder{partition: partition, silent: true}, err
}

// commit runs an input through, and returns the size of the changes that it leaves.
func (f *feeder) commit(ctx context.Context, in input) (bytes int, err error) {
	for b := range in.bids() {
		b.timeMs = startMs + f.offset
		if err := f.add(ctx, b); err != nil {
			return 0, err
		}
	}
	changes, err := f.seal(ctx)
	return len(changes["totals"]), err
}

// probeReadOnly counts the calls of a state's encoder while bids only read it.
func probeReadOnly(ctx context.Context, o options, r *report) error {
	encoded, read, reading := 0, 0, false
	kept := state.Value[tally]("tally", state.Encoding(
		func(t tally) ([]byte, error) { encoded++; return json.Marshal(t) },
		func(data []byte) (t tally, err error) { return t, json.Unmarshal(data, &t) }))
	f, err := openFunction(topology.Keyed[int64, typedBid, totals]{State: []state.Descriptor{kept}, OnRow: func(k *auctionKey, _ typedBid) error {
		if !reading {
			kept.Of(k).Set(tally{Bids: 1})
		} else if t, _ := kept.Of(k).ReadOnly().Get(); t.Bids == 1 {
			read++
		}
		return nil
	}})
	if err != nil {
		return err
	}
	in := input{Records: max(10_000, o.records/10), Keys: 10_000, EveryKey: true}
	_, writeErr := f.commit(ctx, in)
	encoded, reading = 0, true
	stored, readErr := f.commit(ctx, in)
	if err := errors.Join(writeErr, readErr); err != nil || read != in.Records {
		return errors.Join(err, fmt.Errorf("%d of %d bids found their state", read, in.Records))
	}
	r.addVerdict("read-only", target{Unit: fmt.Sprintf("values encoded and bytes stored, in %d reads", read)}, float64(encoded+stored))
	return nil
}

// probeTimers times the same commits beside few pending timers and beside a great many.
func probeTimers(ctx context.Context, o options, r *report) error {
	const commits = 200
	busy := input{Records: 10_000, Keys: 1_000, EveryKey: true}
	pending := [2]int{busy.Keys, max(busy.Keys, o.records/10)}
	var feeders [2]*feeder
	for i, timers := range pending {
		f, err := openFunction(topology.Keyed[int64, typedBid, totals]{
			OnRow:   func(k *auctionKey, _ typedBid) error { k.SetTimer("idle", k.Time().Add(24*time.Hour)); return nil },
			OnTimer: func(*auctionKey, topology.Timer) error { return errors.New("a timer fired early") }, AsTheyArrive: true,
		})
		if err == nil {
			_, err = f.commit(ctx, input{Records: timers, Keys: timers, EveryKey: true})
		}
		if feeders[i] = f; err != nil {
			return err
		}
	}
	runtime.GC()
	var samples [2][]sample
	for range commits {
		for i, f := range feeders {
			f.busy = 0
			if _, err := f.commit(ctx, busy); err != nil {
				return err
			}
			samples[i] = append(samples[i], sample{WallSeconds: f.busy.Seconds()})
		}
	}
	var medians [2]float64
	for i, timers := range pending {
		medians[i], _ = summarize(samples[i], func(s sample) float64 { return s.WallSeconds })
		r.Figures = append(r.Figures, figure{fmt.Sprint("timers-", timers), medians[i] * 1000, "ms to process and seal 10,000 bids that move 1,000 timers"})
	}
	r.addVerdict("timers", target{Unit: fmt.Sprintf("times as long with %d timers pending as with %d", pending[1], pending[0]), Limit: 1.2}, medians[1]/medians[0])
	return nil
}

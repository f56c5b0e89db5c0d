package main

import (
	"context"
	"iter"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
)

// warmUpRecords is the most that a new JVM takes in its first run, which is never a figure.
const warmUpRecords = 1_000_000

// input is a set of topics whose names begin alike.
type input struct {
	name string
	contents
}

// contents says what an input holds.
type contents struct {
	source            string
	records           int
	keyed, compressed bool
}

func (w workload) contents(records int) contents {
	return contents{w.from.name, records, w.variant != unkeyed, w.variant != defaults}
}

// A question is a query over the first records of a source.
type question struct {
	query, source string
	records       int
}

// trial is a workload, ready to run.
type trial struct {
	workload
	warmUp, whole input
	want          expectation
}

func (h *harness) prepare(ctx context.Context, w workload) (t trial, err error) {
	t.workload = w
	q := question{w.query, w.from.name, h.scaled(w.from.records)}
	var computing sync.WaitGroup
	if _, known := h.answers[q]; !known {
		computing.Go(func() { h.answers[q] = expect(q.query, w.from.events(q.records)) })
	}
	t.whole, err = h.shared(ctx, w, q.records)
	computing.Wait()
	if t.want = h.answers[q]; err == nil {
		t.warmUp, err = h.warmUpFor(ctx, w)
	}
	return t, err
}

func (h *harness) warmUpFor(ctx context.Context, w workload) (input, error) {
	return h.shared(ctx, w, h.scaled(min(warmUpRecords, w.from.records/2)))
}

// shared has a workload's first records. It is written once for all that read the same, and nobody may add to it.
func (h *harness) shared(ctx context.Context, w workload, records int) (input, error) {
	if in, loaded := h.inputs[w.contents(records)]; loaded {
		return in, nil
	}
	in, err := h.load(ctx, h.newName(lasting), w, records)
	if err == nil {
		h.inputs[in.contents] = in
	}
	return in, err
}

// load writes a workload's first records to new topics.
func (h *harness) load(ctx context.Context, name string, w workload, records int) (input, error) {
	in := input{name, w.contents(records)}
	for _, k := range w.from.kinds {
		if err := rig.CreateTopic(ctx, h.client, in.topic(k), rig.Partitions); err != nil {
			return in, err
		}
	}
	return in, h.send(ctx, in, w.from.events(records))
}

func (in input) topic(k kind) string {
	if k == totalsBid {
		k = bid
	}
	return in.name + "-" + string(k)
}

func (h *harness) send(ctx context.Context, in input, events iter.Seq[event]) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	codec := kgo.SnappyCompression()
	if !in.compressed {
		codec = kgo.NoCompression()
	}
	client, err := kgo.NewClient(append(h.connection(), kgo.ProducerBatchCompression(codec))...)
	if err != nil {
		return err
	}
	defer client.Close()
	return rig.Produce(ctx, client, in.asRecords(events))
}

func (in input) asRecords(events iter.Seq[event]) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for e := range events {
			r := &kgo.Record{Topic: in.topic(e.kind), Value: e.json(), Timestamp: e.time()}
			if in.keyed {
				r.Key = e.key()
			}
			if !yield(r) {
				return
			}
		}
	}
}

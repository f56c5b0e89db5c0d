package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/goruntime"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
	"github.com/varve-stream/varve/topology"
)

const fanOutRole = "fan-out"

// probeFanOut joins 1M orders to one customer under a budget. A second process loads that state, and changes the customer.
func probeFanOut(ctx context.Context, o options, r *report) error {
	runs, err := measureFanOut(ctx, o, 1_000_000)
	if err != nil {
		return err
	}
	r.Figures = append(r.Figures,
		figure{"fan-out-fill", runs[0].CPUSeconds, "s of CPU to join 1M rows to one"},
		figure{"fan-out-change", runs[1].CPUSeconds, "s of CPU to load them in a new process, and change the one"})
	r.addVerdict("fan-out-memory", target{Unit: "MiB at the peak, to change a row that 1M others join in 64 MiB", Limit: 400, Exclusive: true},
		max(runs[0].PeakBytes, runs[1].PeakBytes)/mib)
	return nil
}

func customersOf(t task) string { return t.Input.Topic + "-customers" }

func measureFanOut(ctx context.Context, o options, orders int) (runs [2]sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*stepTimeout)
	defer cancel()
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return runs, err
	}
	defer stop()
	topic := newName()
	dir, err := os.MkdirTemp("", "varve-bench-")
	t := task{Role: fanOutRole, Brokers: h.brokers, Input: input{Topic: topic}, Job: topic + "-job", StateDir: dir, StateMemory: 64 * mib}
	defer func() { err = errors.Join(err, os.RemoveAll(dir), h.deleteTopics(ctx, topic)) }()
	if err = errors.Join(err, h.createTopic(ctx, topic), h.createTopic(ctx, customersOf(t))); err != nil {
		return runs, err
	}
	err = rig.Produce(ctx, h.client, func(yield func(*kgo.Record) bool) {
		for id := range orders {
			if !yield(&kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(id)), Value: fmt.Appendf(nil, `{"id":%d,"customer":1,"amount":%d}`, id, id%1000)}) {
				return
			}
		}
	})
	for tier := 0; tier < len(runs) && err == nil; tier++ {
		change := &kgo.Record{Topic: customersOf(t), Key: []byte("1"), Value: fmt.Appendf(nil, `{"customer":1,"tier":%d}`, tier)}
		if err := rig.Produce(ctx, h.client, slices.Values([]*kgo.Record{change})); err != nil {
			return runs, err
		}
		t.ProfileFile = o.profileFile(fmt.Sprint("fan-out-", tier+1))
		runs[tier], err = t.measure(ctx)
	}
	if err != nil {
		return runs, err
	}
	see, complete := eachOnce(len(runs)*orders,
		func(value []byte) int { return field(value, "tier")*orders + field(value, "id") },
		func(dst []byte, n int) []byte {
			return fmt.Appendf(dst, `{"id":%d,"customer":1,"amount":%d,"tier":%d}`, n%orders, n%orders%1000, n/orders)
		})
	if err := t.eachOutput(ctx, func(r *kgo.Record) error { return see(r.Value) }); err != nil {
		return runs, err
	}
	return runs, complete()
}

func runFanOut(ctx context.Context, t task) error {
	b := topology.NewBuilder(t.Job)
	table := func(name, topic, key, columns string) topology.Stream {
		return b.Source(name, topology.Source{Topics: []string{topic}, Columns: columns, Changes: topology.Upsert, PrimaryKey: []string{key}})
	}
	orders := table("orders", t.Input.Topic, "id", "id: int64, customer: int64, amount: int64")
	customers := table("customers", customersOf(t), "customer", "customer: int64, tier: int64")
	orders.Join("joined", customers, topology.Join{By: []string{"customer"}, Tables: true}).Sink("output", topology.Sink{Topic: t.outputTopic()})
	job, err := b.Build()
	if err != nil {
		return err
	}
	cache, err := statecache.Open(t.StateDir+"-cache", t.StateMemory)
	if err != nil {
		return err
	}
	defer func() { _, _ = cache.Close(), os.Remove(t.StateDir+"-cache") }()
	goruntime.CollectSooner() // as --state-memory does
	member, err := memberOf(job, t, runner.Config{StopAtEnd: true, StateCache: cache})
	if err != nil {
		return err
	}
	return member.Run(ctx)
}

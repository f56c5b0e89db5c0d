package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/runner"
)

// probeIdle finds what a partition with no input costs, from the difference between few and many.
func probeIdle(ctx context.Context, o options, r *report) error {
	const few, many = 4, 256
	h, stop, err := startHarness(ctx, o, io.Discard)
	if err != nil {
		return err
	}
	defer stop()
	fewCPU, fewBytes, fewErr := h.idle(ctx, few)
	manyCPU, manyBytes, manyErr := h.idle(ctx, many)
	r.Figures = append(r.Figures,
		figure{"idle-member", 100 * manyCPU, "% of a core, for a member with 256 idle partitions"},
		figure{"idle-cpu", 1e6 * (manyCPU - fewCPU) / (many - few), "µs of CPU a second, for each"},
		figure{"idle-memory", (manyBytes - fewBytes) / (many - few) / 1024, "KiB of heap and stack, for each"})
	return errors.Join(fewErr, manyErr)
}

func (h *harness) idle(ctx context.Context, count int32) (cores, bytes float64, err error) {
	const period = 10 * time.Second
	t := task{Brokers: h.brokers, Job: newName()}
	t.Input = input{Topic: t.Job + "-bids", Records: 20 * int(count), Keys: 1 << 30}
	t.StateDir, err = os.MkdirTemp("", "varve-bench-")
	defer func() { err = errors.Join(err, os.RemoveAll(t.StateDir), h.deleteTopics(ctx, t.Job)) }()
	if err = errors.Join(err, rig.CreateTopic(ctx, h.client, t.Input.Topic, count), h.send(ctx, t.Input, t.Input.bids())); err != nil {
		return 0, 0, err
	}
	member, err := newMember(t, runner.Config{}, nil)
	if err != nil {
		return 0, 0, err
	}
	running, stop := context.WithCancelCause(ctx)
	before, ended := collectedHeap(), make(chan struct{})
	go func() { defer close(ended); stop(member.Run(running)) }()
	defer func() { stop(nil); <-ended }()
	err = await(running, func() bool { return member.Status(ctx).Nodes[0].In == int64(t.Input.Records) })
	after, started := collectedHeap(), rig.ProcessCPU()
	err = errors.Join(err, retry.Sleep(running, period), context.Cause(running))
	return (rig.ProcessCPU() - started).Seconds() / period.Seconds(), float64(after.HeapAlloc+after.StackInuse) - float64(before.HeapAlloc+before.StackInuse), err
}

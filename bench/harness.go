package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
)

const (
	// stepTimeout bounds loading an input, and each run with its verification.
	stepTimeout  = 10 * time.Minute
	adminTimeout = 15 * time.Second
)

// harness runs scenarios against one cluster.
type harness struct {
	options
	client   *kgo.Client
	progress io.Writer
	// samples holds the runs so far, by scenario.
	samples map[string][]sample
}

// startHarness connects to the brokers in the options, or to one that it starts.
func startHarness(ctx context.Context, o options, progress io.Writer) (_ *harness, stop func(), err error) {
	stopBroker := func() {}
	if len(o.brokers) == 0 {
		o.brokers = make([]string, 1)
		if o.brokers[0], stopBroker, err = startBroker(ctx); err != nil {
			return nil, nil, err
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(o.brokers...), kgo.MetadataMinAge(100*time.Millisecond), rig.AwaitsNewTopics)
	if err != nil {
		stopBroker()
		return nil, nil, err
	}
	return &harness{o, client, progress, map[string][]sample{}}, func() { client.Close(); stopBroker() }, nil
}

func measureScenarios(ctx context.Context, o options, chosen []scenario, progress io.Writer) (map[string][]sample, error) {
	h, stop, err := startHarness(ctx, o, progress)
	if err != nil {
		return nil, err
	}
	defer stop()
	for _, s := range chosen {
		if h.samples[s.name] == nil {
			peers := slices.DeleteFunc(slices.Clone(chosen), func(other scenario) bool { return other.keys != s.keys })
			if err := h.takeTurns(ctx, peers); err != nil {
				return nil, err
			}
		}
	}
	return h.samples, nil
}

// takeTurns interleaves scenarios over the same bids, so that a change in the machine's load falls on all alike.
func (h *harness) takeTurns(ctx context.Context, peers []scenario) (err error) {
	name, inputs := newName(), map[string]input{}
	defer func() { err = errors.Join(err, h.deleteTopics(ctx, name)) }()
	for _, s := range peers {
		if _, loaded := inputs[s.format()]; !loaded {
			inputs[s.format()] = input{Topic: name + s.format(), Records: h.records, Keys: s.keys, Format: s.format()}
			if err := h.load(ctx, inputs[s.format()]); err != nil {
				return err
			}
		}
	}
	for round := 1; round <= h.runs; round++ {
		for _, s := range peers {
			if s.once && round > 1 {
				continue
			}
			got, err := h.runOnce(ctx, s, inputs[s.format()], round)
			if err != nil {
				return fmt.Errorf("%s, run %d: %w", s.name, round, err)
			}
			fmt.Fprintf(h.progress, "%s, run %d: %.2f s of CPU in %.2f s\n", s.name, round, got.CPUSeconds, got.WallSeconds)
			h.samples[s.name] = append(h.samples[s.name], got)
		}
	}
	return nil
}

// load creates an input's topic and fills it.
func (h *harness) load(ctx context.Context, in input) (err error) {
	fmt.Fprintf(h.progress, "writing %d bids over %d keys\n", in.Records, in.Keys)
	if err := h.createTopic(ctx, in.Topic); err != nil {
		return err
	}
	return h.send(ctx, in, in.bids())
}

func (h *harness) send(ctx context.Context, in input, bids iter.Seq[bid]) (err error) {
	client := h.client
	if in.Uneven || in.Format != "" {
		if client, err = kgo.NewClient(kgo.SeedBrokers(h.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner())); err != nil {
			return err
		}
		defer client.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if in.Format != "" {
		return produceAs(ctx, client, in, bids)
	}
	return produce(ctx, client, in.Topic, bids)
}

func (h *harness) runOnce(ctx context.Context, s scenario, in input, round int) (got sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	t := task{Role: bareRole, Brokers: h.brokers, Input: in, Job: newName(), ProfileFile: h.profileFile(fmt.Sprint(s.name, "-", round))}
	if s.job != nil {
		t.Role, t.Shape = jobRole, *s.job
	}
	if t.StateDir, err = os.MkdirTemp("", "varve-bench-"); err != nil {
		return got, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.StateDir), h.deleteTopics(ctx, t.Job)) }()
	if got, err = t.measure(ctx); err != nil || s.job == nil {
		return got, err
	}
	got.Outputs, err = verify(ctx, t)
	return got, err
}

// newName returns a name that nothing on the brokers begins with.
func newName() string { return "bench-" + strings.ToLower(rand.Text()) }

func (h *harness) createTopic(ctx context.Context, name string) error {
	return rig.CreateTopic(ctx, h.client, name, partitions)
}

func (h *harness) deleteTopics(ctx context.Context, prefix string) error {
	return rig.DeleteTopics(ctx, h.client, prefix)
}

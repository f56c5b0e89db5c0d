package main

import (
	"context"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/goruntime"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func consumeBare(ctx context.Context, t task) error {
	return rig.ConsumeBare(ctx, t.Brokers, t.Input.Topic, t.Input.Records)
}

// shape is how a job differs from the plain aggregate.
type shape struct {
	// Size and Every are those of its window, if it has one.
	Size, Every time.Duration
	// Repartition leaves out the promise that the input is partitioned by auction.
	Repartition bool
	// Typed keeps the totals with a Go function on struct state.
	Typed bool
	// Sum makes it the job of sumJob, and Upserts has that read its input as a table.
	Sum, Upserts bool
	// Format is its input's, or empty for JSON.
	Format string
	// OutputFormat is empty for JSON with a key.
	OutputFormat string
}

// twoStages is a window behind a repartition.
var twoStages = shape{Size: time.Minute, Repartition: true}

// totalsJob keeps the count, sum and max of price by auction. Watch, if not nil, makes an operator that sees each batch.
func totalsJob(name, from, to string, s shape, watch func(partition int32) topology.BatchOperator) (*topology.Topology, error) {
	if s.Sum {
		return sumJob(name, from, to, s.Upserts)
	}
	byAuction := []string{"auction"}
	b := topology.NewBuilder(name)
	source := topology.Source{Topics: []string{from}, Columns: bidColumns, Format: formatOf(s.Format), EventTime: topology.EventTime{Lateness: topology.ZeroLateness}}
	if !s.Repartition {
		source.PartitionedBy = byAuction
	}
	bids := b.Source("bids", source)
	var totals topology.Stream
	if s.Typed {
		totals = typedTotals(bids)
	} else {
		totals = bids.Aggregate("totals", topology.Aggregate{By: byAuction, Window: topology.Window{Size: s.Size, Every: s.Every}, Values: []topology.Column{
			topology.As("bids", "count()"), topology.As("total", "sum(price)"), topology.As("highest", "max(price)"),
		}})
	}
	sink := topology.Sink{Topic: to, Key: byAuction}
	if s.OutputFormat != "" {
		sink = topology.Sink{Topic: to, Format: formatOf(s.OutputFormat)}
	}
	totals.Sink("output", sink)
	if watch != nil {
		bids.Apply("watch", topology.Operator{Reads: byAuction, New: watch})
	}
	return b.Build()
}

// runJob runs the whole job to the end of its input, and closes its windows.
func runJob(ctx context.Context, t task) error {
	config := runner.Config{StopAtEnd: true, Drain: t.Shape.Size > 0}
	if t.StateMemory > 0 {
		cache, err := statecache.Open(t.StateDir+"-cache", t.StateMemory)
		if err != nil {
			return err
		}
		defer func() { _, _ = cache.Close(), os.Remove(t.StateDir+"-cache") }()
		config.StateCache = cache
		goruntime.CollectSooner() // as --state-memory does
	}
	member, err := newMember(t, config, nil)
	if err != nil {
		return err
	}
	return member.Run(ctx)
}

func newMember(t task, config runner.Config, watch func(int32) topology.BatchOperator) (*runner.GroupRunner, error) {
	job, err := totalsJob(t.Job, t.Input.Topic, t.outputTopic(), t.Shape, watch)
	if err != nil {
		return nil, err
	}
	return memberOf(job, t, config)
}

// memberOf sets a job up as a user would, with every default that config leaves.
func memberOf(job *topology.Topology, t task, config runner.Config) (_ *runner.GroupRunner, err error) {
	config.Brokers = t.Brokers
	if config.Store, err = statestore.NewFileColumnarStateStore(t.StateDir, statestore.Retention{}); err != nil {
		return nil, err
	}
	// The runner retries passing faults. Its warnings explain a run that they slowed.
	if config.Logger, err = zap.NewDevelopment(zap.IncreaseLevel(zap.WarnLevel), zap.AddStacktrace(zap.FatalLevel)); err != nil {
		return nil, err
	}
	return runner.NewGroupRunner(job, config)
}

// Package mend puts keyed output back as it stood at an epoch. It reads what the job has written since, and for each
// of those keys sends the row that the epoch's state gives, or a tombstone. The replay then writes over that.
package mend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Mender implements commit.Outputs.
type Mender struct {
	Plan    *plan.Plan
	Store   backend.Backend
	Cluster *kafka.Cluster
}

// Ends returns where the sinks' topics end, and their ids.
func (m Mender) Ends(ctx context.Context) (barrier.Offsets, map[string]string, error) {
	return m.list(ctx, kafka.End)
}

// list leaves out a topic that does not exist.
func (m Mender) list(ctx context.Context, at kafka.Position) (_ barrier.Offsets, ids map[string]string, _ error) {
	names := m.Plan.SinkTopics()
	if len(names) == 0 {
		return nil, nil, nil
	}
	topics, err := m.Cluster.Topics(ctx, names...)
	if err != nil || len(topics) == 0 {
		return nil, nil, err
	}
	ids = map[string]string{}
	for name, topic := range topics {
		ids[name] = topic.ID
	}
	offsets, err := m.Cluster.List(ctx, kafka.AllOf(topics), at)
	return offsets, ids, err
}

// Mend does what the current timeline asks.
func (m Mender) Mend(ctx context.Context, ctl *control.State, send func(record.Buffer) error) (control.Mended, error) {
	topics, err := m.Run(ctx, ctl, ctl.Timeline, m.Saved(ctl.Timeline.Snapshots()), send)
	return control.Mended{Timeline: ctl.Timeline.Number, Topics: topics}, err
}

// State gives each partition of the state that a restore starts from.
type State func(ctx context.Context, partition int32) (*backend.Stored, error)

// Saved is the state that the store has under a number.
func (m Mender) Saved(epoch int64) State {
	return func(ctx context.Context, partition int32) (*backend.Stored, error) {
		return backend.AtEpoch(ctx, m.Store, partition, epoch)
	}
}

// Run mends each topic for a timeline, which a dry run may only have imagined.
func (m Mender) Run(ctx context.Context, ctl *control.State, timeline control.Timeline, state State, send func(record.Buffer) error) (done []control.MendedTopic, err error) {
	sinks := m.Plan.DescribeSinks()
	starts, _, err := m.list(ctx, kafka.Start)
	if err != nil {
		return nil, err
	}
	// The end of what is stable would not do: a transaction that is left open may have committed ones behind it.
	ends, ids, err := m.Ends(ctx)
	if err != nil {
		return nil, err
	}
	limits, err := m.Cluster.Limits(ctx, slices.Collect(maps.Keys(ends))...)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(ends)) {
		t := &topic{
			Mender: m, SinkTopic: sinks[name], ctl: ctl, timeline: timeline.Number, how: *timeline.Mend, state: state, send: send, limits: limits,
			starts: starts[name], ends: ends[name], report: control.MendedTopic{Topic: name, Keyed: sinks[name].Keyed},
		}
		if then := t.how.Since.IDs[name]; then != "" && then != ids[name] { // the offsets are those of a topic that is gone
			t.how.Since, t.report.Incomplete = control.Extent{}, true
		}
		if err := t.mend(ctx); err != nil {
			return nil, fmt.Errorf("topic %q: %w", name, explain(err))
		}
		done = append(done, t.report)
	}
	return done, nil
}

// CheckReadable refuses a restore whose mend would not be allowed to read the output.
func (m Mender) CheckReadable(ctx context.Context) error {
	starts, _, err := m.list(ctx, kafka.Start)
	if err != nil {
		return err
	}
	ends, _, err := m.list(ctx, kafka.Stable)
	for name, partitions := range ends {
		for partition, end := range partitions {
			if end <= starts[name][partition] {
				continue
			}
			at := barrier.Partition{Topic: name, Partition: partition}
			if err := m.Cluster.EachBetween(ctx, at, end-1, end, func(*kgo.Record) error { return nil }); err != nil {
				return explain(err)
			}
			break
		}
	}
	return err
}

func explain(err error) error {
	if !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return err
	}
	return fatal.Errorf("a restore reads the job's output in order to mend it: allow that, or restore with --keep-output (KeepOutput in Go): %w", err)
}

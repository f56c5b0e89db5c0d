package runner

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/scope"
)

// prepare does what a member must before it joins, every refusal included.
func (r *GroupRunner) prepare(ctx context.Context, l *link, role *role) (err error) {
	if err := r.checkFork(l.log.State()); err != nil {
		return err
	}
	if err := r.plan.CheckTables(ctx); errors.As(err, &scope.Retriable{}) {
		return err
	} else if err != nil {
		return fatal.Mark(err)
	}
	if err := preflight(ctx, l.job); err != nil {
		return err
	}
	if err := r.plan.CheckFormats(ctx); err != nil {
		return fatal.Mark(err)
	}
	if err := l.cluster.EnsureTopics(ctx, l.job.Partitions(), nil, r.plan.Outputs...); err != nil {
		return err
	}
	if err := r.readLimits(ctx, l, role); err != nil {
		return err
	}
	if err := r.noteInputs(ctx, l); err != nil {
		return err
	}
	if role.instance.ID != "" {
		if err := l.cluster.BeInstance(ctx, role.instance, l.job.Topics); err != nil {
			return err
		}
	}
	switch {
	case role.standIn:
		l.job.StopAt, l.job.EpochInterval, l.job.LeavesRetention, l.job.StandsStill = barrier.Offsets{}, 0, true, true
	case r.config.StopAtEnd && role.ends == nil:
		role.ends, err = l.cluster.List(ctx, kafka.AllOf(l.job.Sources()), kafka.Stable)
		fallthrough
	default:
		l.job.StopAt = role.ends
	}
	return err
}

func preflight(ctx context.Context, job *commit.Job) error {
	headers := make([]protocol.Header, job.Partitions())
	err := eachPartition(ctx, job.Partitions(), 8, func(ctx context.Context, partition int32) (err error) {
		headers[partition], err = job.Preflight(ctx, partition)
		return err
	})
	if err != nil {
		return err
	}
	return job.CheckHomes(headers)
}

// readLimits finds what the written topics refuse, and whether that accounts for a refusal that ended the last session.
func (r *GroupRunner) readLimits(ctx context.Context, l *link, role *role) (err error) {
	if l.job.Limits, err = l.cluster.Limits(ctx, slices.Concat(r.plan.Outputs, r.plan.Repartitions)...); err != nil {
		return err
	}
	for topic, limits := range role.assumed {
		if l.job.Limits[topic].Assumed {
			l.job.Limits[topic] = limits
		}
	}
	if refusal := role.refusal; refusal != nil {
		l.job.Limits[refusal.Topic], err = refusal.Explain(l.job.Limits[refusal.Topic])
		role.refusal, role.assumed = nil, l.job.Limits
	}
	return err
}

// noteInputs records how many partitions each input has when the job first reads it. Only those begin at StartAt.
func (r *GroupRunner) noteInputs(ctx context.Context, l *link) error {
	var unnoted []control.Input
	for _, name := range r.plan.Inputs {
		topic := l.job.Topics[name]
		if _, noted := l.log.State().FirstCount(name, topic.ID); !noted {
			unnoted = append(unnoted, control.Input{Topic: name, ID: topic.ID, Partitions: topic.Partitions})
		}
	}
	if len(unnoted) == 0 {
		return nil
	}
	committed, err := l.cluster.Committed(ctx)
	if err != nil {
		return err
	}
	for _, input := range unnoted {
		if read := committed[input.Topic]; len(read) > 0 { // by a release that kept no such record
			input.Partitions = slices.Max(slices.Collect(maps.Keys(read))) + 1
		}
		if err := l.log.Append(ctx, control.Encode(r.plan.Name, input)); err != nil {
			return err
		}
	}
	return l.log.Sync(ctx)
}

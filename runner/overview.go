package runner

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/backlog"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
)

// Overview is how a whole job stands, as its brokers and its store know it.
type Overview struct {
	Members    []Member            `json:"members"`
	Partitions []PartitionOverview `json:"partitions"`
	Timeline   int64               `json:"timeline"`
	// Restoring says that a restore is requested or under way.
	Restoring bool `json:"restoring"`
	// Latest is the newest complete epoch that the job's state descends from, or nil.
	Latest *Epoch `json:"latest_epoch"`
	// Version is the fingerprint of the caller's own pipeline or build.
	Version string `json:"version"`
}

// Member is one member of a job's group.
type Member struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	// URL is where it answers queries, if it does.
	URL string `json:"url,omitempty"`
	// Partitions is empty during a rebalance.
	Partitions []int32 `json:"partitions"`
	// Version is the fingerprint of its pipeline or build. It is empty during a rebalance, and for the first release.
	Version string `json:"version,omitempty"`
}

// PartitionOverview is one partition's last commit.
type PartitionOverview struct {
	Partition int32 `json:"partition"`
	// CommittedAt is zero if it has none, or it could not be read.
	CommittedAt time.Time        `json:"committed_at,omitzero"`
	Offsets     map[string]int64 `json:"offsets"`
	// Lag is in offsets for an input, and in rows for a repartition. It lacks a topic whose rows could not be counted.
	Lag         map[string]int64 `json:"lag"`
	StoredBytes int64            `json:"stored_bytes"`
	// Version is the fingerprint of the pipeline or build that made the commit, if that is known.
	Version string `json:"version,omitempty"`
	// EventTimes holds the newest event time in each input whose time is used. It is zero before the first row.
	EventTimes map[string]time.Time `json:"event_times,omitempty"`
	// Quiet lists those of them whose time has gone on without rows, by following the others.
	Quiet []string `json:"quiet,omitempty"`
}

// Overview says how the job stands, whether or not it is running. It needs no member to answer.
func (r *GroupRunner) Overview(ctx context.Context) (Overview, error) {
	l, err := r.admin.Connect(ctx, job.Visit)
	if err != nil {
		return Overview{}, err
	}
	defer l.Close()
	ctl := l.Log.State()
	o := Overview{Members: []Member{}, Partitions: make([]PartitionOverview, l.Job.Partitions()), Timeline: ctl.Timeline.Number, Restoring: !ctl.Settled()}
	o.Version = r.admin.Plan.Version()
	o.Latest = (*Epoch)(r.admin.Latest(ctx, ctl))
	routes, err := l.Cluster.Routes(ctx)
	if err != nil {
		return Overview{}, err
	}
	for _, route := range routes {
		o.Members = append(o.Members, Member{route.ID, route.Host, route.URL, append([]int32{}, route.Partitions...), route.Version})
	}
	listed, err := l.List(ctx, l.Job.Topics, kafka.Start, kafka.Stable)
	if err != nil {
		return Overview{}, err
	}
	committed, err := l.Cluster.Committed(ctx)
	if err != nil {
		return Overview{}, err
	}
	return o, job.EachPartition(ctx, l.Job.Partitions(), 4, func(ctx context.Context, partition int32) error {
		p := PartitionOverview{Partition: partition, Offsets: map[string]int64{}}
		for _, topic := range l.Job.Inputs(partition) {
			p.Offsets[topic] = max(committed[topic][partition], listed[kafka.Start][topic][partition])
		}
		// A job that is damaged needs its overview most.
		header, size, err := l.Job.LastHeader(ctx, partition)
		if err != nil {
			r.admin.Logger.Warn("a partition's last commit cannot be read", zap.Int32("partition", partition), zap.Error(err))
		}
		p.CommittedAt, p.StoredBytes = header.At, size
		p.EventTimes, p.Quiet = r.eventTimes(header)
		p.Version, p.Lag = header.Version, r.lagOf(ctx, l, p, listed[kafka.Stable], header)
		o.Partitions[partition] = p
		return ctx.Err()
	})
}

func (r *GroupRunner) lagOf(ctx context.Context, l *job.Link, p PartitionOverview, ends barrier.Offsets, last protocol.Header) map[string]int64 {
	lag := map[string]int64{}
	for topic, offset := range p.Offsets {
		end := ends[topic][p.Partition]
		if offset >= end || !l.Job.IsRepartition(topic) {
			lag[topic] = max(0, end-offset)
			continue
		}
		// The owner may have moved on, and trimmed the topic.
		from := min(max(offset, last.Offsets[topic]), end)
		sample, err := backlog.Take(ctx, l.Cluster, barrier.Partition{Topic: topic, Partition: p.Partition}, from, end, l.Log.State().Timeline.Number)
		if err != nil {
			r.admin.Logger.Warn("the rows that wait in a repartition cannot be counted", zap.Int32("partition", p.Partition), zap.Error(err))
			continue
		}
		lag[topic] = sample.RowsBetween(from, end, last.Clock.Stages[topic].Taken)
	}
	return lag
}

func (r *GroupRunner) eventTimes(h protocol.Header) (times map[string]time.Time, quiet []string) {
	times = map[string]time.Time{}
	for name, clock := range h.Clock.Inputs {
		if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && r.admin.Plan.UsesTimeOf(parts[1]) {
			newest := max(clock.Newest, clock.Leap)
			times[parts[1]] = time.Unix(0, newest).UTC()
			if newest == math.MinInt64 {
				times[parts[1]] = time.Time{}
			}
			if clock.Floor > newest {
				quiet = append(quiet, parts[1])
			}
		}
	}
	slices.Sort(quiet)
	return times, slices.Compact(quiet)
}

package commit

import (
	"context"
	"errors"
	"fmt"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
)

// CheckReplay refuses to read a partition's input again from some offsets, if compaction has since removed any of it.
// It adds to reread how far that input goes. Cut is what the state is known to have read.
func (j *Job) CheckReplay(ctx context.Context, partition int32, from map[string]int64, cut, reread barrier.Offsets) error {
	if j.SkipLostInput {
		return nil
	}
	committed, err := j.Broker.Offsets(ctx, partition)
	if err != nil {
		return err
	}
	bounds, err := j.Broker.Bounds(ctx, partition)
	if err != nil {
		return err
	}
	for _, topic := range j.Inputs(partition) {
		at, placed := from[topic]
		read, known := committed[topic]
		if !known && cut[topic] != nil { // a fork's source, or a job whose offsets expired, may have read it all
			read.At = bounds[topic].End
		}
		// An earlier restore may have moved the offsets back already.
		to := min(max(read.At, j.Log.State().Timeline.Reread[topic][partition]), bounds[topic].End)
		if !placed || at >= to || j.IsRepartition(topic) {
			continue
		}
		if err := j.Broker.CheckWhole(ctx, barrier.Partition{Topic: topic, Partition: partition}, at, to); err != nil {
			return ExplainCompacted(err)
		}
		reread.Set(topic, partition, to)
	}
	return nil
}

// ExplainCompacted adds the way out to protocol.ErrCompacted.
func ExplainCompacted(err error) error {
	if errors.Is(err, protocol.ErrCompacted) {
		return fmt.Errorf("%w: choose a later epoch or, to go on with the records that are left, pass --skip-lost-input (SkipLostInput in Go)", err)
	}
	return err
}

// Resumption says how to go on reading an input, just after Advance has returned its offset.
func (o *Owner) Resumption(topic string) protocol.Resumption {
	j := o.job
	r := protocol.Resumption{Offset: o.header.Offsets[topic], LeaderEpoch: -1}
	if last, known := o.header.LastRead[topic]; known && last.Offset == r.Offset {
		r.LeaderEpoch = last.LeaderEpoch
	}
	// Compaction goes on after a restore's check.
	if timeline := j.Log.State().Timeline; timeline.Number == o.header.Timeline && !j.SkipLostInput && !j.StandIn {
		r.WholeUntil = timeline.Reread[topic][o.Partition]
	}
	return r
}

// checkLogs refuses a log that has lost records which the state holds, even if it has since grown past them.
// It returns those of the header's last reads that still apply.
func (j *Job) checkLogs(ctx context.Context, partition int32, h protocol.Header, offsets map[string]int64, how loadOptions) (map[string]protocol.LastRead, error) {
	kept := map[string]protocol.LastRead{}
	for _, topic := range j.Inputs(partition) {
		last, known := h.LastRead[topic]
		if !known || last.Offset > offsets[topic] || how.restoring && j.IsRepartition(topic) {
			continue
		}
		end, err := j.Broker.LeaderEpochEnd(ctx, barrier.Partition{Topic: topic, Partition: partition}, last.LeaderEpoch)
		if err != nil {
			return nil, err
		}
		if end < last.Offset {
			return nil, fatal.Errorf("the job has read topic %q, partition %d up to offset %d, but its records from offset %d are now others, so the log was truncated or replaced: restore an epoch from before that offset, or %s",
				topic, partition, last.Offset, end, protocol.OnlyReset)
		}
		kept[topic] = last
	}
	return kept, nil
}

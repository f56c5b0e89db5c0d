package commit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
)

// checkFit refuses state that this job, with its inputs as they are, cannot take over.
func (j *Job) checkFit(h protocol.Header, how loadOptions) error {
	if err := h.CheckJob(j.Log.State().Identity.ID); err != nil {
		return err
	}
	claims, err := j.Plan.Claims(h.Nodes)
	if err == nil && !how.restoring { // no row is in flight across an epoch
		err = cmp.Or(j.Plan.CheckStages(h.Clock, j.Log.State().Latest), j.checkTables(h))
	}
	if err == nil {
		err = j.Plan.CheckLineage(h.Lineage, h.Nodes)
	}
	read, _ := h.Positions(j.Topics)
	for _, n := range j.Plan.Graph {
		err = cmp.Or(err, h.CheckEarlierInput(j.Plan, n, read))
	}
	if err != nil && h.Version != j.Plan.Version() {
		err = otherVersionError{err}
	}
	if err != nil {
		return fatal.Mark(err)
	}
	for _, name := range slices.Sorted(maps.Keys(h.Topics)) {
		was, now, isRepartition := h.Topics[name], j.Topics[name], h.IsRepartition(name)
		if was.ID != now.ID && was.ID != "" && now.ID != "" && (!isRepartition || !how.restoring) {
			wayOut := protocol.OnlyReset
			if isRepartition {
				wayOut = protocol.RestoreOrReset
			}
			return fatal.Errorf("topic %q was deleted and created again, so the job's offsets mean nothing in it: %s", name, wayOut)
		}
		// A renamed node's keys come through a new topic, which must place them as the old one did.
		if isRepartition && now.Partitions == 0 && len(j.Plan.Repartitions) > 0 {
			now = j.Topics[j.Plan.Repartitions[0]]
		}
		for _, node := range slices.Sorted(maps.Keys(claims)) {
			switch shape := h.Nodes[node]; {
			case now.Partitions == 0 || was.Partitions == now.Partitions || !shape.LivesIn(name, isRepartition):
			case !shape.Unkeyed:
				return refuseRegrown(h, name, now, plan.OwnerOf(claims[node]), how)
			case !how.restoring:
				return fatal.Errorf("topic %q had %d partitions and now has %d, so the state of node %q must be shared out again, from an epoch: run `rescale`",
					name, was.Partitions, now.Partitions, claims[node])
			}
		}
	}
	return nil
}

func refuseRegrown(h protocol.Header, topic string, now protocol.Topic, node string, how loadOptions) error {
	was, wayOut := h.Topics[topic], "rescale"
	if how.restoring {
		wayOut = fmt.Sprint("rescale --epoch ", h.Epoch)
	}
	if h.IsRepartition(topic) {
		return fatal.Errorf("node %q holds keys that were placed over %d partitions, and the job's repartition topics now have %d: move them with `%s`", node, was.Partitions, now.Partitions, wayOut)
	}
	return fatal.Errorf("topic %q had %d partitions and now has %d, so keys have moved and node %q would hold two totals for one key: move its state with `%s`",
		topic, was.Partitions, now.Partitions, node, wayOut)
}

// resume returns the offsets to read from, given those that were stored.
func (j *Job) resume(ctx context.Context, partition int32, saved map[string]int64, how loadOptions) (map[string]int64, error) {
	bounds, err := j.Broker.Bounds(ctx, partition)
	if err != nil {
		return nil, err
	}
	offsets := map[string]int64{}
	for _, topic := range j.Inputs(partition) {
		at, known := saved[topic]
		switch b := bounds[topic]; {
		case j.IsRepartition(topic) && (how.restoring || !known):
			at = b.Start
			if how.passed[topic] <= b.End {
				at = max(at, how.passed[topic])
			}
		case j.IsRepartition(topic) && (at < b.Start || at > b.End):
			return nil, fatal.Errorf("partition %d of the job's own topic %q has lost rows that were still to be read: %s", partition, topic, protocol.RestoreOrReset)
		case !known:
			if count, noted := j.Log.State().FirstCount(topic, j.Topics[topic].ID); noted && partition >= count {
				at = b.Start // it was added after the job began
			} else if at, err = j.Broker.Begin(ctx, barrier.Partition{Topic: topic, Partition: partition}); err != nil {
				return nil, err
			}
		case slices.Contains(how.rereads, topic):
			at = b.Start
		case at > b.End:
			return nil, fatal.Errorf("the job has read topic %q, partition %d up to offset %d, but it now ends at %d, so the log was truncated or replaced: restore an epoch from before that offset, or %s",
				topic, partition, at, b.End, protocol.OnlyReset)
		case at < b.Start && !how.skipLost:
			return nil, fatal.Errorf("offsets %d to %d of topic %q, partition %d are still to be read, but retention has deleted them: to go on without them, pass --skip-lost-input (SkipLostInput in Go)",
				at, b.Start-1, topic, partition)
		case at < b.Start:
			j.Logger.Warn("skipping lost input", zap.String("topic", topic), zap.Int32("partition", partition), zap.Int64("from", at), zap.Int64("to", b.Start-1))
			at = b.Start
		}
		offsets[topic] = at
	}
	return offsets, nil
}

// Check makes the refusals that loading the state would, as far as its header shows them.
func (j *Job) Check(ctx context.Context, partition int32, from *backend.Stored, restoring bool) error {
	how := loadOptions{skipLost: j.SkipLostInput, restoring: restoring}
	offsets, err := j.check(ctx, partition, from, how)
	if err == nil && from != nil {
		_, err = j.checkLogs(ctx, partition, from.Header, offsets, how)
	}
	return err
}

// check returns the offsets to read from, if the state's header fits the job.
func (j *Job) check(ctx context.Context, partition int32, from *backend.Stored, how loadOptions) (map[string]int64, error) {
	if from == nil {
		return j.resume(ctx, partition, nil, how)
	}
	if err := j.checkFit(from.Header, how); err != nil {
		return nil, err
	}
	saved, _ := from.Header.Positions(j.Topics)
	// What a partition that an input has gained since the epoch held may have been counted, so it is read whole.
	for topic, then := range from.Header.Topics {
		if _, known := saved[topic]; how.restoring && !known && partition >= then.Partitions && !from.Header.IsRepartition(topic) {
			saved[topic] = 0
		}
	}
	how.rereads = j.Plan.Rereads(from.Header.Nodes, from.Header.Clock)
	return j.resume(ctx, partition, saved, how)
}

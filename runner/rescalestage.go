package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// stageRescale does all that comes before the point of no return, every refusal included.
func (r *GroupRunner) stageRescale(ctx context.Context, l *link, target *commit.Job, options RescaleOptions, done *Rescaled) (*control.Restore, statestore.EpochLease, error) {
	lease, err := r.store.Retain(ctx, done.Epoch.Epoch)
	if err != nil {
		return nil, nil, err
	}
	defer lease.Close()
	partitioner := slices.Index(dataflow.Partitioners, options.Partitioner)
	state, err := target.Rescale(ctx, done.Epoch.Epoch, partitioner, cmp.Or(target.Budget.SpoolDir(), os.TempDir()))
	if err != nil {
		return nil, nil, err
	}
	defer state.Close()
	done.Offsets = barrier.Offsets{}
	for _, h := range state.Headers {
		for topic, offset := range h.Offsets {
			done.Offsets.Set(topic, h.Partition, offset)
		}
	}
	if err := done.noteBefore(ctx, l); err != nil {
		return nil, nil, err
	}
	for _, move := range state.Moves {
		done.Moved = append(done.Moved, MovedNode{move.Node, move.From, move.To, move.LateBefore})
	}
	if err := checkUnread(ctx, l, done.Offsets, state.Moves, partitioner, options.AllowLate); err != nil {
		return nil, nil, err
	}
	if err := r.handOverTables(ctx, l, done); err != nil {
		return nil, nil, err
	}
	if err := r.checkStopped(ctx, l); err != nil {
		return nil, nil, err
	}
	return target.StageRescaled(ctx, done.Epoch.Epoch, state)
}

// handOverTables applies the old partitions' last writes, which their keys' new owners would not wait for.
func (r *GroupRunner) handOverTables(ctx context.Context, l *link, done *Rescaled) error {
	if len(r.plan.WrittenTables()) == 0 {
		return nil
	}
	// Timers and rows in flight write too, so only a job that has done nothing since the epoch does not go back.
	if !done.fresh {
		if err := r.checkMayRewind(); err != nil {
			return err
		}
	}
	return eachPartition(ctx, l.job.Partitions(), 1, l.job.SettleTables)
}

// checkUnread refuses input that the moved state would not treat as the old one did.
func checkUnread(ctx context.Context, l *link, from barrier.Offsets, moves []dataflow.Move, partitioner int, allowLate bool) error {
	ends, err := l.cluster.List(ctx, kafka.AllOf(l.job.Sources()), kafka.End)
	if err != nil {
		return err
	}
	placed := barrier.Offsets{}
	for _, move := range moves {
		if !move.LateBefore.IsZero() && !allowLate && firstPast(ends, from) != nil {
			return fmt.Errorf("only some partitions of node %q had reached %s, and once their keys are mixed all must count that time as passed, so unread rows from before it would be late: choose an epoch at which they were level, or to have such rows set aside, pass --allow-late (AllowLate in Go)",
				move.Node, move.LateBefore.Format(time.RFC3339Nano))
		}
		for _, topic := range move.PlacedIn {
			placed[topic] = from[topic]
		}
	}
	if len(placed) == 0 {
		return nil
	}
	return checkPlaced(ctx, l, placed, partitioner)
}

// checkPlaced reads the unread input, since a record from before a topic grew is still in its key's old partition.
func checkPlaced(ctx context.Context, l *link, from barrier.Offsets, partitioner int) error {
	const wayOut = "remove partitioned_by and copartitioned, so that a repartition places the keys, and rescale with that"
	inputs := kafka.Partitions{}
	for topic := range from {
		inputs[topic] = kafka.AllOf(l.job.Sources())[topic]
	}
	var listed [3]barrier.Offsets
	for i, position := range []kafka.Position{kafka.Start, kafka.End, kafka.Stable} {
		var err error
		if listed[i], err = l.cluster.List(ctx, inputs, position); err != nil {
			return err
		}
	}
	starts, ends, stable := listed[0], listed[1], listed[2]
	if open := firstPast(ends, stable); open != nil {
		return fmt.Errorf("a transaction is open in topic %q, partition %d, so its records cannot be checked: try again when it has ended, or %s", open.Topic, open.Partition, wayOut)
	}
	for topic, offsets := range starts {
		for partition, start := range offsets {
			offsets[partition] = max(start, from[topic][partition])
		}
	}
	return l.cluster.ReadBetween(ctx, starts, ends, func(at barrier.Partition, records []record.In) error {
		for _, r := range records {
			if partitioner < 0 {
				return fmt.Errorf("topic %q has unread records, whose places must be checked: name its producers' partitioner with --partitioner (Partitioner in Go), or %s", at.Topic, wayOut)
			}
			if r.Key == nil || dataflow.PlaceKey(partitioner, r.Key, l.job.Topics[at.Topic].Partitions) != at.Partition {
				return fmt.Errorf("the record at offset %d of topic %q, partition %d is unread, and not where %s now puts its key, so it would be counted apart from the key's state: %s",
					r.Offset, at.Topic, at.Partition, dataflow.Partitioners[partitioner], wayOut)
			}
		}
		return nil
	})
}

// dropReplaced deletes the repartition topics that a rescale replaces. It names them by id, so
// that a member which is slow to do so cannot delete the new topic that another has made.
func dropReplaced(ctx context.Context, l *link, own map[string]protocol.Topic) error {
	rescale := l.log.State().LastRescale()
	for name, topic := range own {
		if rescale.Replaces(topic.ID) {
			if err := l.cluster.DeleteTopicByID(ctx, name, topic.ID); err != nil {
				return err
			}
			delete(own, name)
		}
	}
	return nil
}

package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/rescale"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// stageRescale does all that comes before the point of no return, every refusal included.
func (a Admin) stageRescale(ctx context.Context, l *job.Link, target *commit.Job, options RescaleOptions, fresh bool, done *Restored) (*control.Restore, statestore.EpochLease, error) {
	lease, err := a.Store.Retain(ctx, done.Epoch.Epoch)
	if err != nil {
		return nil, nil, err
	}
	defer lease.Close()
	partitioner := slices.Index(catalog.Partitioners, options.Partitioner)
	state, headers, err := layOut(ctx, target, done.Epoch.Epoch, partitioner)
	if err != nil {
		return nil, nil, err
	}
	defer state.Close()
	done.Offsets = barrier.Offsets{}
	for _, h := range headers {
		for topic, offset := range h.Offsets {
			done.Offsets.Set(topic, h.Partition, offset)
		}
	}
	if err := done.noteBefore(ctx, l); err != nil {
		return nil, nil, err
	}
	done.Moves = state.Moves
	if err := checkUnread(ctx, l, done.Offsets, state.Moves, partitioner, options.AllowLate); err != nil {
		return nil, nil, err
	}
	if err := a.handOverTables(ctx, l, fresh); err != nil {
		return nil, nil, err
	}
	if err := a.checkStopped(ctx, l); err != nil {
		return nil, nil, err
	}
	return stage(ctx, target, done.Epoch.Epoch, int32(len(headers)), func(partition int32) (protocol.Header, segstore.Nodes, error) {
		return headers[partition], segstore.Nodes{Spooled: state.State[partition], Dir: scratchDir(target)}, nil
	})
}

// handOverTables applies the old partitions' last writes, which their keys' new owners would not wait for.
func (a Admin) handOverTables(ctx context.Context, l *job.Link, fresh bool) error {
	if len(a.Plan.WrittenTables()) == 0 {
		return nil
	}
	// Timers and rows in flight write too, so only a job that has done nothing since the epoch does not go back.
	if !fresh {
		if err := a.checkMayRewind(); err != nil {
			return err
		}
	}
	return job.EachPartition(ctx, l.Job.Partitions(), 1, l.Job.SettleTables)
}

// checkUnread refuses input that the moved state would not treat as the old one did.
func checkUnread(ctx context.Context, l *job.Link, from barrier.Offsets, moves []rescale.Move, partitioner int, allowLate bool) error {
	ends, err := l.Cluster.List(ctx, kafka.AllOf(l.Job.Sources()), kafka.End)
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
func checkPlaced(ctx context.Context, l *job.Link, from barrier.Offsets, partitioner int) error {
	const wayOut = "remove partitioned_by and copartitioned, so that a repartition places the keys, and rescale with that"
	inputs := l.Job.Sources()
	maps.DeleteFunc(inputs, func(name string, _ protocol.Topic) bool { _, placed := from[name]; return !placed })
	listed, err := l.List(ctx, inputs, kafka.Start, kafka.End, kafka.Stable)
	if err != nil {
		return err
	}
	starts, ends, stable := listed[kafka.Start], listed[kafka.End], listed[kafka.Stable]
	if open := firstPast(ends, stable); open != nil {
		return fmt.Errorf("a transaction is open in topic %q, partition %d, so its records cannot be checked: try again when it has ended, or %s", open.Topic, open.Partition, wayOut)
	}
	for topic, offsets := range starts {
		for partition, start := range offsets {
			offsets[partition] = max(start, from[topic][partition])
		}
	}
	return l.Cluster.ReadBetween(ctx, starts, ends, func(at barrier.Partition, records []record.In) error {
		for _, r := range records {
			if partitioner < 0 {
				return fmt.Errorf("topic %q has unread records, whose places must be checked: name its producers' partitioner with --partitioner (Partitioner in Go), or %s", at.Topic, wayOut)
			}
			if r.Key == nil || catalog.PlaceKey(partitioner, r.Key, l.Job.Topics[at.Topic].Partitions) != at.Partition {
				return fmt.Errorf("the record at offset %d of topic %q, partition %d is unread, and not where %s now puts its key, so it would be counted apart from the key's state: %s",
					r.Offset, at.Topic, at.Partition, catalog.Partitioners[partitioner], wayOut)
			}
		}
		return nil
	})
}

// layOut lays a leased epoch out for j.Topics, which may name repartitions that are yet to be made. Close the state when done.
func layOut(ctx context.Context, j *commit.Job, epoch int64, partitioner int) (_ *rescale.Result, headers []protocol.Header, _ error) {
	var old []protocol.Header
	how := rescale.Request{Now: protocol.Counts(j.Topics), Partitioner: partitioner, Dir: scratchDir(j)}
	for partition := int32(0); partition == 0 || partition < old[0].Partitions; partition++ {
		source, err := atEpoch(ctx, j.Store, j.Plan.Name, partition, epoch)
		if err != nil {
			return nil, nil, err
		}
		old, how.From = append(old, source.Header), append(how.From, source.Nodes())
		if err := checkMayRescale(j, source.Header, old[0]); err != nil {
			return nil, nil, err
		}
	}
	how.Was = protocol.Counts(old[0].Topics)
	state, err := rescale.Rescale(ctx, j.Plan, how)
	if err != nil {
		return nil, nil, err
	}
	for partition, clock := range state.Clocks {
		h := j.NewHeader(int32(partition))
		h.Timeline, h.Epoch, h.Marking = old[0].Timeline, old[0].Epoch, old[0].Marking
		h.At, h.Nodes, h.Clock = j.Now().UTC(), state.Shapes, clock
		h.Lineage = old[0].Lineage
		if partition < len(old) {
			h.Offsets, h.Dormant = sourcePositions(j, old[partition])
			h.LastRead = old[partition].LastRead
		}
		for name, topic := range j.Sources() {
			// A partition that an input has gained is read whole, wherever the job first began.
			if was := how.Was[name]; was > 0 && h.Partition >= was && h.Partition < topic.Partitions {
				h.Offsets[name] = 0
			}
		}
		headers = append(headers, h)
	}
	return state, headers, nil
}

func sourcePositions(j *commit.Job, h protocol.Header) (map[string]int64, map[string]protocol.DormantInput) {
	h.Offsets = h.SourceOffsets()
	return h.Positions(j.Sources())
}

func checkMayRescale(j *commit.Job, h, first protocol.Header) error {
	if err := h.CheckJob(j.Log.State().Identity.ID); err != nil {
		return err
	}
	if !maps.Equal(h.Topics, first.Topics) || !maps.EqualFunc(h.Nodes, first.Nodes, plan.Shape.Equal) {
		return fatal.Errorf("partitions 0 and %d took it with different topics or versions of the job: choose another epoch", h.Partition)
	}
	if err := j.Plan.CheckLineage(h.Lineage, h.Nodes); err != nil {
		return fatal.Mark(err)
	}
	read, _ := h.Positions(j.Topics)
	for _, n := range j.Plan.Graph {
		if err := h.CheckEarlierInput(j.Plan, n, read); err != nil {
			return fatal.Mark(err)
		}
	}
	for name, now := range j.Sources() {
		if was := h.Topics[name]; was.ID != "" && was.ID != now.ID {
			return fatal.Errorf("topic %q was deleted and created again, so the job's offsets mean nothing in it: %s", name, protocol.OnlyReset)
		}
	}
	if _, dormant := sourcePositions(j, h); h.Partition >= j.Partitions() {
		for name, input := range dormant {
			if !plan.IsRepartitionOf(j.Plan.Name, name) && input.Offset > 0 {
				return fatal.Errorf("partition %d would go, and with it the job's place in topic %q, which would be counted again if it came back: keep at least %d partitions", h.Partition, name, h.Partition+1)
			}
		}
	}
	return nil
}

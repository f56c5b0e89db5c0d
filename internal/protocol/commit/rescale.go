package commit

import (
	"context"
	"maps"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Rescaled is an epoch's state, laid out for the job's topics. Close it when done.
type Rescaled struct {
	*dataflow.Rescaled
	Headers []protocol.Header
}

// Rescale lays a leased epoch out for j.Topics, which may name repartitions that are yet to be made.
func (j *Job) Rescale(ctx context.Context, epoch int64, partitioner int, dir string) (Rescaled, error) {
	var old []protocol.Header
	how := dataflow.Rescaling{Now: protocol.Counts(j.Topics), Partitioner: partitioner, Dir: dir}
	for partition := int32(0); partition == 0 || partition < old[0].Partitions; partition++ {
		source, err := j.AtEpoch(ctx, partition, epoch)
		if err != nil {
			return Rescaled{}, err
		}
		old, how.From = append(old, source.Header), append(how.From, source.Stored)
		if err := j.checkMayRescale(source.Header, old[0]); err != nil {
			return Rescaled{}, err
		}
	}
	how.Was = protocol.Counts(old[0].Topics)
	state, err := j.Plan.Rescale(ctx, how)
	if err != nil {
		return Rescaled{}, err
	}
	r := Rescaled{Rescaled: state}
	for partition, clock := range state.Clocks {
		h := j.NewHeader(int32(partition))
		h.Timeline, h.Epoch, h.Marking, h.At, h.Nodes, h.Clock = old[0].Timeline, old[0].Epoch, old[0].Marking, j.Now().UTC(), state.Shapes, clock
		if partition < len(old) {
			h.Offsets, h.Dormant = j.sourcePositions(old[partition])
		}
		for name, topic := range j.Sources() {
			// A partition that an input has gained is read whole, wherever the job first began.
			if was := how.Was[name]; was > 0 && h.Partition >= was && h.Partition < topic.Partitions {
				h.Offsets[name] = 0
			}
		}
		r.Headers = append(r.Headers, h)
	}
	return r, nil
}

func (j *Job) sourcePositions(h protocol.Header) (map[string]int64, map[string]protocol.DormantInput) {
	h.Offsets = h.SourceOffsets()
	return h.Positions(j.Sources())
}

func (j *Job) checkMayRescale(h, first protocol.Header) error {
	if h.Job != j.Log.State().Identity.ID {
		return fatal.Errorf("the state of partition %d belongs to another job (group %q, id %s): give this job its own store", h.Partition, h.Group, h.Job)
	}
	if !maps.Equal(h.Topics, first.Topics) || !maps.EqualFunc(h.Nodes, first.Nodes, dataflow.Shape.Equal) {
		return fatal.Errorf("partitions 0 and %d took it with different topics or versions of the job: choose another epoch", h.Partition)
	}
	for name, now := range j.Sources() {
		if was := h.Topics[name]; was.ID != "" && was.ID != now.ID {
			return fatal.Errorf("topic %q was deleted and created again, so the job's offsets mean nothing in it: %s", name, protocol.OnlyReset)
		}
	}
	if _, dormant := j.sourcePositions(h); h.Partition >= j.Partitions() {
		for name, input := range dormant {
			if !dataflow.IsRepartitionOf(j.Plan.Name, name) && input.Offset > 0 {
				return fatal.Errorf("partition %d would go, and with it the job's place in topic %q, which would be counted again if it came back: keep at least %d partitions", h.Partition, name, h.Partition+1)
			}
		}
	}
	return nil
}

// isRetired reports that a commit is of a partition which a rescale has since done away with.
// Its keys have moved, so if an input grows to reach the partition again, it starts as new.
func isRetired(from *stored, ctl *control.State) bool {
	last := ctl.Rescaled
	return from != nil && from.header.Timeline < last.Number && from.header.Partition >= last.Partitions
}

// keeperAboveRetired numbers a new partition's commits above any that it made before a rescale. It returns nil if it made none.
func (j *Job) keeperAboveRetired(ctx context.Context, partition int32, ctl *control.State) (keeper, error) {
	if ctl.Rescaled.Number == 0 {
		return nil, nil
	}
	highest, err := j.Store.Engine.HighestSeq(ctx, partition)
	if err != nil || highest <= 1 {
		return nil, err
	}
	return j.keeperAfter(partition, &stored{commit: segstore.Commit{Seq: highest}}), nil
}

// checkTopicsAreNew stops a member that was starting as a rescale was decided.
func (j *Job) checkTopicsAreNew(timeline control.Timeline) error {
	for name, topic := range j.Topics {
		if timeline.Rescale.Replaces(topic.ID) {
			return fatal.Errorf("a rescale is replacing topic %q: start this member again", name)
		}
	}
	return nil
}

// StageRescaled is Stage for the result of Rescale.
func (j *Job) StageRescaled(ctx context.Context, epoch int64, r Rescaled) (*control.Restore, statestore.EpochLease, error) {
	return j.StageSpools(ctx, epoch, int32(len(r.Headers)), func(partition int32) (protocol.Header, map[string]*spill.Spool, error) {
		return r.Headers[partition], r.State[partition], nil
	})
}

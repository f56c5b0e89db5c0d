package admin

import (
	"context"
	"maps"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// layOut lays a leased epoch out for j.Topics, which may name repartitions that are yet to be made. Close the state when done.
func layOut(ctx context.Context, j *commit.Job, epoch int64, partitioner int) (_ *dataflow.Rescaled, headers []protocol.Header, _ error) {
	var old []protocol.Header
	how := dataflow.Rescaling{Now: protocol.Counts(j.Topics), Partitioner: partitioner, Dir: scratchDir(j)}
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
	state, err := dataflow.Rescale(ctx, j.Plan, how)
	if err != nil {
		return nil, nil, err
	}
	for partition, clock := range state.Clocks {
		h := j.NewHeader(int32(partition))
		h.Timeline, h.Epoch, h.Marking = old[0].Timeline, old[0].Epoch, old[0].Marking
		h.At, h.Nodes, h.Clock = j.Now().UTC(), state.Shapes, clock
		if partition < len(old) {
			h.Offsets, h.Dormant = sourcePositions(j, old[partition])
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
	if !maps.Equal(h.Topics, first.Topics) || !maps.EqualFunc(h.Nodes, first.Nodes, dataflow.Shape.Equal) {
		return fatal.Errorf("partitions 0 and %d took it with different topics or versions of the job: choose another epoch", h.Partition)
	}
	for name, now := range j.Sources() {
		if was := h.Topics[name]; was.ID != "" && was.ID != now.ID {
			return fatal.Errorf("topic %q was deleted and created again, so the job's offsets mean nothing in it: %s", name, protocol.OnlyReset)
		}
	}
	if _, dormant := sourcePositions(j, h); h.Partition >= j.Partitions() {
		for name, input := range dormant {
			if !dataflow.IsRepartitionOf(j.Plan.Name, name) && input.Offset > 0 {
				return fatal.Errorf("partition %d would go, and with it the job's place in topic %q, which would be counted again if it came back: keep at least %d partitions", h.Partition, name, h.Partition+1)
			}
		}
	}
	return nil
}

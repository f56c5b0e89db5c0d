package snapshot

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// ReadBetween gives the records from one cut up to another.
type ReadBetween func(ctx context.Context, from, to barrier.Offsets, each func(barrier.Partition, []record.In) error) error

// Replay runs every partition of a job in this process, from an epoch up to a later
// cut, and returns their state. Repartitions are crossed in memory, and all other output is dropped.
// Unless quietAt is zero, the inputs that were silent then follow the others. No job may go on from that, since it is a guess.
func Replay(ctx context.Context, job *commit.Job, epoch int64, to barrier.Offsets, read ReadBetween, quietAt time.Time) ([]backend.Stored, error) {
	r := replay{plan: job.Plan, flows: make([]*exec.Partition, job.Partitions())}
	defer func() {
		for _, flow := range r.flows {
			flow.Close()
		}
	}()
	state, from := make([]backend.Stored, len(r.flows)), barrier.Offsets{}
	for partition := range job.Partitions() {
		var err error
		if r.flows[partition], state[partition].Header, err = job.LoadEpoch(ctx, partition, epoch); err != nil {
			return nil, err
		}
		for topic, offset := range state[partition].Header.Position().Offsets {
			from.Set(topic, partition, offset)
			state[partition].Header.Offsets[topic] = max(offset, to[topic][partition])
		}
	}
	// An epoch of another version may call for a refill, even if no input follows it.
	if slices.ContainsFunc(r.flows, (*exec.Partition).IsBehind) {
		if err := r.settle(ctx); err != nil {
			return nil, err
		}
	}
	err := read(ctx, from, to, func(at barrier.Partition, records []record.In) error {
		if err := r.flows[at.Partition].Process(ctx, slices.Index(job.Plan.Inputs, at.Topic), records); err != nil {
			return err
		}
		return r.settle(ctx)
	})
	if err == nil && !quietAt.IsZero() {
		err = r.follow(ctx, quietAt)
	}
	if err != nil {
		return nil, err
	}
	for partition, flow := range r.flows {
		sealed, err := flow.Seal(ctx, exec.Sealing{WholeState: true, Epoch: exchange.NoEpoch})
		if err != nil {
			return nil, err
		}
		for node, spool := range sealed.Cold {
			defer spool.Close()
			cold, err := spool.Bytes()
			if err != nil {
				return nil, err
			}
			sealed.State[node] = append(sealed.State[node], cold...)
		}
		flow.Close()
		state[partition].State, state[partition].Header.Clock, r.flows[partition] = sealed.State, sealed.Clock, nil
	}
	return state, nil
}

type replay struct {
	plan  *plan.Plan
	flows []*exec.Partition
}

// follow goes on until no watermark moves.
func (r replay) follow(ctx context.Context, at time.Time) error {
	for moved := true; moved; {
		moved = false
		for _, flow := range r.flows {
			changed, err := flow.AssumeQuiet(ctx, at)
			if err != nil {
				return err
			}
			moved = moved || changed
		}
		if err := cmp.Or(r.settle(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// settle seals every partition until no row or watermark is in flight.
func (r replay) settle(ctx context.Context) error {
	for inFlight := true; inFlight; {
		inFlight = false
		for _, flow := range r.flows {
			if err := flow.CatchUp(ctx); err != nil {
				return err
			}
			if _, err := flow.Overhear(ctx, r.flows[0].Clock()); err != nil {
				return err
			}
			sealed, err := flow.Seal(ctx, exec.Sealing{Epoch: exchange.NoEpoch})
			for out := range sealed.Output.All() {
				if err == nil && slices.Contains(r.plan.Repartitions, out.Topic) {
					inFlight = true
					_, err = r.flows[out.Partition].Receive(ctx, out.Topic, []record.In{{Value: out.Value}}, exchange.NoEpoch)
				}
			}
			if err != nil {
				return err
			}
			sealed.Output.Recycle()
			sealed.RecycleState()
		}
	}
	return nil
}

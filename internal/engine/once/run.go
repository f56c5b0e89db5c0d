package once

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// run is the one partition of a query.
type run struct {
	*exec.Partition
	plan *plan.Plan
	// waiting holds what has been sent to each repartition topic, and not received.
	waiting map[string][]record.In
}

func start(p *plan.Plan) (*run, error) {
	partition, err := exec.Open(p, exec.Environment{Partitions: 1})
	return &run{partition, p, map[string][]record.In{}}, err
}

// finish follows the last row of the tables. It gives one node at a time all its rows, the right input's first,
// so that no expression meets a partial sum, or a row whose match is yet to come, and fails on it.
func (r *run) finish(ctx context.Context) error {
	for {
		sealed, err := r.Seal(ctx, exec.Sealing{Epoch: 1})
		if err != nil {
			return err
		}
		if sealed.FirstBad != nil {
			return fmt.Errorf("the query fails on %s: %s", sealed.FirstBad.What, sealed.FirstBad.Cause)
		}
		if sealed.Aligned {
			return nil
		}
		sealed.RecycleState()
		for sent := range sealed.Output.All() {
			r.waiting[sent.Topic] = append(r.waiting[sent.Topic], record.In{Value: sent.Value})
		}
		if err := r.deliverToFirst(ctx); err != nil {
			return err
		}
	}
}

func (r *run) deliverToFirst(ctx context.Context) error {
	first := slices.IndexFunc(r.plan.Graph, func(n *plan.Node) bool { return len(r.waiting[n.Topic]) > 0 })
	for _, n := range slices.Backward(r.plan.Graph) {
		for len(r.waiting[n.Topic]) > 0 && n.Name == r.plan.Graph[first].Name && ctx.Err() == nil {
			taken, err := r.Receive(ctx, n.Topic, r.waiting[n.Topic][:1], exchange.NoEpoch)
			if err != nil {
				return err
			}
			r.waiting[n.Topic] = r.waiting[n.Topic][taken:]
		}
	}
	return context.Cause(ctx)
}

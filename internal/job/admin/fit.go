package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Fit says what a deploy would do to the state in a built-in store, and which versions wrote that state.
// It asks no broker and writes nothing.
func (a Admin) Fit(ctx context.Context) (nodes []plan.Fit, versions []string, err error) {
	if identity, err := a.StoreIdentity(ctx); err != nil || identity.ID == "" {
		return nil, nil, cmp.Or(err, fmt.Errorf("the store %s holds no job: give the store that job %q runs with. Before its first run there is nothing to check against", a.Store, a.Plan.Name))
	}
	latest, err := latestInStore(ctx, a.Store)
	switch {
	case errors.Is(err, errNoLatest):
		latest = control.NoEpoch
	case errors.Is(err, ErrRestoring):
		return nil, nil, errors.New("a restore is under way, and will replace the state: let a member or `cut` finish it, and check again")
	case err != nil:
		return nil, nil, err
	}
	fits := plan.Fits{}
	for partition, count := int32(0), int32(1); partition < count; partition++ {
		h, err := a.lastStoredHeader(ctx, partition)
		if err != nil {
			return nil, nil, fmt.Errorf("reading the last commit of partition %d: %w", partition, err)
		}
		count = max(count, h.Partitions)
		fits.Add(a.Plan, h.Nodes, h.Lineage, h.Clock, latest)
		for _, n := range a.Plan.Graph {
			fits.Refuse(n.Name, h.CheckEarlierInput(a.Plan, n, h.EverRead()))
		}
		for _, table := range slices.Sorted(maps.Keys(h.Tables)) {
			fits.Refuse(h.Tables[table].Node, commit.CheckTable(a.Plan, h, table))
		}
		if h.Version != "" {
			versions = op.SortedUnion(versions, []string{h.Version})
		}
	}
	return fits.List(a.Plan), versions, nil
}

// lastStoredHeader is zero for a partition that has no commit.
func (a Admin) lastStoredHeader(ctx context.Context, partition int32) (protocol.Header, error) {
	stored, err := a.Store.Engine().LastHeader(ctx, partition)
	if err != nil || stored == nil {
		return protocol.Header{}, err
	}
	return protocol.DecodeHeader(stored)
}

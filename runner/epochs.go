package runner

import (
	"context"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job/admin"
)

// Epoch is a cut through the job's input, and the state that the input below it gave.
type Epoch struct {
	barrier.Cut
	// Timeline is the number of restores that came before the epoch.
	Timeline int64 `json:"timeline"`
	// Undone says that a restore went back past it, so the job's state does not descend from it.
	Undone bool `json:"undone,omitempty"`
	// Names are those that it is pinned under.
	Names []string `json:"names,omitempty"`
	// Versions are the fingerprints of the pipelines or builds that took it: several during a deploy, and none for the first release.
	Versions []string `json:"versions,omitempty"`
}

// Cut takes an epoch now, wherever each partition stands, and waits until it is
// complete. With no member running it joins as one that reads no new input.
func (r *GroupRunner) Cut(ctx context.Context) (Epoch, error) { return r.cut(ctx, nil) }

// CutAt takes an epoch at exactly the given offsets, one for every input
// partition, and waits for the members to reach them. It fails if one is already past.
func (r *GroupRunner) CutAt(ctx context.Context, offsets barrier.Offsets) (Epoch, error) {
	if offsets == nil {
		offsets = barrier.Offsets{}
	}
	return r.cut(ctx, offsets)
}

func (r *GroupRunner) cut(ctx context.Context, target barrier.Offsets) (Epoch, error) {
	verdict, err := r.admin.Cut(ctx, target)
	return Epoch(admin.EpochOf(verdict)), err
}

// Epochs lists, oldest first, the complete epochs that the store retains and the partial ones among them.
func (r *GroupRunner) Epochs(ctx context.Context) ([]Epoch, error) {
	found, err := r.admin.Epochs(ctx)
	if found == nil {
		return nil, err
	}
	epochs := make([]Epoch, len(found))
	for i, epoch := range found {
		epochs[i] = Epoch(epoch)
	}
	return epochs, err
}

// FindEpoch returns the epoch that a text stands for: a number, a pin's name, or "latest" for the newest
// complete one that the job's state descends from. With a built-in store it needs no broker.
func (r *GroupRunner) FindEpoch(ctx context.Context, text string) (int64, error) {
	return r.admin.FindEpoch(ctx, text)
}

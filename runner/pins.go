package runner

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// Pin is a name that keeps an epoch outside retention.
type Pin struct {
	Name  string `json:"name"`
	Epoch int64  `json:"epoch"`
}

// Pin keeps a complete epoch under a name until [GroupRunner.Unpin]. Retention neither
// removes nor counts it. Like the other calls on pins, it needs only a built-in store.
func (r *GroupRunner) Pin(ctx context.Context, name string, epoch int64) error {
	if err := r.checkHasPins(ctx); err != nil {
		return err
	}
	return r.store.Engine.Pin(ctx, name, epoch)
}

// Unpin gives the epoch of that name back to retention.
func (r *GroupRunner) Unpin(ctx context.Context, name string) error {
	if err := r.checkHasPins(ctx); err != nil {
		return err
	}
	return r.store.Engine.Unpin(ctx, name)
}

// Pins returns the job's pins, by epoch.
func (r *GroupRunner) Pins(ctx context.Context) (pins []Pin, err error) {
	if _, err := r.storeIdentity(ctx); err != nil || r.store.Engine == nil {
		return nil, err
	}
	stored, err := r.store.Engine.Pins(ctx)
	for _, pin := range stored {
		pins = append(pins, Pin(pin))
	}
	return pins, err
}

// FindEpoch returns the epoch that a text stands for: a number, a pin's name, or "latest" for the newest
// complete one that the job's state descends from. With a built-in store it needs no broker.
func (r *GroupRunner) FindEpoch(ctx context.Context, text string) (int64, error) {
	if _, err := r.storeIdentity(ctx); err != nil {
		return 0, err
	}
	if text != segstore.Latest || r.store.Engine != nil {
		return r.store.FindEpoch(ctx, text)
	}
	l, err := r.connect(ctx, visitJob)
	if err != nil {
		return 0, err
	}
	defer l.close()
	return latestIn(l.log.State())
}

// errRequested is for choices that go by the job's ancestry, which a requested restore is about to change.
var errRequested = fmt.Errorf("%w: let a member or `cut` finish it, or give an epoch's number", commit.ErrRestoring)

func latestIn(ctl *control.State) (int64, error) {
	if ctl.RestoreRequested() {
		return 0, errRequested
	}
	if ctl.Latest == control.NoEpoch {
		return 0, commit.ErrNoLatest
	}
	return ctl.Latest, nil
}

func (r *GroupRunner) checkHasPins(ctx context.Context) error {
	if r.store.Engine == nil {
		return commit.ErrNoPins
	}
	_, err := r.storeIdentity(ctx)
	return err
}

// withNames fills in the names that the epochs are pinned under.
func (r *GroupRunner) withNames(ctx context.Context, epochs []Epoch) ([]Epoch, error) {
	pins, err := r.Pins(ctx)
	for _, pin := range pins {
		for i := range epochs {
			if epochs[i].Epoch == pin.Epoch {
				epochs[i].Names = append(epochs[i].Names, pin.Name)
			}
		}
	}
	return epochs, err
}

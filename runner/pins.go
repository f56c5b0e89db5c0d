package runner

import (
	"context"
	"fmt"
	"strconv"

	"github.com/varve-stream/varve/internal/segstore"
	"github.com/varve-stream/varve/statestore"
)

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
func (r *GroupRunner) Pins(ctx context.Context) ([]statestore.Pin, error) {
	if _, err := r.storeIdentity(ctx); err != nil || r.store.Engine == nil {
		return nil, err
	}
	return r.store.Engine.Pins(ctx)
}

// FindEpoch returns the epoch that a text stands for: a number, a pin's name, or "latest" for the newest that is complete.
func (r *GroupRunner) FindEpoch(ctx context.Context, text string) (int64, error) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && number >= 0 {
		return number, nil
	}
	if text == segstore.Latest {
		return r.latestEpoch(ctx)
	}
	if err := r.checkHasPins(ctx); err != nil {
		return 0, err
	}
	return r.store.Engine.FindEpoch(ctx, text)
}

func (r *GroupRunner) checkHasPins(ctx context.Context) error {
	if r.store.Engine == nil {
		return fmt.Errorf("named epochs are %w without a directory or S3 as the job's store", statestore.ErrNotRetained)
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

package runner

import (
	"context"

	"github.com/varve-stream/varve/internal/job/admin"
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
	return r.admin.Store.Engine().Pin(ctx, name, epoch)
}

// Unpin gives the epoch of that name back to retention.
func (r *GroupRunner) Unpin(ctx context.Context, name string) error {
	if err := r.checkHasPins(ctx); err != nil {
		return err
	}
	return r.admin.Store.Engine().Unpin(ctx, name)
}

// Pins returns the job's pins, by epoch.
func (r *GroupRunner) Pins(ctx context.Context) (pins []Pin, err error) {
	stored, err := r.admin.Pins(ctx)
	for _, pin := range stored {
		pins = append(pins, Pin(pin))
	}
	return pins, err
}

func (r *GroupRunner) checkHasPins(ctx context.Context) error {
	if r.admin.Store.Engine() == nil {
		return admin.ErrNoPins
	}
	_, err := r.admin.StoreIdentity(ctx)
	return err
}

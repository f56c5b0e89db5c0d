package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

// Lease keeps an epoch from retention while it is read, forked or restored.
type Lease struct {
	ID     string `json:"id"`
	Epoch  int64  `json:"epoch"`
	Holder string `json:"holder"`
	// Expires is zero for one that stays until it is broken: a restore's, or one whose files cannot be read.
	Expires time.Time `json:"expires,omitzero"`
	// ForRestore says that it ends when its restore does.
	ForRestore bool `json:"for_restore"`
}

// Leases returns the leases that hold an epoch now, by epoch. It needs only a built-in store.
func (r *GroupRunner) Leases(ctx context.Context) ([]Lease, error) {
	if r.admin.Store.Engine() == nil {
		return nil, errors.New("leases can be listed only with a directory or S3 as the job's store")
	}
	// A mistyped path must not read as having no leases.
	if identity, err := r.admin.StoreIdentity(ctx); err != nil {
		return nil, err
	} else if identity.ID == "" {
		return nil, fmt.Errorf("the store %s holds no state of job %q: give the store that it runs with", r.admin.Store.Engine(), r.admin.Plan.Name)
	}
	stored, err := r.admin.Store.Engine().Leases(ctx)
	leases := make([]Lease, len(stored))
	for i, lease := range stored {
		lease.Expires = lease.Expires.UTC()
		leases[i] = Lease(lease)
	}
	return leases, err
}

// BreakLease ends a lease, whoever holds it.
func (r *GroupRunner) BreakLease(ctx context.Context, id string) error {
	leases, err := r.Leases(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(leases, func(lease Lease) bool { return lease.ID == id }) {
		return fmt.Errorf("there is no lease %q: `leases` lists those there are", id)
	}
	return r.admin.Store.Engine().BreakLease(ctx, id)
}

package job

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// StoreIdentity returns the zero identity for a store that has none, and refuses another job's.
func (r *Runner) StoreIdentity(ctx context.Context) (segstore.Identity, error) {
	identity, found, err := r.Store.Identity(ctx)
	if found && identity.Group != r.Plan.Name {
		return identity, fatal.Errorf("the store %s belongs to job %q, not %q: give each job a store of its own", r.Store, identity.Group, r.Plan.Name)
	}
	return identity, err
}

// CheckStoreIsFree refuses a store with work in it when the brokers know of none.
func (r *Runner) CheckStoreIsFree(ctx context.Context) error {
	if _, err := r.StoreIdentity(ctx); err != nil {
		return err
	}
	used, err := r.Store.HasWork(ctx)
	if used {
		return fatal.Errorf("the store %s holds state, but these brokers have no record of it in topic %q: point the job at the brokers that it ran on, give it an empty store, or start it over with `reset`",
			r.Store, r.Plan.ControlTopic())
	}
	return err
}

// checkIdentity makes sure that the store and the control topic belong together.
// The control topic's id is written first, so members that start together agree.
func (r *Runner) checkIdentity(ctx context.Context, l *Link, why Intent) error {
	if l.Log.State().Identity.ID == "" {
		if err := r.publishIdentity(ctx, l, why); err != nil {
			return err
		}
	}
	identity := l.Log.State().Identity
	if identity.Store != r.Store.Traits().Kind {
		return fatal.Errorf("job %q has run with %s and now has %s: give it the store that it had, or start it over with `reset`",
			r.Plan.Name, backend.Descriptions[identity.Store], backend.Descriptions[r.Store.Traits().Kind])
	}
	if r.Store.Engine() == nil {
		return nil
	}
	// Work is looked for before the identity, since any member that made it had claimed the store.
	committed, err := l.Cluster.HasOurOffsets(ctx)
	if err != nil {
		return err
	}
	hasWork := committed || l.Log.State().HasWork()
	stored, err := r.StoreIdentity(ctx)
	switch {
	case err != nil || stored.ID == identity.ID:
		return err
	case stored.ID != "":
		if used, err := r.Store.HasWork(ctx); err != nil {
			return err
		} else if used || hasWork {
			return fatal.Errorf("the store %s belongs to another job named %q (id %s, and these brokers' is %s): give the job the store and the brokers that it ran with",
				r.Store, r.Plan.Name, stored.ID, identity.ID)
		}
	case hasWork:
		return fatal.Errorf("job %q has run before, but the store %s holds none of its state: give it the store that it had (all members share one), or start it over with `reset`",
			r.Plan.Name, r.Store)
	}
	if why == Visit {
		return ErrNeverRan
	}
	if err := r.Store.SetIdentity(ctx, segstore.Identity{Group: r.Plan.Name, ID: identity.ID}); err != nil {
		return fmt.Errorf("claiming the store: %w", err)
	}
	return nil
}

func (r *Runner) publishIdentity(ctx context.Context, l *Link, why Intent) error {
	if refusal := r.CheckStoreIsFree(ctx); refusal != nil {
		// A member that started with this one may have done both since the topic was read.
		if err := l.Log.Sync(ctx); err != nil || l.Log.State().Identity.ID != "" {
			return err
		}
		return refusal
	}
	if why == Visit {
		return ErrNeverRan
	}
	if err := l.Log.Append(ctx, control.Encode(r.Plan.Name, control.Identity{ID: rand.Text(), Store: r.Store.Traits().Kind})); err != nil {
		return err
	}
	return l.Log.Sync(ctx)
}

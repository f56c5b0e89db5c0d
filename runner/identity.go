package runner

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
)

var storeKinds = map[string]string{
	commit.Segments: "a built-in store", commit.Snapshots: "a store of your own", commit.Nothing: "no store",
}

// storeIdentity returns the zero identity for a store that has none, and refuses another job's.
func (r *GroupRunner) storeIdentity(ctx context.Context) (segstore.Identity, error) {
	if r.store.Engine == nil {
		return segstore.Identity{}, nil
	}
	identity, found, err := r.store.Engine.Identity(ctx)
	if found && identity.Group != r.plan.Name {
		return identity, fatal.Errorf("the store %s belongs to job %q, not %q: give each job a store of its own", r.store.Engine, identity.Group, r.plan.Name)
	}
	return identity, err
}

// checkStoreIsFree refuses a store with work in it when the brokers know of none.
func (r *GroupRunner) checkStoreIsFree(ctx context.Context) error {
	if _, err := r.storeIdentity(ctx); err != nil || r.store.Engine == nil {
		return err
	}
	used, err := r.store.Engine.HasWork(ctx)
	if used {
		return fatal.Errorf("the store %s holds state, but these brokers have no record of it in topic %q: point the job at the brokers that it ran on, give it an empty store, or start it over with `reset`",
			r.store.Engine, r.plan.ControlTopic())
	}
	return err
}

// checkIdentity makes sure that the store and the control topic belong together.
// The control topic's id is written first, so members that start together agree.
func (r *GroupRunner) checkIdentity(ctx context.Context, l *link, why intent) error {
	if l.log.State().Identity.ID == "" {
		if err := r.publishIdentity(ctx, l, why); err != nil {
			return err
		}
	}
	job := l.log.State().Identity
	if job.Store != r.store.Kind {
		return fatal.Errorf("job %q has run with %s and now has %s: give it the store that it had, or start it over with `reset`",
			r.plan.Name, storeKinds[job.Store], storeKinds[r.store.Kind])
	}
	if r.store.Engine == nil {
		return nil
	}
	// Work is looked for before the identity, since any member that made it had claimed the store.
	committed, err := l.cluster.HasOurOffsets(ctx)
	if err != nil {
		return err
	}
	hasWork := committed || l.log.State().HasWork()
	stored, err := r.storeIdentity(ctx)
	switch {
	case err != nil || stored.ID == job.ID:
		return err
	case stored.ID != "":
		if used, err := r.store.Engine.HasWork(ctx); err != nil {
			return err
		} else if used || hasWork {
			return fatal.Errorf("the store %s belongs to another job named %q (id %s, and these brokers' is %s): give the job the store and the brokers that it ran with",
				r.store.Engine, r.plan.Name, stored.ID, job.ID)
		}
	case hasWork:
		return fatal.Errorf("job %q has run before, but the store %s holds none of its state: give it the store that it had (all members share one), or start it over with `reset`",
			r.plan.Name, r.store.Engine)
	}
	if why == visitJob {
		return errNeverRan
	}
	if err := r.store.Engine.SetIdentity(ctx, segstore.Identity{Group: r.plan.Name, ID: job.ID}); err != nil {
		return fmt.Errorf("claiming the store: %w", err)
	}
	return nil
}

func (r *GroupRunner) publishIdentity(ctx context.Context, l *link, why intent) error {
	if refusal := r.checkStoreIsFree(ctx); refusal != nil {
		// A member that started with this one may have done both since the topic was read.
		if err := l.log.Sync(ctx); err != nil || l.log.State().Identity.ID != "" {
			return err
		}
		return refusal
	}
	if why == visitJob {
		return errNeverRan
	}
	if err := l.log.Append(ctx, control.Encode(r.plan.Name, control.Identity{ID: rand.Text(), Store: r.store.Kind})); err != nil {
		return err
	}
	return l.log.Sync(ctx)
}

package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// A built-in store keeps a copy of what the control state says of epochs and restores, so that reading one needs no broker.

// errNoLatest is the answer to "latest" before a job's first epoch.
var errNoLatest error = noLatest{}

type noLatest struct{}

func (noLatest) Error() string { return "the job has no complete epoch yet: take one with `cut`" }
func (noLatest) Unwrap() error { return statestore.ErrNotRetained }

// findInStore needs no broker. Only a number does without a built-in store.
func findInStore(ctx context.Context, store backend.Backend, text string) (int64, error) {
	switch number, err := strconv.ParseInt(text, 10, 64); {
	case err == nil && number >= 0:
		return number, nil
	case store.Engine() == nil:
		return 0, ErrNoPins
	case text == segstore.Latest:
		return latestInStore(ctx, store)
	}
	return store.Engine().PinnedEpoch(ctx, text)
}

// ErrNoPins says that a store cannot name epochs.
var ErrNoPins = fmt.Errorf("named epochs are %w without a directory or S3 as the job's store", statestore.ErrNotRetained)

// ErrRestoring says that "latest" is about to change.
var ErrRestoring = errors.New("a restore is under way, so the latest epoch is not known")

// settledTimeline fails while the store's mark may be behind the control state. A restore's lease ends after its mark is written.
func settledTimeline(ctx context.Context, store backend.Backend) (segstore.Timeline, error) {
	leases, err := store.Engine().Leases(ctx)
	if err != nil {
		return segstore.Timeline{}, err
	}
	if at := slices.IndexFunc(leases, func(lease segstore.LeaseInfo) bool { return lease.ForRestore && !isAbandoned(ctx, store, lease) }); at >= 0 {
		return segstore.Timeline{}, fmt.Errorf("%w: let a member or `cut` finish it, or give an epoch's number. If this remains after a `cut`, run `leases --break %s`", ErrRestoring, leases[at].ID)
	}
	return store.Engine().NewestTimeline(ctx)
}

// requestLimit is well above the time that a caller spends on sending a restore's request.
const requestLimit = 5 * time.Minute

// isAbandoned reports that an epoch began long after a restore took its lease. A request goes before any new epoch,
// so its caller died before making one. The lease is left, since only `leases --break` may risk the epoch.
func isAbandoned(ctx context.Context, store backend.Backend, lease segstore.LeaseInfo) bool {
	complete, err := store.Engine().CompleteEpochs(ctx)
	if err != nil || len(complete) == 0 {
		return false
	}
	newest, err := store.Verdict(ctx, complete[len(complete)-1])
	return err == nil && store.Engine().HeldBefore(ctx, lease.ID, newest.TriggeredAt.Add(-requestLimit))
}

// latestInStore agrees with the control state's: the epochs that a restore has undone do not count.
func latestInStore(ctx context.Context, store backend.Backend) (int64, error) {
	timeline, err := settledTimeline(ctx, store)
	if err != nil {
		return 0, err
	}
	complete, err := store.Engine().CompleteEpochs(ctx)
	if err != nil || len(complete) == 0 {
		return 0, cmp.Or(err, errNoLatest)
	}
	newest := complete[len(complete)-1]
	if timeline.Number == 0 {
		return newest, nil
	}
	switch verdict, err := store.Verdict(ctx, newest); {
	case err != nil || verdict.Timeline >= timeline.Number:
		return newest, err
	case timeline.Epoch == control.NoEpoch:
		return 0, errNoLatest
	}
	return timeline.Epoch, nil
}

// find is findInStore, but asks the brokers when a restore's lease leaves the store in doubt.
// A caller that was killed before it made its request leaves a lease that no restore will end.
func (a Admin) find(ctx context.Context, store backend.Backend, of segstore.Identity, text string) (int64, error) {
	epoch, doubt := findInStore(ctx, store, text)
	if !errors.Is(doubt, ErrRestoring) {
		return epoch, doubt
	}
	ctl, err := a.readControl(ctx, of.Group)
	if err != nil {
		return 0, fmt.Errorf("%w. The brokers could not be asked: %w", doubt, err)
	}
	if ctl.Identity.ID != of.ID || !ctl.Settled() {
		return 0, doubt
	}
	return latestIn(ctl)
}

// readControl reads the control topic of any job on the brokers.
func (a Admin) readControl(ctx context.Context, group string) (*control.State, error) {
	l, err := a.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	name := (&plan.Plan{Name: group}).ControlTopic()
	topics, err := l.Cluster.Topics(ctx, name)
	if err != nil || len(topics) == 0 {
		return nil, cmp.Or(err, job.ErrNeverRan)
	}
	if l.Log, err = l.Cluster.FollowControl(name, topics, nil); err != nil {
		return nil, err
	}
	err = l.Log.Sync(ctx)
	return l.Log.State(), err
}

// FindEpoch returns the epoch that a number, a pin's name or "latest" stands for.
func (a Admin) FindEpoch(ctx context.Context, text string) (int64, error) {
	identity, err := a.StoreIdentity(ctx)
	if err != nil {
		return 0, err
	}
	if text != segstore.Latest || a.Store.Engine() != nil {
		return a.find(ctx, a.Store, identity, text)
	}
	l, err := a.Connect(ctx, job.Visit)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return latestIn(l.Log.State())
}

// errRequested is for choices that go by the job's ancestry, which a requested restore is about to change.
var errRequested = fmt.Errorf("%w: let a member or `cut` finish it, or give an epoch's number", ErrRestoring)

func latestIn(ctl *control.State) (int64, error) {
	if ctl.RestoreRequested() {
		return 0, errRequested
	}
	if ctl.Latest == control.NoEpoch {
		return 0, errNoLatest
	}
	return ctl.Latest, nil
}

package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Epoch has the fields of runner.Epoch.
type Epoch struct {
	barrier.Cut
	Timeline int64
	Undone   bool
	Names    []string
	Versions []string
}

// EpochOf returns the epoch that a verdict ended.
func EpochOf(verdict control.Verdict) Epoch {
	return Epoch{Cut: verdict.Cut, Timeline: verdict.Timeline, Versions: slices.Clone(verdict.Versions)}
}

// Epochs lists the epochs, oldest first.
func (a Admin) Epochs(ctx context.Context) ([]Epoch, error) {
	if s := a.Session(); s != nil && s.Log.Sync(ctx) == nil {
		return a.epochs(ctx, s.Log.State())
	}
	l, err := a.Connect(ctx, job.Visit)
	if errors.Is(err, job.ErrNeverRan) {
		return []Epoch{}, nil
	} else if err != nil {
		return nil, err
	}
	defer l.Close()
	return a.epochs(ctx, l.Log.State())
}

func (a Admin) epochs(ctx context.Context, ctl *control.State) ([]Epoch, error) {
	retained, err := a.Store.Retained(ctx, ctl)
	if err != nil {
		return nil, err
	}
	epochs := []Epoch{}
	for _, verdict := range ctl.Verdicts {
		if !verdict.Complete && (len(retained) == 0 || verdict.Epoch > retained[0]) {
			epochs = append(epochs, EpochOf(verdict))
		}
	}
	for _, epoch := range retained {
		verdict, known := ctl.Verdict(epoch)
		if !known {
			// The control topic forgets old verdicts, and the store keeps a copy.
			if verdict, err = a.Store.Verdict(ctx, epoch); errors.Is(err, statestore.ErrNotRetained) {
				continue
			} else if err != nil {
				return nil, err
			}
			verdict.Group = a.Plan.Name
		}
		if verdict.Complete {
			epochs = append(epochs, EpochOf(verdict))
		}
	}
	slices.SortFunc(epochs, func(a, b Epoch) int { return cmp.Compare(a.Epoch, b.Epoch) })
	ancestry := ctl.Ancestry()
	pins, err := a.Pins(ctx)
	for i, epoch := range epochs {
		epochs[i].Undone = ancestry.Undid(control.Verdict{Cut: epoch.Cut, Timeline: epoch.Timeline})
		for _, pin := range pins {
			if pin.Epoch == epoch.Epoch {
				epochs[i].Names = append(epochs[i].Names, pin.Name)
			}
		}
	}
	return epochs, err
}

// Latest returns the newest epoch that the state descends from. It is nil if the job has no such epoch, or both the control topic and the store have forgotten it.
func (a Admin) Latest(ctx context.Context, ctl *control.State) *Epoch {
	latest, known := ctl.Verdict(ctl.Latest)
	if !known && ctl.Latest != control.NoEpoch {
		var err error
		latest, err = a.Store.Verdict(ctx, ctl.Latest)
		known = err == nil
	}
	if !known {
		return nil
	}
	return new(EpochOf(latest))
}

// Pins returns the job's pins, by epoch.
func (a Admin) Pins(ctx context.Context) ([]segstore.Pin, error) {
	if _, err := a.StoreIdentity(ctx); err != nil {
		return nil, err
	}
	return a.Store.Pins(ctx)
}

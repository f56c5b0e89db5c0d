package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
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
}

func epochOf(verdict control.Verdict) Epoch {
	return Epoch{Cut: verdict.Cut, Timeline: verdict.Timeline}
}

// Cut takes an epoch now, wherever each partition stands, and waits until it is
// complete. With no member running it joins as one that reads no new input.
func (r *GroupRunner) Cut(ctx context.Context) (Epoch, error) { return r.requestCut(ctx, nil) }

// CutAt takes an epoch at exactly the given offsets, one for every input
// partition, and waits for the members to reach them. It fails if one is already past.
func (r *GroupRunner) CutAt(ctx context.Context, offsets barrier.Offsets) (Epoch, error) {
	if offsets == nil {
		offsets = barrier.Offsets{}
	}
	return r.requestCut(ctx, offsets)
}

func (r *GroupRunner) requestCut(ctx context.Context, target barrier.Offsets) (Epoch, error) {
	if err := r.requireStore(); err != nil {
		return Epoch{}, err
	}
	if r.config.FollowBarriers != "" {
		return Epoch{}, errors.New("the job follows a broker's barriers: ask the broker for a cut")
	}
	l, err := r.connect(ctx, claimJob)
	if err != nil {
		return Epoch{}, err
	}
	defer l.close()
	if target == nil {
		return r.cut(ctx, l, control.Request{}, r.awaitWithStandIn(l))
	}
	if err := checkCovers(target, l.job.Sources()); err != nil {
		return Epoch{}, err
	}
	return r.cut(ctx, l, control.Request{Target: target}, l.log.Await)
}

func (r *GroupRunner) requireStore() error {
	if r.store.Kind == commit.Nothing {
		return errors.New("a job without a store has no epochs: give it one")
	}
	return nil
}

func checkCovers(offsets barrier.Offsets, inputs map[string]protocol.Topic) error {
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		for partition := range inputs[name].Partitions {
			if offset, ok := offsets[name][partition]; !ok || offset < 0 {
				return fmt.Errorf("the cut has no offset for topic %q, partition %d: it needs one for every input partition", name, partition)
			}
		}
	}
	return nil
}

var errSplitKey = errors.New("two partitions hold one key, against the promise of partitioned_by or copartitioned")

func (r *GroupRunner) cut(ctx context.Context, l *link, request control.Request, await awaiter) (Epoch, error) {
	request.ID = rand.Text()
	if err := l.log.Append(ctx, control.Encode(r.plan.Name, request)); err != nil {
		return Epoch{}, err
	}
	var verdict control.Verdict
	_, err := await(ctx, func(ctl *control.State) (decided bool) {
		if epoch, numbered := ctl.Answer(request.ID); numbered {
			verdict, decided = ctl.Verdict(epoch)
		}
		return decided
	})
	if err != nil {
		// A declared cut that nobody waits for would still stop the job at its offsets.
		withdraw, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = l.log.Append(withdraw, control.Tombstone(r.plan.Name, request))
		return Epoch{}, err
	}
	if verdict.SplitsKey {
		return epochOf(verdict), fmt.Errorf("epoch %d is partial: %w; `run` names it, and the way out", verdict.Epoch, errSplitKey)
	}
	if !verdict.Complete && len(verdict.Missing) == 0 {
		return epochOf(verdict), fmt.Errorf("epoch %d is partial: some partition did not save it, or the store has lost files. Take another", verdict.Epoch)
	}
	if !verdict.Complete {
		return epochOf(verdict), fmt.Errorf("epoch %d is partial: partitions %v were past the cut, did not reach it in time, or were being restored. Take another",
			verdict.Epoch, verdict.Missing[:min(len(verdict.Missing), 8)])
	}
	return epochOf(verdict), r.store.MarkComplete(ctx, verdict)
}

// Epochs lists, oldest first, the complete epochs that the store retains and the partial ones among them.
func (r *GroupRunner) Epochs(ctx context.Context) ([]Epoch, error) {
	if s := r.session.Load(); s != nil && s.link.log.Sync(ctx) == nil {
		return r.epochs(ctx, s.link.log.State())
	}
	l, err := r.connect(ctx, visitJob)
	if errors.Is(err, errNeverRan) {
		return []Epoch{}, nil
	} else if err != nil {
		return nil, err
	}
	defer l.close()
	return r.epochs(ctx, l.log.State())
}

func (r *GroupRunner) epochs(ctx context.Context, ctl *control.State) ([]Epoch, error) {
	retained, err := r.retained(ctx, ctl)
	if err != nil {
		return nil, err
	}
	epochs := []Epoch{}
	for _, verdict := range ctl.Verdicts {
		if !verdict.Complete && (len(retained) == 0 || verdict.Epoch > retained[0]) {
			epochs = append(epochs, epochOf(verdict))
		}
	}
	for _, epoch := range retained {
		verdict, known := ctl.Verdict(epoch)
		if !known && r.store.Engine != nil {
			// The control topic forgets old verdicts, and the store keeps a copy.
			if verdict, err = r.store.Verdict(ctx, epoch); errors.Is(err, statestore.ErrNotRetained) {
				continue
			} else if err != nil {
				return nil, err
			}
			verdict.Group = r.plan.Name
		}
		if verdict.Complete {
			epochs = append(epochs, epochOf(verdict))
		}
	}
	slices.SortFunc(epochs, func(a, b Epoch) int { return cmp.Compare(a.Epoch, b.Epoch) })
	ancestry := ctl.Ancestry()
	for i, epoch := range epochs {
		epochs[i].Undone = ancestry.Undid(control.Verdict{Cut: epoch.Cut, Timeline: epoch.Timeline})
	}
	return r.withNames(ctx, epochs)
}

// latestOf returns nil if the job has no such epoch, or both the control topic and the store have forgotten it.
func (r *GroupRunner) latestOf(ctx context.Context, ctl *control.State) *Epoch {
	latest, known := ctl.Verdict(ctl.Latest)
	if !known && r.store.Engine != nil && ctl.Latest != control.NoEpoch {
		var err error
		latest, err = r.store.Verdict(ctx, ctl.Latest)
		known = err == nil
	}
	if !known {
		return nil
	}
	return new(epochOf(latest))
}

// retained returns the epochs that the store may hold, ascending.
func (r *GroupRunner) retained(ctx context.Context, ctl *control.State) ([]int64, error) {
	if r.store.Engine != nil {
		// The leader may not have marked the newest yet.
		epochs, err := r.store.Engine.CompleteEpochs(ctx)
		if newest, ok := ctl.NewestComplete(); ok && (len(epochs) == 0 || epochs[len(epochs)-1] < newest.Epoch) {
			epochs = append(epochs, newest.Epoch)
		}
		return epochs, err
	}
	if lister, ok := r.store.Public.(statestore.EpochLister); ok {
		return lister.RetainedEpochs(ctx, 0)
	}
	var epochs []int64
	for _, verdict := range ctl.Verdicts {
		epochs = append(epochs, verdict.Epoch)
	}
	return epochs, nil
}

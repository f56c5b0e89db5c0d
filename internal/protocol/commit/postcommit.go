package commit

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// postCommit is the work that must follow a confirmed commit before the next: external tables
// to write, snapshots to save, then records for the control topic that say so.
type postCommit struct {
	tables  tableWrites
	epochs  []int64
	records []control.Record
	// announced is the newest timeline that this ownership has said it applied.
	announced int64
}

// add works out what a confirmed commit owes.
func (w *postCommit) add(h protocol.Header, ctl *control.State) {
	if h.IsEpoch && ctl.Open != nil && ctl.Open.Epoch == h.Epoch {
		if _, reported := ctl.Open.Reports[h.Partition]; !reported {
			w.epochs = append(w.epochs, h.Epoch)
			w.records = append(w.records, control.Encode(h.Group, control.Report{Epoch: h.Epoch, Partition: h.Partition, Offsets: h.SourceOffsets(), Keys: h.Clock.KeyHashes(), Version: h.Version}))
		}
	}
	if h.Timeline == ctl.Timeline.Number && h.Timeline > w.announced && ctl.AwaitsRestore(h.Partition) {
		w.records = append(w.records, control.Encode(h.Group, control.Applied{Timeline: h.Timeline, Partition: h.Partition}))
		w.announced = h.Timeline
	}
}

// doPostCommit writes the tables and saves the snapshots that the owner owes.
func (o *Owner) doPostCommit(ctx context.Context) error {
	if err := o.writeTables(ctx); err != nil {
		return err
	}
	var epochs []int64
	var w backend.Writer
	if err := o.locked(ctx, func() error { epochs, w = o.postCommit.epochs, o.writer; return nil }); err != nil || len(epochs) == 0 {
		return err
	}
	lost, err := o.rewriteIfLost(ctx, w)
	if err != nil {
		return fmt.Errorf("checking the state to be saved: %w", err)
	}
	if lost { // with no snapshot of this partition, the leader will not call the epoch complete
		epochs = nil
	}
	for _, epoch := range epochs {
		if err := w.Save(ctx, epoch); err != nil {
			if epoch == statestore.LiveEpoch {
				return fmt.Errorf("saving the live state: %w", err)
			}
			return fmt.Errorf("saving epoch %d: %w", epoch, err)
		}
	}
	return o.locked(ctx, func() error { o.postCommit.epochs = nil; return nil })
}

// rewriteIfLost has the next commit hold the whole state, if the store has lost some of the last. It reports whether it has.
func (o *Owner) rewriteIfLost(ctx context.Context, w backend.Writer) (lost bool, err error) {
	lost, err = w.IsLost(ctx)
	if !lost {
		return false, err
	}
	j := o.job
	j.Logger.Warn("the store has lost committed state, which is being written again from memory", zap.Int32("partition", o.Partition), zap.Stringer("store", j.Store))
	_, found, err := j.Store.Identity(ctx)
	if err == nil && !found {
		err = j.Store.SetIdentity(ctx, segstore.Identity{Group: j.Plan.Name, ID: j.Log.State().Identity.ID})
	}
	if err != nil {
		return false, fmt.Errorf("claiming the store again: %w", err)
	}
	return true, o.locked(ctx, func() error { o.next = wholeState; return nil })
}

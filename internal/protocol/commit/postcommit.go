package commit

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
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
			w.records = append(w.records, control.Encode(h.Group, control.Report{Epoch: h.Epoch, Partition: h.Partition, Offsets: h.SourceOffsets(), Keys: h.Clock.KeyHashes()}))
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
	var k keeper
	if err := o.locked(ctx, func() error { epochs, k = o.postCommit.epochs, o.keeper; return nil }); err != nil || len(epochs) == 0 {
		return err
	}
	lost, err := o.rewriteIfLost(ctx, k)
	if err != nil {
		return fmt.Errorf("checking the state to be saved: %w", err)
	}
	if lost { // with no snapshot of this partition, the leader will not call the epoch complete
		epochs = nil
	}
	for _, epoch := range epochs {
		if err := k.save(ctx, epoch); err != nil {
			if epoch == statestore.LiveEpoch {
				return fmt.Errorf("saving the live state: %w", err)
			}
			return fmt.Errorf("saving epoch %d: %w", epoch, err)
		}
	}
	return o.locked(ctx, func() error { o.postCommit.epochs = nil; return nil })
}

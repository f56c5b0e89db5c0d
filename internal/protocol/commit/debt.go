package commit

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// debt is what must follow a confirmed commit before the next: external tables
// to write, snapshots to save, then records for the control topic that say so.
type debt struct {
	tables  tableDebt
	epochs  []int64
	records []control.Record
	// announced is the newest timeline that this ownership has said it applied.
	announced int64
}

// incur works out what a confirmed commit owes.
func (d *debt) incur(h protocol.Header, ctl *control.State) {
	if h.IsEpoch && ctl.Open != nil && ctl.Open.Epoch == h.Epoch {
		if _, reported := ctl.Open.Reports[h.Partition]; !reported {
			d.epochs = append(d.epochs, h.Epoch)
			d.records = append(d.records, control.Encode(h.Group, control.Report{Epoch: h.Epoch, Partition: h.Partition, Offsets: h.SourceOffsets(), Keys: h.Clock.KeyHashes()}))
		}
	}
	if h.Timeline == ctl.Timeline.Number && h.Timeline > d.announced && ctl.AwaitsRestore(h.Partition) {
		d.records, d.announced = append(d.records, control.Encode(h.Group, control.Applied{Timeline: h.Timeline, Partition: h.Partition})), h.Timeline
	}
}

// pay writes the tables and saves the snapshots that the owner owes.
func (o *Owner) pay(ctx context.Context) error {
	if err := o.payTables(ctx); err != nil {
		return err
	}
	var epochs []int64
	var k keeper
	if err := o.locked(ctx, func() error { epochs, k = o.debt.epochs, o.keeper; return nil }); err != nil || len(epochs) == 0 {
		return err
	}
	lost, err := o.mend(ctx, k)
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
	return o.locked(ctx, func() error { o.debt.epochs = nil; return nil })
}

package commit

import (
	"context"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// part is one partition's share of a transaction. It is kept unchanged until
// it commits, so an aborted transaction is tried again with the same output.
type part struct {
	control []control.Record

	// keeper is nil for a part with no new state: only control records, or offsets that Kafka forgot.
	keeper keeper
	header protocol.Header
	view   *dataflow.View
	dataflow.Sealed
	whole, first bool
	// compacts says that it is whole only to take the place of a merge.
	compacts bool
	// metadata is set once the part is written.
	metadata string
	seq      uint64
}

// prepare makes o.pending ready to commit, or leaves it nil when there is nothing to.
func (o *Owner) prepare(ctx context.Context) (err error) {
	if o.pending == nil {
		if err := o.seal(ctx); err != nil {
			return err
		}
	}
	if p := o.pending; p != nil && p.keeper != nil && p.metadata == "" {
		name, err := p.keeper.write(ctx, p)
		if err != nil {
			return err
		}
		p.metadata = protocol.MetadataPrefix + name
	}
	return nil
}

func (o *Owner) seal(ctx context.Context) error {
	if err := o.pay(ctx); err != nil {
		return err
	}
	var l *leader
	if err := o.locked(ctx, func() error { l = o.leader; return nil }); err != nil {
		return err
	}
	if l != nil {
		if err := l.record(ctx); err != nil {
			return err
		}
	}
	return o.locked(ctx, func() error {
		// A load that finished since pay brought a debt, which comes first.
		if o.failure != nil || len(o.debt.epochs) > 0 {
			return o.failure
		}
		if o.reminder != nil {
			o.pending, o.reminder = o.reminder, nil
			return nil
		}
		p := &part{control: o.debt.records}
		o.debt.records = nil
		if ctl := o.job.Log.State(); o.flow != nil && o.header.Timeline == ctl.Timeline.Number {
			if o.failure = o.sealState(ctx, p, ctl); o.failure != nil {
				return o.failure
			}
		}
		if l != nil {
			p.control = append(p.control, l.decide()...)
		}
		if p.keeper != nil || len(p.control) > 0 {
			o.pending = p
		}
		return nil
	})
}

func (o *Owner) sealState(ctx context.Context, p *part, ctl *control.State) (err error) {
	sealing := dataflow.Sealing{Epoch: control.NoEpoch}
	switch ctl.Duty(o.header.Place()) {
	case control.Take:
		sealing.Epoch, sealing.Drain = ctl.Open.Epoch, ctl.Open.Drain
		if ctl.Open.Target != nil {
			o.flow.EndTables() // other partitions cannot reach the cut until they hear so
		}
		o.header.Marking, o.marked, o.dirty = sealing.Epoch, sealing.Epoch, o.dirty || o.marked != sealing.Epoch
	case control.Miss:
		o.header.Epoch, o.dirty = ctl.Open.Epoch, true
		p.control = append(p.control, control.Encode(ctl.Group, control.Report{Epoch: o.header.Epoch, Partition: o.Partition, Missed: true}))
	}
	if !o.dirty {
		return nil
	}
	switch o.job.Store.Kind {
	case Segments:
		p.compacts = !o.rebase && o.prefersBase()
		p.whole = o.rebase || p.compacts
	case Snapshots:
		p.whole = o.rebase || sealing.Epoch != control.NoEpoch || o.closing
	}
	o.dirty, o.rebase, o.awaitsTables, sealing.WholeState = false, false, false, p.whole
	// Half a seal would lose the partition, so it is not cancelled.
	if p.Sealed, err = o.flow.Seal(context.WithoutCancel(ctx), sealing); err != nil {
		return fatal.Mark(err)
	}
	o.churn.add(p.ChangedRows, p.ReplacedRows)
	if o.header.Clock = p.Clock; p.Aligned {
		o.header.Epoch = sealing.Epoch
	}
	o.inFlight = true
	p.keeper, p.header, p.first, p.view = o.keeper, o.header.Clone(), o.firstCommitPending, o.view.Load()
	p.header.Rows = p.Rows
	p.header.IsEpoch, p.header.At, p.header.Tables = p.Aligned, o.job.Now().UTC(), o.job.tablesOf(p.Writes)
	return nil
}

// confirm follows the transaction that committed o.pending. It must not be cut
// short, or the owner would commit the part again.
func (o *Owner) confirm(ctx context.Context) {
	p := o.pending
	if o.pending = nil; p.metadata == "" {
		return
	}
	_ = o.locked(context.WithoutCancel(ctx), func() error {
		o.firstCommitPending = false
		o.inFlight = false
		if p.keeper == nil {
			return nil
		}
		p.keeper.confirm(p)
		o.debt.tables = tableDebtOf(p.Writes, p.header, p.seq)
		if p.whole && o.job.Store.Kind == Snapshots {
			// LiveEpoch goes first, so that the next owner finds any debt and does not take the epoch again.
			o.debt.epochs = append(o.debt.epochs, statestore.LiveEpoch)
		}
		o.debt.incur(p.header, o.job.Log.State())
		counts := o.Progress().Counts
		counts.Add(p.Counts)
		// The view goes first, so that whoever sees the progress can read what it stands for.
		if p.view != nil {
			p.view.Confirm(p.header.Position(), p.Clock)
		}
		o.job.Meter.Count(p.Nodes, p.FirstBad)
		o.progress.Store(&Progress{p.header.Offsets, p.header.Timeline, counts, p.Times, p.Nodes})
		return nil
	})
}

package commit

import (
	"context"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
)

// part is one partition's share of a transaction. It is kept unchanged until
// it commits, so an aborted transaction is tried again with the same output.
type part struct {
	control []control.Record
	// marks are the headers for its output. Mending is nil but for the leader during a restore.
	marks   []record.Header
	mending *mending

	// writer is nil for a part with no new state: only control records, or offsets that Kafka forgot.
	writer backend.Writer
	backend.Commit
	view *catalog.View
	// compacts says that it is whole only to take the place of a merge.
	compacts bool
	// metadata is set once the part is written.
	metadata string
}

// prepare makes o.pending ready to commit, or leaves it nil when there is nothing to.
func (o *Owner) prepare(ctx context.Context) (err error) {
	if o.pending == nil {
		if err := o.seal(ctx); err != nil {
			return err
		}
	}
	if p := o.pending; p != nil && p.writer != nil && p.metadata == "" {
		name, err := p.writer.Write(ctx, &p.Commit)
		if err != nil {
			return err
		}
		p.metadata = protocol.MetadataPrefix + name
	}
	return nil
}

func (o *Owner) seal(ctx context.Context) error {
	if err := o.doPostCommit(ctx); err != nil {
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
		// A load that finished meanwhile brought post-commit work, which comes first.
		if o.failure != nil || len(o.postCommit.epochs) > 0 {
			return o.failure
		}
		if o.recommit != nil {
			o.pending, o.recommit = o.recommit, nil
			return nil
		}
		o.toRelay.Store(false)
		p := &part{control: o.postCommit.records}
		o.postCommit.records = nil
		if ctl := o.job.Log.State(); o.flow != nil && o.header.Timeline == ctl.Timeline.Number {
			o.failure = o.sealState(ctx, p, ctl)
			if o.failure != nil {
				return o.failure
			}
		}
		if l != nil {
			l.takeMending(p)
			p.control = append(p.control, l.decide()...)
		}
		if p.writer != nil || len(p.control) > 0 || p.mending != nil {
			o.pending = p
		}
		return nil
	})
}

func (o *Owner) sealState(ctx context.Context, p *part, ctl *control.State) (err error) {
	sealing := exec.Sealing{Epoch: control.NoEpoch, Frozen: ctl.IsMending(), Paused: o.isPaused(ctl)}
	p.marks = o.marks(ctl)
	duty := ctl.Duty(o.header.Place())
	if duty == control.Take && (o.spoilt == ctl.Open.Epoch || o.flow.RefillsAfterMarker(ctl.Open.Epoch) || o.flow.HasGivenUp(ctl.Open.Epoch)) {
		duty = control.Miss
	}
	switch duty {
	case control.Take:
		sealing.Epoch, sealing.Drain, sealing.Inherited = ctl.Open.Epoch, ctl.Open.Drain, ctl.Open.Epoch == o.inherited
		if ctl.Open.Target != nil {
			o.flow.EndTables() // other partitions cannot reach the cut until they hear so
		}
		o.noteChanges(o.marked != sealing.Epoch)
		o.header.Marking, o.marked = sealing.Epoch, sealing.Epoch
	case control.Miss:
		o.header.Epoch = ctl.Open.Epoch
		o.noteChanges(true)
		p.control = append(p.control, control.Encode(ctl.Group, control.Report{Epoch: o.header.Epoch, Partition: o.Partition, Missed: true}))
	}
	if !o.isDirty() {
		return nil
	}
	p.compacts = o.next != wholeState && o.prefersBase()
	p.Whole = o.writer.IsWhole(o.next == wholeState || p.compacts, sealing.Epoch != control.NoEpoch || o.phase == releasing)
	sealing.WholeState = p.Whole
	o.next = nothing
	o.leave(restored)
	// Half a seal would lose the partition, so it is not cancelled.
	if p.Sealed, err = o.flow.Seal(context.WithoutCancel(ctx), sealing); err != nil {
		return fatal.Mark(err)
	}
	o.churn.add(p.ChangedRows, p.ReplacedRows)
	o.header.Clock = p.Clock
	if p.Aligned {
		o.header.Epoch = sealing.Epoch
	}
	o.inFlight = true
	p.writer, p.Header, p.view = o.writer, o.header.Clone(), o.view.Load()
	p.Header.Rows = p.Rows
	p.Header.IsEpoch, p.Header.At, p.Header.Tables = p.Aligned, o.job.Now().UTC(), o.job.tablesOf(p.Writes)
	return nil
}

// confirm follows the transaction that committed o.pending. It must not be cut
// short, or the owner would commit the part again.
func (o *Owner) confirm(ctx context.Context) {
	p := o.pending
	o.pending = nil
	if p.mending != nil {
		p.mending.done <- nil
	}
	if p.metadata == "" {
		return
	}
	if p.writer != nil {
		o.unconfirmed.Store(&Progress{Offsets: p.Header.Offsets, Stages: p.Clock.Stages, place: p.Header.Place()})
		defer o.unconfirmed.Store(nil)
	}
	_ = o.locked(context.WithoutCancel(ctx), func() error {
		o.leave(starting)
		o.inFlight = false
		if p.writer == nil {
			return nil
		}
		if p.writer.Confirm(&p.Commit) {
			// LiveEpoch goes first, so that the next owner finds what is left to do and does not take the epoch again.
			o.postCommit.epochs = append(o.postCommit.epochs, statestore.LiveEpoch)
		}
		o.postCommit.tables = tableWritesOf(p.Writes, p.Header, p.Seq)
		o.postCommit.add(p.Header, o.job.Log.State())
		counts := o.Progress().Counts
		counts.Add(p.Counts)
		// The view goes first, so that whoever sees the progress can read what it stands for.
		if p.view != nil {
			p.view.Confirm(p.Header.Position(), p.Clock.Fired)
		}
		if o.job.Count != nil {
			o.job.Count(p.LatestBad, p.Nodes, p.Steps)
		}
		o.progress.Store(&Progress{p.Header.Offsets, p.Header.Timeline, counts, p.Times, p.Nodes, p.Steps, p.Clock.Stages, p.Header.Place()})
		return nil
	})
}

package admin

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/mend"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// mendSince returns the mend for a restore to an epoch, or nil if the output is to be kept.
// Beyond says that the restore is to a time after that epoch.
func (a Admin) mendSince(ctx context.Context, l *job.Link, from Epoch, beyond bool) (*control.Mend, error) {
	if a.KeepOutput {
		return nil, nil
	}
	verdict, known := l.Log.State().Verdict(from.Epoch)
	if !known {
		var err error
		if verdict, err = a.Store.Verdict(ctx, from.Epoch); err != nil {
			return nil, err
		}
	}
	// A replay that skips input does not send all of the output again.
	return &control.Mend{Since: verdict.Output, At: from.TriggeredAt, Inexact: beyond || a.SkipLostInput, Forward: from.Undone}, a.Mender(l.Cluster).CheckReadable(ctx)
}

// rewind requests a restore of the job's own state, and waits until it has ended and the output is mended.
func (a Admin) rewind(ctx context.Context, l *job.Link, restore *control.Restore, done *Restored) (err error) {
	if done.Timeline, err = a.requestRestore(ctx, l, restore, done.Epoch); err != nil {
		return err
	}
	if mended := l.Log.State().Mended; mended.Timeline == done.Timeline {
		done.Output = mended.Topics
	}
	return nil
}

func (a Admin) previewEpoch(ctx context.Context, l *job.Link, how *control.Mend, done *Restored) error {
	lease, err := a.Store.Retain(ctx, done.Epoch.Epoch)
	if err != nil {
		return err
	}
	defer lease.Close()
	if _, err := l.Job.CheckRestore(ctx, done.Epoch.Cut); err != nil {
		return fmt.Errorf("epoch %d cannot be restored: %w", done.Epoch.Epoch, err)
	}
	return a.preview(ctx, l, how, a.Mender(l.Cluster).Saved(done.Epoch.Epoch), done)
}

// preview works out what a mend would send now, and sends none of it.
func (a Admin) preview(ctx context.Context, l *job.Link, how *control.Mend, state mend.State, done *Restored) (err error) {
	if how == nil {
		return nil
	}
	const examples = 5
	done.Examples = map[string][]string{}
	ctl := l.Log.State()
	timeline := control.Timeline{Number: ctl.Timeline.Number + 1, Restore: control.Restore{Mend: how}}
	done.Output, err = a.Mender(l.Cluster).Run(ctx, ctl, timeline, state, func(records record.Buffer) error {
		for r := range records.All() {
			if len(done.Examples[r.Topic]) < examples {
				done.Examples[r.Topic] = append(done.Examples[r.Topic], string(r.Key))
			}
		}
		records.Recycle()
		return nil
	})
	return err
}

package commit

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Outputs is what the leader knows of the sinks' topics.
type Outputs interface {
	// Ends returns where they end now, and their ids.
	Ends(ctx context.Context) (barrier.Offsets, map[string]string, error)
	// Recall tells a partition that has been restored from another version's state what a mend may send of that.
	Recall(ctx context.Context, flow *exec.Partition, from *backend.Stored) error
	// Mend works out what the current timeline's mend has yet to send, and has send commit it, some at a time.
	Mend(ctx context.Context, ctl *control.State, send func(record.Buffer) error) (control.Mended, error)
}

// mending is a share of a mend, on its way to a transaction.
type mending struct {
	timeline control.Timeline
	records  record.Buffer
	// end is set in the last share.
	end *control.Mended
	// done hears nil once it is committed, or that it never will be.
	done chan error
}

var errOvertaken = errors.New("a later restore has taken over")

// Mend does the leader's part of a restore, if that is due. It calls hurry when it has something to commit.
// After an error, or under another leader, it starts again: the topics themselves show what has been done.
func (o *Owner) Mend(ctx context.Context, hurry func()) error {
	var l *leader
	if err := o.locked(ctx, func() error { l = o.leader; return nil }); err != nil {
		return err
	}
	ctl := o.job.Log.State()
	if l == nil || !ctl.IsMendDue() || l.mended == ctl.Timeline.Number {
		return nil
	}
	commit := func(share mending) error {
		share.timeline, share.done = ctl.Timeline, make(chan error, 1)
		l.mending.Store(&share)
		hurry()
		select {
		case err := <-share.done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	end, err := o.job.Outputs.Mend(ctx, ctl, func(records record.Buffer) error { return commit(mending{records: records}) })
	if err == nil {
		err = commit(mending{end: &end})
	}
	if fatal.Is(err) {
		err = o.job.unlessMended(ctx, err, ctl.Timeline)
	}
	if err != nil && !errors.Is(err, errOvertaken) {
		return fmt.Errorf("mending the output after the restore to epoch %d: %w", ctl.Timeline.Epoch, err)
	}
	l.mended = ctl.Timeline.Number
	return nil
}

// unlessMended softens a mend's failure when another leader has finished it, and so was free to remove the epoch.
func (j *Job) unlessMended(ctx context.Context, failure error, timeline control.Timeline) error {
	if err := j.Log.Sync(ctx); err != nil {
		return err
	}
	if ctl := j.Log.State(); ctl.Timeline.Number != timeline.Number || !ctl.IsMending() {
		return errOvertaken
	}
	return failure
}

// takeMending adds the waiting share to a part, unless the leader may have numbered another restore since.
func (l *leader) takeMending(p *part) {
	ctl := l.job.Log.State()
	if ctl.Decisions < l.decided {
		return
	}
	switch share := l.mending.Swap(nil); {
	case share == nil:
	case share.timeline.Number != ctl.Timeline.Number:
		share.done <- errOvertaken
	case share.end != nil:
		p.mending, p.control = share, append(p.control, control.Encode(ctl.Group, *share.end))
	default:
		p.mending = share
	}
}

func (m *mending) output() protocol.Output {
	return protocol.Output{Records: m.records, Marks: append(timelineMarks(m.timeline.Number), numberHeader(control.MendHeader, m.timeline.Epoch))}
}

// marks are the headers for the output of the next seal.
func (o *Owner) marks(ctl *control.State) []record.Header {
	marks := timelineMarks(o.header.Timeline)
	if ctl.Open != nil && ctl.Open.Epoch == o.header.Epoch {
		marks = append(marks, numberHeader(control.AfterHeader, o.header.Epoch))
	}
	return marks
}

func timelineMarks(timeline int64) []record.Header {
	if timeline == 0 {
		return nil
	}
	return []record.Header{numberHeader(control.TimelineHeader, timeline)}
}

func numberHeader(key string, n int64) record.Header {
	return record.Header{Key: key, Value: strconv.AppendInt(nil, n, 10)}
}

// lookAtOutputs notes where the sinks' topics end.
func (l *leader) lookAtOutputs(ctx context.Context) error {
	if l.job.Outputs == nil {
		return nil
	}
	ends, ids, err := l.job.Outputs.Ends(ctx)
	if err == nil {
		l.rules.OutputEnds, l.rules.OutputIDs = ends, ids
	}
	return err
}

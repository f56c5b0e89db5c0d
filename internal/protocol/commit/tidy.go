package commit

import (
	"context"

	"github.com/varve-stream/varve/internal/protocol/backend"
)

// Tidy does the background work: merging, collecting and, for the leader, retention.
func (o *Owner) Tidy(ctx context.Context) error {
	var w backend.Writer
	var l *leader
	var merging bool
	if err := o.locked(ctx, func() error {
		// An idle partition must also give back the memory that others have come to need.
		if o.flow != nil && o.failure == nil {
			o.hasRoom()
		}
		w, l, merging = o.writer, o.leader, o.isWorthMerging() && !o.prefersBase()
		return nil
	}); err != nil {
		return err
	}
	if l != nil {
		if err := l.reclaim(ctx); err != nil {
			return err
		}
	}
	if w == nil {
		return nil
	}
	return w.Tidy(ctx, merging)
}

// maxRebaseBytes bounds the state that is written whole in place of a merge, since processing waits for that.
const maxRebaseBytes = 32 << 20

// prefersBase reports that the next commit should hold the whole state. Writing
// it from memory costs far less than reading and merging its segments.
func (o *Owner) prefersBase() bool {
	return o.isWorthMerging() && o.writer.OutgrewBase() && !o.flow.HasSpilled() && o.flow.StateBytes() <= maxRebaseBytes
}

// churn counts what an ownership's commits have done to the rows that earlier ones stored.
type churn struct{ written, replaced int }

// add lets older commits fade, so that the end of a backfill is soon noticed.
func (c *churn) add(written, replaced int) {
	c.written, c.replaced = c.written*7/8+written, c.replaced*7/8+replaced
}

// isWorthMerging is false while a state does little but grow: a merge would rewrite it all to drop next to nothing.
func (o *Owner) isWorthMerging() bool {
	return o.flow != nil && (o.churn.replaced*4 >= o.churn.written || o.writer.IsLong())
}

package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// collectEvery spaces the listings that collection takes, which S3 charges for.
const collectEvery = 10 * time.Second

type segmentWriter struct {
	*segstore.Writer
	engine    *segstore.Store
	partition int32
	budget    *spill.Budget
	now       func() time.Time
	written   segstore.Commit
	confirmed segstore.Commit
	collected time.Time
}

func (s segments) NewWriter(partition int32, last *Stored, budget *spill.Budget, now func() time.Time) Writer {
	after := cmp.Or(last, &Stored{}).Commit
	return &segmentWriter{Writer: s.Own(partition, after), engine: s.Store, partition: partition, budget: budget, now: now, confirmed: after}
}

func (*segmentWriter) IsWhole(asked, _ bool) bool { return asked }

func (w *segmentWriter) Write(ctx context.Context, c *Commit) (_ string, err error) {
	header, err := c.Header.Encode()
	if err != nil {
		return "", fatal.Mark(err)
	}
	w.written, err = w.WriteNodes(ctx, header, segstore.Nodes{Held: c.State, Spooled: c.Cold, Packed: true, Dir: w.budget.SpoolDir()}, c.Whole)
	if errors.As(err, new(segstore.LocalError)) {
		err = fatal.Mark(err)
	}
	c.Seq = w.written.Seq
	return w.written.Name, err
}

func (w *segmentWriter) Confirm(c *Commit) bool {
	c.RecycleState()
	w.confirmed = w.written
	w.Writer.Confirm(w.confirmed)
	return false
}

func (w *segmentWriter) Save(ctx context.Context, epoch int64) error {
	if w.confirmed.Name == "" {
		return nil
	}
	return w.engine.SaveCommit(ctx, w.partition, epoch, w.confirmed)
}

func (w *segmentWriter) IsLost(ctx context.Context) (bool, error) {
	err := w.engine.CheckListed(ctx, w.partition, w.confirmed)
	if errors.Is(err, frame.ErrCorrupt) { // a later owner may simply have collected it
		return !errors.Is(err, segstore.ErrSuperseded), nil
	}
	return false, err
}

// merging holds the budgets under which a merge is running. A process has one budget.
var merging sync.Map

// mergeTurns keeps long merges to half the cores. A member's partitions tend to want theirs at the same moment.
var mergeTurns = semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))

func mergeInTurn(ctx context.Context, data []byte, fromBase bool) ([]byte, error) {
	const longFromBytes = 256 << 10
	if len(data) >= longFromBytes {
		if err := mergeTurns.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer mergeTurns.Release(1)
	}
	return exec.MergeState(data, fromBase)
}

func (w *segmentWriter) merge(ctx context.Context) error {
	if w.budget == nil {
		return w.Merge(ctx, func(data []byte, fromBase bool) ([]byte, error) { return mergeInTurn(ctx, data, fromBase) })
	}
	if !w.WantsMerge() {
		return nil
	}
	// Waiting would hold up collection, and the next tidying tries again.
	if _, busy := merging.LoadOrStore(w.budget, nil); busy {
		return nil
	}
	defer merging.Delete(w.budget)
	return w.MergeLarge(ctx, largeMerge(ctx, w.budget.SpoolDir()))
}

func (w *segmentWriter) Tidy(ctx context.Context, merge bool) (err error) {
	if merge {
		err = w.merge(ctx)
	}
	// Collecting goes on when merging fails, since a full disk needs it most.
	if now := w.now(); now.Sub(w.collected) >= collectEvery {
		w.collected = now
		err = errors.Join(err, w.Collect(ctx))
	}
	if err != nil {
		return fmt.Errorf("tidying partition %d: %w", w.partition, err)
	}
	return nil
}

func largeMerge(ctx context.Context, dir string) segstore.LargeMerge {
	return segstore.LargeMerge{
		Dir:   dir,
		Check: func(node segstore.Pieces) error { return CheckChunks(ctx, node) },
		Merge: func(from *spill.Spool, fromBase bool, to io.Writer) (err error) {
			defer recoverInto(&err)
			return keyed.MergeLarge(ctx, from, dir, fromBase, to)
		},
	}
}

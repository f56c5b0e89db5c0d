package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// each gives every node's bytes in one pass, oldest first. They are sound only if it returns nil.
func (s Store) each(ctx context.Context, partition int32, from *stored, progress func(done, total int64), each func(node string, piece []byte) error) error {
	if from.state == nil {
		return s.Engine.Each(ctx, partition, from.commit, progress, each)
	}
	for _, node := range slices.Sorted(maps.Keys(from.state)) {
		if node == segstore.HeaderKey {
			continue
		}
		if err := each(node, from.state[node]); err != nil {
			return err
		}
	}
	return nil
}

// fill streams stored state into a newly opened partition, which is of no use after an error.
func (j *Job) fill(ctx context.Context, flow *dataflow.Partition, partition int32, from *stored) error {
	load, err := flow.StartLoad(from.header.Nodes)
	if err != nil {
		return fatal.Mark(err)
	}
	defer load.Close()
	if from.only == "" {
		load.Expect(from.header.Rows)
	}
	store := j.Store
	if from.uncached {
		store.Engine = store.Engine.WithCache(nil)
	}
	if err := store.each(ctx, partition, from, j.loadProgress(partition), func(node string, piece []byte) error {
		if from.only != "" && node != from.only {
			return nil
		}
		return fatal.Mark(load.Feed(ctx, node, piece))
	}); err != nil {
		return err
	}
	err = load.Finish(ctx, from.header.Clock)
	if errors.Is(err, frame.ErrCorrupt) && j.Budget != nil && from.state == nil {
		// The bytes may have been on local disk since their checksum passed, so the store is asked again.
		if stored := store.checkStored(ctx, partition, from); stored != nil {
			return stored
		}
		err = spill.Failure(j.Budget.Dir, errors.New(err.Error()))
	}
	return fatal.Mark(err)
}

// checkStored decodes all that the bucket holds of a commit, and keeps none of it.
func (s Store) checkStored(ctx context.Context, partition int32, from *stored) error {
	return s.Engine.WithCache(nil).Visit(ctx, partition, from.commit, nil, func(_ string, node segstore.Pieces) error { return checkChunks(ctx, node) })
}

// checkChunks decodes a node's bytes. It needs no plan, so it also reads nodes that the job no longer has.
func checkChunks(ctx context.Context, node segstore.Pieces) error {
	return eachChunk(ctx, node, func(*columnar.Batch) {})
}

func eachChunk(ctx context.Context, node segstore.Pieces, each func(*columnar.Batch)) (err error) {
	defer recoverInto(&err)
	return keyed.Split(ctx, node, func(_ string, rows *columnar.Batch, _ int, parts []int32) error {
		each(rows)
		for row := range parts {
			parts[row] = -1
		}
		return nil
	}, nil)
}

func largeMerge(ctx context.Context, dir string) segstore.LargeMerge {
	return segstore.LargeMerge{
		Dir:   dir,
		Check: func(node segstore.Pieces) error { return checkChunks(ctx, node) },
		Merge: func(from *spill.Spool, fromBase bool, to io.Writer) (err error) {
			defer recoverInto(&err)
			return keyed.MergeLarge(ctx, from, dir, fromBase, to)
		},
	}
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

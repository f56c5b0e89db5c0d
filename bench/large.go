package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/statestore"
)

// probeLargeEpoch measures an epoch of 10M keys of which 1% have changed, and then a cold load of them.
func probeLargeEpoch(ctx context.Context, o options, r *report) error {
	const keys = 10_000_000
	t := trickle{stepBids: 50 * partitions}
	return t.run(ctx, o, keys, func(ctx context.Context) error {
		written, pause, err := t.measureEpoch(ctx, keys/100)
		if err != nil {
			return err
		}
		t.first.stop()
		whole, err := t.snapshotBytes(ctx)
		if err != nil {
			return err
		}
		started := time.Now()
		if t.first, err = startWatched(ctx, t.task, t.fail); err != nil {
			return err
		}
		err = await(ctx, func() bool { return t.first.member.Status(ctx).Loads.Count == partitions })
		r.addVerdict("epoch-bytes", target{Unit: "% of a full snapshot written, for 1% of 10M keys", Limit: 3}, 100*float64(written)/float64(whole))
		r.addVerdict("epoch-large-pause", target{Unit: "ms at most between batches, around that epoch", Limit: 50, Exclusive: true}, ms(pause))
		r.addVerdict("cold-load", target{Unit: "ns a key from a member's start, for 10M keys", Limit: 200}, float64(time.Since(started))/keys)
		return err
	})
}

// measureEpoch counts all that is written to the store from one epoch until the next, which is so many bids later.
func (r *trickle) measureEpoch(ctx context.Context, bids int64) (written int64, pause time.Duration, err error) {
	// The merges of the first fill are no part of it.
	const settling = 10 * time.Second
	if err := errors.Join(r.catchUp(ctx), retry.Sleep(ctx, settling)); err != nil {
		return 0, 0, err
	}
	if _, err := r.first.member.Cut(ctx); err != nil {
		return 0, 0, err
	}
	old, sizes, from := fileSizes(r.StateDir, map[string]int64{}), map[string]int64{}, r.sent.Load()
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { // a file is collected no sooner than a commit after it is written
		for retry.Sleep(watching, 100*time.Millisecond) == nil {
			fileSizes(r.StateDir, sizes)
		}
	})
	err = await(ctx, func() bool { return r.sent.Load()-from >= bids })
	asked := time.Now()
	_, cutErr := r.first.member.Cut(ctx)
	stop()
	watcher.Wait()
	for name, size := range fileSizes(r.StateDir, sizes) {
		if _, was := old[name]; !was {
			written += size
		}
	}
	err = errors.Join(err, cutErr, r.catchUp(ctx))
	ended := time.Now()
	for _, batches := range r.first.activity().batches {
		pause = max(pause, longestGap(batches, asked, ended))
	}
	return written, pause, err
}

// fileSizes notes the files under dir. One that goes meanwhile keeps the size that it had.
func fileSizes(dir string, sizes map[string]int64) map[string]int64 {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name()[0] != '.' {
			if info, err := entry.Info(); err == nil {
				sizes[path] = info.Size()
			}
		}
		return nil
	})
	return sizes
}

// snapshotBytes is the size of the stopped job's live state, merged and saved whole in another store.
func (r *trickle) snapshotBytes(ctx context.Context) (total int64, err error) {
	dir := filepath.Join(r.StateDir, "..", r.Job+"-whole")
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	from, fromErr := statestore.NewFileColumnarStateStore(r.StateDir, statestore.Retention{})
	to, toErr := statestore.NewFileColumnarStateStore(dir, statestore.Retention{})
	err = errors.Join(fromErr, toErr)
	for partition := int32(0); partition < partitions && err == nil; partition++ {
		var snapshot statestore.Snapshot
		if snapshot, err = from.Load(ctx, partition, statestore.LiveEpoch); err == nil {
			snapshot["totals"], err = exec.MergeState(snapshot["totals"], true)
		}
		if err == nil {
			err = to.Save(ctx, partition, 0, snapshot)
		}
	}
	for _, size := range fileSizes(dir, map[string]int64{}) {
		total += size
	}
	debug.FreeOSMemory()
	return total, err
}

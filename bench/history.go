package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
)

const (
	fewCommits  = 10
	manyCommits = 10_000
	// collectCommits is how many commits a member makes between two collections, at its defaults.
	collectCommits = 50
)

// probeLoadHistory shows that a load's time follows the state's size, and not its age.
func probeLoadHistory(ctx context.Context, o options, r *report) error {
	young, old, err := loadsAfterCommits(ctx, 1_000_000, o.runs)
	if err != nil {
		return err
	}
	for _, l := range []load{young, old} {
		r.Figures = append(r.Figures, figure{fmt.Sprint("load-after-", l.commits), l.seconds * 1000,
			fmt.Sprintf("ms for 1M keys, from %.1f MiB in %d segments", float64(l.bytes)/(1<<20), l.segments)})
	}
	r.addVerdict("load-history", target{Unit: "times as long after 10,000 commits as after 10", Limit: 2}, old.seconds/young.seconds)
	return nil
}

// load is the cost of loading a partition.
type load struct {
	commits, segments int
	bytes             int64
	seconds           float64
}

// inFewCommits deals the bids out by key, so each key is stored once: the least that a load could read.
func inFewCommits(in input) iter.Seq[iter.Seq[bid]] {
	return func(commit func(iter.Seq[bid]) bool) {
		for share := range int64(fewCommits) {
			if !commit(func(yield func(bid) bool) {
				for b := range in.bids() {
					if b.auction%fewCommits == share && !yield(b) {
						return
					}
				}
			}) {
				return
			}
		}
	}
}

// inManyCommits takes the bids as they come, so each key is stored about ten times.
func inManyCommits(in input) iter.Seq[iter.Seq[bid]] {
	return func(commit func(iter.Seq[bid]) bool) {
		next, stop := iter.Pull(in.bids())
		defer stop()
		for range manyCommits {
			if !commit(take(next, in.Records/manyCommits)) {
				return
			}
		}
	}
}

// loadsAfterCommits loads the same state, of ten bids a key, from a short history and from a long one.
func loadsAfterCommits(ctx context.Context, keys, runs int) (young, old load, err error) {
	dir, err := os.MkdirTemp("", "varve-bench-")
	if err != nil {
		return young, old, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	in := input{Records: 10 * keys, Keys: keys, EveryKey: true}
	var histories [2]*history
	for i, commits := range []iter.Seq[iter.Seq[bid]]{inFewCommits(in), inManyCommits(in)} {
		bucket := dirbucket.NewOn(unsynced{}, filepath.Join(dir, fmt.Sprint(i)))
		histories[i] = &history{store: segstore.New(bucket, segstore.Options{}), in: in}
		if err := histories[i].write(ctx, commits); err != nil {
			return young, old, err
		}
	}
	// They take turns, so that a change in the machine's load falls on both alike.
	for range runs {
		for _, h := range histories {
			if err := h.loadOnce(ctx); err != nil {
				return young, old, err
			}
		}
	}
	return histories[0].median(), histories[1].median(), nil
}

// history is one partition's store after some commits.
type history struct {
	store *segstore.Store
	head  string
	in    input
	cost  load
	loads []sample
}

// write commits, merges and collects as a member does.
func (h *history) write(ctx context.Context, commits iter.Seq[iter.Seq[bid]]) error {
	_, partition, err := openPartition(shape{})
	if err != nil {
		return err
	}
	f, writer := feeder{partition: partition}, h.store.Own(0, segstore.Commit{})
	for bids := range commits {
		for b := range bids {
			if err := f.add(ctx, b); err != nil {
				return err
			}
		}
		changes, err := f.seal(ctx)
		if err != nil {
			return err
		}
		written, err := writer.Write(ctx, nil, changes, h.head == "")
		if err != nil {
			return err
		}
		writer.Confirm(written)
		h.head, h.cost.commits = written.Name, h.cost.commits+1
		if err = writer.Merge(ctx, exec.MergeState); err == nil && h.cost.commits%collectCommits == 0 {
			err = writer.Collect(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadOnce loads the last commit as a new owner would, and checks that it holds every bid.
func (h *history) loadOnce(ctx context.Context) error {
	plan, partition, err := openPartition(shape{})
	if err != nil {
		return err
	}
	runtime.GC()
	start := time.Now()
	head, err := h.store.Head(ctx, 0, h.head)
	if err != nil {
		return err
	}
	state, err := h.store.Read(ctx, 0, head, func(done, _ int64) { h.cost.bytes = done })
	if err != nil {
		return err
	}
	if err := partition.Load(ctx, plan.Shapes(), progress.Clock{}, state); err != nil {
		return err
	}
	h.loads, h.cost.segments = append(h.loads, sample{WallSeconds: time.Since(start).Seconds()}), len(head.Segments)

	var got input
	err = partition.Dump("totals", func(b *columnar.Batch) error {
		got.Keys += b.Rows
		for _, bids := range b.Column("bids").Ints {
			got.Records += int(bids)
		}
		return nil
	})
	if err == nil && (got.Keys != h.in.Keys || got.Records != h.in.Records) {
		err = fmt.Errorf("loaded %d bids over %d keys, want %d over %d", got.Records, got.Keys, h.in.Records, h.in.Keys)
	}
	return err
}

func (h *history) median() load {
	h.cost.seconds, _ = summarize(h.loads, func(s sample) float64 { return s.WallSeconds })
	return h.cost
}

// unsynced writes a history faster. Only reading it is measured.
type unsynced struct{ dirbucket.OS }

func (unsynced) SyncDir(string) error { return nil }

func (u unsynced) Create(path string) (dirbucket.File, error) {
	file, err := u.OS.Create(path)
	return unsyncedFile{file}, err
}

type unsyncedFile struct{ dirbucket.File }

func (unsyncedFile) Sync() error { return nil }

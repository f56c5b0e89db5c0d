package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

// auditor gathers a job's history for the checker. No fault touches its own reads.
type auditor struct {
	site  site
	store *segstore.Store
	job   *runner.GroupRunner

	mu      sync.Mutex
	history check.History
}

func checkable(e runner.Epoch) check.Epoch {
	return check.Epoch{Number: e.Epoch, Timeline: e.Timeline, Cut: check.Cut(e.Offsets)}
}

// hear notes what a member or a caller was told.
func (a *auditor) hear(e event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e.Restored != nil {
		a.history.Restores = append(a.history.Restores, check.Restore{Timeline: e.Restored.Timeline, Epoch: e.Restored.Epoch.Epoch})
		e.Epoch = &e.Restored.Epoch
	}
	if e.Epoch != nil {
		a.history.Announced = append(a.history.Announced, checkable(*e.Epoch))
	}
}

// epochs returns the complete epochs read so far, ascending.
func (a *auditor) epochs() []int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.history.Snapshots))
}

// readNewEpochs must be called more often than retention removes them.
func (a *auditor) readNewEpochs(ctx context.Context) error {
	complete, err := a.store.CompleteEpochs(ctx)
	if err != nil {
		return fmt.Errorf("listing the complete epochs: %w", err)
	}
	known := a.epochs()
	for _, number := range complete {
		if slices.Contains(known, number) {
			continue
		}
		snapshot, err := a.readEpoch(ctx, number)
		if err != nil {
			return fmt.Errorf("reading complete epoch %d: %w", number, err)
		}
		a.mu.Lock()
		a.history.Snapshots[number] = snapshot
		a.mu.Unlock()
	}
	return nil
}

func (a *auditor) readEpoch(ctx context.Context, number int64) (check.Snapshot, error) {
	note, err := a.store.EpochNote(ctx, number)
	if err != nil {
		return check.Snapshot{}, err
	}
	var epoch runner.Epoch
	if err := json.Unmarshal(note, &epoch); err != nil {
		return check.Snapshot{}, err
	}
	rows, err := a.readState(ctx, number)
	return check.Snapshot{Epoch: checkable(epoch), Rows: rows}, err
}

func (a *auditor) readState(ctx context.Context, epoch int64) (rows []string, err error) {
	snapshot, err := a.job.Snapshot(ctx, epoch)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	for node, text := range a.site.workload().state() {
		if err := snapshot.Read(ctx, node, func(batch *columnar.Batch) error {
			for row := range batch.Rows {
				rows = append(rows, text(batch, row))
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// finish completes the history of a job that has stopped.
func (a *auditor) finish(ctx context.Context) (check.History, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := a.readNewEpochs(ctx); err != nil {
		return check.History{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	h := a.history
	h.Snapshots = maps.Clone(h.Snapshots)
	inputs, outputs := a.site.workload().topics()
	control := a.site.Job + "-barriers"
	err := kafka.ReadAll(ctx, a.site.Brokers, slices.Concat(inputs, outputs, []string{control}), func(r *kgo.Record) (err error) {
		record := check.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Producer: r.ProducerID}
		switch {
		case r.Topic == control:
			err = readControl(&h, r)
		case slices.Contains(inputs, r.Topic):
			h.Input = append(h.Input, record)
		default:
			record.Mends = isMend(r)
			record.Timeline, err = timelineOf(r)
			h.Output = append(h.Output, record)
		}
		return err
	})
	if err == nil {
		h.Final, err = a.readState(ctx, statestore.LiveEpoch)
	}
	return h, err
}

const mendHeader = "varve-mend"

func isMend(r *kgo.Record) bool {
	return slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == mendHeader })
}

func timelineOf(r *kgo.Record) (int64, error) {
	for _, header := range r.Headers {
		if header.Key == "varve-timeline" {
			return strconv.ParseInt(string(header.Value), 10, 64)
		}
	}
	return 0, nil
}

// readControl reads the start of a timeline or the end of its mend, as docs/commit-format.md lays them out.
// They are all that is left of a restore whose caller was killed.
func readControl(h *check.History, r *kgo.Record) error {
	const timelineKey, mendedKey, versionBytes = "\x00\x00\x00\x68", "\x00\x00\x00\x6d", 2
	isTimeline, isMended := strings.HasPrefix(string(r.Key), timelineKey), strings.HasPrefix(string(r.Key), mendedKey)
	if !isTimeline && !isMended || len(r.Value) < versionBytes {
		return nil
	}
	var entry struct {
		Number, Epoch, Timeline int64
		Mend                    *struct{}
	}
	if err := json.Unmarshal(r.Value[versionBytes:], &entry); err != nil {
		return fmt.Errorf("reading offset %d of the control topic: %w", r.Offset, err)
	}
	if isMended {
		h.Mended = append(h.Mended, entry.Timeline)
		return nil
	}
	h.Restores = append(h.Restores, check.Restore{Timeline: entry.Number, Epoch: entry.Epoch})
	if entry.Mend == nil { // as in a rescale that undoes nothing
		h.Mended = append(h.Mended, entry.Number)
	}
	return nil
}

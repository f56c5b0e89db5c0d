package runner_test

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/statestore"
)

// gate holds store operations until it is opened or they are cancelled.
type gate struct {
	open               chan struct{}
	entered, cancelled atomic.Int32
}

func newGate() *gate { return &gate{open: make(chan struct{})} }

func (g *gate) pass(ctx context.Context) error {
	g.entered.Add(1)
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		g.cancelled.Add(1)
		return ctx.Err()
	}
}

// holdLoads holds the read of a first segment under prefix, which only a load
// needs: a member's checks before it joins read the last.
func (g *gate) holdLoads(prefix string) faults.Hook {
	return func(ctx context.Context, op faults.Op, name string) error {
		if op == faults.Get && strings.HasPrefix(name, prefix) && strings.Contains(name, "/segments/000000000001-") {
			return g.pass(ctx)
		}
		return nil
	}
}

func (g *gate) awaitEntered(w *world, times int32) {
	kafkatest.Eventually(w, fmt.Sprint(times, " operations reach the store"), func() bool { return g.entered.Load() >= times })
}

func TestLoadsAreCancelledWhenPartitionsAreRevoked(t *testing.T) {
	w := ranWorld(t, 8)
	w.send(40, 5)
	slow := newGate()
	var rigs []*rig
	var members []*member
	// Each member starts once the last is loading its share: of 8, then 4, then 2.
	for _, loadsSoFar := range []int32{8, 12, 14, 16} {
		r := w.rig()
		r.bucket.Before(slow.holdLoads("partitions/"))
		rigs, members = append(rigs, r), append(members, r.start())
		slow.awaitEntered(w, loadsSoFar)
	}
	require.EqualValues(t, 8, slow.cancelled.Load(), "one load for each partition that moved")
	close(slow.open)
	w.awaitOutput(w.send(40, 5))
	for i, m := range members {
		m.awaitOwning(2)
		rigs[i].requireOneSession()
	}
	w.requireExact()
}

func TestALoadOutlastsTheRebalanceTimeout(t *testing.T) {
	w := ranWorld(t, 3)
	w.config.SessionTimeout = 1500 * time.Millisecond
	rebalanceTimeout := 4 * w.config.SessionTimeout
	r, slow := w.rig(), newGate()
	r.bucket.Before(slow.holdLoads("partitions/0/"))
	first := r.start()
	slow.awaitEntered(w, 1)
	second := w.start()
	second.awaitOwning(1)
	kafkatest.Eventually(t, "the log shows a load of twice the rebalance timeout", func() bool {
		reports := r.logged("still loading")
		return len(reports) > 0 && reports[len(reports)-1].ContextMap()["for"].(time.Duration) >= 2*rebalanceTimeout
	})

	want := maps.Clone(w.sent)
	w.send(8, 5)
	for _, record := range w.kafka.ReadCommitted(w.in) {
		if key := int64(record.Key[0] - '0'); record.Partition != 0 {
			want[key] = w.sent[key]
		}
	}
	require.NotEqual(t, w.sent, want)
	w.awaitOutput(want)
	owned := first.Status(w.ctx()).Partitions
	require.Len(t, owned, 2)
	require.True(t, owned[0].Loading)
	require.Positive(t, owned[1].Offsets[w.in])

	close(slow.open)
	w.awaitOutput(w.sent)
	require.Contains(t, r.awaitLogged("loading state", 1)[0].ContextMap(), "bytes_read")
	require.Zero(t, slow.cancelled.Load())
	r.requireOneSession()
	w.requireExact()
}

func TestASlowWriteDuringARebalanceKeepsTheSession(t *testing.T) {
	for name, partitions := range map[string]int32{"nothing moves": 1, "a partition moves": 2} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, partitions)
			w.config.SessionTimeout = briefSession
			r, slow := w.rig(), newGate()
			first := r.start()
			w.send(10, 5)
			first.awaitIdle()
			r.bucket.Before(onSegmentWrite(slow.pass))
			w.send(10, 5)
			slow.awaitEntered(w, 1)

			second := w.start()
			w.awaitStableGroup(2)
			second.awaitOwning(int(partitions) - 1)
			close(slow.open)
			w.awaitOutput(w.send(10, 5))
			first.awaitOwning(1)
			r.requireOneSession()
			w.requireExact()
		})
	}
}

// smallDisk, while it is full, takes half of each write.
type smallDisk struct {
	dirbucket.OS
	full atomic.Bool
}

func (d *smallDisk) Create(path string) (dirbucket.File, error) {
	file, err := d.OS.Create(path)
	return smallDiskFile{file, d}, err
}

type smallDiskFile struct {
	dirbucket.File
	disk *smallDisk
}

func (f smallDiskFile) Write(data []byte) (int, error) {
	if !f.disk.full.Load() {
		return f.File.Write(data)
	}
	n, _ := f.File.Write(data[:len(data)/2]) // the disk is full either way
	return n, syscall.ENOSPC
}

func TestAFullDiskHoldsCommitsUntilItIsFreed(t *testing.T) {
	w := newWorld(t, 2)
	disk := &smallDisk{}
	r := w.rigOn(disk)
	m := r.start()
	before := w.send(10, 5)
	m.awaitIdle()
	w.awaitOutput(before)
	files := func() []string {
		paths, err := filepath.Glob(filepath.Join(w.dir, "partitions", "*", "segments", "*"))
		require.NoError(t, err)
		return paths
	}
	whole := files()

	disk.full.Store(true)
	w.send(10, 5)
	require.Contains(t, r.awaitLogged("commit failed", 4)[0].ContextMap()["error"], syscall.ENOSPC.Error())
	published, _ := w.output()
	require.Equal(t, before, published)
	require.Equal(t, before, w.state("count", statestore.LiveEpoch))
	kafkatest.Eventually(t, "no part of a segment is left", func() bool { return slices.Equal(whole, files()) })

	disk.full.Store(false)
	w.awaitOutput(w.send(10, 5))
	r.requireOneSession()
	w.requireExact()
}

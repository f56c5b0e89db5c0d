package runner_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

// passFirstHour puts a row in the first hour of each partition, and one after it.
func (w *timeWorld) passFirstHour(partitions ...int32) {
	for _, partition := range partitions {
		w.produce(w.event(partition, 1, time.Second), w.event(partition, 2, 2*time.Hour))
	}
}

func TestAnEmptyPartitionGoesIdle(t *testing.T) {
	w := newTimeWorld(t, 4)
	w.countWindows(time.Hour, "idle_after: 300ms")
	w.passFirstHour(0, 1, 2)
	w.start()
	w.awaitResults("1@0s=3")
	require.Empty(t, w.late())
}

func TestStatusAndLogNameThePartitionThatHoldsTimeBack(t *testing.T) {
	w := newTimeWorld(t, 4)
	w.config.SessionTimeout = briefSession
	w.countWindows(time.Hour, "idle_after: never")
	w.passFirstHour(0, 1, 2)
	r := w.rig()
	m := r.start()
	fields := r.awaitLogged("an input partition holds event time back", 1)[0].ContextMap()
	require.Equal(t, []any{"count", w.in, int32(3)}, []any{fields["node"], fields["topic"], fields["partition"]})
	blamesAnother := func(p runner.PartitionStatus) bool {
		return len(p.Watermarks) != 1 ||
			p.Watermarks[0] != runner.Watermark{Node: "count", HeldBy: barrier.Partition{Topic: w.in, Partition: 3}, Awaited: p.Watermarks[0].Awaited}
	}
	kafkatest.Eventually(t, "every partition names it", func() bool {
		owned := m.Status(w.Context()).Partitions
		return len(owned) == 4 && !slices.ContainsFunc(owned, blamesAnother)
	})
	require.Empty(t, w.results())
	w.passFirstHour(3)
	w.awaitResults("1@0s=4")
}

func TestAStalledBacklogIsNotIdle(t *testing.T) {
	const idleAfter = 400 * time.Millisecond
	w := newTimeWorld(t, 2)
	w.countWindows(time.Hour, "idle_after: "+idleAfter.String())
	w.passFirstHour(0, 1)
	fetches := stalling(w.in, 1)
	m := w.start(fetches.fit)
	offsets := func() (at [2]int64) {
		for _, p := range m.Status(w.Context()).Partitions {
			at[p.Partition] = p.Offsets[w.in]
		}
		return at
	}
	kafkatest.Eventually(t, "the other partition is read", func() bool { return offsets()[0] == 2 })
	stalledAt := make(chan [2]int64, 1)
	time.AfterFunc(3*idleAfter, func() {
		stalledAt <- offsets()
		fetches.open()
	})
	require.Equal(t, [2]int64{2, 0}, <-stalledAt)
	w.awaitResults("1@0s=2")
	require.Empty(t, w.late())
}

func TestSilenceClosesAWindowOnceAcrossARestart(t *testing.T) {
	w := newTimeWorld(t, 2)
	w.countWindows(3*time.Second, "idle_after: 300ms")
	w.produce(w.event(0, 1, 0), w.event(0, 1, time.Millisecond), w.event(1, 1, 2*time.Millisecond))
	m := w.start()
	m.awaitRead(w.in)
	m.stop()
	m = w.start()
	w.awaitResults("1@0s=3")
	m.stop()
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=3"}, w.results())
}

func TestAnotherKeyClosesAWindow(t *testing.T) {
	w := newTimeWorld(t, 1)
	w.countWindows(10*time.Second, "lateness: 0s")
	m := w.start()
	w.produce(w.event(0, 3, 100*time.Millisecond))
	m.awaitRead(w.in)
	w.produce(w.event(0, 2, 10100*time.Millisecond))
	w.awaitResults("3@0s=1")
}

// The row is a day ahead of its record, and already a day behind the wall clock.
func TestARowFromTheFutureGoesAsideOnEveryReplay(t *testing.T) {
	w := newTimeWorld(t, 1)
	w.countWindows(time.Minute, "column: t, max_ahead: 1h")
	empty := w.cut()
	ahead := w.event(0, 1, 24*time.Hour)
	ahead.Timestamp = w.zero
	w.produce(w.event(0, 1, 0), ahead)
	for i := range 10 {
		w.produce(w.event(0, 1, time.Duration(i)*time.Second))
	}
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=11"}, w.results())
	w.restore(empty.Epoch)
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=11", "1@0s=11"}, w.results())
	require.Len(t, w.late(), 2)
	for _, r := range w.late() {
		require.Equal(t, ahead.Value, r.Value)
		require.Contains(t, header(r, "varve-reason"), "too far ahead")
	}
}

func TestALateRowIsCountedAndKeepsItsRecord(t *testing.T) {
	w := newTimeWorld(t, 2)
	w.countWindows(time.Minute, "column: t, lateness: 10s")
	late := w.event(1, 7, 5*time.Second)
	late.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("abc")}}
	w.produce(w.event(1, 8, 69*time.Second), w.event(1, 7, time.Second), w.event(1, 8, 70*time.Second), late)
	m := w.start()
	m.awaitOwning(2)
	m.awaitRead(w.in)
	owned := m.Status(w.ctx()).Partitions
	require.Equal(t, []int64{0, 1}, []int64{owned[0].Late, owned[1].Late})
	require.Zero(t, owned[1].Bad)

	// The other partition's watermark is its own, so the same time is not late there.
	w.produce(w.event(0, 7, 5*time.Second), w.event(0, 8, 70*time.Second))
	w.awaitResults("7@0s=2")
	require.Len(t, w.late(), 1)
	aside := w.late()[0]
	require.Equal(t, [][]byte{late.Key, late.Value}, [][]byte{aside.Key, aside.Value})
	for key, want := range map[string]string{
		"trace": "abc", "varve-topic": w.in, "varve-partition": "1", "varve-offset": strconv.FormatInt(late.Offset, 10), "varve-node": "count",
	} {
		require.Equal(t, want, header(aside, key), key)
	}
	require.Contains(t, header(aside, "varve-reason"), "watermark was "+w.zero.Add(time.Minute).UTC().Format(time.RFC3339))
}

func TestStopAtEndLeavesWindowsOpenAndDrainClosesThem(t *testing.T) {
	w := newTimeWorld(t, 2)
	w.countWindows(time.Hour, "lateness: 0s")
	w.passFirstHour(0, 1)
	w.runToEnd()
	require.Equal(t, []string{"1@0s=2"}, w.results())
	require.Contains(t, w.state("count", statestore.LiveEpoch), int64(2))
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=2", "2@2h0m0s=2"}, w.results())
	require.Empty(t, w.state("count", statestore.LiveEpoch))

	w.start()
	for partition := range w.partitions {
		w.produce(w.event(partition, 2, 2*time.Hour+time.Minute), w.event(partition, 2, 3*time.Hour), w.event(partition, 2, 4*time.Hour))
	}
	w.awaitResults("1@0s=2", "2@2h0m0s=2", "2@3h0m0s=2")
	require.Len(t, w.late(), 2, "rows for the window that was drained")
	require.Contains(t, header(w.late()[0], "varve-reason"), "drain")
}

func TestRowsForADrainedWindowAreLateBeforeTheyAreCombined(t *testing.T) {
	w := newTimeWorld(t, 3)
	w.countWindows(time.Hour, "")
	w.produce(w.event(0, 1, 0))
	w.runToEnd(drain)
	w.produce(w.event(0, 1, time.Second), w.event(1, 1, 2*time.Second), w.event(2, 1, 3*time.Second), w.event(2, 1, 4*time.Second))
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=1"}, w.results())
	require.Len(t, w.late(), 4)
	for _, r := range w.late() {
		require.NotEmpty(t, header(r, "varve-offset"), "a late row is its original record")
	}
}

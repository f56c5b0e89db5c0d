package runner_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

type visit struct {
	ID int64
	At time.Time
}

type visitReport struct {
	ID, N int64
	Cause string
}

// reportVisits counts each key's rows. It reports every row, a minute without one, and a moment after the first.
func reportVisits(w *world) *topology.Builder {
	type key = topology.Key[int64, visitReport]
	b, visits := topology.NewBuilder(w.name), state.Value[struct{ N int64 }]("visits")
	in := topology.Read[visit](b, "in", topology.Source{Topics: []string{w.in}, EventTime: topology.EventTime{Column: "At", Lateness: topology.ZeroLateness}})
	topology.PerKey(in, "visits", topology.Keyed[int64, visit, visitReport]{
		By: []string{"ID"}, State: []state.Descriptor{visits},
		OnRow: func(k *key, v visit) error {
			seen := visits.Of(k).OrDefault(struct{ N int64 }{})
			if seen.N++; seen.N == 1 {
				k.SetWallTimer("welcome", k.Now().Add(500*time.Millisecond))
			}
			k.SetTimer("quiet", v.At.Add(time.Minute))
			k.Emit(visitReport{v.ID, seen.N, "row"})
			return nil
		},
		OnTimer: func(k *key, timer topology.Timer) error {
			k.Emit(visitReport{k.ID(), visits.Of(k).Get().N, timer.Name})
			return nil
		},
		OnWallTimer: func(k *key, timer topology.Timer) error {
			k.Emit(visitReport{k.ID(), 0, timer.Name})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: w.out})
	return b
}

func TestTypedStateAndTimersThroughAJoinARestartAndARestore(t *testing.T) {
	const partitions, keys = 4, 12
	w := newWorld(t, partitions)
	var err error
	w.job, err = reportVisits(w).Build()
	require.NoError(t, err)

	// In each hour every key has a row in every partition. A record a second later moves the watermark past them.
	send := func(hour int) {
		at := time.Date(2020, 1, 1, hour, 0, 0, 0, time.UTC)
		var values []string
		for id := range keys {
			values = append(values, fmt.Sprintf(`{"ID":%d,"At":%q}`, id, at.Format(time.RFC3339)))
		}
		values = append(values, fmt.Sprintf(`{"ID":-1,"At":%q}`, at.Add(time.Second).Format(time.RFC3339)))
		for partition := range int32(partitions) {
			w.kafka.ProduceTo(w.in, partition, values...)
		}
	}
	// reports are those of one hour: the timer that the hour before left, and its own rows.
	reports := func(hour int64) (all []visitReport) {
		for id := range int64(keys) {
			if all = append(all, visitReport{id, hour * partitions, "quiet"}); hour == 0 {
				all[len(all)-1].Cause = "welcome"
			}
			for n := range int64(partitions) {
				all = append(all, visitReport{id, hour*partitions + n + 1, "row"})
			}
		}
		return all
	}
	await := func(want ...[]visitReport) {
		var got []visitReport
		kafkatest.Eventually(t, "the reports come", func() bool {
			got = nil
			for _, r := range w.kafka.ReadCommitted(w.out) {
				var report visitReport
				if require.NoError(t, json.Unmarshal(r.Value, &report)); report.ID >= 0 {
					got = append(got, report)
				}
			}
			return len(got) >= len(slices.Concat(want...))
		})
		require.ElementsMatch(t, slices.Concat(want...), got)
	}

	first := w.start()
	first.awaitOwning(partitions)
	send(0)
	second := w.start()
	second.awaitOwning(partitions / 2)
	send(1)
	await(reports(0), reports(1))
	epoch := w.cut()
	first.stop()
	second.stop()

	send(2)
	third := w.start()
	await(reports(0), reports(1), reports(2))
	w.restore(epoch.Epoch)
	await(reports(0), reports(1), reports(2), reports(2))
	send(3)
	await(reports(0), reports(1), reports(2), reports(2), reports(3))
	third.stop()
}

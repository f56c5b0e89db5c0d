package runner_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/topology"
)

// slowCall stands for a call to a service.
func slowCall(calls *atomic.Int64) {
	calls.Add(1)
	<-time.After(20 * time.Millisecond)
}

// Each job has work for a quarter of an hour, and the test's limit is a minute.
func TestASlowFunctionLetsCommitsAndAnotherMemberIn(t *testing.T) {
	type key = topology.Key[int64, numbered]
	slowMap := func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
		return topology.Map(topology.Rows[numbered](in), "slow", func(row numbered) (numbered, error) { slowCall(calls); return row, nil })
	}
	slowKeyed := func(in topology.Stream, calls *atomic.Int64, inTimeOrder bool) topology.Typed[numbered] {
		return topology.PerKey(topology.Rows[numbered](in), "slow", topology.Keyed[int64, numbered, numbered]{
			By: []string{"id"}, InTimeOrder: inTimeOrder,
			OnRow: func(k *key, row numbered) error { slowCall(calls); k.Emit(row); return nil },
		})
	}
	inWindows := func(in topology.Stream, window topology.Window) topology.Stream {
		return in.Aggregate("count", topology.Aggregate{By: []string{"id"}, Window: window, Values: []topology.Column{topology.As("n", "count()")}})
	}
	for name, build := range map[string]func(topology.Stream, *atomic.Int64) topology.Typed[numbered]{
		"at the source": slowMap,
		"behind a repartition": func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
			return slowKeyed(in, calls, false)
		},
		"in time order": func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
			return slowKeyed(in, calls, true)
		},
		"behind dedupe": func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
			return slowMap(in.Dedupe("once", topology.Dedupe{By: []string{"id"}}), calls)
		},
		"behind a window": func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
			return slowMap(inWindows(in, topology.Window{Size: time.Minute}), calls)
		},
		"behind a hopping window": func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
			return slowMap(inWindows(in, topology.Window{Size: 2 * time.Minute, Every: time.Minute}), calls)
		},
		"in timers": func(in topology.Stream, calls *atomic.Int64) topology.Typed[numbered] {
			return topology.PerKey(topology.Rows[numbered](in), "slow", topology.Keyed[int64, numbered, numbered]{
				By: []string{"id"}, AsTheyArrive: true,
				OnRow:   func(k *key, _ numbered) error { k.SetTimer("later", k.Time().Add(time.Second)); return nil },
				OnTimer: func(k *key, _ topology.Timer) error { slowCall(calls); k.Emit(numbered{k.ID(), 1}); return nil },
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			const partitions, rows = 2, 40_000
			w, calls := newWorld(t, partitions), new(atomic.Int64)
			b := topology.NewBuilder(w.name)
			build(b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64, n: int64, at: timestamp(s)", EventTime: topology.EventTime{Column: "at"}}), calls).
				Sink("out", topology.Sink{Topic: w.out})
			w.build(b)
			for partition := range partitions {
				var values []string
				for id := partition; id < rows; id += partitions {
					values = append(values, fmt.Sprintf(`{"id":%d,"n":1,"at":0}`, id))
				}
				w.kafka.ProduceTo(w.in, int32(partition), append(values, `{"id":-1,"at":600}`, `{"id":-1,"at":601}`)...)
			}
			awaitMore := func() {
				before := len(w.numberedOutput())
				kafkatest.Eventually(t, "more is committed", func() bool { return len(w.numberedOutput()) > before })
			}
			first := w.start()
			awaitMore()
			second := w.start()
			second.awaitOwning(1)
			awaitMore()
			first.stop()
			second.awaitOwning(partitions)
			awaitMore()
			second.stop()
			ids := map[int64]bool{}
			for _, row := range w.numberedOutput() {
				require.False(t, ids[row.ID], "id %d came twice", row.ID)
				ids[row.ID] = true
			}
			require.Len(t, ids, int(calls.Load()), "every call was committed, and none made again")
		})
	}
}

package runner_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestTimersListsAndBroadcastsFollowARescale(t *testing.T) {
	const partitions, keys = 4, 12
	w := newWorld(t, partitions)
	rules := w.kafka.Name("factors")
	w.kafka.CreateTopic(rules, 1)
	type key = topology.Key[int64, numbered]
	b, factors, seen := topology.NewBuilder(w.name), state.Broadcast[int64, int64]("factors"), state.Value[int64]("seen")
	split, union := state.SplitList[int64]("split"), state.UnionList[int64]("union")
	read := func(name, topic string) topology.Typed[numbered] {
		return topology.Read[numbered](b, name, topology.Source{Topics: []string{topic}, Columns: "id: int64, n: int64, at: timestamp(ms)", EventTime: topology.EventTime{Column: "at", Lateness: topology.ZeroLateness}})
	}
	topology.PerKey(read("in", w.in), "weigh", topology.Keyed[int64, numbered, numbered]{
		By: []string{"id"}, State: []state.Descriptor{factors, seen, split, union},
		OnRow: func(k *key, row numbered) error {
			*seen.Of(k).OrDefault(0) += factors.Of(k).At(0).OrDefault(0)
			split.Of(k).Append(row.ID)
			if row.ID == 0 && row.N == 1 {
				union.Of(k).Append(row.N)
			}
			if row.N == 1 {
				k.SetTimer("report", time.UnixMilli(1000))
			}
			return nil
		},
		OnTimer: func(k *key, _ topology.Timer) error {
			k.Emit(numbered{k.ID(), *seen.Of(k).OrDefault(0)})
			return nil
		},
		Broadcast: topology.Broadcast[int64, numbered, numbered]{
			From: read("factors", rules), InTimeOrder: true,
			OnRow: func(all *topology.AllKeys[int64, numbered], row numbered) error {
				*factors.Edit(all).At(0).OrDefault(0) += row.N
				return nil
			},
		},
	}).Sink("out", topology.Sink{Topic: w.out})
	w.build(b)
	w.kafka.ProduceTo(rules, 0, `{"n":1,"at":50}`, `{"n":9,"at":150}`, `{"n":90,"at":250}`, `{"n":900,"at":350}`, `{"n":0,"at":2000}`)
	round := func(n int) {
		for id := range keys {
			w.kafka.ProduceTo(w.in, int32(id%partitions), fmt.Sprintf(`{"id":%d,"n":%d,"at":%d}`, id, n, 100*n))
		}
		w.runToEnd()
	}
	round(1)
	round(2) // its rows, and the later broadcasts, wait for the watermark
	w.rescale(runner.RescaleOptions{Partitions: 7})
	require.Equal(t, slices.Repeat([][]int64{{10}}, 7), w.values("weigh", "factors", statestore.LiveEpoch))
	require.Equal(t, slices.Repeat([][]int64{{1}}, 7), w.values("weigh", "union", statestore.LiveEpoch))
	round(3)
	w.rescale(runner.RescaleOptions{Partitions: 2})
	lists := w.values("weigh", "split", statestore.LiveEpoch)
	require.Equal(t, []int{keys, keys}, []int{len(lists[0]), len(lists[1])})
	round(4)
	w.runToEnd(func(c *runner.Config) { c.Drain = true })

	var want []numbered
	var ids []int64
	for id := range int64(keys) {
		want, ids = append(want, numbered{id, 1111}), append(ids, id, id, id, id)
	}
	require.ElementsMatch(t, want, w.numberedOutput())
	require.ElementsMatch(t, ids, slices.Concat(w.values("weigh", "split", statestore.LiveEpoch)...))
}

func TestATableKeepsItsRowsAcrossARescale(t *testing.T) {
	w := newTableWorld(t, 1)
	w.send(5, 1)
	w.runToEnd()
	w.growInputTo(3)
	options := runner.RescaleOptions{Partitioner: "murmur2"}
	w.requireRescaleRefused(options, "--keep-external-state")
	w.config.KeepExternalState = true
	w.rescale(options)
	w.send(5, 1)
	w.runToEnd()
	require.Equal(t, w.sent, w.table())
}

type opaque struct{}

func (opaque) Process(context.Context, *columnar.Batch, *columnar.Batch) ([]columnar.RowError, error) {
	return nil, nil
}
func (opaque) Snapshot() ([]byte, error) { return []byte("mine"), nil }
func (opaque) Restore([]byte) error      { return nil }

func TestStateThatCannotBeDividedIsRefused(t *testing.T) {
	for refusal, define := range map[string]func(*topology.Builder, topology.Source){
		"only the operator can read": func(b *topology.Builder, in topology.Source) {
			b.Source("in", in).Apply("own", topology.Operator{Columns: "id: int64", New: func(int32) topology.BatchOperator { return opaque{} }})
		},
		"belongs to a whole partition": func(b *topology.Builder, in topology.Source) {
			total := state.Value[int64]("total")
			topology.PerKey(topology.Read[numbered](b, "in", topology.Source{Topics: in.Topics}), "own", topology.Keyed[struct{}, numbered, numbered]{
				State: []state.Descriptor{total},
				OnRow: func(k *topology.Key[struct{}, numbered], _ numbered) error { *total.Of(k).OrDefault(0)++; return nil },
			})
		},
	} {
		t.Run(refusal, func(t *testing.T) {
			w := newWorld(t, 2)
			b := topology.NewBuilder(w.name)
			define(b, topology.Source{Topics: []string{w.in}, Columns: "id: int64"})
			w.build(b)
			w.send(10, 1)
			w.runToEnd()
			w.growInputTo(3)
			w.requireRescaleRefused(runner.RescaleOptions{}, refusal)
		})
	}
}

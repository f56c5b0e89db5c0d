package runner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

type numbered struct {
	ID int64 `json:"id"`
	N  int64 `json:"n"`
}

func (w *world) build(b *topology.Builder) {
	var err error
	w.job, err = b.Build()
	require.NoError(w, err)
}

// values returns what each partition holds in a state of integers.
func (w *world) values(node, name string, epoch int64) (all [][]int64) {
	require.NoError(w, w.readState(node, epoch, func(b *columnar.Batch) error {
		if string(b.Column("__state").Bytes(0)) == name {
			all = append(all, slices.Sorted(slices.Values(b.Column("value").Ints)))
		}
		return nil
	}))
	return all
}

func TestListsAreSharedOutWhenTheInputGrows(t *testing.T) {
	w := newWorld(t, 2)
	b, split, union := topology.NewBuilder(w.name), state.SplitList[int64]("split"), state.UnionList[int64]("union")
	topology.PerKey(topology.Read[numbered](b, "in", topology.Source{Topics: []string{w.in}}), "keep", topology.Keyed[struct{}, numbered, numbered]{
		State: []state.Descriptor{split, union},
		OnRow: func(k *topology.Key[struct{}, numbered], row numbered) error {
			split.Of(k).Append(row.ID)
			union.Of(k).Append(row.ID)
			return nil
		},
	})
	w.build(b)
	w.kafka.ProduceTo(w.in, 0, `{"id":1}`, `{"id":2}`, `{"id":3}`, `{"id":4}`)
	w.kafka.ProduceTo(w.in, 1, `{"id":5}`)
	w.runToEnd()

	admin := w.kafka.Admin()
	_, err := admin.UpdatePartitions(w.ctx(), 3, w.in)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the topic grows", func() bool {
		ends, err := admin.ListEndOffsets(w.Context(), w.in)
		return err == nil && ends.Error() == nil && len(ends[w.in]) == 3
	})
	w.kafka.ProduceTo(w.in, 2, `{"id":6}`)
	require.ErrorContains(t, w.tryToEnd(), `had 2 partitions and now has 3, so the state of node "keep" must be shared out again`)
	_, err = w.runner().RestoreToLatestCut(w.ctx())
	require.NoError(t, err)
	w.runToEnd()
	require.Equal(t, [][]int64{{1, 4}, {2, 5}, {3, 6}}, w.values("keep", "split", statestore.LiveEpoch))
	require.Equal(t, [][]int64{{1, 2, 3, 4, 5}, {1, 2, 3, 4, 5}, {1, 2, 3, 4, 5, 6}}, w.values("keep", "union", statestore.LiveEpoch))
}

func TestABroadcastReachesEveryPartitionAndIsPartOfEachEpoch(t *testing.T) {
	const partitions, keys = 4, 20
	w := newWorld(t, partitions)
	topic := w.kafka.Name("factors")
	w.kafka.CreateTopic(topic, 1)
	b, factors := topology.NewBuilder(w.name), state.Broadcast[int64, int64]("factors")
	in := topology.Read[numbered](b, "in", topology.Source{Topics: []string{w.in}, PartitionedBy: []string{"id"}})
	topology.PerKey(in, "scale", topology.Keyed[int64, numbered, numbered]{
		By: []string{"id"}, State: []state.Descriptor{factors},
		OnRow: func(k *topology.Key[int64, numbered], row numbered) error {
			k.Emit(numbered{row.ID, factors.Of(k).At(0).OrDefault(-1)})
			return nil
		},
		Broadcast: topology.Broadcast[int64, numbered, numbered]{
			From: topology.Read[numbered](b, "factors", topology.Source{Topics: []string{topic}}),
			OnRow: func(all *topology.AllKeys[int64, numbered], row numbered) error {
				*factors.Edit(all).At(0).OrDefault(0) += row.N
				return nil
			},
		},
	}).Sink("out", topology.Sink{Topic: w.out})
	w.build(b)
	everywhere := func(n int64) [][]int64 { return slices.Repeat([][]int64{{n}}, partitions) }
	add := func(n int64) {
		w.kafka.ProduceTo(topic, 0, fmt.Sprintf(`{"n":%d}`, n))
		w.runToEnd()
	}
	add(3)
	epoch := w.cut().Epoch
	add(4)
	require.Equal(t, everywhere(3), w.values("scale", "factors", epoch))
	w.restore(epoch)
	require.Equal(t, everywhere(3), w.values("scale", "factors", statestore.LiveEpoch))
	w.runToEnd()

	w.start().awaitOwning(partitions)
	w.start().awaitOwning(partitions / 2)
	want := w.send(keys, 1)
	for key := range want {
		want[key] = 7
	}
	w.awaitOutput(want)
}

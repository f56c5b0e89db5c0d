package runner_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func allOf[T any](w *world, s *runner.Snapshot, node, name string, key ...any) (rows []T, err error) {
	for row, err := range runner.State[T](w.ctx(), s, node, name, key...) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func TestStateIsReadAsGoValues(t *testing.T) {
	type row struct {
		ID int64 `varve:"id"`
	}
	type counted struct {
		ID int64 `varve:"id"`
		N  int64 `varve:"n"`
	}
	w := newWorld(t, 2)
	ones, tens := state.Value[int64]("ones"), state.Value[int64]("tens")
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		topology.PerKey(topology.Rows[row](in), "own", topology.Keyed[int64, row, row]{
			By: []string{"id"}, State: []state.Descriptor{ones, tens},
			OnRow: func(k *topology.Key[int64, row], _ row) error {
				*ones.Of(k).OrDefault(0)++
				*tens.Of(k).OrDefault(0) += 10
				return nil
			},
		})
	})
	w.send(3, 4)
	w.runToEnd()
	s, err := w.runner().Snapshot(w.ctx(), statestore.LiveEpoch)
	require.NoError(t, err)
	defer s.Close()

	totals, err := allOf[counted](w, s, "count", "")
	require.NoError(t, err)
	require.ElementsMatch(t, []counted{{0, 4}, {1, 4}, {2, 4}}, totals)
	values, err := allOf[int64](w, s, "own", "tens", 1)
	require.NoError(t, err)
	require.Equal(t, []int64{40}, values)
	for value, err := range runner.State[int64](w.ctx(), s, "own", "ones") {
		require.NoError(t, err)
		require.EqualValues(t, 4, value)
		break
	}
	require.PanicsWithValue(t, "mine", func() {
		for range runner.State[int64](w.ctx(), s, "own", "ones") {
			panic("mine")
		}
	})

	_, err = allOf[int64](w, s, "own", "")
	require.ErrorContains(t, err, "ones, tens")
	_, err = allOf[int64](w, s, "own", "tenz")
	require.ErrorContains(t, err, `did you mean "tens"`)
	_, err = allOf[struct{ Missing int64 }](w, s, "count", "")
	require.ErrorContains(t, err, "Missing")
}

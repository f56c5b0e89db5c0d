package scope

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// mapTable is an external table of numbers, which refuses negative ones.
type mapTable struct {
	External // the compiler's checks, which a scope never makes
	rows     map[int64]int64
	reads    int
	broken   error
}

func (*mapTable) AcceptKey([]*columnar.Column, int) error { return nil }

func (*mapTable) AcceptLookup(*columnar.Batch, int) error { return nil }

func (*mapTable) Accept(columns []*columnar.Column, row int) error {
	if columns[0].Ints[row] < 0 {
		return errors.New("it is negative")
	}
	return nil
}

func (m *mapTable) Read(_ context.Context, keys, into *columnar.Batch) error {
	m.reads++
	for _, key := range keys.Columns[0].Ints {
		if value, ok := m.rows[key]; ok {
			into.Columns[0].Ints = append(into.Columns[0].Ints, key)
			into.Columns[1].Ints = append(into.Columns[1].Ints, value)
			into.Rows++
		}
	}
	return m.broken
}

func (m *mapTable) Write(_ context.Context, _ Fence, set, deleted *columnar.Batch) error {
	for row, key := range set.Columns[0].Ints {
		m.rows[key] = set.Columns[1].Ints[row]
	}
	for _, key := range deleted.Columns[0].Ints {
		delete(m.rows, key)
	}
	return nil
}

// nullTable has a null under every key.
type nullTable struct{ mapTable }

func (*nullTable) Read(_ context.Context, keys, into *columnar.Batch) error {
	into.Columns[0].Ints, into.Rows = append(into.Columns[0].Ints, keys.Columns[0].Ints...), keys.Rows
	for range keys.Rows {
		into.Columns[1].AppendNull()
	}
	return nil
}

func TestANullInAnExternalTableStaysUntilItIsChanged(t *testing.T) {
	table := &nullTable{mapTable{rows: map[int64]int64{}}}
	state := declare[int64](t, Declaration{Name: "counts", External: table})
	n := newNode(t, &state.Declaration)
	n.call(1, func() { state.Entry(n.Scope, nil).Tracked = true })
	n.call(2, func() { e := state.Entry(n.Scope, nil); e.Value, e.Tracked = 5, true })
	n.call(3, func() { state.Entry(n.Scope, nil).Assign(0, true) })
	n.End()
	n.EndBatch()
	for _, w := range n.Seal() {
		require.NoError(t, w.Apply(t.Context(), Fence{}))
	}
	require.Equal(t, map[int64]int64{2: 5, 3: 0}, table.rows)
}

func TestAnExternalTableEndsUpWithExactlyWhatWasCommitted(t *testing.T) {
	for seed := range uint64(20) {
		random, table := rand.New(rand.NewPCG(seed, 0)), &mapTable{rows: map[int64]int64{1: 10, 2: 20}}
		state := declare[int64](t, Declaration{Name: "counts", External: table})
		n, model, committed := newNode(t, &state.Declaration), maps.Clone(table.rows), maps.Clone(table.rows)
		var unapplied []Writes
		apply := func() {
			for _, w := range unapplied {
				require.NoError(t, w.Apply(t.Context(), Fence{}))
			}
			unapplied = nil
			require.Equal(t, committed, table.rows, "seed %d", seed)
		}
		for range 400 {
			switch key, choice := random.Int64N(6), random.IntN(20); {
			case choice < 13:
				n.Key = keyed.AppendInt(nil, key)
				e := state.Entry(n.Scope, nil)
				want, present := model[key]
				require.Equal(t, []any{want, present}, []any{e.Value, e.Present}, "seed %d", seed)
				value := random.Int64N(5) - 1
				e.Assign(value, value != 0)
				if err := n.Called(); value < 0 {
					require.ErrorContains(t, err, "negative")
					n.Failed()
					continue
				}
				model[key] = value
				maps.DeleteFunc(model, func(_, value int64) bool { return value == 0 })
			case choice < 15:
				n.End()
				n.EndBatch()
			case choice < 16:
				apply()
			case choice < 19:
				n.End()
				n.EndBatch()
				apply()
				unapplied, committed = n.Seal(), maps.Clone(model)
				n.commit()
			default: // a crash, perhaps before the last commit's writes
				var err error
				n, err = n.load(&state.Declaration)
				require.NoError(t, err)
				unapplied, model = n.TakeLoadedWrites(), maps.Clone(committed)
				apply()
			}
		}
	}
}

func TestUpcomingKeysAreReadTogetherAndForgottenAfterTheBatch(t *testing.T) {
	table := &mapTable{rows: map[int64]int64{1: 10, 2: 20}}
	state := declare[int64](t, Declaration{Name: "counts", External: table, ReadOnly: true})
	n := newNode(t, &state.Declaration)
	n.Upcoming = slices.Values([][]byte{keyed.AppendInt(nil, 2), keyed.AppendInt(nil, 3)})
	require.Equal(t, new(int64(10)), read(n, state, 1))
	require.Equal(t, new(int64(20)), read(n, state, 2))
	require.Nil(t, read(n, state, 3))
	require.Equal(t, 1, table.reads)

	n.End()
	n.EndBatch()
	table.rows[3] = 30
	require.Equal(t, new(int64(30)), read(n, state, 3))
}

func TestAFailedReadIsNeverTakenForAnAbsentRow(t *testing.T) {
	table := &mapTable{rows: map[int64]int64{1: 10}}
	state := declare[int64](t, Declaration{Name: "counts", External: table})
	n := newNode(t, &state.Declaration)
	table.broken = Retriable{errors.New("it is away")}
	require.IsType(t, Retriable{}, panicOf(func() { read(n, state, 1) }))
	n.Failed()
	table.broken = errors.New("there is no such table")
	require.IsType(t, Misuse{}, panicOf(func() { read(n, state, 1) }))
	n.Failed()
	table.broken = nil
	require.Equal(t, new(int64(10)), read(n, state, 1))
}

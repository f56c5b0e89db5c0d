package accumulator

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Batches with nulls part the members of a team, and later ones bring them together again.
func TestATeamPicksWhatEachMemberWouldAlone(t *testing.T) {
	type pick struct{ value, order string }
	for seed := range uint64(12) {
		random, functions := rand.New(rand.NewPCG(seed, 1)), []string{"last", "first", "last", "first", "last"}
		var state columnar.Schema
		for i, function := range functions {
			f, err := Plan(Call{Function: function, Name: fmt.Sprint("v", i), Argument: op.BytesType})
			require.NoError(t, err)
			state = append(state, f.State...)
		}
		table, want := keyed.New("groups", columnar.Schema{{Name: "k", Type: op.Int64Type}}, state), map[[2]int32]pick{}
		var all []Accumulator
		for i, function := range functions {
			all = append(all, New(Call{Function: function}, Store{Cells: table.Values[2*i : 2*i+2]}))
		}
		Team(all)
		for batch := range 20 {
			ids, keys, orders := make([]int32, 1+random.IntN(1500>>(seed%3*4))), columnar.NewColumn(op.Int64Type), columnar.NewColumn(op.BytesType)
			for range ids {
				keys.Ints = append(keys.Ints, random.Int64N(2500>>(seed%3*4)))
				orders.AppendBytes([]byte{byte(random.IntN(2 + batch))})
			}
			table.Intern([]*columnar.Column{keys}, ids)
			for i, a := range all {
				values := columnar.NewColumn(op.BytesType)
				for row, id := range ids {
					if seed%2 == 1 && batch%7 == 3 && random.IntN(10) == 0 {
						values.AppendNull()
						continue
					}
					offered := pick{fmt.Sprint(i, batch, row), string(orders.Bytes(row))}
					values.AppendBytes([]byte(offered.value))
					if held, ok := want[[2]int32{int32(i), id}]; !ok || (offered.order >= held.order) == (functions[i] == "last") {
						want[[2]int32{int32(i), id}] = offered
					}
				}
				a.Update(ids, []*columnar.Column{values, orders})
			}
		}
		for at, picked := range want {
			value, order := table.Values[2*at[0]], table.Values[2*at[0]+1]
			require.True(t, value.Valid[at[1]] && order.Valid[at[1]] && picked == pick{string(value.Bytes(at[1])), string(order.Bytes(at[1]))}, "seed %d", seed)
		}
	}
}

package keyed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestWhatIsLeftAfterADiscardIsStoredAndLoaded(t *testing.T) {
	text := columnar.Type{Kind: columnar.String}
	key, values := columnar.Schema{{Name: "k", Type: text}}, columnar.Schema{{Name: "v", Type: text}}
	contents := func(table *Table) map[string]string {
		rows, found := columnar.NewBatch(table.Schema()), map[string]string{}
		table.Gather(rows, table.Live())
		for row := range rows.Rows {
			found[string(rows.Columns[0].Bytes(row))] = string(rows.Columns[1].Bytes(row))
		}
		return found
	}
	random, table, want := rand.New(rand.NewPCG(1, 2)), New("t", key, values), map[string]string{}
	idOf := func(name string) int32 {
		column, ids := columnar.NewColumn(text), []int32{0}
		column.AppendBytes([]byte(name))
		table.Intern([]*columnar.Column{column}, ids)
		return ids[0]
	}
	var saved []byte
	for round := range 200 {
		for range 100 {
			name := fmt.Sprint(random.IntN(120))
			id := idOf(name)
			table.Touch(id)
			want[name] = fmt.Sprint(round)
			table.Values[0].SetBytes(id, []byte(want[name]))
		}
		var gone []int32
		keptOneIn := []int{2, 15, 1000}[random.IntN(3)]
		for _, name := range slices.Sorted(maps.Keys(want)) {
			if random.IntN(keptOneIn) > 0 {
				gone = append(gone, idOf(name))
				delete(want, name)
			}
		}
		table.Discard(gone)
		require.Equal(t, want, contents(table))
		if keptOneIn == 1000 {
			require.LessOrEqual(t, len(table.Changed()), table.Replaced()+table.Len(), "a row that came and went is no change")
		}
		if random.IntN(3) == 0 {
			continue
		}
		var err error
		saved, err = table.AppendChanges(saved)
		require.NoError(t, err)
		table.Settle()
		loaded := New("t", key, values)
		require.NoError(t, Load(t.Context(), saved, []*Table{loaded}))
		require.Equal(t, want, contents(loaded))
	}
}

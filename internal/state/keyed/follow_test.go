package keyed

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFollowingChangesNothingThatIsReadOrStored(t *testing.T) {
	key, values := schemaOf(t, "k: int64"), schemaOf(t, "a: string, n: int64, b: string, c: string")
	following := func() *Table {
		table := New("t", key, values)
		table.Values[2].Follow(table.Values[0])
		table.Values[3].Follow(table.Values[0])
		return table
	}
	var (
		lock          sync.RWMutex
		random        = rand.New(rand.NewPCG(5, 6))
		plain, table  = New("t", key, values), following()
		shared        = table.Share(&lock, key.Names())
		choices       = []string{"null", `""`, `"x"`, `"y"`, `"` + strings.Repeat("long", 300) + `"`}
		confirmed     = contents(plain)
		spelt         [][]byte
		stored, twins []byte
	)
	for k := range int64(30) {
		spelt = append(spelt, AppendInt(nil, k))
	}
	for round := range 150 {
		for range 40 {
			k, column, deletes := spelt[random.IntN(len(spelt))], []int{0, 2, 3}[random.IntN(3)], random.IntN(15) == 0
			value := batchOf(t, values, fmt.Sprintf(`{"a":%s}`, choices[random.IntN(len(choices))])).Columns[0]
			for _, each := range []*Table{plain, table} {
				id, _ := each.InternOne(k)
				each.Touch(id)
				if each.Values[column].Set(id, value, 0); deletes {
					each.Delete(id)
				}
			}
		}
		require.Equal(t, contents(plain), contents(table))
		read := following()
		shared.CopyOwned(spelt, read, len(spelt))
		require.Equal(t, confirmed, contents(read))

		var err error
		twins, err = plain.AppendChanges(twins)
		require.NoError(t, err)
		stored, err = table.AppendChanges(stored)
		require.NoError(t, err)
		plain.Settle()
		table.Settle()
		shared.Confirm()
		confirmed = contents(plain)
		if round%7 == 0 {
			table.only(table.Live())()
		}
	}
	require.True(t, string(twins) == string(stored))
	loaded := following()
	require.NoError(t, Load(t.Context(), stored, []*Table{loaded}))
	require.Equal(t, confirmed, contents(loaded))
}

func TestByteCellsGrowWithoutCopiesAndFollowersKeepNone(t *testing.T) {
	const rows, size = 20_000, 400
	fresh := func() *Table {
		table := New("t", schemaOf(t, "k: int64"), schemaOf(t, "a: bytes, b: bytes"))
		table.Values[1].Follow(table.Values[0])
		return table
	}
	table, value, key := fresh(), make([]byte, size), []byte(nil)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for k := range int64(rows) {
		key = AppendInt(key[:0], k)
		id, _ := table.InternOne(key)
		table.Values[0].SetBytes(id, value)
		table.Values[1].SetBytes(id, value)
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(rows*size*3/2))

	whole, err := table.AppendAll(nil)
	require.NoError(t, err)
	loaded := fresh()
	require.NoError(t, Load(t.Context(), append(whole, whole...), []*Table{loaded}))
	require.Less(t, loaded.Bytes(), int64(rows*size*5/4))
}

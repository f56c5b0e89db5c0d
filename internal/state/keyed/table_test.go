package keyed

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/state/spill"
)

func schemaOf(t testing.TB, text string) columnar.Schema {
	schema, err := columnar.ParseSchema(text)
	require.NoError(t, err)
	return schema
}

func batchOf(t testing.TB, schema columnar.Schema, rows ...string) *columnar.Batch {
	b, decoder := columnar.NewBatch(schema), jsoncodec.NewDecoder(schema)
	for _, row := range rows {
		require.NoError(t, decoder.Decode([]byte(row), b))
	}
	return b
}

func spell(columns []*columnar.Column, row int) string {
	text, _ := jsoncodec.AppendKey(nil, append(columns[:len(columns):len(columns)], columns[0]), row)
	return string(text)
}

func contents(table *Table) map[string]string {
	got, keyCount := map[string]string{}, len(table.keySchema)
	for ids := range table.All(7) {
		b := columnar.NewBatch(table.Schema())
		table.Gather(b, ids)
		for row := range b.Rows {
			got[spell(b.Columns[:keyCount], row)] = spell(b.Columns[keyCount:], row)
		}
	}
	return got
}

func TestTableAgreesWithAMapThroughSnapshotsAndMerges(t *testing.T) {
	const values = "n: int64, f: float64, d: decimal(10,2), text: string, tags: list<struct<x: int64>>"
	for seed := range uint64(24) {
		key := schemaOf(t, []string{"a: int64", "b: string", "a: int64, b: string"}[seed%3])
		random := rand.New(rand.NewPCG(seed, 1))
		table, model := New("t", key, schemaOf(t, values)), map[string]string{}
		if seed%2 == 1 {
			table.keys.hashMask = 0xc0000001 // eight hashes in all
		}
		var segments [][]byte
		for range 40 {
			for range random.IntN(30) {
				k, n := random.IntN(25), random.IntN(1000)
				row := fmt.Sprintf(`{"n":%d,"f":%d.5,"d":1.25,"text":%q,"tags":[{"x":%d},null]`, n, n, strings.Repeat("x", n), n)
				if n%5 == 0 {
					row = `{"n":null`
				}
				if k > 0 {
					row += fmt.Sprintf(`,"a":%d,"b":"k%d"`, k-1, k%9)
				}
				b, ids := batchOf(t, table.Schema(), row+"}"), []int32{0}
				name := spell(b.Columns[:len(key)], 0)
				table.Find(b.Columns[:len(key)], ids)
				require.Equal(t, model[name] != "", ids[0] != Missing, "seed %d", seed)
				if ids[0] != Missing && random.IntN(2) == 0 {
					table.Delete(ids[0])
					delete(model, name)
					continue
				}
				table.Intern(b.Columns[:len(key)], ids)
				table.Touch(ids...)
				for i, cells := range table.Values {
					cells.Scatter(ids, b.Columns[len(key)+i])
				}
				model[name] = spell(b.Columns[len(key):], 0)
			}
			changes, err := table.AppendChanges(nil)
			require.NoError(t, err)
			table.Settle()
			segments = append(segments, changes)
			if from := random.IntN(2 * len(segments)); from < len(segments) {
				merged, err := Merge(joined(segments[from:]), from == 0)
				require.NoError(t, err)
				segments = append(segments[:from], merged)
			}
			whole, err := table.AppendAll(nil)
			require.NoError(t, err)
			for _, data := range [][]byte{joined(segments), whole} {
				loaded := New("t", key, schemaOf(t, values))
				require.NoError(t, Load(t.Context(), data, []*Table{loaded}))
				require.Equal(t, model, contents(loaded), "seed %d", seed)
				require.Equal(t, len(model), loaded.Len())
				require.Empty(t, loaded.Changed())
			}
			require.Equal(t, model, contents(table), "seed %d", seed)
		}
	}
}

func joined(segments [][]byte) (data []byte) {
	for _, segment := range segments {
		data = append(data, segment...)
	}
	return data
}

func TestFloatKeysThatAreEqualShareARow(t *testing.T) {
	table, ids := New("t", schemaOf(t, "x: float64"), nil), make([]int32, 4)
	key := &columnar.Column{Type: columnar.Type{Kind: columnar.Float64}, Floats: []float64{0, math.Copysign(0, -1), math.NaN(), -math.NaN()}}
	table.Intern([]*columnar.Column{key}, ids)
	require.Equal(t, []int32{0, 0, 1, 1}, ids)
}

func TestLargeValuesSplitIntoChunks(t *testing.T) {
	key, values := schemaOf(t, "a: int64"), schemaOf(t, "v: bytes")
	table, ids := New("t", key, values), make([]int32, 3)
	table.Intern(batchOf(t, key, `{"a":1}`, `{"a":2}`, `{"a":3}`).Columns, ids)
	for _, id := range ids {
		table.Values[0].SetBytes(id, make([]byte, chunkBytes/2+1))
	}
	data, err := table.AppendChanges(nil)
	require.NoError(t, err)
	bodies, err := splitChunks(data)
	require.NoError(t, err)
	require.Len(t, bodies, 2)
	loaded := New("t", key, values)
	require.NoError(t, Load(t.Context(), data, []*Table{loaded}))
	require.Len(t, loaded.Values[0].Bytes(2), chunkBytes/2+1)
}

func TestDamagedOrForeignBytesAreRefused(t *testing.T) {
	key := schemaOf(t, "a: int64")
	table := New("t", key, nil)
	table.Intern(batchOf(t, key, `{"a":1}`).Columns, make([]int32, 1))
	data, err := table.AppendAll(nil)
	require.NoError(t, err)
	require.ErrorIs(t, Load(t.Context(), data[:len(data)-1], []*Table{New("t", key, nil)}), frame.ErrCorrupt)
	require.ErrorIs(t, Load(t.Context(), data, []*Table{New("other", key, nil)}), frame.ErrCorrupt)
	require.ErrorIs(t, Load(t.Context(), data, []*Table{New("t", schemaOf(t, "a: string"), nil)}), frame.ErrCorrupt)
}

func TestChurnReusesMemory(t *testing.T) {
	key := schemaOf(t, "a: int64, b: int64")
	table, b, ids := New("t", key, schemaOf(t, "v: bytes")), columnar.NewBatch(key), make([]int32, 100)
	for round := range 500 {
		b.Truncate(0)
		for i := range ids {
			b.Columns[0].Ints, b.Columns[1].Ints = append(b.Columns[0].Ints, int64(round)), append(b.Columns[1].Ints, int64(i))
		}
		table.Intern(b.Columns, ids)
		for _, id := range ids {
			table.Values[0].SetBytes(id, make([]byte, 50))
			table.Delete(id)
		}
		table.Settle()
	}
	require.Len(t, table.flags, len(ids))
	require.Less(t, table.Values[0].blobs.used, 20_000)
}

func TestManyChangesAreStoredInRowOrderAndStillReplay(t *testing.T) {
	const rows = 40_000
	key, values := schemaOf(t, "k: int64"), schemaOf(t, "n: int64")
	table, random, model := New("t", key, values), rand.New(rand.NewPCG(7, 8)), map[int64]int64{}
	var stored []byte
	for range 4 {
		for range 3 * rows {
			k := random.Int64N(rows)
			id, _ := table.InternOne(AppendInt(nil, k))
			table.Touch(id)
			model[k] = random.Int64()
			if table.Values[0].Ints[id], table.Values[0].Valid[id] = model[k], true; random.IntN(4) == 0 {
				table.Delete(id) // and most come back, some under a lower id
				delete(model, k)
			}
		}
		changes := slices.Sorted(slices.Values(table.Changed()))
		var err error
		stored, err = table.AppendChanges(stored)
		require.NoError(t, err)
		require.True(t, slices.Equal(changes, slices.Sorted(slices.Values(table.Changed()))))
		require.True(t, slices.IsSorted(table.Changed()[slices.IndexFunc(table.Changed(), table.IsLive):]))
		table.Settle()
	}
	merged, err := Merge(stored, true)
	require.NoError(t, err)
	for _, data := range [][]byte{stored, merged} {
		loaded, got := New("t", key, values), map[int64]int64{}
		require.NoError(t, Load(t.Context(), data, []*Table{loaded}))
		for _, id := range loaded.Live() {
			got[loaded.keys.ints[id]] = loaded.Values[0].Ints[id]
		}
		require.True(t, maps.Equal(model, got))
	}
}

func TestDeleteAllTakesRepeatsAndRowsThatAreGone(t *testing.T) {
	key := schemaOf(t, "k: int64")
	table, lock := New("t", key, schemaOf(t, "v: string")), new(sync.RWMutex)
	shared := table.Share(lock, key.Names())
	var spelt [][]byte
	for k := range int64(3 * step) {
		spelt = append(spelt, AppendInt(nil, k))
		id, _ := table.InternOne(spelt[k])
		table.Values[0].SetBytes(id, fmt.Append(nil, k))
	}
	table.Settle()
	shared.Confirm()
	before, ids := contents(table), append([]int32{5, 5}, table.Live()[1:]...)
	given := slices.Clone(ids)
	table.Delete(7)
	table.DeleteAll(given)
	require.Equal(t, ids, given)
	require.Equal(t, []int32{0}, table.Live())
	require.Equal(t, 1, table.Len())
	require.Len(t, table.Changed(), 3*step-1)
	read := table.emptyCopy()
	shared.CopyOwned(spelt, read, len(spelt))
	require.Equal(t, before, contents(read))
}

func TestSlicesGoByTheSizeOfRowsOnceRead(t *testing.T) {
	const rows, sliceBytes = 50_000, 100_000
	table := New("t", schemaOf(t, "k: int64"), nil)
	for k := range int64(rows) {
		table.InternOne(AppendInt(nil, k))
	}
	from, count := spill.NewSpool(""), 0
	require.NoError(t, table.WriteAll(from))
	require.Less(t, from.Size(), int64(sliceBytes))
	require.NoError(t, Slices(t.Context(), from, "", sliceBytes, nil, func(*spill.Spool) error { count++; return nil }))
	require.GreaterOrEqual(t, count, 8*rows/sliceBytes)
}

func TestChunksOfTheFirstVersionLoadAndMergeWithLaterOnes(t *testing.T) {
	key, values := schemaOf(t, "k: int64"), schemaOf(t, "v: string")
	table, first := New("t", key, values), chunkFormat
	first.Version = 1
	data, err := first.Append(nil, func(dst []byte) ([]byte, error) {
		return arrowipc.AppendStored(append(dst, 0, 1, 0, 1, 't'), batchOf(t, append(table.Schema(), deletedField),
			`{"k":1,"v":"old","__deleted":false}`, `{"k":2,"v":"kept","__deleted":false}`, `{"k":3,"__deleted":true}`))
	})
	require.NoError(t, err)
	require.NoError(t, Load(t.Context(), data, []*Table{table}))
	id := table.FindOne(AppendInt(nil, 1))
	table.Touch(id)
	table.Values[0].SetBytes(id, []byte("new"))
	data, err = table.AppendChanges(data)
	require.NoError(t, err)
	data, err = Merge(data, true)
	require.NoError(t, err)
	loaded := New("t", key, values)
	require.NoError(t, Load(t.Context(), data, []*Table{loaded}))
	require.Equal(t, map[string]string{"[1,1]": `["new","new"]`, "[2,2]": `["kept","kept"]`}, contents(loaded))
}

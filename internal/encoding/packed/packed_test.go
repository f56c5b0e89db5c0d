package packed

import (
	"encoding/base64"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const (
	everyType = "b: bool, i: int32, l: int64, u: uint64, f: float64, m: decimal(38,2), s: string, y: bytes, again: string, d: date, t: timestamp, " +
		"n: list<struct<x: int64, at: timestamp, tags: list<string>>>, p: map<string, list<int64>>"
	full = `{"b":true,"i":-1,"l":2,"u":18446744073709551615,"f":0.5,"m":-1e25,"s":"one","y":"AAE=","again":"one","d":"1960-01-01","t":"2024-01-01",` +
		`"n":[{"x":1,"at":"1900-01-01T00:00:00.25Z","tags":["a",null]},null,{}],"p":{"a":[1],"b":null}}`
	far = `{"t":"9999-12-31T23:59:59.999999999Z","n":[{"at":"0001-01-01T00:00:00.000000001Z"}],"s":"","again":null}`
)

// reader is shared, so that each test finds what others have left in its memory.
var reader Reader

func batchOf(t testing.TB, records ...string) *columnar.Batch {
	schema, err := columnar.ParseSchema(everyType)
	require.NoError(t, err)
	batch, decoder := columnar.NewBatch(schema), jsoncodec.NewDecoder(schema)
	for _, record := range records {
		require.NoError(t, decoder.Decode([]byte(record), batch))
	}
	return batch
}

// copied leaves out how a batch came by its memory.
func copied(b *columnar.Batch) *columnar.Batch {
	fresh := columnar.NewBatch(b.Schema)
	for i, c := range fresh.Columns {
		c.AppendRange(b.Columns[i], 0, b.Rows)
	}
	fresh.Rows = b.Rows
	return fresh
}

func roundTrip(t *testing.T, b *columnar.Batch) (size int) {
	data := Append([]byte("odd"), b)
	require.Equal(t, "odd", string(data[:3]))
	got, err := reader.Read(data[3:])
	require.NoError(t, err)
	clear(data)
	require.Equal(t, copied(b), copied(got))
	return len(data)
}

func oneColumn(kind columnar.Kind, values []int64) *columnar.Batch {
	b := columnar.NewBatch(columnar.Schema{{Name: "n", Type: columnar.Type{Kind: kind}}})
	b.Columns[0].Ints, b.Rows = values, len(values)
	return b
}

func TestEveryTypeComesBack(t *testing.T) {
	long := `{"s":"` + strings.Repeat("long", pieceBytes/2) + `!"}`
	for _, records := range [][]string{nil, {`{}`}, {full}, {far}, {`{"s":"","n":[]}`}, {`{}`, full, far, long}, slices.Repeat([]string{full, `{}`, full}, 100)} {
		roundTrip(t, batchOf(t, records...))
	}
}

func TestIntegersOfEveryWidthComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []columnar.Kind{columnar.Int64, columnar.Timestamp} {
		for width := range 65 {
			values, least := make([]int64, 1+random.IntN(3*blockInts)), random.Int64()>>random.IntN(64)-1000
			for i := range values {
				values[i] = (least + int64(random.Uint64()>>(64-width))) * []int64{1, -1, 1000}[width%3]
			}
			roundTrip(t, oneColumn(kind, values))
		}
		for _, values := range [][]int64{{math.MinInt64}, {0, 0}, {6, math.MinInt64, -4}, {math.MinInt64, -1}, {math.MaxInt64, 0}, {math.MaxInt64, math.MinInt64}} {
			roundTrip(t, oneColumn(kind, values))
		}
	}
}

func TestUsualColumnsTakeFewBytes(t *testing.T) {
	const rows = 10_000
	random, counts, minutes := rand.New(rand.NewPCG(3, 4)), make([]int64, rows), make([]int64, rows)
	for i := range counts {
		counts[i], minutes[i] = random.Int64N(8), (29_000_000+random.Int64N(60))*60e9
	}
	counts[77] = 1 << 50
	require.Less(t, roundTrip(t, oneColumn(columnar.Int64, counts)), rows/2, "an outlier")
	times := oneColumn(columnar.Timestamp, minutes)
	times.Columns[0].Nulls = make([]bool, rows)
	for row := 9; row < rows; row += 10 {
		minutes[row], times.Columns[0].Nulls[row] = 0, true
	}
	require.Less(t, roundTrip(t, times), rows, "whole minutes, and nulls")
}

func TestDamageIsRefusedOrReadsAsWholeColumns(t *testing.T) {
	data := Append(nil, batchOf(t, full, far, `{}`, full))
	for at := range data {
		_, err := reader.Read(data[:at])
		require.Error(t, err)
		for _, value := range []byte{0, 1, 2, 10, 11, 64, 0x7f, 0xff} {
			damaged := slices.Clone(data)
			damaged[at] = value
			if got, err := reader.Read(damaged); err == nil {
				require.NotEmpty(t, copied(got).Schema.String())
				require.False(t, slices.ContainsFunc(got.Columns, func(c *columnar.Column) bool { return c.Len() != got.Rows }))
			}
		}
	}
}

func TestReadingAgainTakesNoNewMemoryForIntegers(t *testing.T) {
	data, first := Append(nil, oneColumn(columnar.Int64, make([]int64, 5000))), map[*int64]bool{}
	for range 10 {
		got, err := reader.Read(data)
		require.NoError(t, err)
		first[&got.Columns[0].Ints[0]] = true
	}
	require.LessOrEqual(t, len(first), 2)
}

func TestTheStoredFormDoesNotChange(t *testing.T) {
	data, err := base64.StdEncoding.DecodeString(stored)
	require.NoError(t, err)
	got, err := reader.Read(data)
	require.NoError(t, err)
	require.Equal(t, copied(batchOf(t, full, far, `{}`, full)), copied(got))
}

const stored = `
BA0BYgAAAAABaQEAAAABbAIAAAABdQMAAAABZgQAAAABbQVMBAABcwYAAAABeQcAAAAFYWdhaW4GAAAAAWQIAAAAAXQJAAAAAW4KAAABBGl0ZW0LAAADAXgCAAAAAmF0CQAAAAR0YWdz
CgAAAQRpdGVtBgAAAAFwCgAAAQdlbnRyaWVzCwAAAgNrZXkGAAAABXZhbHVlCgAAAQRpdGVtAgAAAAABAAEGAgAAAQABBgEAAAEAAQYEAAABAAEGAQAAAQABBgAAABAgAAAFAQTgPwEG
RgQABOA/AAEAAQb5uNkzGgAAAPS47NzjsjMAAAAAQAAAABjDfy9gAAAAAAAAAAAAAAAAAAAAAAAAABjDfy9gAAEAAQQAAsMAAAAIBhRvbmVvbmUAAQABBgACggAAAAYEDAABAAEAAQAB
BgACwwAAAAgGFG9uZW9uZQABAAEGiTkAAAMAAQQAJoAAkmXAXxD9vw4AAAAAAAJIlgEAHgAAAMB/suYOAAAAAAAAAAABAAEEAALHAQABIgEAAW4CAAMAAWb/24/5zgMkgHjn8w1wH3nn
APeRdw4AAAAAgHjn8w1wH3nnAPeRdw4AHICy5g4AAAAAAAAQAAAAgLLmDgAAAAAAAAABAAFuAAICAgEAAQoAAQUAAAAEAgRhYQABAAEGAAKCAAACAAAAAAYEDGFiYWIBAAEKAAEFAAIA`

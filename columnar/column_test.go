package columnar_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const everyType = "b: bool, i: int32, l: int64, u: uint64, f: float64, m: decimal(30,2), s: string, y: bytes, " +
	"d: date, t: timestamp, n: list<struct<x: int64, tags: list<string>>>"

// sample returns rows of every type, with nulls at every level, and each row as JSON.
func sample(t *testing.T) (*columnar.Batch, []string) {
	t.Helper()
	schema, err := columnar.ParseSchema(everyType)
	require.NoError(t, err)
	batch, decoder := columnar.NewBatch(schema), jsoncodec.NewDecoder(schema)
	for range 4 {
		for _, record := range []string{
			`{"b":true,"i":-1,"l":2,"u":18446744073709551615,"f":0.5,"m":-1e25,"s":"one","y":"AAE=","d":"1960-01-01",` +
				`"t":"2024-01-01T00:00:00.000000001Z","n":[{"x":1,"tags":["a",null]},null,{}]}`,
			`{}`,
			`{"b":false,"i":3,"l":4,"u":5,"f":6,"m":7,"s":"","y":"","d":"2024-01-01","t":"1970-01-01","n":[{"tags":["b"]}]}`,
		} {
			require.NoError(t, decoder.Decode([]byte(record), batch))
		}
	}
	return batch, rowsOf(t, batch)
}

func rowsOf(t *testing.T, batch *columnar.Batch) []string {
	t.Helper()
	for _, c := range batch.Columns {
		require.Equal(t, batch.Rows, c.Len())
	}
	rows, encoder := []string{}, jsoncodec.NewEncoder(batch.Schema)
	for row := range batch.Rows {
		rows = append(rows, string(encoder.AppendRow(nil, batch.Columns, row)))
	}
	return rows
}

func TestAppendRowsAndRanges(t *testing.T) {
	from, rows := sample(t)
	to := columnar.NewBatch(from.Schema)
	to.AppendRows(from, []int32{2, 1, 0, 0})
	for i, c := range to.Columns {
		c.AppendRange(from.Columns[i], 1, 4)
		c.AppendRange(from.Columns[i], 5, 5)
	}
	to.Rows += 3
	require.Equal(t, []string{rows[2], rows[1], rows[0], rows[0], rows[1], rows[2], rows[3]}, rowsOf(t, to))
}

func TestTruncateForgetsNulls(t *testing.T) {
	from, rows := sample(t)
	batch, _ := sample(t)
	batch.Truncate(1)
	require.Empty(t, batch.Column("l").Nulls)
	batch.AppendRows(from, []int32{0, 1})
	require.Equal(t, []string{rows[0], rows[0], rows[1]}, rowsOf(t, batch))
	require.Nil(t, batch.Column("unknown"))
}

package tablefile

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

var awkward = []string{
	"", "NA", "null", " a", "a ", " ", "a\nb", "a\r\nb", "\r", "\n", `"`, `a "b"`, "a,b", "a;b", "=1+1", "+1", "-", "@a", "\tx",
	"'", "'=1", "''=1", "'a", "\ufeffa", "é€😀", "\x00", `\`, "__partition", "total.N", "a b", "id", "ID", "007",
}

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func randomSchema(r *rand.Rand, depth int) (schema columnar.Schema) {
	for _, name := range r.Perm(len(awkward))[:1+r.IntN(4)] {
		schema = append(schema, columnar.Field{Name: awkward[name], Type: randomType(r, depth)})
	}
	return schema
}

func randomType(r *rand.Rand, depth int) columnar.Type {
	t := columnar.Type{Kind: columnar.Kind(1 + r.IntN(int(columnar.Timestamp)))}
	switch {
	case depth > 0 && r.IntN(5) == 0:
		return columnar.ListOf(randomType(r, depth-1))
	case depth > 0 && r.IntN(5) == 0:
		return columnar.Type{Kind: columnar.Struct, Fields: randomSchema(r, depth-1)}
	case depth > 0 && r.IntN(5) == 0:
		return columnar.MapOf(randomType(r, 0), randomType(r, depth-1))
	case t.Kind == columnar.Decimal:
		t.Precision = pick(r, 38, 1+r.IntN(38))
		t.Scale = r.IntN(t.Precision + 1)
	}
	return t
}

func appendRandom(r *rand.Rand, c *columnar.Column) {
	if r.IntN(5) == 0 {
		c.AppendNull()
		return
	}
	appendPresent(r, c)
}

func appendPresent(r *rand.Rand, c *columnar.Column) {
	switch c.Type.Kind {
	case columnar.Bool:
		c.Ints = append(c.Ints, r.Int64N(2))
	case columnar.Int32:
		c.Ints = append(c.Ints, int64(pick(r, math.MinInt32, math.MaxInt32, int32(r.Uint32()))))
	case columnar.Date:
		c.Ints = append(c.Ints, pick(r, firstSpeltDay, lastSpeltDay, r.Int64N(40000)-20000))
	case columnar.Float64:
		c.Floats = append(c.Floats, pick(r, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), math.Float64frombits(r.Uint64())))
	case columnar.Decimal:
		digits := pick(r, "", "-")
		for range c.Type.Precision {
			digits += pick(r, "0", "1", "9", "9")
		}
		value, _ := scalar.ParseDecimal([]byte(digits), c.Type.Precision, 0)
		c.Decimals = append(c.Decimals, value)
	case columnar.String:
		c.AppendBytes([]byte(pick(r, awkward...) + pick(r, "", pick(r, awkward...))))
	case columnar.Bytes:
		c.AppendBytes([]byte(pick(r, "", "\xf8\xff", "\xff\x00\x01", pick(r, awkward...))))
	case columnar.List:
		for range r.IntN(4) {
			if element := c.Children[0]; c.Type.IsMap() {
				appendPresent(r, element.Children[0])
				appendRandom(r, element.Children[1])
			} else {
				appendRandom(r, element)
			}
		}
		c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
	case columnar.Struct:
		for _, child := range c.Children {
			appendRandom(r, child)
		}
	default:
		c.Ints = append(c.Ints, pick(r, 0, -1, math.MinInt64, math.MaxInt64, int64(r.Uint64())))
	}
}

func randomBatch(r *rand.Rand, schema columnar.Schema, rows int) *columnar.Batch {
	batch := columnar.NewBatch(schema)
	for ; batch.Rows < rows; batch.Rows++ {
		for _, c := range batch.Columns {
			appendRandom(r, c)
		}
	}
	return batch
}

// spelt shows rows as JSON, which tells apart all values but one NaN from another.
func spelt(batch *columnar.Batch) (rows []string) {
	encoder := jsoncodec.NewEncoder(batch.Schema)
	for row := range batch.Rows {
		rows = append(rows, string(encoder.AppendRow(nil, batch.Columns, row)))
	}
	return rows
}

func schemaOf(t *testing.T, text string) columnar.Schema {
	schema, err := columnar.ParseSchema(text)
	require.NoError(t, err)
	return schema
}

func batchOf(t *testing.T, schema columnar.Schema, rows ...string) *columnar.Batch {
	batch := columnar.NewBatch(schema)
	for _, row := range rows {
		require.NoError(t, jsoncodec.NewDecoder(schema).Decode([]byte(row), batch))
	}
	return batch
}

func written(t *testing.T, format string, schema columnar.Schema, batches ...*columnar.Batch) (path string) {
	path = filepath.Join(t.TempDir(), "table."+format)
	w, err := Create(path, schema)
	require.NoError(t, err)
	for _, batch := range batches {
		require.NoError(t, w.Write(batch))
	}
	require.NoError(t, w.Close())
	return path
}

func readAll(t *testing.T, path string, schema columnar.Schema, optional ...string) (rows []string, err error) {
	err = Read(t.Context(), path, schema, optional, func(batch *columnar.Batch) error {
		require.LessOrEqual(t, batch.Rows, batchRows)
		rows = append(rows, spelt(batch)...)
		return nil
	})
	return rows, err
}

func TestRandomTablesReadBackExactly(t *testing.T) {
	for _, format := range Formats {
		t.Run(format, func(t *testing.T) {
			for seed := range uint64(150) {
				r := rand.New(rand.NewPCG(seed, 1))
				schema := randomSchema(r, 3)
				first, second := randomBatch(r, schema, pick(r, 0, 1, 9, 70)), randomBatch(r, schema, pick(r, 0, 0, 1, 30, 2500))
				got, err := readAll(t, written(t, format, schema, first, second), schema)
				require.NoError(t, err, "seed %d: %s", seed, schema)
				want := append(spelt(first), spelt(second)...)
				require.Len(t, got, len(want), "seed %d: %s", seed, schema)
				for i := range want {
					require.Equal(t, want[i], got[i], "seed %d, row %d: %s", seed, i, schema)
				}
			}
		})
	}
}

func TestLongTablesAreWrittenInGroups(t *testing.T) {
	schema := schemaOf(t, "n: int64, s: list<struct<a: string, b: bool>>")
	batch := randomBatch(rand.New(rand.NewPCG(1, 1)), schema, 2*groupRows+5)
	for _, format := range Formats {
		path := written(t, format, schema, batch)
		got, err := readAll(t, path, schema)
		require.NoError(t, err)
		require.True(t, slices.Equal(spelt(batch), got), format)
		if format == "parquet" {
			file, err := os.Open(path)
			require.NoError(t, err)
			stored, _, err := readFooter(file)
			require.NoError(t, err)
			require.Len(t, stored.Groups, 3)
			require.NoError(t, file.Close())
		}
	}
}

func TestLargeValuesReadBack(t *testing.T) {
	schema := schemaOf(t, "s: string")
	row := fmt.Sprintf(`{"s":%q}`, strings.Repeat("abc", 1<<20))
	for _, format := range Formats {
		got, err := readAll(t, written(t, format, schema, batchOf(t, schema, row, row)), schema)
		require.NoError(t, err)
		require.True(t, slices.Equal([]string{row, row}, got), format)
	}
}

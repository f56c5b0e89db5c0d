package jsoncodec_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		columns, record, want string
		isNull                bool
	}{
		{"k: string", `{"k":"a\"b"}`, `a"b`, false},
		{"k: string", `{"k":""}`, ``, false},
		{"k: string", `{}`, ``, true},
		{"", `{}`, ``, true},
		{"k: bytes", `{"k":"/wA="}`, "\xff\x00", false},
		{"k: int64", `{"k":17850.0}`, `17850`, false},
		{"k: decimal(5,2)", `{"k":1.5}`, `1.50`, false},
		{"k: float64", `{"k":-0.0}`, `0`, false},
		{"k: float64", `{"k":"NaN"}`, `NaN`, false},
		{"k: timestamp", `{"k":"2024-01-01T01:00+01:00"}`, `2024-01-01T00:00:00Z`, false},
		{"k: list<float64>", `{"k":[-0.0,1]}`, `[0,1]`, false},
		{"a: string, b: int64, c: date", `{"a":"x","c":"2024-01-01"}`, `["x",null,"2024-01-01"]`, false},
	} {
		batch := newBatch(t, c.columns)
		require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(c.record), batch))
		key, isNull := jsoncodec.AppendKey([]byte("kept"), batch.Columns, 0)
		require.Equal(t, "kept"+c.want, string(key), c)
		require.Equal(t, c.isNull, isNull, c)
	}
}

func TestEveryByteIsWrittenAsValidJSON(t *testing.T) {
	batch := newBatch(t, `a"b: string`)
	for c := range 256 {
		for pos := range 18 {
			text := []byte("eighteen bytes é!")
			text[pos] = byte(c)
			batch.Columns[0].AppendBytes(text)
			batch.Rows++
			encoded := encodeLast(batch)
			require.True(t, utf8.ValidString(encoded), encoded)
			var got map[string]string
			require.NoError(t, json.Unmarshal([]byte(encoded), &got))
			require.Equal(t, string([]rune(string(text))), got[`a"b`])
		}
	}
}

func TestRepeatedTimestampsAreEachWrittenRight(t *testing.T) {
	batch := columnar.NewBatch(columnar.Schema{{Name: "t", Type: columnar.Type{Kind: columnar.Timestamp}}})
	column := batch.Columns[0]
	column.Ints = append(column.Ints, 0, 0, 1_500_000_000)
	column.AppendNull()
	column.Ints = append(column.Ints, 0)
	encoder := jsoncodec.NewEncoder(batch.Schema)
	const start = `"1970-01-01T00:00:00Z"`
	for row, want := range []string{start, start, `"1970-01-01T00:00:01.5Z"`, "null", start} {
		require.Equal(t, `{"t":`+want+"}", string(encoder.AppendRow(nil, batch.Columns, row)))
	}
}

func TestNumbersAndTimesAreSpeltAsEverywhereElse(t *testing.T) {
	values, random := []int64{math.MinInt64, math.MaxInt64}, rand.New(rand.NewPCG(1, 2))
	for power := int64(1); power < 1e18; power *= 10 {
		for range 100 {
			values = append(values, int64(random.Uint64())>>random.IntN(64)/power*power)
		}
		values = append(values, power-1, power, -power, 864*power-1, 864*power)
	}
	for four := range int64(10_000) {
		values = append(values, four*10_000, four*10_000+9_999, 1_700_000_000_000_000_000+four*9_000_000_007)
	}
	for _, typ := range []string{"int64", "timestamp", "decimal(38,0)", "decimal(38,1)", "decimal(38,3)", "decimal(38,8)", "decimal(38,9)"} {
		batch := newBatch(t, "v: "+typ)
		c, encoder := batch.Columns[0], jsoncodec.NewEncoder(batch.Schema)
		for row, value := range values {
			c.Ints, c.Decimals = append(c.Ints, value), append(c.Decimals, decimal128.FromI64(value))
			if row%7 == 0 {
				c.Decimals[row] = decimal128.New(int64(row%2), uint64(value))
			}
			want := string(cell.Spell(nil, c, row))
			if typ == "timestamp" {
				want = `"` + want + `"`
			}
			if got := string(encoder.AppendRow(nil, batch.Columns, row)); got != `{"v":`+want+"}" {
				t.Fatalf("%s: got %s, want %s", typ, got, want)
			}
		}
	}
}

package exchange

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Stored state is placed by these bytes. A change to one needs a new format version and a migration.

func TestKeysKeepTheirBytesAndTheirGroups(t *testing.T) {
	for _, key := range []struct {
		columns, row, bytes string
		group               int
	}{
		{"k: int64", `{}`, "00", 27867},
		{"k: int64", `{"k":-2}`, "01feffffffffffffff", 8124},
		{"k: int32", `{"k":17850}`, "01ba45000000000000", 1100},
		{"k: uint64", `{"k":18446744073709551615}`, "01ffffffffffffffff", 5772},
		{"k: bool", `{"k":true}`, "010100000000000000", 9591},
		{"k: float64", `{"k":-0.0}`, "010000000000000000", 28288},
		{"k: float64", `{"k":1.5}`, "01000000000000f83f", 2232},
		{"k: decimal(10,2)", `{"k":-1.5}`, "016affffffffffffffffffffffffffffff", 16004},
		{"k: string", `{"k":"é"}`, "0102c3a9", 3620},
		{"k: date", `{"k":"1970-01-03"}`, "010200000000000000", 23726},
		{"k: timestamp", `{"k":"1970-01-01 00:00:01"}`, "0100ca9a3b00000000", 12897},
		{"k: list<string>", `{"k":["a",null]}`, "010201016100", 30535},
		{"k: struct<a: string, b: bool>", `{"k":{"a":""}}`, "01010000", 26878},
		{"a: string, b: int64", `{"a":"x","b":1}`, "010178010100000000000000", 4114},
	} {
		schema, err := columnar.ParseSchema(key.columns)
		require.NoError(t, err)
		batch := columnar.NewBatch(schema)
		require.NoError(t, jsoncodec.NewDecoder(schema).Decode([]byte(key.row), batch))
		spelt := keyed.AppendKey(nil, batch.Columns, 0)
		require.Equal(t, key.bytes, hex.EncodeToString(spelt), key.row)
		require.Equal(t, []int{key.group, key.group * 7 / 32768}, []int{PartitionOf(spelt, KeyGroups), PartitionOf(spelt, 7)}, key.row)
	}
	nan := &columnar.Column{Type: op.Float64Type, Floats: []float64{math.Float64frombits(0xfff8000000000123)}}
	require.Equal(t, "01010000000000f87f", hex.EncodeToString(keyed.AppendKey(nil, []*columnar.Column{nan}, 0)))
}

package avrocodec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const (
	bidColumns = "auction: int64, bidder: int64, price: int64, channel: string, url: string, at: timestamp(ms)"
	bidJSON    = `{"auction":1007,"bidder":52001,"price":7313452,"channel":"Google","url":"https://example.com/item?id=17","at":1700000000123}`
)

func bidEncoder(t testing.TB, batch *columnar.Batch) (*schema, codec.Encoder) {
	s := mustParse(t, record("auction 'long'", "bidder 'long'", "price 'long'", "channel 'string'", "url 'string'", "at "+millis))
	e, err := s.NewEncoder(batch.Schema)
	require.NoError(t, err)
	return s, e
}

func BenchmarkDecode(b *testing.B) {
	batch := batchOf(b, bidColumns, bidJSON)
	s, e := bidEncoder(b, batch)
	data, err := e.AppendRow(nil, batch.Columns, 0)
	require.NoError(b, err)
	d, err := s.NewDecoder(s, batch.Schema)
	require.NoError(b, err)
	run := func(name string, d codec.Decoder, data []byte) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if batch.Rows == 1024 {
					batch.Truncate(0)
				}
				if err := d.Decode(data, batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("avro", d, data)
	run("json", jsoncodec.NewDecoder(batch.Schema), []byte(bidJSON))
}

func BenchmarkAppendRow(b *testing.B) {
	batch := batchOf(b, bidColumns, bidJSON)
	_, e := bidEncoder(b, batch)
	var out []byte
	for b.Loop() {
		out, _ = e.AppendRow(out[:0], batch.Columns, 0)
	}
}

func TestRowsDoNotAllocate(t *testing.T) {
	s := mustParse(t, record("a "+millis, "b "+money, "c "+uuid, "d "+suit, "e ['null','int','string']",
		"f {'type':'map','values':"+ints+"}", "g 'float'", "h 'string'"))
	data := wire(5, "\x01", marker, 1, 2, "s", 1, "k", 1, 3, 0, 0, make([]byte, 4), "1.5")
	for _, declared := range []string{"", "h: decimal(3,1), a: string, b: decimal(9,4)"} {
		batch := columnar.NewBatch(columnsOf(t, s, declared))
		d, err := s.NewDecoder(nil, batch.Schema)
		require.NoError(t, err)
		require.Zero(t, testing.AllocsPerRun(100, func() {
			batch.Truncate(0)
			err = d.Decode(data, batch)
		}), declared)
		require.NoError(t, err)
		if declared == "" {
			e, err := s.NewEncoder(batch.Schema)
			require.NoError(t, err)
			var out []byte
			require.Zero(t, testing.AllocsPerRun(100, func() { out, _ = e.AppendRow(out[:0], batch.Columns, 0) }))
			require.Equal(t, data, out)
		}
	}
}

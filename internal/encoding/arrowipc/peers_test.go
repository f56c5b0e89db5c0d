//go:build peers

package arrowipc_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/testrig/pytest"
)

const writeStreams = `
import pyarrow as pa
from decimal import Decimal
def batch(words):
    return pa.record_batch({
        "word": pa.DictionaryArray.from_arrays(pa.array([len(words) - 1, None, 0], pa.uint8()), words),
        "skipped": pa.array([(1, 2, 3)] * 3, pa.month_day_nano_interval()),
        "half": pa.Array.from_buffers(pa.float16(), 3, [None, pa.py_buffer(bytes([0, 0xbe, 1, 0, 0, 0x7c]))]),
        "at": pa.array([0, 1500, None, -1], pa.timestamp("ms", "Asia/Tokyo")).slice(1),
        "text": pa.array(["2024-01-02", None, "2024-01-02 03:04:05"], pa.string_view()),
        "price": pa.array([Decimal("-1.5"), None, 2], pa.decimal256(20, 1)),
        "map": pa.array([[(1, "é")], None, []], pa.map_(pa.int8(), pa.large_string())),
        "nothing": pa.nulls(3),
        "long": ["ab" * 50000, "", None],
    })
def write(new, batches, **options):
    sink = pa.BufferOutputStream()
    with new(sink, batch(["a"]).schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for b in batches:
            writer.write_batch(b)
    print(sink.getvalue().to_pybytes().hex())
growing = [batch(["a"]), batch(["a", "b"])]
write(pa.ipc.new_stream, [])
for compression in None, "lz4", "zstd":
    write(pa.ipc.new_stream, growing, compression=compression)
    write(pa.ipc.new_stream, growing, compression=compression, emit_dictionary_deltas=True)
    write(pa.ipc.new_file, growing, compression=compression, emit_dictionary_deltas=True)
write(pa.ipc.new_stream, growing, metadata_version=pa.ipc.MetadataVersion.V4)
`

func TestPyarrowStreamsAreRead(t *testing.T) {
	const columns = "word: string, half: float64, at: timestamp, text: timestamp, price: decimal(9,2), " +
		"map: map<int64, string>, nothing: list<date>, long: string"
	var records []string
	for _, word := range []string{"a", "b"} {
		records = append(records,
			`{"word":"`+word+`","half":-1.5,"at":"1970-01-01T00:00:01.5Z","text":"2024-01-02","price":-1.5,"map":{"1":"é"},"long":"`+
				strings.Repeat("ab", 50000)+`"}`,
			`{"half":5.9604644775390625e-8,"long":""}`,
			`{"word":"a","half":"Infinity","at":"1969-12-31T23:59:59.999Z","text":"2024-01-02T03:04:05Z","price":2,"map":{}}`)
	}
	decoder, lines := decoderOf(t, columns), strings.Fields(pytest.Run(t, writeStreams))
	require.Len(t, lines, 11)
	for i, line := range lines {
		stream, err := hex.DecodeString(line)
		require.NoError(t, err)
		got, err := decoder.Decode(stream)
		require.NoError(t, err, i)
		requireSound(t, got, true)
		require.Equal(t, rowsOf(batchOf(t, columns, records[:min(i, 1)*len(records)]...)), rowsOf(got), i)
		_, err = arrowipc.Columns(stream)
		require.ErrorContains(t, err, `column "skipped": the Arrow type interval is not supported`)
		_, err = decoder.Decode(stream[:len(stream)-1])
		require.ErrorContains(t, err, "cut short")
	}
}

func TestPyarrowReadsOurStreams(t *testing.T) {
	stream, err := arrowipc.Append(nil, batchOf(t, everyType, full, `{}`))
	require.NoError(t, err)
	printed := pytest.Run(t, `
import json, sys, pyarrow as pa
table = pa.ipc.open_stream(bytes.fromhex(sys.argv[1])).read_all()
table.validate(full=True)
table = table.set_column(9, "t", table["t"].cast(pa.int64()))
print(json.dumps([list(row.values()) for row in table.to_pylist()], default=str))
`, hex.EncodeToString(stream))
	require.JSONEq(t, `[[true,-1,2,3,0.5,"-10000000000000000000000000.00","one","b'\\x00\\x01'","1960-01-01",1704067200000000000,
		[{"x":1,"tags":["a",null]},null,{"x":null,"tags":null}],[["a",[1]],["b",null]]],[null`+strings.Repeat(",null", 11)+`]]`, printed)
}

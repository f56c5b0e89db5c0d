//go:build peers

package tablefile

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/pytest"
)

const peerColumns = "b: bool, i: int32, u: uint64, f: float64, d: decimal(38,2), s: string, day: date, t: timestamp, l: list<int64>"

var peerRows = []string{
	`{"b":true,"i":-7,"u":18446744073709551615,"f":"-Infinity","d":-999999999999999999999999999999999999.99,"s":"a,\"é\"\r\n","day":"2024-02-29","t":"2024-01-02T03:04:05.123456Z","l":[1,2]}`,
	`{"b":null,"i":null,"u":null,"f":null,"d":null,"s":null,"day":null,"t":null,"l":null}`,
	`{"b":false,"i":0,"u":0,"f":0.1,"d":0.00,"s":"","day":"1969-12-31","t":"1970-01-01T00:00:00Z","l":[]}`,
}

func TestPeersOpenOurFiles(t *testing.T) {
	schema := schemaOf(t, peerColumns+", y: bytes, p: struct<x: string, at: timestamp>")
	batch := batchOf(t, schema, peerRows[0][:len(peerRows[0])-1]+`,"y":"/wA=","p":{"x":"a","at":"1970-01-01T00:00:00.000000001Z"}}`, peerRows[1])
	printed := pytest.Run(t, `
import sys, duckdb, pyarrow as pa, pyarrow.parquet as pq
from datetime import date
from decimal import Decimal
ns = pa.timestamp("ns", "UTC")
want = pa.table({name: pa.array([value, None], kind) for name, kind, value in [
    ("b", pa.bool_(), True), ("i", pa.int32(), -7), ("u", pa.uint64(), 2**64 - 1), ("f", pa.float64(), float("-inf")),
    ("d", pa.decimal128(38, 2), Decimal("-" + "9" * 36 + ".99")), ("s", pa.string(), 'a,"é"\r\n'),
    ("day", pa.date32(), date(2024, 2, 29)), ("t", ns, 1704164645123456000), ("l", pa.list_(pa.int64()), [1, 2]),
    ("y", pa.binary(), b"\xff\0"), ("p", pa.struct([("x", pa.string()), ("at", ns)]), {"x": "a", "at": 1})]})
for got, rows in (pq.read_table(sys.argv[1]), 2), (pa.ipc.open_file(sys.argv[2]).read_all(), 2), (pq.read_table(sys.argv[3]), 0), (pa.ipc.open_file(sys.argv[4]).read_all(), 0):
    got.validate(full=True)
    assert got.equals(want.slice(0, rows)), got
duck = duckdb.read_parquet(sys.argv[1])
got = pa.table(duck.select("* exclude (p)"))
assert got.cast(want.drop_columns("p").schema).equals(want.drop_columns("p")), got
assert duck.select("p.x").fetchall() == [("a",), (None,)]
assert duckdb.read_parquet(sys.argv[3]).fetchall() == []
print(*duck.select("* exclude (t, p)").types)
`, written(t, "parquet", schema, batch), written(t, "arrow", schema, batch), written(t, "parquet", schema), written(t, "arrow", schema))
	require.Equal(t, "BOOLEAN INTEGER UBIGINT DOUBLE DECIMAL(38,2) VARCHAR DATE BIGINT[] BLOB\n", printed)
}

func TestWeReadPeersFiles(t *testing.T) {
	schema, dir := schemaOf(t, peerColumns), t.TempDir()
	pytest.Run(t, `
import os, sys, duckdb, pyarrow as pa, pyarrow.parquet as pq, pyarrow.feather as feather
os.chdir(sys.argv[2])
duck = duckdb.read_parquet(sys.argv[1]).select("l, t, day, s, d, f, u, i::smallint as I, b, 1 as other")
for name in "duck.parquet", "duck.csv", "duck.jsonl":
    duckdb.sql(f"copy (from duck) to '{name}'")
table = pq.read_table(sys.argv[1])
for name, kind in ("i", pa.float32()), ("t", pa.timestamp("us")), ("d", pa.decimal256(50, 4)), ("l", pa.large_list(pa.int8())), ("s", pa.large_string()):
    table = table.drop_columns(name).append_column(name, table[name].cast(kind))
table = table.drop_columns("s").append_column("s", table["s"].dictionary_encode()).append_column("none", pa.nulls(3))
pq.write_table(table, "py.parquet")
feather.write_feather(table, "py.arrow")
`, written(t, "parquet", schema, batchOf(t, schema, peerRows...)), dir)
	for _, name := range []string{"duck.parquet", "duck.csv", "duck.jsonl", "py.parquet", "py.arrow"} {
		t.Run(name, func(t *testing.T) {
			got, err := readAll(t, filepath.Join(dir, name), schema)
			require.NoError(t, err)
			require.Equal(t, peerRows, got)
		})
	}
}

func TestPeersReadOurFarTimes(t *testing.T) {
	parquet, _ := wideFile(t, "parquet")
	arrow, _ := wideFile(t, "arrow")
	pytest.Run(t, `
import sys, duckdb, pyarrow as pa, pyarrow.parquet as pq
until = [1798592523123456, 253402300799999999, -62135596800000000, 1000000]
for got in pq.read_table(sys.argv[1], page_checksum_verification=True), pa.ipc.open_file(sys.argv[2]).read_all():
    got.validate(full=True)
    assert got["until"].type == pa.timestamp("us", "UTC") and got["until"].cast("int64").to_pylist() == until, got
    assert got["at"].cast("int64").to_pylist() == [1798592523123456789, None, None, None], got
    inner = got["in"].combine_chunks().items
    assert inner.field("fine").cast("int64").to_pylist() == [-1, None], got
    assert inner.field("far").flatten().cast("int64").to_pylist() == [-1, None, 253402214400000000], got
duck = duckdb.read_parquet(sys.argv[1])
assert [row[0] for row in duck.select("epoch_us(until)").fetchall()] == until
assert duck.filter('"at" is null').count("*").fetchall() == [(3,)]
assert duck.select("""epoch_us("in"['b'].far[2])""").fetchall()[2] == (253402214400000000,)
`, parquet, arrow)
}

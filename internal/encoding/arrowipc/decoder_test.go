package arrowipc_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

func streamOf(t testing.TB, batch *columnar.Batch, options ...ipc.Option) []byte {
	return write(t, []arrow.Record{batch.Record()}, options...)
}

func write(t testing.TB, records []arrow.Record, options ...ipc.Option) []byte {
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, append(options, ipc.WithSchema(records[0].Schema()))...)
	for _, record := range records {
		require.NoError(t, writer.Write(record))
	}
	require.NoError(t, writer.Close())
	return stream.Bytes()
}

// streamOfArray returns a stream of one column, v.
func streamOfArray(t testing.TB, values arrow.Array) []byte {
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: values.DataType(), Nullable: true}}, nil)
	return write(t, []arrow.Record{array.NewRecord(schema, []arrow.Array{values}, -1)})
}

func arrayOf(t testing.TB, dataType arrow.DataType, values string) arrow.Array {
	built, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values))
	require.NoError(t, err)
	return built
}

func decoderOf(t testing.TB, columns string) *arrowipc.Decoder {
	return arrowipc.NewDecoder(batchOf(t, columns).Schema)
}

func rowsOf(batch *columnar.Batch) string {
	var text []byte
	encoder := jsoncodec.NewEncoder(batch.Schema)
	for row := range batch.Rows {
		text = encoder.AppendRow(text, batch.Columns, row)
	}
	return string(text)
}

func TestDeclaredColumns(t *testing.T) {
	stream := streamOf(t, batchOf(t, everyType, full, `{}`))
	for _, columns := range []string{
		"", everyType, "s: string, gone: list<int64>, b: string", "n: list<struct<tags: list<string>, gone: date>>",
		"i: int64, l: timestamp(ms), u: int32, f: decimal(3,2), m: float64", "i: string, l: decimal(5,1), m: decimal(38,4)",
	} {
		got, err := decoderOf(t, columns).Decode(stream)
		require.NoError(t, err, columns)
		requireSound(t, got, true)
		require.Equal(t, rowsOf(batchOf(t, columns, full, `{}`)), rowsOf(got))
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	changed := func(columns string, change func(*columnar.Column)) []byte {
		batch := batchOf(t, columns, full, full)
		change(batch.Columns[0])
		return streamOf(t, batch)
	}
	usual := streamOf(t, batchOf(t, everyType, full))
	notText := changed("s: string", func(c *columnar.Column) { c.Data[0] = 0xff })
	tooLong := changed("m: decimal(30,2)", func(c *columnar.Column) { c.Decimals[0] = decimal128.GetScaleMultiplier(30) })
	twice := batchOf(t, "l: int64, i: int32", full)
	twice.Schema[1].Name = "l"
	deep := columnar.Type{Kind: columnar.Bool}
	for range 40 {
		deep = columnar.ListOf(deep)
	}
	long := arrayOf(t, arrow.BinaryTypes.String, `["`+strings.Repeat("x", 1<<20)+`"]`)
	indexed := func(indexes string) []byte {
		dataType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: long.DataType()}
		return streamOfArray(t, array.NewDictionaryArray(dataType, arrayOf(t, dataType.IndexType, indexes), long))
	}
	packed := streamOf(t, batchOf(t, "l: int64", slices.Repeat([]string{full}, 999)...), ipc.WithZstd())
	length := func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	for _, c := range []struct {
		columns string
		stream  []byte
		want    string
	}{
		{"n: list<struct<x: date>>", usual, `column "n[].x": cannot read the Arrow type int64 as date`},
		{"l: timestamp", usual, "cannot read the Arrow type int64 as timestamp"},
		{"i: uint64", usual, `column "i": cannot read -1 as uint64`},
		{"f: int64", usual, "not a whole number"},
		{"s: timestamp", usual, `cannot read "one" as timestamp`},
		{"s: string", notText, "not valid UTF-8"},
		{"s: string", changed("s: string", func(c *columnar.Column) { copy(c.Data[2:], "é") }), "not valid UTF-8"},
		{"m: decimal(38,2)", tooLong, "more digits than its type"},
		{"l: timestamp(s)", changed("l: int64", func(c *columnar.Column) { c.Ints[1] = 1 << 40 }), "range of timestamps"},
		{"v: map<string, bool>", streamOf(t, batchOf(t, "v: list<struct<key: string, value: bool>>", `{"v":[{}]}`)), "null key"},
		{"l: int64", streamOf(t, twice), "appears twice"},
		{"", streamOf(t, columnar.NewBatch(columnar.Schema{{Name: "v", Type: deep}})), "nested more than 32"},
		{"", streamOf(t, &columnar.Batch{Rows: cell.MaxPerRecord + 1}), cell.ErrTooMany.Error()},
		{"v: struct<a: bool, b: bool>", streamOfArray(t, array.NewNull(cell.MaxPerRecord/2)), cell.ErrTooMany.Error()},
		{"v: string", indexed("[" + strings.Repeat("0,", 64) + "0]"), "64 MiB"},
		{"v: string", indexed("[1]"), "not in its dictionary"},
		{"l: int64", bytes.Replace(packed, length(8*999), length(1<<30), 1), "64 MiB"},
		{"l: int64", bytes.Replace(packed, length(8*999), length(8*999+1), 1), "does not hold"},
		{"v: date", streamOfArray(t, array.MakeFromData(array.NewData(arrow.FixedWidthTypes.Date64, 1,
			[]*memory.Buffer{nil, memory.NewBufferBytes(length(1))}, nil, 0, 0))), "not a whole day"},
		{"", usual[:len(usual)-8], "no end marker"},
		{"", make([]byte, 64<<20+1), "64 MiB"},
	} {
		got, err := decoderOf(t, c.columns).Decode(c.stream)
		require.ErrorContains(t, err, c.want)
		require.Nil(t, got)
	}
	for _, stream := range [][]byte{notText, tooLong, streamOf(t, twice), streamOf(t, &columnar.Batch{Rows: cell.MaxPerRecord + 1})} {
		_, err := arrowipc.Read(stream)
		require.NoError(t, err)
	}
}

func TestValuesAreSharedAndNeverWritten(t *testing.T) {
	batch := batchOf(t, everyType, full, `{}`, full)
	whole := append([]byte{0}, streamOf(t, batch)...)[1:] // Kafka does not align values.
	before, decoder := bytes.Clone(whole), decoderOf(t, everyType)
	got, err := decoder.Decode(whole)
	require.NoError(t, err)
	for i, first := range []unsafe.Pointer{
		unsafe.Pointer(&got.Column("l").Ints[0]), unsafe.Pointer(&got.Column("u").Ints[0]), unsafe.Pointer(&got.Column("t").Ints[0]),
		unsafe.Pointer(&got.Column("f").Floats[0]), unsafe.Pointer(&got.Column("m").Decimals[0]),
		unsafe.Pointer(&got.Column("s").Data[0]), unsafe.Pointer(&got.Column("y").Offsets[0]),
	} {
		require.Less(t, uintptr(first)-uintptr(unsafe.Pointer(&whole[0])), uintptr(len(whole)), i)
	}
	got.AppendRows(batch, []int32{0})

	want := rowsOf(batchOf(t, everyType, `{}`, `{}`, full))
	batch.Column("l").Nulls, batch.Column("s").Nulls = []bool{true, true}, []bool{true, true} // Their slots now hold junk.
	junk := streamOf(t, batch)
	junkBefore := bytes.Clone(junk)
	got, err = decoder.Decode(junk)
	require.NoError(t, err)
	requireSound(t, got, true)

	got, err = decoder.Decode(write(t, []arrow.Record{batchOf(t, everyType, `{}`).Record(), batchOf(t, everyType, `{}`, full).Record()}))
	require.NoError(t, err)
	require.Equal(t, want, rowsOf(got))
	require.Equal(t, before, whole)
	require.Equal(t, junkBefore, junk)
}

func TestNothingAllocatesWhenWarm(t *testing.T) {
	streams := seeds(t)
	for _, columns := range []string{everyType + ", v: string", "i: string, l: timestamp(ms), f: decimal(3,2), b: string"} {
		decoder := decoderOf(t, columns)
		require.Zero(t, testing.AllocsPerRun(20, func() {
			for _, name := range []string{"plain", "batches", "dictionary", "view"} {
				if _, err := decoder.Decode(streams[name]); err != nil {
					t.Fatal(err)
				}
			}
		}), columns)
	}
}

// BenchmarkThousandRows reads the same rows as one Arrow record and as JSON records.
func BenchmarkThousandRows(b *testing.B) {
	const rows, columns = 1000, "auction: int64, bidder: int64, price: int64, channel: string, url: string, at: timestamp(ms)"
	records, texts := make([]string, rows), make([][]byte, rows)
	for i := range records {
		records[i] = fmt.Sprintf(`{"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":"/item/%d","at":%d}`,
			i*997, i*89, i*31, []string{"web", "mobile", "partner"}[i%3], i*13, 1700000000000+i)
		texts[i] = []byte(records[i])
	}
	batch := batchOf(b, columns, records...)
	measure := func(name string, decode func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
	for name, options := range map[string][]ipc.Option{"arrow": nil, "arrow lz4": {ipc.WithLZ4()}, "arrow zstd": {ipc.WithZstd()}} {
		stream, decoder := streamOf(b, batch, options...), decoderOf(b, columns)
		measure(name, func() error { _, err := decoder.Decode(stream); return err })
	}
	decoder := jsoncodec.NewDecoder(batch.Schema)
	measure("json", func() (err error) {
		for batch.Truncate(0); err == nil && batch.Rows < rows; {
			err = decoder.Decode(texts[batch.Rows], batch)
		}
		return err
	})
}

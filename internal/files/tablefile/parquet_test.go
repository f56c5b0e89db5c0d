package tablefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquet "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name+".parquet"))
	require.NoError(t, err)
	return data
}

func saved(t *testing.T, data []byte) *os.File {
	file, err := os.CreateTemp(t.TempDir(), "*.parquet")
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	_, err = file.Write(data)
	require.NoError(t, err)
	return file
}

func readOwn(t *testing.T, data []byte) (columns string, rows []string, err error) {
	err = ReadOwn(saved(t, data), func(own columnar.Schema) error {
		columns = own.String()
		return nil
	}, func(batch *columnar.Batch) error {
		rows = append(rows, spelt(batch)...)
		return nil
	})
	return columns, rows, err
}

func TestEveryCodecAndEncoding(t *testing.T) {
	var want []string
	for n := range 40 {
		row := fmt.Sprintf(`{"i":%d,"n":%d,"f":%d.25,"b":%t,"s":"key%d","d":%.2f,"l":[%s]}`,
			n*n-50, (n-20)*1e15, n, n%3 == 0, n/4, float64(n-20)/4, []string{"", "0", "0,1"}[n%3])
		if n%7 == 3 {
			row = `{"i":null,"n":null,"f":null,"b":null,"s":null,"d":null,"l":null}`
		}
		want = append(want, row)
	}
	for _, name := range []string{"snappy", "gzip", "brotli", "lz4", "checksums", "small-pages", "split", "delta", "lengths"} {
		columns, got, err := readOwn(t, fixture(t, "rows-"+name))
		require.NoError(t, err, name)
		require.Equal(t, "i: int32, n: int64, f: float64, b: bool, s: string, d: decimal(5,2), l: list<int64>", columns)
		require.Equal(t, want, got, name)
	}
}

func TestInt96AndFloat16(t *testing.T) {
	columns, got, err := readOwn(t, fixture(t, "int96"))
	require.NoError(t, err)
	require.Equal(t, "far: timestamp, fine: timestamp, many: list<timestamp>", columns)
	require.Equal(t, []string{
		`{"far":"0001-01-01T00:00:00Z","fine":"2026-12-23T04:26:40.123456789Z","many":["0001-01-01T00:00:00Z",null,"9999-12-31T23:59:59.999999Z"]}`,
		`{"far":null,"fine":"1969-12-31T23:59:59.999999999Z","many":[]}`,
		`{"far":"9999-12-31T23:59:59.999999Z","fine":"1970-01-01T00:00:00Z","many":null}`,
	}, got)

	columns, got, err = readOwn(t, fixture(t, "float16"))
	require.NoError(t, err)
	require.Equal(t, "v: float64", columns)
	require.Equal(t, []string{`{"v":1.5}`, `{"v":-65504}`, `{"v":5.960464477539063e-8}`, `{"v":"Infinity"}`, `{"v":"NaN"}`}, got)
}

func TestPageChecksumsAreChecked(t *testing.T) {
	_, _, err := readOwn(t, bytes.Replace(fixture(t, "rows-checksums"), []byte("key7"), []byte("key9"), 1))
	require.ErrorContains(t, err, `column "s"`)
	require.ErrorContains(t, err, "does not match its checksum")
}

func TestEncryptedFilesAreRefusedAsSuch(t *testing.T) {
	for _, name := range []string{"encrypted", "encrypted-columns"} {
		_, _, err := readOwn(t, fixture(t, name))
		require.Equal(t, errEncrypted, err, name)
	}
}

func TestHadoopFramesAndBareBlocksOfLZ4(t *testing.T) {
	plain := bytes.Repeat([]byte("abcdefgh"), 30)
	sized := func(size int, data ...[]byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(size)), slices.Concat(data...)...)
	}
	block := func(plain []byte) []byte {
		packed := make([]byte, lz4.CompressBlockBound(len(plain)))
		size, err := lz4.CompressBlock(plain, packed, nil)
		require.NoError(t, err)
		return sized(size, packed[:size])
	}
	for _, packed := range [][]byte{
		block(plain)[4:],
		sized(240, block(plain)),
		sized(240, block(plain[:100]), block(plain[100:])),
		append(sized(100, block(plain[:100])), sized(140, block(plain[100:]))...),
	} {
		got, err := unpack(parquet.Lz4, packed, len(plain))
		require.NoError(t, err)
		require.Equal(t, plain, got)
		for _, size := range []int{len(plain) - 1, len(plain) + 1} {
			_, err = unpack(parquet.Lz4, packed, size)
			require.Error(t, err)
		}
	}
}

// storedInts is a column of int32, with a digit for each entry's levels and for each value.
type storedInts struct {
	full                      level
	repeated, defined, values string
}

// handMade writes a file with a schema that no writer of today would give.
func handMade(t *testing.T, rows int64, schema []parquet.SchemaElement, columns ...storedInts) []byte {
	var out bytes.Buffer
	e := &parquetEncoder{out: bufio.NewWriter(&out)}
	require.NoError(t, e.put([]byte(parquetMagic)))
	digits := func(text string) []byte { return bytes.Map(func(r rune) rune { return r - '0' }, []byte(text)) }
	group := parquet.RowGroup{NumRows: rows}
	for _, c := range columns {
		e.page.repeated, e.page.defined = digits(c.repeated), digits(c.defined)
		for _, value := range digits(c.values) {
			e.page.values = append(e.page.values, value, 0, 0, 0)
		}
		chunk := parquet.ColumnMetaData{Type: parquet.Int32, Codec: parquet.Zstd, DataPageOffset: e.at}
		require.NoError(t, e.writePage(leafWriter{physical: parquet.Int32, full: c.full}, &chunk))
		group.Columns = append(group.Columns, parquet.ColumnChunk{MetaData: chunk})
	}
	e.footer = parquet.FileMetaData{Schema: append([]parquet.SchemaElement{groupOf("root", parquet.Required, 1)}, schema...), NumRows: rows}
	e.footer.RowGroups = append(e.footer.RowGroups, group)
	require.NoError(t, e.finish())
	return out.Bytes()
}

func groupOf(name string, repetition parquet.FieldRepetitionType, fields int32, marks ...deprecated.ConvertedType) parquet.SchemaElement {
	e := parquet.SchemaElement{Name: name, RepetitionType: some(repetition), NumChildren: some(fields)}
	for _, mark := range marks {
		e.ConvertedType = some(mark)
	}
	return e
}

func intOf(name string, repetition parquet.FieldRepetitionType) parquet.SchemaElement {
	return parquet.SchemaElement{Name: name, RepetitionType: some(repetition), Type: some(parquet.Int32)}
}

func TestOldListsGainNoLevel(t *testing.T) {
	type schema = []parquet.SchemaElement
	const required, optional, repeated = parquet.Required, parquet.Optional, parquet.Repeated
	list, x := groupOf("v", optional, 1, deprecated.List), intOf("x", required)
	twoLevel := storedInts{level{2, 1}, "0100", "2210", "78"}
	for _, c := range []struct {
		schema     schema
		columns    []storedInts
		kind, rows string
	}{
		{schema{intOf("v", repeated)}, []storedInts{{level{1, 1}, "0100", "1101", "789"}}, "list<int32>", "[7,8] [] [9]"},
		{schema{groupOf("v", repeated, 1), x}, []storedInts{{level{1, 1}, "0100", "1101", "789"}}, "list<struct<x: int32>>", `[{"x":7},{"x":8}] [] [{"x":9}]`},
		{schema{groupOf("v", optional, 1), intOf("x", repeated)}, []storedInts{twoLevel}, "struct<x: list<int32>>", `{"x":[7,8]} {"x":[]} null`},
		{schema{list, intOf("array", repeated)}, []storedInts{twoLevel}, "list<int32>", "[7,8] [] null"},
		{schema{list, groupOf("bag", repeated, 1), x}, []storedInts{twoLevel}, "list<int32>", "[7,8] [] null"},
		{schema{list, groupOf("array", repeated, 1), x}, []storedInts{twoLevel}, "list<struct<x: int32>>", `[{"x":7},{"x":8}] [] null`},
		{schema{list, groupOf("v_tuple", repeated, 1), x}, []storedInts{twoLevel}, "list<struct<x: int32>>", `[{"x":7},{"x":8}] [] null`},
		{
			schema{list, groupOf("element", repeated, 2), x, intOf("y", required)}, []storedInts{twoLevel, twoLevel},
			"list<struct<x: int32, y: int32>>", `[{"x":7,"y":7},{"x":8,"y":8}] [] null`,
		},
		{
			schema{list, groupOf("array", repeated, 1, deprecated.List), intOf("array", repeated)}, []storedInts{{level{3, 2}, "021100", "332310", "789"}},
			"list<list<int32>>", "[[7,8],[],[9]] [] null",
		},
		{
			schema{groupOf("v", optional, 1, deprecated.MapKeyValue), groupOf("map", repeated, 2), x, intOf("y", required)}, []storedInts{twoLevel, twoLevel},
			"map<int32, int32>", `{"7":7,"8":8} {} null`,
		},
	} {
		columns, got, err := readOwn(t, handMade(t, 3, c.schema, c.columns...))
		require.NoError(t, err, c.kind)
		require.Equal(t, "v: "+c.kind, columns)
		require.Equal(t, `{"v":`+strings.ReplaceAll(c.rows, " ", `} {"v":`)+"}", strings.Join(got, " "))
	}
	_, _, err := readOwn(t, handMade(t, 3, schema{list, groupOf("element", repeated, 2), x, intOf("y", required)}, twoLevel, storedInts{level{2, 1}, "0010", "2220", "789"}))
	require.ErrorIs(t, err, errLevels)
}

func TestAnUnknownLogicalTypeIsItsPhysicalOne(t *testing.T) {
	marked := intOf("v", parquet.Required)
	marked.LogicalType.Value = &parquet.BsonType{}
	known, err := thrift.Marshal(compact, &marked)
	require.NoError(t, err)
	// BSON is the union's member 13, which has a header of one byte. No type is member 9.
	unknown := bytes.Replace(known, []byte{0xdc}, []byte{0x9c}, 1)
	file := handMade(t, 1, []parquet.SchemaElement{marked}, storedInts{defined: "0", values: "7"})
	require.NotEqual(t, known, unknown)
	require.True(t, bytes.Contains(file, known))
	_, got, err := readOwn(t, bytes.Replace(file, known, unknown, 1))
	require.NoError(t, err)
	require.Equal(t, []string{`{"v":7}`}, got)
}

func TestFalseSizesGetNoMemory(t *testing.T) {
	withFooter := func(footer []byte) []byte {
		return slices.Concat([]byte(parquetMagic), footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(parquetMagic))
	}
	deep := append(slices.Repeat([]parquet.SchemaElement{groupOf("v", parquet.Optional, 1)}, 1000), intOf("v", parquet.Optional))
	for want, file := range map[string][]byte{
		"it lists 2147483647 parts": withFooter([]byte{0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07}),
		"it nests too deep":         withFooter(bytes.Repeat([]byte{0xfc}, 1000)),
		"nest more than 64 deep":    handMade(t, 0, deep),
	} {
		_, _, err := readOwn(t, file)
		require.ErrorContains(t, err, want)
	}
	require.ErrorContains(t, safely(func() error { _, err := unpack(parquet.Zstd, nil, maxBufferBytes+1); return err }), "the limit is 1 GiB")
	billions := []byte{0xfe, 0xff, 0xff, 0xff, 0x07}
	levels, err := decodeRuns[uint8](append(billions, 1), 1, 3, 2)
	require.NoError(t, err)
	require.Equal(t, []uint8{1, 1, 1}, levels)
	_, _, err = decodeDeltas(slices.Concat([]byte{0x80, 1, 4}, billions, []byte{0}), 3, 8)
	require.ErrorIs(t, err, errValueCount)
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"int96", "float16", "rows-lz4", "rows-small-pages", "rows-split", "rows-delta", "rows-lengths"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// A few bytes can rightly hold billions of rows, so one batch is enough.
		_ = ReadOwn(saved(t, data), func(columnar.Schema) error { return nil }, func(batch *columnar.Batch) error {
			for _, c := range batch.Columns {
				require.Equal(t, batch.Rows, c.Len())
			}
			return os.ErrClosed
		})
	})
}

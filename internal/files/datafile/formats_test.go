package datafile

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/files/tablefile"
)

func TestJSONInAnyShape(t *testing.T) {
	for _, content := range []string{
		"// exported\n```json\n{\"a\":\"é]\\\"\"}\n{\"a\":[1,{}]}\n```\n",
		`[{"a":"é]\""},{"a":[1,{}]}]`,
		"[\r\n  {\r\n    \"a\": \"é]\\\"\"\r\n  },\r\n  {\"a\": [1, {}]},\r\n]\r\n",
		"{\n  \"a\": \"é]\\\"\"\n}\n{\n  \"a\": [1, {}]\n}",
		"{\"a\":\"é]\\\"\"}\r{\"a\":[1,{}]}\r\x1a",
	} {
		for _, name := range []string{"a.json", "a.jsonl"} {
			values, _, err := read(t, name, "", content)
			require.NoError(t, err, content)
			require.Equal(t, []string{`{"a":"é]\""}`, `{"a":[1,{}]}`}, values)
		}
	}
	values, lines, err := read(t, "a.json", "", "[\n{\"a\": oops},\nnull,\n{}]")
	require.NoError(t, err)
	require.Equal(t, []string{`{"a": oops}`, "null", "{}"}, values)
	require.Equal(t, []int{2, 3, 4}, lines)
}

const (
	ownColumns = "At: timestamp, day: date, tags: map<string, timestamp>, in: struct<X: list<date>>, raw: bytes"
	ownRow     = `{"At":"2021-04-03T15:04:05.5Z","day":"2021-04-03","tags":{"k":"1970-01-01T00:00:01Z"},"in":{"X":["1970-01-02",null]},"raw":"aGk="}`
)

// typedFiles returns ownRow as Parquet, as an Arrow file and as an Arrow stream.
func typedFiles(t *testing.T) []string { return typedFilesOf(t, ownColumns, ownRow) }

func typedFilesOf(t *testing.T, columns string, rows ...string) (files []string) {
	schema, err := columnar.ParseSchema(columns)
	require.NoError(t, err)
	batch := columnar.NewBatch(schema)
	for _, row := range rows {
		require.NoError(t, jsoncodec.NewDecoder(schema).Decode([]byte(row), batch))
	}
	for _, name := range []string{"a.parquet", "a.arrow"} {
		path := filepath.Join(t.TempDir(), name)
		w, err := tablefile.Create(path, schema)
		require.NoError(t, err)
		require.NoError(t, w.Write(batch))
		require.NoError(t, w.Close())
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		files = append(files, string(content))
	}
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(batch.Record().Schema()))
	require.NoError(t, w.Write(batch.Record()))
	require.NoError(t, w.Close())
	return append(files, stream.String())
}

func TestTypedFilesAreSpeltForTheDeclaredColumns(t *testing.T) {
	files, spools := typedFiles(t), t.TempDir()
	t.Setenv("TMPDIR", spools)
	for _, file := range files {
		for _, content := range []string{file, gzipped(t, file)} {
			for columns, want := range map[string]string{
				"":                                  ownRow,
				"at: timestamp(ms)":                 `{"at":1617462245500,"day":"2021-04-03",`,
				"at: timestamp(s)":                  `{"at":1617462245.5,`,
				"day: timestamp(s)":                 `"day":1617408000,`,
				"day: date(days)":                   `"day":18720,`,
				"DAY: date(2/1/2006)":               `"DAY":"3/4/2021",`,
				"raw: string":                       `"raw":"hi"`,
				"at: timestamp(2/1/06 15:04:05)":    `"3/4/21 15:04:05.5"`,
				"tags: map<string, timestamp(ms)>":  `"tags":{"k":1000}`,
				"in: struct<x: list<timestamp(s)>>": `"in":{"x":[86400,null]}`,
			} {
				values, _, err := read(t, "a", columns, content)
				require.NoError(t, err, columns)
				require.Len(t, values, 1)
				require.Contains(t, values[0], want)
			}
			sample, err := Infer(t.Context(), write(t, "a", content))
			require.NoError(t, err)
			require.Equal(t, ownColumns, sample.Columns.String())
		}
		_, _, err := read(t, "a", "at: date(2/1/2006)", file)
		require.ErrorContains(t, err, "cannot spell all of 2021-04-03T15:04:05.5Z")
		_, _, err = read(t, "a", "at: date(days)", file)
		require.ErrorContains(t, err, "not the start of a day")
		_, _, err = read(t, "a", "days: date", file)
		require.ErrorContains(t, err, `did you mean "day"?`)
		_, _, err = read(t, "a", "", file[:len(file)-20])
		require.ErrorContains(t, err, "cut short")
	}
	left, err := filepath.Glob(filepath.Join(spools, "varve-*"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestDamagedTypedFilesGiveRowsOrAnError(t *testing.T) {
	for _, file := range typedFiles(t) {
		for at := longestMagic; at < len(file); at += 7 {
			content := []byte(file)
			content[at] ^= 0x7f
			if _, _, err := read(t, "damaged", "", string(content)); err != nil {
				require.ErrorContains(t, err, "damaged:")
			}
		}
	}
}

func TestATimeOutOfRangeSparesItsFile(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "until", Type: arrow.FixedWidthTypes.Timestamp_s}}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"until":253402214400},{"until":1253402214400}]`))
	require.NoError(t, err)
	var stream bytes.Buffer
	require.NoError(t, ipc.NewWriter(&stream, ipc.WithSchema(schema)).Write(record))
	values, _, err := read(t, "a", "until: timestamp", stream.String())
	require.NoError(t, err)
	require.Equal(t, []string{`{"until":"9999-12-31T00:00:00Z"}`, `{"until":"41688-09-25T01:46:40Z"}`}, values)
	sample, err := Infer(t.Context(), write(t, "a", stream.String()))
	require.NoError(t, err)
	require.Equal(t, "until: string", sample.Columns.String())
}

// avroFile has a row with one timestamp, in a unit such as millis.
func avroFile(unit string, count int64) string {
	sized := func(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }
	const sync = "0123456789abcdef"
	return avroMagic + "\x02" + sized("avro.schema") +
		sized(`{"type":"record","name":"r","fields":[{"name":"At","type":{"type":"long","logicalType":"timestamp-`+unit+`"}}]}`) +
		"\x00" + sync + "\x02" + sized(string(binary.AppendVarint(nil, count))) + sync
}

func TestAvroContainers(t *testing.T) {
	file := avroFile("millis", 2000)
	for _, content := range []string{file, gzipped(t, file)} {
		values, _, err := read(t, "a", "at: timestamp(s)", content)
		require.NoError(t, err)
		require.Equal(t, []string{`{"at":2}`}, values)
	}
}

func TestTimesFromYear1To9999InEveryFormat(t *testing.T) {
	for text, c := range map[string]struct {
		unit    string
		count   int64
		seconds string
	}{
		"0001-01-01T00:00:00Z":           {"millis", -62135596800000, "-62135596800"},
		"1500-01-01T00:00:00.25Z":        {"millis", -14831769599750, "-14831769599.75"},
		"9999-12-31T23:59:59.999999Z":    {"micros", 253402300799999999, "253402300799.999999"},
		"2026-12-23T04:26:40.123456789Z": {"nanos", 1798000000123456789, "1798000000.123456789"},
	} {
		row := `{"At":"` + text + `"}`
		typed := append(typedFilesOf(t, "At: timestamp", row), avroFile(c.unit, c.count))
		for _, file := range append([]string{row, "At\n" + text}, typed...) {
			values, _, err := read(t, "a", "At: timestamp", file)
			require.NoError(t, err)
			require.Equal(t, []string{row}, values)
			sample, err := Infer(t.Context(), write(t, "a", file))
			require.NoError(t, err)
			require.Equal(t, "At: timestamp", sample.Columns.String())
		}
		for _, file := range typed {
			for columns, want := range map[string]string{"At: timestamp(s)": `{"At":` + c.seconds + "}", "At: timestamp(2006-01-02T15:04:05Z)": row} {
				values, _, err := read(t, "a", columns, file)
				require.NoError(t, err)
				require.Equal(t, []string{want}, values)
			}
		}
	}
}

func TestAFaultInATypedFileNamesItsRow(t *testing.T) {
	for _, file := range typedFilesOf(t, "v: list<bytes>", `{"v":["aGk=","aGk="]}`, `{}`, `{"v":["/w=="]}`) {
		_, _, err := read(t, "a", "v: list<string>", file)
		require.ErrorContains(t, err, `a: row 3: column "v": "\xff" is not UTF-8`)
	}
}

func TestEncryptedParquetIsToldByItsStart(t *testing.T) {
	for _, name := range []string{"encrypted", "encrypted-columns"} {
		file, err := os.ReadFile("../tablefile/testdata/" + name + ".parquet")
		require.NoError(t, err)
		_, _, err = read(t, "a", "", string(file))
		require.ErrorContains(t, err, "this is an encrypted Parquet file")
	}
}

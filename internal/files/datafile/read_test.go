package datafile

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/varve-stream/varve/columnar"
)

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, name, columns, content string) (values []string, lines []int, err error) {
	schema, err := columnar.ParseSchema(columns)
	require.NoError(t, err)
	err = Read(t.Context(), write(t, name, content), schema, nil, func(line int, value []byte) error {
		values, lines = append(values, string(value)), append(lines, line)
		return nil
	})
	return values, lines, err
}

func gzipped(t *testing.T, content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(content))
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.String()
}

func TestJSONLinesGoAsTheyAre(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 2*sampleBytes) + `"}`
	content := "\ufeffbad \xff\n { \"a\" : 1 } \r\n\n \t\n{\"a\":\n" + long
	for name, stored := range map[string]string{"a.jsonl": content, "a.json": content, "a.NDJSON.gz": gzipped(t, content), "a": content} {
		values, lines, err := read(t, name, "a: int64", stored)
		require.NoError(t, err, name)
		require.Equal(t, []string{"bad \xff", ` { "a" : 1 } `, `{"a":`, long}, values, name)
		require.Equal(t, []int{1, 2, 5, 6}, lines, name)
	}
}

func TestEmptyFilesHaveNoRows(t *testing.T) {
	for _, name := range []string{"a.csv", "a.jsonl", "a"} {
		for _, content := range []string{"", "\ufeff", "\xff\xfe", " \r\n\n", gzipped(t, "")} {
			values, _, err := read(t, name, "a: int64", content)
			require.NoError(t, err, "%s %q", name, content)
			require.Empty(t, values)
		}
	}
}

func TestUnreadableFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.xlsx", "PK\x03\x04....", "Excel workbook"},
		{"a.csv", "PAR1\x15\x04...", "damaged"},
		{"a.json", "[\n  {\"a\": 1},\n", "a.json:3: the JSON ends before"},
		{"a", "{\n  \"a\": 1\n} x", "where a record should start"},
		{"a.json", "[{\"a\":" + strings.Repeat("[", MaxRowBytes), "the record is over 16 MiB"},
		{"a.json", `{"items": [ {"a": 1}]}`, `jq -c '.["items"][]'`},
		{"a.jsonl", `{"A": 1}`, `a.jsonl:1: the record has "A", but the column is "a"`},
		{"a.csv", "a,caf\xe9\n1,x\n", "a.csv:1: not UTF-8, perhaps Windows-1252"},
		{"a.csv", "a\x00\n\x001\x00\n\x00", "a.csv:1: zero bytes, perhaps UTF-16"},
		{"a.csv", "a\n1\n2\x00\n\x00", "a.csv:3: zero bytes, perhaps UTF-16"},
		{"a.csv", "\xff\xfea\x00\n\x001\x002", "a.csv:2: not UTF-8"},
		{"a", "\x00a\x00\n\x001\x00\n", "a:1: zero bytes, perhaps UTF-16"},
		{"a.jsonl", "{\x00}\x00\n\x00", "a.jsonl:1: zero bytes, perhaps UTF-16"},
		{"a.json", "\x00[\x00]", "a.json:1: zero bytes, perhaps UTF-16"},
		{"a.parquet", "a\n1\n", "does not begin as"},
		{"a.gz", "\x1f\x8b", "cut short"},
		{"a.jsonl", "{}\n" + strings.Repeat("x", MaxRowBytes+1), "a.jsonl:2: the line is over 16 MiB"},
		{"a.csv", "a\n1\n\"" + strings.Repeat("1234567\n", MaxRowBytes/7), "a.csv:3: no row ends in the next 16 MiB"},
	} {
		_, _, err := read(t, c.name, "a: int64", c.content)
		require.ErrorContains(t, err, c.want)
	}
	require.ErrorContains(t, Read(t.Context(), t.TempDir(), nil, nil, nil), "is a folder")
	require.ErrorIs(t, Read(t.Context(), filepath.Join(t.TempDir(), "missing"), nil, nil, nil), os.ErrNotExist)
}

func TestAnAccentPastTheSample(t *testing.T) {
	start := "a\n" + strings.Repeat(strings.Repeat("x", 1023)+"\n", 1100)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(start + "é\n")
	require.NoError(t, err)
	for _, content := range []string{start + "é\n", wide} {
		values, _, err := read(t, "a.csv", "a: string", content)
		require.NoError(t, err)
		require.Equal(t, `{"a":"é"}`, values[1100])
	}
	_, _, err = read(t, "a.csv", "a: string", start+"\xe9\n")
	require.ErrorContains(t, err, "a.csv:1102: not UTF-8, perhaps Windows-1252")
}

func TestTheFormatIsToldPastALongFirstRecord(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 100_000) + `"`
	for _, content := range []string{long + "}\r{}\r", long + "\n}\n{}"} {
		values, _, err := read(t, "a.json", "a: string", content)
		require.NoError(t, err)
		require.Equal(t, []string{long + "}", "{}"}, values)
	}
}

func TestCutGzipGivesNoHalfRow(t *testing.T) {
	for name, row := range map[string]string{"a.jsonl.gz": "{\"a\":%d}\n", "a.csv.gz": "%d\n"} {
		content := []byte("a\n")
		for i := range 200_000 {
			content = fmt.Appendf(content, row, 1_000_000+i)
		}
		packed := gzipped(t, string(content))
		values, _, err := read(t, name, "a: int64", packed[:len(packed)*9/10])
		require.ErrorContains(t, err, "cut short")
		require.Regexp(t, `^\{"a":\d{7}\}$`, values[len(values)-1])
	}
}

func TestProgressCountsStoredBytes(t *testing.T) {
	packed := gzipped(t, strings.Repeat("{}\n", 1000))
	var last [2]int64
	require.NoError(t, Read(t.Context(), write(t, "a.gz", packed), nil,
		func(read, total int64) { last = [2]int64{read, total} }, func(int, []byte) error { return nil }))
	require.Equal(t, [2]int64{int64(len(packed)), int64(len(packed))}, last)
}

func TestTheCallersErrorComesBackAsItIs(t *testing.T) {
	enough := errors.New("enough")
	for _, content := range []string{"{}\n", "a\n1\n"} {
		require.Same(t, enough, Read(t.Context(), write(t, "a", content), nil, nil, func(int, []byte) error { return enough }))
	}
}

func TestStandardInputStreamsAndCanBeCancelled(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	original := os.Stdin
	os.Stdin = reader
	t.Cleanup(func() { os.Stdin = original })
	defer reader.Close()
	defer writer.Close()
	_, err = writer.WriteString("{\"a\":1}\n")
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got string
	require.ErrorIs(t, Read(ctx, "-", nil, nil, func(_ int, value []byte) error {
		got = string(value)
		go cancel()
		return nil
	}), context.Canceled)
	require.Equal(t, `{"a":1}`, got)
}

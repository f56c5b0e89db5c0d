package tablefile

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestWriteRefusesWhatWouldChange(t *testing.T) {
	schema := schemaOf(t, "s: list<string>")
	batch := batchOf(t, schema, `{"s":["a"]}`, `{"s":["b"]}`)
	batch.Columns[0].Children[0].Data[1] = 0xff
	for _, format := range Formats {
		path := filepath.Join(t.TempDir(), "t."+format)
		w, err := Create(path, schema)
		require.NoError(t, err)
		_, err = Create(path, schema)
		require.ErrorIs(t, err, os.ErrExist)
		require.ErrorContains(t, w.Write(batch), `row 2: column "s": "\xff" is not UTF-8`)
		require.Error(t, w.Close())
		require.NoFileExists(t, path)
	}
	_, err := Create(filepath.Join(t.TempDir(), "t.xlsx"), schema)
	require.ErrorContains(t, err, ".parquet, .arrow, .csv, .jsonl")
}

func TestColumnsAreFoundByName(t *testing.T) {
	schema, wanted := schemaOf(t, "extra: string, B: int64, a: string"), schemaOf(t, "a: string, c: date, b: int32")
	for _, format := range Formats {
		path := written(t, format, schema, batchOf(t, schema, `{"extra":"x","B":2,"a":"y"}`))
		got, err := readAll(t, path, wanted, "c")
		require.NoError(t, err)
		require.Equal(t, []string{`{"a":"y","c":null,"b":2}`}, got)
		_, err = readAll(t, path, wanted)
		require.ErrorContains(t, err, `no column "c"`)

		stop := errors.New("stop")
		require.Same(t, stop, Read(t.Context(), path, schema, nil, func(*columnar.Batch) error { return stop }))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, Read(ctx, path, schema, nil, nil), context.Canceled)
	}
}

func TestTypesConvertOnlyWhereNoValueChanges(t *testing.T) {
	for _, c := range []struct{ from, value, to, want string }{
		{"float64", "17850", "int32", "17850"},
		{"float64", "1.5", "int64", ""},
		{"float64", "9007199254740992", "int64", ""},
		{"int64", "2147483648", "int32", ""},
		{"int64", "-1", "uint64", ""},
		{"int64", "9007199254740993", "float64", ""},
		{"int64", "7", "string", ""},
		{"int64", "7", "timestamp", ""},
		{"decimal(20,3)", "1.5", "decimal(4,1)", "1.5"},
		{"decimal(20,3)", "1.55", "decimal(4,1)", ""},
		{"decimal(20,3)", "0.1", "float64", "0.1"},
		{"timestamp", `"2024-01-02T00:00:00Z"`, "date", `"2024-01-02"`},
		{"timestamp", `"2024-01-02T00:00:01Z"`, "date", ""},
		{"date", `"9999-01-02"`, "timestamp", `"9999-01-02T00:00:00Z"`},
		{"struct<a: int32>", `{"a":1}`, "struct<b: int32>", ""},
	} {
		for _, format := range []string{"parquet", "arrow"} {
			schema := schemaOf(t, "v: "+c.from)
			path := written(t, format, schema, batchOf(t, schema, `{}`, `{"v":`+c.value+`}`))
			got, err := readAll(t, path, schemaOf(t, "v: "+c.to))
			if c.want == "" {
				require.ErrorContains(t, err, path+`: row 2: column "v"`, c)
				continue
			}
			require.NoError(t, err, c)
			require.Equal(t, []string{`{"v":null}`, `{"v":` + c.want + `}`}, got)
		}
	}
}

func TestCSVKeepsFormulasAsText(t *testing.T) {
	schema := schemaOf(t, "s: string, b: bytes, n: int64")
	schema[0].Name = "=s"
	text, err := os.ReadFile(written(t, "csv", schema, batchOf(t, schema, `{"=s":"-1+2","b":"+A==","n":-1}`, `{"=s":"'@a"}`, `{"=s":""}`)))
	require.NoError(t, err)
	require.Equal(t, "'=s,b,n\n'-1+2,'+A==,-1\n''@a,,\n\"\",,\n", string(text))
}

func TestUntidyText(t *testing.T) {
	schema := schemaOf(t, "name: string, n: int64")
	read := func(format, text string) ([]string, error) {
		path := filepath.Join(t.TempDir(), "t."+format)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return readAll(t, path, schema)
	}
	for text, format := range map[string]string{
		"\ufeffname,n\r\na,17850.0\r\n\r\n": "csv", "\n N , Name\n 17850, \"a\"": "csv", "name;n\ra;17850\r": "csv",
		"\xff\xfe" + strings.Join(strings.Split("name,n\na,17850\n", ""), "\x00") + "\x00": "csv",
		",name,n\n0,a,17850\n": "CSV", "\ufeff{ \"N\": 17850.0, \"name\": \"a\" }\r\n\n": "jsonl",
	} {
		got, err := read(format, text)
		require.NoError(t, err, text)
		require.Equal(t, []string{`{"name":"a","n":17850}`}, got, text)
	}
	for _, c := range [][3]string{
		{"csv", "", "the file is empty"},
		{"csv", "name,n,n\n", `more than one column is named "n"`},
		{"csv", "name,n\n\"a\nb\",1\nb,x\n", `row 2 (line 4): column "n"`},
		{"csv", "name,n\na,1.23457E+11\n", "may have lost digits"},
		{"csv", "name;n\na;1.000\n", "may separate thousands"},
		{"csv", "name,n\na\n", "it has 1 cells"},
		{"csv", "name,n\n\"a,1\n", "never closed"},
		{"csv", "name,n\n\xe9,1\n", `(line 2): column "name": cannot read "\xe9" as string: not UTF-8, perhaps Windows-1252`},
		{"csv", "name,n,caf\xe9\n", "the header: not UTF-8"},
		{"csv", "n\x00\n\x00", "the header: zero bytes, perhaps UTF-16"},
		{"jsonl", "{\x00}\x00", "(line 1): zero bytes, perhaps UTF-16"},
		{"jsonl", `{"name":"a","n":1`, "row 1 (line 1): not one whole JSON value"},
		{"jsonl", `{"name":7,"n":1}`, "not a JSON string"},
	} {
		_, err := read(c[0], c[1])
		require.ErrorContains(t, err, c[2])
	}
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	schema := schemaOf(t, "n: int64, s: struct<a: string, l: list<decimal(20,2)>>")
	batch := randomBatch(rand.New(rand.NewPCG(2, 2)), schema, 20)
	for _, format := range []string{"parquet", "arrow"} {
		path := written(t, format, schema, batch)
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		unnoticed := 0
		for at := range whole {
			require.NoError(t, os.WriteFile(path, whole[:at], 0o600))
			_, err := readAll(t, path, schema)
			require.Error(t, err, "%s cut at %d", format, at)
			for _, bits := range []byte{0x02, 0xff} {
				changed := slices.Clone(whole)
				changed[at] ^= bits
				require.NoError(t, os.WriteFile(path, changed, 0o600))
				if got, err := readAll(t, path, schema); err == nil && !slices.Equal(got, spelt(batch)) {
					unnoticed++
				}
			}
		}
		t.Logf("%s: %d of %d changes altered rows unnoticed", format, unnoticed, 2*len(whole))
	}
}

package tablefile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

const wideColumns = "at: timestamp(us), until: timestamp, in: map<string, struct<fine: timestamp, far: list<timestamp>>>"

// wideRows meet a far time only after others, and in one column after another.
var wideRows = []string{
	`{"at":"2026-12-30T01:02:03.123456789Z","until":"2026-12-30T01:02:03.123456Z","in":{"a":{"fine":"1969-12-31T23:59:59.999999999Z","far":["1969-12-31T23:59:59.999999Z"]}}}`,
	`{"at":null,"until":"9999-12-31T23:59:59.999999Z","in":null}`,
	`{"at":null,"until":"0001-01-01T00:00:00Z","in":{"b":{"fine":null,"far":[null,"9999-12-31T00:00:00Z"]}}}`,
	`{"at":null,"until":"1970-01-01T00:00:01Z","in":{}}`,
}

func wideFile(t *testing.T, format string) (path string, schema columnar.Schema) {
	schema = schemaOf(t, wideColumns)
	var batches []*columnar.Batch
	for _, row := range wideRows {
		batches = append(batches, batchOf(t, inNanos(schema), row))
	}
	return written(t, format, schema, batches...), schema
}

func TestTimesFromYear1To9999ReadBackExactly(t *testing.T) {
	for _, format := range Formats {
		path, schema := wideFile(t, format)
		got, err := readAll(t, path, schema)
		require.NoError(t, err, format)
		require.Equal(t, wideRows, got, format)
		files, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		require.Len(t, files, 1)
	}
}

func TestAColumnOfFarTimesAndNanosecondsNeedsText(t *testing.T) {
	const far, fine = `{"t":"9999-12-31T00:00:00Z"}`, `{"t":"2026-12-30T01:02:03.123456789Z"}`
	schema := schemaOf(t, "t: timestamp")
	for _, rows := range [][]string{{far, fine}, {fine, far}, {far, `{"t":"9999-12-31T23:59:59.9999999Z"}`}} {
		first, second := batchOf(t, schema, rows[0]), batchOf(t, schema, rows[1])
		for _, format := range []string{"csv", "jsonl"} {
			got, err := readAll(t, written(t, format, schema, first, second), schema)
			require.NoError(t, err)
			require.Equal(t, rows, got)
		}
		for _, format := range []string{"parquet", "arrow"} {
			dir := t.TempDir()
			w, err := Create(filepath.Join(dir, "t."+format), schema)
			require.NoError(t, err)
			require.NoError(t, w.Write(first))
			require.ErrorContains(t, w.Write(second), "use the format csv or jsonl")
			require.Error(t, w.Close())
			files, err := os.ReadDir(dir)
			require.NoError(t, err)
			require.Empty(t, files)
		}
	}
}

//go:build peers && shared

package main

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/internal/testrig/pytest"
)

const compareTotals = `
import datetime, decimal, gzip, json, sys
import duckdb, pyarrow.parquet

exported, expected = sys.argv[1:]
want = {}
for line in gzip.open(expected, "rt"):
    row = json.loads(line, parse_float=decimal.Decimal)
    latest = datetime.datetime.fromisoformat(row["latest"].replace("Z", "+00:00"))
    want[row["CustomerID"]] = (row["lines"], row["total"], int(latest.timestamp()))

table = pyarrow.parquet.read_table(exported)
seconds = table["latest"].cast(pyarrow.timestamp("s", "UTC")).cast("int64")
by_pyarrow = list(zip(*(column.to_pylist() for column in (table["CustomerID"], table["lines"], table["total"], seconds))))
by_duckdb = duckdb.execute("select CustomerID, lines, total, epoch(latest)::bigint from read_parquet(?)", [exported]).fetchall()
for rows in by_pyarrow, by_duckdb:
    assert len(rows) == len(want) and {row[0]: row[1:] for row in rows} == want
print(len(want))
`

func TestPyarrowAndDuckDBFindTheRetailTotalsInAnExport(t *testing.T) {
	t.Parallel()
	shared, cluster := os.Getenv("VARVE_SHARED"), kafkatest.New(t)
	folder := filepath.Join(shared, "acceptance", "retail-totals-year")
	text, err := os.ReadFile(filepath.Join(folder, "pipeline.yaml"))
	require.NoError(t, err)
	newRetailJob := func(name string) *job {
		own := strings.NewReplacer("name: retail", "name: "+cluster.Name(name), "topic: sales", "topic: "+cluster.Name("sales"), "topic: spend", "topic: "+cluster.Name("spend"))
		return &job{t: t, cluster: cluster, state: t.TempDir(), pipeline: writeFile(t, "pipeline.yaml", own.Replace(string(text)))}
	}
	packed, err := os.Open(filepath.Join(shared, "data", "online-retail.csv.gz"))
	require.NoError(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	require.NoError(t, err)
	sales, err := io.ReadAll(unpacked)
	require.NoError(t, err)

	j, dir := newRetailJob("retail"), t.TempDir()
	start(t, "load", j.pipeline, "sales", writeFile(t, "sales.csv", string(sales)), "--partitions", "12", "--brokers", j.brokers()).succeeds()
	j.start("run", "--stop-at-end").succeeds()
	j.start("state export", dir).succeeds()
	require.Equal(t, "4372\n", pytest.Run(t, compareTotals, filepath.Join(dir, "spend.parquet"), filepath.Join(folder, "expected-spend.jsonl.gz")))

	imported := newRetailJob("imported")
	imported.start("state import", dir).succeeds()
	imported.start("run", "--stop-at-end").succeeds()
	dump := func(j *job) []string { return slices.Sorted(strings.Lines(j.start("state dump", "spend").succeeds())) }
	require.Equal(t, dump(j), dump(imported))
}

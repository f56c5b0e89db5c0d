package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func copying(t *testing.T, onError, source string) (pipeline string) {
	return writeFile(t, "pipeline.yaml", fmt.Sprintf(`name: copy
on_error: %s
nodes:
  in: {source: {topic: in, %s}}
  out: {from: in, sink: {topic: out}}`, onError, source))
}

func TestTryNamesABadRowByItsFileAndLine(t *testing.T) {
	t.Parallel()
	const columns = "columns: {id: string, n: int64}, partitioned_by: [id]"
	file := writeFile(t, "rows.csv", "id,n\na,1\n\"b\nb\",2\n\nc,3\na,many\nd,4\n")
	start(t, "try", copying(t, "fail", columns), "--input", file).fails(1, "the record at "+file+", line 7")

	skipped := start(t, "try", copying(t, "skip", columns), "--input", file)
	skipped.succeeds()
	require.Contains(t, skipped.stderr.String(), file+", line 7")

	letters := parseLines[struct{ From string }](t, start(t, "try", copying(t, "dead_letter", columns), "--input", file).succeeds())
	require.Len(t, letters, 5)
	require.Equal(t, file+", line 7", letters[0].From)

	const parquet = "../../internal/files/tablefile/testdata/float16.parquet"
	start(t, "try", copying(t, "fail", "columns: {v: decimal(9,2)}"), "--input", parquet, "--partitions", "1").fails(1, "float16.parquet, row 3")
	start(t, "try", copying(t, "fail", "format: avro, columns: {v: decimal(9,2)}"), "--input", parquet).fails(1, "float16.parquet, row 3", "cannot be written as avro")
}

func TestAnEmptyInputSaysSo(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"", "n\n"} {
		p := start(t, "try", copying(t, "fail", "columns: {n: int64}"), "--input", writeFile(t, "rows.csv", content))
		require.Empty(t, p.succeeds())
		require.Regexp(t, "the input is empty.*rows.csv", p.stderr.String())
	}
}

func TestTheRowsOfAnArrayGoToTheirOwnKeysPartitions(t *testing.T) {
	t.Parallel()
	pipeline := writeFile(t, "pipeline.yaml", `name: counts
nodes:
  in: {source: {topic: in, columns: {id: string}, partitioned_by: [id]}}
  counts: {from: in, aggregate: {by: [id], values: {n: count()}}}
  out: {from: counts, sink: {topic: out}}`)
	file := writeFile(t, "rows.jsonl", `{"id":"a"}
{"schema":{"type":"struct","fields":[{"field":"id","type":"string"}]},"payload":{"id":"b"}}
[{"id":"a"},{"id":"b"},{"id":"c"}]
[]
{"id":"c"}`)
	counts := map[any]any{}
	for _, record := range parseLines[triedRecord](t, start(t, "try", pipeline, "--input", file, "--partitions", "16").succeeds()) {
		counts[record.Key] = record.Value.(map[string]any)["n"]
	}
	require.Equal(t, map[any]any{"a": 2.0, "b": 2.0, "c": 2.0}, counts)
}

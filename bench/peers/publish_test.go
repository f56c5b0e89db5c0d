package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePublishedFiguresAreThoseOfTheSavedRuns(t *testing.T) {
	r, err := readResults("../../docs")
	require.NoError(t, err)
	files, err := r.published("../..")
	require.NoError(t, err)
	for path, want := range files {
		got, err := os.ReadFile(filepath.Join("../..", path))
		require.NoError(t, err)
		require.Equal(t, want, string(got), "run: go run ./bench/peers -out docs -publish")
	}
}

func TestPublishingChangesOnlyWhatIsBetweenTheMarkers(t *testing.T) {
	root, page := t.TempDir(), "above\n<!-- make bench-peers writes from here -->\nstale\n<!-- to here -->\nbelow\n"
	require.NoError(t, writeFiles(root, map[string]string{"README.md": page, "docs/performance.md": "no markers"}))
	require.ErrorContains(t, publish("../../docs", root), "docs/performance.md needs the lines")
	require.NoFileExists(t, filepath.Join(root, "docs/peers.json"))

	require.NoError(t, writeFiles(root, map[string]string{"docs/performance.md": page}))
	require.NoError(t, publish("../../docs", root))
	got, err := os.ReadFile(filepath.Join(root, "docs/performance.md"))
	require.NoError(t, err)
	require.Regexp(t, `(?s)^above\n.*\| totals-10k \|.*\nbelow\n$`, string(got))
	require.NotRegexp(t, "(?i)stale|target|missed", string(got))

	_, err = (&results{Scale: 0.1}).published(root)
	require.ErrorContains(t, err, "full size")
	_, err = (&results{Scale: 1}).published(root)
	require.ErrorContains(t, err, "lack an engine")
}

func TestARowsFiguresAreOfOneSetup(t *testing.T) {
	r := results{Workloads: []workloadResult{{Name: "q18", Setups: []setupResult{
		{Engine: varve, State: heap, CPUNanos: samples{100}, PerSecond: samples{5000}, PeakMiB: samples{900}},
		{Engine: flink, State: heap, CPUNanos: samples{400}, PerSecond: samples{1000}, PeakMiB: samples{1800}},
		{Engine: flink, State: heapUncached, CPUNanos: samples{500}, PerSecond: samples{2000}, PeakMiB: samples{50}},
		{Engine: flink, State: rocksDB, SetAside: samples{300}},
	}}}}
	require.Contains(t, strings.ReplaceAll(r.tables(), " (1 run)", ""), "| q18 | 5 |  | 1 | 900 |  | 1,800 | 2.00x |")
}

func TestTheHeadlineIsOfTheFirstRowsAndTheWorstOfAll(t *testing.T) {
	var r results
	put := func(name string, cpu map[string]float64) {
		w := workloadResult{Name: name}
		for engine, nanos := range cpu {
			w.Setups = append(w.Setups, setupResult{Engine: engine, CPUNanos: samples{nanos}})
		}
		r.put(w)
	}
	put("q9-sql", map[string]float64{varve: 10, flink: 15})
	put("q18-lean", map[string]float64{varve: 10, flink: 1})
	put("totals-10k-defaults", map[string]float64{varve: 9, bare: 10})
	for i, w := range firstRows {
		require.NotContains(t, r.targets(), "geometric mean")
		put(w.name, map[string]float64{varve: 1, streams: []float64{3, 27}[i%2], flink: 5})
	}
	for _, row := range []string{
		"Kafka Streams to Varve, as the geometric mean of the first 16 rows | 9 | at least 8 | met",
		"Flink to Varve, as the geometric mean of the first 16 rows | 5 | at least 8 | MISSED",
		"the worst of 17 rows, q9-sql | 1.50 | at least 4 | MISSED",
		"at default settings | 0.90 | at most 1 | met",
	} {
		require.Contains(t, r.targets(), row)
	}
}

func TestTheTablesSayWhichRowsAreOfAnotherMachine(t *testing.T) {
	r := results{Machines: map[string]string{"totals-10k": "Big", "q0": "Big", "q1": "Small", recovery: "Small"}}
	require.Contains(t, r.tables(), "Big.\nFor all engines in q1, recovery: Small.\n")
}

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
	root, page := t.TempDir(), "above\n"+beginMarker+"stale\n"+endMarker+"below\n"
	require.NoError(t, writeFiles(root, map[string]string{"README.md": page, "docs/performance.md": "no markers"}))
	require.ErrorContains(t, publish("../../docs", root), "docs/performance.md needs the lines")
	require.NoFileExists(t, filepath.Join(root, "docs/peers.json"))

	require.NoError(t, writeFiles(root, map[string]string{"docs/performance.md": page}))
	require.NoError(t, publish("../../docs", root))
	got, err := os.ReadFile(filepath.Join(root, "docs/performance.md"))
	require.NoError(t, err)
	require.Regexp(t, `(?s)^above\n.*\| totals-10k \|.*\nbelow\n$`, string(got))
	require.NotContains(t, string(got), "stale")

	_, err = (&results{Scale: 0.1}).published(root)
	require.ErrorContains(t, err, "full size")
	_, err = (&results{Scale: 1}).published(root)
	require.ErrorContains(t, err, "lack an engine")
}

func TestARowsFiguresAreOfOneSetup(t *testing.T) {
	r := results{Workloads: []workloadResult{{Name: "q18", Setups: []setupResult{
		{Engine: varve, State: heap, CPUNanos: samples{100}, PerSecond: samples{5000}, PeakMiB: samples{900}},
		{Engine: varve, State: capped, CPUNanos: samples{300}, PerSecond: samples{7000}, PeakMiB: samples{200}},
		{Engine: flink, State: heap, CPUNanos: samples{400}, PerSecond: samples{1000}, PeakMiB: samples{1800}},
		{Engine: flink, State: rocksDB, PeakMiB: samples{50}}, // stopped before its end
	}}}}
	tables := strings.ReplaceAll(r.tables(), " (1 run)", "")
	require.Contains(t, tables, "| q18 | 5 |  | 1 | 900 |  | 1,800 | **2.00x, missed** |")
	require.Contains(t, tables, "| q18 | 200 C | 300 |  |  | 50 R | stopped |")
}

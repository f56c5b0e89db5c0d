package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePublishedFiguresAreTheSavedOnes(t *testing.T) {
	all, err := readSaved("..")
	require.NoError(t, err)
	want, err := pageWith("..", all)
	require.NoError(t, err)
	got, err := os.ReadFile(filepath.Join("..", pageFile))
	require.NoError(t, err)
	require.Equal(t, want, string(got), "run: go run ./bench -only none -publish")
}

func TestPublishingReplacesOnlyWhatWasMeasured(t *testing.T) {
	t.Chdir(t.TempDir())
	const above, below = "above\n<!-- make bench writes from here -->\n", "<!-- to here -->\nbelow\n"
	require.NoError(t, os.Mkdir("docs", 0o755))
	require.NoError(t, os.WriteFile(savedFile, []byte("[]"), 0o644))
	require.NoError(t, os.WriteFile(pageFile, []byte(above+below), 0o644))
	require.NoError(t, publish(".", measured{"idle", "old", []figure{{"idle-cpu", 1234.5, "µs"}}}, measured{"timers", "old", []figure{{"timers-stale", 9, "ms"}}}))

	r := report{Machine: "new"}
	r.addVerdict("timers", target{Unit: "times", Limit: 1}, 1.2345)
	require.NoError(t, publish(".", r.measured("timers")))
	page, err := os.ReadFile(pageFile)
	require.NoError(t, err)
	require.Equal(t, above+"\n| Name | On new |\n|---|---|\n| `timers` | 1.23 times |\n\n| Name | On old |\n|---|---|\n| `idle-cpu` | 1234 µs |\n\n"+below, string(page))

	require.ErrorContains(t, run(t.Context(), []string{"-publish", "-records", "1000"}, io.Discard, io.Discard), "full size")
}

package statefiles_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statefiles"
)

func (w *world) export(from *runner.Snapshot, format string) (dir string) {
	dir = filepath.Join(w.TempDir(), "export")
	_, err := statefiles.Export(w.ctx(), from, dir, format)
	require.NoError(w, err)
	return dir
}

var serial = regexp.MustCompile(`"__row":\d+,`)

// unnumbered leaves out the numbers of waiting rows, which depend on how input was batched.
func unnumbered(rows map[string][]string) map[string][]string {
	for _, lines := range rows {
		for i := range lines {
			lines[i] = serial.ReplaceAllString(lines[i], "")
		}
		slices.Sort(lines)
	}
	return rows
}

func (w *world) published(job, node string) (values []string) {
	for _, r := range w.kafka.ReadCommitted(w.kafka.Name(job + "-" + node)) {
		values = append(values, string(r.Value))
	}
	return values
}

func TestAnImportedJobHasTheExportedStateAndGoesOnAsTheOldOneDoes(t *testing.T) {
	w := newWorld(t)
	old := w.job("old", zoo)
	w.send(200)
	old.catchUp()
	w.send(130) // the epoch's number is beyond the new job's first
	exported := old.catchUp()
	want := old.rows(exported)
	for node, rows := range want {
		require.NotEmpty(t, rows, node)
	}
	var imported *job
	for _, format := range tablefile.Formats {
		imported = w.job(format, zoo)
		done, err := statefiles.Import(w.ctx(), imported.GroupRunner, w.export(exported, format), statefiles.ImportOptions{})
		require.NoError(t, err, format)
		require.Equal(t, done.Epoch, imported.latest().Epoch())
		require.Equal(t, want, imported.rows(imported.latest()), format)
	}

	final := []string{"tumbling", "hopping", "sessions", "first", "top", "pairs", "typed"}
	before := map[string][]string{}
	for _, node := range final {
		before[node] = w.published("old", node)
	}
	w.send(200)
	require.Equal(t, unnumbered(old.rows(old.catchUp())), unnumbered(imported.rows(imported.catchUp())))
	for _, node := range final {
		after := w.published("jsonl", node)
		require.NotEmpty(t, after, node)
		require.ElementsMatch(t, w.published("old", node), slices.Concat(before[node], after), node)
	}
}

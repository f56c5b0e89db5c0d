package statefiles_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statefiles"
	"github.com/varve-stream/varve/topology"
)

// joinedTables has a join whose rows are told apart by hidden columns, and a sink with state.
func joinedTables(shown string) func(topology.Stream) map[string]topology.Stream {
	return func(in topology.Stream) map[string]topology.Stream {
		byID := in.Aggregate("ids", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}})
		sums := in.Aggregate("sums", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("total", "sum(amount)")}})
		pairs := byID.Derive("shown", topology.As("shown", shown)).Join("pairs", sums, topology.Join{By: []string{"id"}, Type: topology.Left, Tables: true})
		return map[string]topology.Stream{"pairs": pairs}
	}
}

func (j *job) rowsOf(s *runner.Snapshot, node string) (lines []string) {
	require.NoError(j.w, s.Read(j.w.ctx(), node, collect(&lines)))
	slices.Sort(lines)
	return lines
}

func TestTablesOfAnOlderVersionAreRefilledAfterAnImportAndInAReplay(t *testing.T) {
	w := newWorld(t)
	name, dir := w.kafka.Name("old"), t.TempDir()
	at := w.send(40)
	w.jobNamed(name, w.in, dir, joinedTables("n")).catchUp()
	sound := w.job("sound", joinedTables("n * 2"))
	want := sound.rowsOf(sound.catchUp(), "pairs")
	require.NotContains(t, want[0], "__")

	edited := w.jobNamed(name, w.in, dir, joinedTables("n * 2"))
	replayed, err := edited.SnapshotAt(w.ctx(), at)
	require.NoError(t, err)
	defer replayed.Close()
	require.Equal(t, want, edited.rowsOf(replayed, "pairs"))
	changed := 0
	require.NoError(t, edited.latest().Diff(w.ctx(), replayed, "pairs", func(before, after *columnar.Batch) error {
		require.Equal(t, []string{"id", "n", "shown", "total"}, after.Schema.Names())
		require.NotNil(t, before)
		changed++
		return nil
	}))
	require.Len(t, want, changed)

	folder := w.export(edited.latest(), "csv")
	require.FileExists(t, filepath.Join(folder, "stored", "pairs-out.rows.sent.csv"))
	imported := w.job("new", joinedTables("n * 2"))
	_, err = statefiles.Import(w.ctx(), imported.GroupRunner, folder, statefiles.ImportOptions{})
	require.NoError(t, err)
	require.Equal(t, want, imported.rowsOf(imported.catchUp(), "pairs-out"))

	require.NoError(t, os.WriteFile(filepath.Join(folder, "ids.csv"), []byte("id,n,__partition\n"), 0o600))
	_, err = statefiles.Import(w.ctx(), w.job("other", joinedTables("n * 2")).GroupRunner, folder, statefiles.ImportOptions{})
	require.ErrorContains(t, err, "would no longer agree")
}

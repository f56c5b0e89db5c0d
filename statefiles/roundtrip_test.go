package statefiles_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statefiles"
	"github.com/varve-stream/varve/topology"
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

func TestFarTimesAndNanosecondsSurviveAnExport(t *testing.T) {
	w := newWorld(t)
	nodes := func(in topology.Stream) map[string]topology.Stream {
		return map[string]topology.Stream{"ends": in.Derive("timed", topology.As("until", "timestamp(shop)")).Aggregate("ends", topology.Aggregate{
			By: []string{"until"}, Values: []topology.Column{topology.As("seen", "max(at)"), topology.As("end", "min(until)")},
		})}
	}
	send := func(until string) {
		w.kafka.Produce(&kgo.Record{Topic: w.in, Key: []byte("1"), Value: fmt.Appendf(nil, `{"id":1,"shop":%q,"at":"2024-05-01T00:00:00.123456789Z"}`, until)})
	}
	old := w.job("old", nodes)
	var want []string
	for _, until := range []string{"0001-01-01T00:00:00Z", "2024-05-01T00:00:00.000001Z", "9999-12-31T00:00:00Z", "9999-12-31T23:59:59.999999Z"} {
		send(until)
		want = append(want, fmt.Sprintf(`{"until":%q,"seen":"2024-05-01T00:00:00.123456789Z","end":%[1]q}`, until))
	}
	exported := old.catchUp()
	for _, format := range tablefile.Formats {
		imported := w.job(format, nodes)
		_, err := statefiles.Import(w.ctx(), imported.GroupRunner, w.export(exported, format), statefiles.ImportOptions{})
		require.NoError(t, err, format)
		require.Equal(t, want, imported.rows(imported.latest())["ends"], format)
	}

	send("2024-05-01T00:00:00.000000001Z")
	exported, dir := old.catchUp(), t.TempDir()
	_, err := statefiles.Export(w.ctx(), exported, dir, "parquet")
	require.ErrorContains(t, err, "use the format csv or jsonl")
	_, err = statefiles.Export(w.ctx(), exported, dir, "csv")
	require.NoError(t, err)
}

func TestStateThatWasDroppedIsNotExportedAsEmpty(t *testing.T) {
	w := newWorld(t)
	counting := func(names ...string) func(topology.Stream) map[string]topology.Stream {
		return func(in topology.Stream) map[string]topology.Stream {
			nodes := map[string]topology.Stream{}
			for _, name := range names {
				nodes[name] = in.Aggregate(name, topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}})
			}
			return nodes
		}
	}
	name, store := w.kafka.Name("job"), t.TempDir()
	old := w.jobNamed(name, w.in, store, counting("kept", "gone"))
	w.send(30)
	old.catchUp()
	w.send(30)
	w.jobNamed(name, w.in, store, counting("kept"), "gone").catchUp()
	_, err := statefiles.Export(w.ctx(), old.latest(), t.TempDir(), "csv")
	require.ErrorContains(t, err, `dropped the state of node "gone"`)
}

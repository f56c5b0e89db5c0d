package statefiles_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/plan"
	internaljob "github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statefiles"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

var recordInto = flag.String("record", "", "write what this build stores as this new `name`.zip in testdata")

// exhibit is what a job had in Kafka, and what its state read as when it was stored.
type exhibit struct {
	Job, Input  string
	Control     []control.Record
	Repartition []byte
	// Rows are by epoch and node.
	Rows map[int64]map[string][]string
	// Annex and Specimens are nil in the first release's.
	Annex     *annexExhibit
	Specimens *specimens
}

type tally struct{ rows int }

func (t *tally) Process(_ context.Context, in, _ *columnar.Batch) ([]columnar.RowError, error) {
	t.rows += in.Rows
	return nil, nil
}
func (t *tally) Snapshot() ([]byte, error)     { return json.Marshal(t.rows) }
func (t *tally) Restore(snapshot []byte) error { return json.Unmarshal(snapshot, &t.rows) }

// museum must go on fitting every archive in testdata: nodes may be added to it and to zoo, but never changed.
func museum(in topology.Stream) map[string]topology.Stream {
	id, nodes, sales := []string{"id"}, zoo(in), topology.Rows[sale](in)
	nodes["ends"] = in.Aggregate("ends", topology.Aggregate{By: id, TTL: 87_000 * time.Hour, Values: []topology.Column{
		topology.As("earliest", "first(shop)"), topology.As("newest", "last(amount)"), topology.As("least", "min(decimal(amount, 9, 2))"), topology.As("most", "max(float(amount))"),
	}})
	nodes["as-of"] = in.Select("orders", "id", "at").Join("as-of", in.Select("prices", "id", "amount"), topology.Join{By: id, AsOf: true})
	nodes["ranking"] = in.Top("ranking", topology.Top{N: 2, Of: "amount"})
	nodes["own-windows"] = topology.PerWindow(sales, "own-windows", topology.Windowed[int64, sale, int64, sale]{
		By: id, Window: topology.Window{Size: time.Minute}, KeepRows: true,
		Add: func(total *int64, s sale) error { *total += s.Amount; return nil },
		Result: func(w topology.Closed[int64, sale, int64], emit func(sale)) error {
			emit(sale{ID: w.Key, Amount: w.Total})
			return nil
		},
	}).Stream
	sum, prices := state.Reducing("sum", func(total, next int64) int64 { return total + next }, state.EventTimeTTL(time.Hour)), state.Broadcast[int64, int64]("prices")
	split, union := state.SplitList[int64]("split"), state.UnionList[int64]("union")
	coded := state.Value[string]("coded", state.Encoding(func(s string) ([]byte, error) { return []byte(s), nil }, func(b []byte) (string, error) { return string(b), nil }))
	nodes["the-rest"] = topology.PerKey(sales, "the-rest", topology.Keyed[int64, sale, sale]{
		By: id, State: []state.Descriptor{sum, prices, split, union, coded},
		OnRow: func(k *topology.Key[int64, sale], s sale) error {
			sum.Of(k).Add(s.Amount)
			split.Of(k).Append(s.Amount)
			union.Of(k).Append(s.ID)
			coded.Of(k).Set(s.At.String())
			k.SetWallTimer("far", opening.AddDate(200, 0, 0))
			return nil
		},
		OnWallTimer: func(*topology.Key[int64, sale], topology.Timer) error { return nil },
		Broadcast: topology.Broadcast[int64, sale, sale]{From: topology.Rows[sale](in.Filter("dear", "amount > 10")), OnRow: func(all *topology.AllKeys[int64, sale], s sale) error {
			prices.Edit(all).At(s.ID).Set(s.Amount)
			return nil
		}},
	}).Stream
	in.Apply("own-operator", topology.Operator{Reads: id, New: func(int32) topology.BatchOperator { return &tally{} }})
	return nodes
}

func recordExhibit(w *world, path string) {
	require.NoFileExists(w, path, "what has been released is never recorded again")
	dir := w.TempDir()
	j, shown := w.job("job", museum), exhibit{Input: w.in, Rows: map[int64]map[string][]string{}}
	store, err := statestore.NewFileColumnarStateStore(filepath.Join(dir, "state"), statestore.Retention{})
	require.NoError(w, err)
	j.config.Store = store
	j.GroupRunner, shown.Job = j.with(func(*runner.Config) {}), j.topology.Name()
	keep := func(s *runner.Snapshot) { shown.Rows[s.Epoch()] = j.rows(s); require.NoError(w, s.Close()) }
	w.send(40)
	first := j.catchUp()
	keep(first)
	require.NoError(w, j.Pin(w.ctx(), "first", first.Epoch()))
	w.send(40)
	keep(j.catchUp())
	_, err = j.RestoreToEpoch(w.ctx(), first.Epoch())
	require.NoError(w, err)
	w.send(20)
	last := j.catchUp()
	_, err = statefiles.Export(w.ctx(), last, filepath.Join(dir, "export"), "jsonl")
	require.NoError(w, err)
	keep(last)
	for _, r := range w.kafka.ReadCommitted(shown.Job + "-barriers") {
		shown.Control = append(shown.Control, control.Record{Key: r.Key, Value: r.Value})
	}
	for _, r := range w.kafka.ReadCommitted(shown.Job + "-shops-repartition") {
		if len(r.Value) > len(shown.Repartition) {
			shown.Repartition = r.Value
		}
	}
	shown.Annex, shown.Specimens = recordAnnex(w, filepath.Join(dir, "annex")), recordSpecimens(w, filepath.Join(dir, "specimens"))
	text, err := json.Marshal(shown)
	require.NoError(w, err)
	require.NoError(w, os.WriteFile(filepath.Join(dir, "exhibit.json"), text, 0o644))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(w, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	require.NoError(w, os.WriteFile(path, packed.Bytes(), 0o644))
}

// outcomes says what deploying the job would do to its store, other than keep a node's state.
func (j *job) outcomes() map[string]plan.Outcome {
	fits, _, err := admin.Admin{Runner: internaljob.Of(j.GroupRunner)}.Fit(j.w.ctx())
	require.NoError(j.w, err)
	outcomes := map[string]plan.Outcome{}
	for _, fit := range fits {
		if fit.Outcome != plan.Keeps {
			outcomes[fit.Node] = fit.Outcome
		}
	}
	return outcomes
}

// requireDeploysAreJudged changes the job in the deploy that upgrades it.
func requireDeploysAreJudged(w *world, shown exhibit, stateDir string) {
	require.Empty(w, w.jobNamed(shown.Job, shown.Input, stateDir, museum).outcomes())
	changed := w.jobNamed(shown.Job, shown.Input, stateDir, func(in topology.Stream) map[string]topology.Stream {
		nodes := museum(in)
		nodes["shops"] = nodes["shops"].Filter("busy", "n > 5")
		nodes["new-topic"] = nodes["all"].Filter("many", "n > 5")
		nodes["again"] = in.Select("ids", "id").Join("again", in.Select("amounts", "id", "amount"), topology.Join{By: []string{"id"}, AsOf: true})
		return nodes
	})
	require.Equal(w, map[string]plan.Outcome{"busy": plan.Refilled, "many": plan.StartsEmpty, "again": plan.Refused}, changed.outcomes())
}

func TestWhatEachFormatVersionStoredOpensWhole(t *testing.T) {
	w := newWorld(t)
	if *recordInto != "" {
		recordExhibit(w, filepath.Join("testdata", *recordInto+".zip"))
	}
	versions, err := os.ReadDir("testdata")
	require.NoError(t, err)
	require.NotEmpty(t, versions)
	for _, version := range versions {
		dir := t.TempDir()
		archive, err := zip.OpenReader(filepath.Join("testdata", version.Name()))
		require.NoError(t, err)
		require.NoError(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
		var shown exhibit
		text, err := os.ReadFile(filepath.Join(dir, "exhibit.json"))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &shown))
		j := w.jobNamed(shown.Job, shown.Input, filepath.Join(dir, "state"), museum)

		verified, err := j.Verify(w.ctx())
		require.NoError(t, err)
		require.Empty(t, verified.Damage)
		epochs := slices.Sorted(maps.Keys(shown.Rows))
		require.Equal(t, epochs, verified.Epochs)
		requireRows := func(epoch int64, j *job, s *runner.Snapshot) {
			got := j.rows(s)
			for node, rows := range shown.Rows[epoch] {
				require.NotEmpty(t, rows, node)
				require.Equal(t, rows, got[node], "%s, epoch %d, node %s", version.Name(), epoch, node)
			}
		}
		for _, epoch := range epochs {
			s, err := j.Snapshot(w.ctx(), epoch)
			require.NoError(t, err)
			requireRows(epoch, j, s)
			require.NoError(t, s.Close())
		}
		pinned, err := j.FindEpoch(w.ctx(), "first")
		require.NoError(t, err)
		require.Equal(t, epochs[0], pinned)

		history := control.New(shown.Job)
		for _, r := range shown.Control {
			require.NoError(t, history.Apply(r))
		}
		require.Len(t, history.Verdicts, len(epochs))
		require.Equal(t, []int64{slices.Max(epochs), 1}, []int64{history.Latest, history.Timeline.Number})
		marked, err := backend.Of(j.config.Store, nil).Engine().NewestTimeline(w.ctx())
		require.NoError(t, err)
		require.Equal(t, segstore.Timeline{Number: 1, Epoch: epochs[0], Left: map[int64]int64{0: epochs[0]}}, marked)
		described, err := exchange.DescribeMessage(shown.Repartition)
		require.NoError(t, err)
		require.Contains(t, string(described), `"shop":`)

		requireDeploysAreJudged(w, shown, filepath.Join(dir, "state"))
		if version.Name() != "v1.zip" {
			shown.Annex.requireOpens(w, filepath.Join(dir, "annex"))
			shown.Specimens.requireOpen(w, filepath.Join(dir, "specimens"))
		}

		imported := w.job(version.Name(), museum)
		_, err = statefiles.Import(w.ctx(), imported.GroupRunner, filepath.Join(dir, "export"), statefiles.ImportOptions{IgnoreOffsets: true})
		require.NoError(t, err)
		requireRows(slices.Max(epochs), imported, imported.latest())
	}
}

package runner_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// sibling is another counting job on the same input.
func (w *world) sibling(name string) *world {
	s := *w
	s.name, s.out, s.dir = w.kafka.Name(name), w.kafka.Name(name+"-out"), w.TempDir()
	s.config.Store = w.fileStore(s.dir, statestore.Retention{})
	s.define(func(in topology.Stream) { s.count(in, "count") })
	return &s
}

func (w *world) forkFrom(source *world, epoch any, changes ...func(*runner.Config)) error {
	_, err := w.runner(changes...).Fork(w.ctx(), runner.Origin{Store: source.config.Store, Epoch: fmt.Sprint(epoch)})
	return err
}

func (w *world) files() map[string]string {
	files, dir := map[string]string{}, os.DirFS(w.dir)
	require.NoError(w, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(dir, path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestForkBesideARunningSource(t *testing.T) {
	w := stagedWorld(t, 3)
	source := w.start()
	then := w.send(20, 30)
	w.awaitOutput(then)
	epoch := w.cut()
	w.send(20, 30)
	control := len(w.kafka.ReadCommitted(w.name + "-barriers"))

	f := w.sibling("fork")
	f.define(func(in topology.Stream) { f.count(spread(in), "count") })
	done, err := f.runner().Fork(w.ctx(), runner.Origin{Store: w.config.Store, Epoch: "latest"})
	require.NoError(t, err)
	require.Equal(t, runner.Forked{Source: w.name, SourceEpoch: epoch.Epoch, Epoch: 1}, done)
	require.Equal(t, then, f.state("count", done.Epoch))
	w.send(20, 30)
	f.runToEnd()
	w.awaitOutput(w.sent)
	source.stop()
	w.requireExact()
	f.requireExact()
	require.Len(t, w.kafka.ReadCommitted(w.name+"-barriers"), control)
}

func TestForkOfAPinnedEpochWithAChangedTopology(t *testing.T) {
	w := newWorld(t, 2)
	w.config.Store = w.fileStore(w.dir, statestore.Retention{Epochs: 1})
	then := w.send(10, 5)
	w.runToEnd()
	require.NoError(t, w.runner().Pin(w.ctx(), "good", 1))
	for range 3 {
		w.send(10, 5)
		w.runToEnd()
	}
	epochs, err := w.runner().Epochs(w.ctx())
	require.NoError(t, err)
	require.Equal(t, []string{"good"}, epochs[0].Names)
	require.Greater(t, epochs[1].Epoch, int64(2))
	before := w.files()

	f := w.sibling("fork")
	f.define(func(in topology.Stream) { f.count(in, "tally") })
	require.ErrorContains(t, f.forkFrom(w, "good"), "renamed_from: count")
	require.Empty(t, f.files())
	f.define(func(in topology.Stream) {
		f.count(in, "tally").RenamedFrom("count")
		in.Derive("again", topology.As("same", "id + 0")).Aggregate("since", topology.Aggregate{By: []string{"same"}, Values: []topology.Column{topology.As("n", "count()")}})
	})
	require.NoError(t, f.forkFrom(w, "good"))
	f.runToEnd()
	require.Equal(t, w.sent, f.state("tally", statestore.LiveEpoch))
	require.EqualValues(t, 15, f.state("since", statestore.LiveEpoch)[3])

	empty := w.sibling("dropped")
	empty.define(func(in topology.Stream) { empty.count(in, "fresh") }, func(b *topology.Builder) { b.DropState("count") })
	require.NoError(t, empty.forkFrom(w, "good"))
	require.Empty(t, empty.state("fresh", 1))
	require.Equal(t, before, w.files())

	found, err := w.runner().Verify(w.ctx())
	require.NoError(t, err)
	require.Empty(t, found.Damage)
	w.restore(1)
	require.Equal(t, then, w.state("count", statestore.LiveEpoch))
	later := w.sibling("later")
	require.NoError(t, later.forkFrom(w, "latest"))
	require.Equal(t, then, later.state("count", statestore.LiveEpoch), "the epochs that the restore undid are not the latest")
}

func TestForkKeepsOpenWindowsAndTheRepartitionsCount(t *testing.T) {
	w := newTimeWorld(t, 2)
	w.countWindows(time.Hour, "lateness: 0s")
	w.kafka.CreateTopic(w.repartition("count"), 5)
	w.passFirstHour(0, 1)
	w.runToEnd()
	w.awaitResults("1@0s=2")

	f := *w
	f.world = w.sibling("fork")
	f.countWindows(time.Hour, "lateness: 0s")
	require.NoError(t, f.forkFrom(w.world, "latest"))
	topics, err := w.kafka.Admin().ListTopics(w.ctx(), f.repartition("count"))
	require.NoError(t, err)
	require.Len(t, topics[f.repartition("count")].Partitions, 5)
	w.produce(w.event(0, 1, time.Minute), w.event(1, 2, 2*time.Hour+time.Second))
	f.runToEnd(drain)
	f.awaitResults("2@2h0m0s=3")
	require.Len(t, f.late(), 1)
}

func TestAnInterruptedForkCanBeMadeAgain(t *testing.T) {
	// The first is staging, the second the restore, and the third the first epoch.
	for _, dieAt := range []string{"partitions/1/epochs/4", "/segments/", "/epochs/0"} {
		t.Run(dieAt, func(t *testing.T) {
			w := newWorld(t, 2)
			w.config.SessionTimeout = briefSession
			w.send(10, 5)
			w.runToEnd()
			w.send(10, 5)

			f := w.sibling("fork")
			r := f.rig()
			ctx, crash := context.WithCancel(w.ctx())
			defer crash()
			r.bucket.Before(func(_ context.Context, op faults.Op, name string) error {
				if op == faults.Put && strings.Contains(name, dieAt) {
					crash()
				}
				return ctx.Err()
			})
			_, err := f.runner(func(c *runner.Config) { c.Store = segstore.FacadeOf(segstore.New(r.bucket, segstore.Options{})) }).
				Fork(ctx, runner.Origin{Store: w.config.Store, Epoch: "1"})
			require.Error(t, err)
			if strings.HasPrefix(dieAt, "partitions") {
				require.ErrorContains(t, f.tryToEnd(), "run `fork` again")
			} else if dieAt == "/segments/" {
				require.ErrorContains(t, f.forkFrom(w, w.cut().Epoch), "started from epoch 1")
			}
			require.NoError(t, f.forkFrom(w, 1))
			f.runToEnd()
			f.requireExact()
		})
	}
}

func TestForkUnderAMemoryCap(t *testing.T) {
	w := newWorld(t, 2)
	w.send(60_000, 1)
	w.runToEnd()
	w.send(100, 1)
	f := w.sibling("fork")
	cache, err := statecache.Open(t.TempDir(), 1<<20)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cache.Close()) })
	f.config.StateCache = cache
	require.NoError(t, f.forkFrom(w, "latest"))
	f.runToEnd()
	require.Equal(t, w.sent, f.state("count", statestore.LiveEpoch))
}

func TestForkOfAJobThatWritesATableMustBeAskedFor(t *testing.T) {
	w := newTableWorld(t, 1)
	w.send(3, 2)
	w.runToEnd()
	f := &tableWorld{w.sibling("fork"), w.db}
	f.redefine(nil)
	require.ErrorContains(t, f.forkFrom(w.world, 1), "--keep-external-state")
	require.NoError(t, f.forkFrom(w.world, 1, func(c *runner.Config) { c.KeepExternalState = true }))
}

func TestBuildingAForkLeavesTheBuilderAlone(t *testing.T) {
	b := topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "id: int64"}).Sink("out", topology.Sink{Topic: "out"})
	for _, c := range []struct {
		option topology.BuildOption
		want   []string
	}{{topology.Fork("new"), []string{"new", "new-out"}}, {topology.CutOver("new"), []string{"new", "out"}}, {topology.Fork("job"), []string{"job", "out"}}} {
		job, err := b.Build(c.option)
		require.NoError(t, err)
		require.Equal(t, c.want, append([]string{job.Name()}, dataflow.PlanOf(job).Outputs...))
	}
}

func TestForkRefusals(t *testing.T) {
	w := newWorld(t, 1)
	then := w.send(10, 5)
	w.runToEnd()
	used := w.sibling("used")
	require.NoError(t, used.forkFrom(w, 1))
	w.send(10, 5)
	used.runToEnd()
	source, usedFiles := w.files(), used.files()

	foreign, offsets := w.kafka.Name("foreign"), kadm.Offsets{}
	offsets.AddOffset(w.in, 0, 3, -1)
	require.NoError(t, w.kafka.Admin().CommitAllOffsets(w.ctx(), foreign, offsets))
	for want, change := range map[string]func(f *world){
		"it is the source's":   func(f *world) { f.name = w.name },
		"have a job of that":   func(f *world) { f.name = used.name },
		"state is untouched":   func(f *world) { f.name, f.config.Store = used.name, used.config.Store },
		"a consumer group":     func(f *world) { f.name = foreign },
		"an empty one of its":  func(f *world) { f.config.Store = w.config.Store },
		"belongs to job":       func(f *world) { f.config.Store = used.config.Store },
		"--same-outputs":       func(f *world) { f.out = w.out },
		"depends on":           func(f *world) { f.out = w.name + "-barriers" },
		"a directory or S3":    func(f *world) { f.config.Store, f.config.AllowStateLoss = statestore.None(), true },
		"does not exist: chec": func(f *world) { f.in = w.kafka.Name("missing") },
	} {
		f := w.sibling("fork")
		change(f)
		f.define(func(in topology.Stream) { f.count(in, "count") })
		require.ErrorContains(t, f.forkFrom(w, 1), want)
		require.Empty(t, f.files(), want)
	}
	f := w.sibling("fork")
	require.ErrorIs(t, f.forkFrom(w, 9), statestore.ErrNotRetained)
	require.ErrorIs(t, f.forkFrom(w, "unnamed"), statestore.ErrNotRetained)
	require.ErrorContains(t, f.forkFrom(f, 1), "holds no job")
	require.True(t, maps.Equal(source, w.files()) && maps.Equal(usedFiles, used.files()))
	used.requireExact()
	used.out = w.out
	used.define(func(in topology.Stream) { used.count(in, "count") })
	require.ErrorContains(t, used.tryToEnd(), "--same-outputs")

	offsets.AddOffset(w.in, 0, 60, -1)
	_, err := w.kafka.Admin().DeleteRecords(w.ctx(), offsets)
	require.NoError(t, err)
	require.ErrorContains(t, f.forkFrom(w, 1), "--skip-lost-input")
	topics, err := w.kafka.Admin().ListTopics(w.ctx())
	require.NoError(t, err)
	require.False(t, topics.Has(f.name+"-barriers"))
	require.NoError(t, f.forkFrom(w, 1, func(c *runner.Config) { c.SkipLostInput = true }))
	require.Equal(t, then, f.state("count", 1))
}

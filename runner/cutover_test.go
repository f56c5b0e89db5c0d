package runner_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// backfill is the world's job under another name, with a store of its own.
func (w *world) backfill(m market) *world {
	other := *w
	name := w.kafka.Name("backfill")
	other.config.Store = w.fileStore(w.TempDir(), statestore.Retention{})
	other.deploy(m, topology.Fork(name))
	return &other
}

func TestACutOverBringsEveryKeyToTheNewDefinition(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(1, 17))
	sound, changed := w.twin(), goodMarket
	changed.by, changed.amount = "id % 5", "amount * 2"
	w.deploy(goodMarket)
	sound.deploy(changed)
	sell(random, 0, 60, w, sound)
	w.runToEnd()
	// A first try under the same name has left its output behind.
	mistaken := changed
	mistaken.by = "id + 100"
	backfill := w.backfill(mistaken)
	backfill.runToEnd()
	require.NoError(t, backfill.runner().Reset(w.ctx()))
	backfill.deploy(changed, topology.Fork(backfill.job.Name()))
	backfill.runToEnd()

	sell(random, 60, 30, w, sound)
	w.runToEnd()
	old := w.start()
	old.awaitOwning(2)
	w.deploy(changed)
	_, err := w.runner().CutOver(w.ctx(), backfill.runner())
	require.ErrorContains(t, err, "still has 1 running")
	old.stop()

	done, err := w.runner().CutOver(w.ctx(), backfill.runner())
	require.NoError(t, err)
	require.Equal(t, done.Before, done.Offsets)
	again, err := w.runner().CutOver(w.ctx(), backfill.runner())
	require.NoError(t, err)
	for _, topic := range again.Output {
		require.Zero(t, topic.Replaced+topic.Deleted, topic.Topic)
	}
	sound.runToEnd()
	w.requireSameTables(sound)

	sell(random, 90, 30, w, sound)
	w.runToEnd()
	sound.runToEnd()
	w.requireSameTables(sound)
	require.Len(t, w.kafka.ReadCommitted(w.name+"-kept"), len(w.kafka.ReadCommitted(sound.name+"-kept")), "unkeyed output has no gap and no repeat")
}

func TestACutOverRefusesAGapInUnkeyedOutput(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(2, 17))
	w.deploy(goodMarket)
	sell(random, 0, 10, w)
	w.runToEnd()
	sell(random, 10, 10, w)
	backfill := w.backfill(goodMarket)
	backfill.runToEnd()
	_, err := w.runner().CutOver(w.ctx(), backfill.runner())
	require.ErrorContains(t, err, "further than the job")
}

func TestABackfillWithoutTheWholeHistoryDeletesNoOldWindow(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(3, 17))
	w.deploy(goodMarket)
	sell(random, 0, 60, w)
	w.runToEnd()
	before, backfill := w.table("hours"), w.backfill(goodMarket)
	backfill.runToEnd(func(c *runner.Config) { c.StartAt = runner.Latest() })
	_, err := w.runner().CutOver(w.ctx(), backfill.runner())
	require.ErrorContains(t, err, "--skip-lost-input")
	_, err = w.runner(func(c *runner.Config) { c.SkipLostInput = true }).CutOver(w.ctx(), backfill.runner())
	require.NoError(t, err)
	require.Equal(t, before, w.table("hours"))
}

func TestAForkThatTakesItsSourcesTopicsRewritesEveryKey(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(4, 17))
	sound, changed := w.twin(), goodMarket
	changed.shown, changed.big = "total + 1", "total < 20"
	w.deploy(goodMarket)
	sound.deploy(changed)
	sell(random, 0, 60, w, sound)
	w.runToEnd()
	early := w.latest()
	sell(random, 60, 2, w, sound)
	w.runToEnd()
	green := *w
	green.config.Store = w.fileStore(w.TempDir(), statestore.Retention{})
	green.deploy(changed, topology.CutOver(w.kafka.Name("green")))
	fork := func(epoch string) error {
		_, err := green.runner().Fork(w.ctx(), runner.Origin{Store: w.config.Store, Epoch: epoch})
		return err
	}
	require.ErrorContains(t, fork(fmt.Sprint(early)), "would be sent twice")
	blue := w.start()
	blue.awaitOwning(2)
	require.ErrorContains(t, fork("latest"), "still has 1 running")
	blue.stop()
	require.NoError(t, fork("latest"))
	sound.runToEnd()
	w.requireSameTables(sound)

	// Some of the keys that the new filter passes now cease to.
	sell(random, 62, 40, w, sound)
	green.runToEnd()
	sound.runToEnd()
	w.requireSameTables(sound)
}

func TestACutOverRefusesWindowsInProcessingTime(t *testing.T) {
	w := newWorld(t, 1)
	build := func(options ...topology.BuildOption) *runner.GroupRunner {
		var err error
		w.job, err = topology.ParsePipeline("job.yaml", []byte(`{name: job, nodes: {in: {source: {topic: in, columns: {id: int64}}}, n: {from: in, aggregate: {window: {tumble: 1h, time: processing}, values: {n: count()}}}}}`), options...)
		require.NoError(t, err)
		return w.runner()
	}
	_, err := build().CutOver(w.ctx(), build(topology.Fork("redo")))
	require.ErrorContains(t, err, "processing time")
}

package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

const outgrown = "state has outgrown its memory, and cold keys now live on local disk"

// tinyMemory gives a member a cache of its own in dir.
func (w *world) tinyMemory(dir string) func(*runner.Config) {
	cache, err := statecache.Open(dir, 64<<10)
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, cache.Close()) })
	return func(c *runner.Config) { c.StateCache = cache }
}

func TestTheMemoryCapCanComeAndGoThroughHandoversAndRestores(t *testing.T) {
	w, dir := newWorld(t, 4), t.TempDir()
	w.send(5000, 1)
	w.runToEnd()

	r := w.rig()
	first := r.start(w.tinyMemory(dir))
	atEpoch := w.send(9000, 1)
	w.awaitOutput(atEpoch)
	epoch := w.cut().Epoch
	second := w.start(w.tinyMemory(dir))
	second.awaitOwning(2)
	w.awaitOutput(w.send(20_000, 1))
	r.awaitLogged("partition loaded", 4)
	for _, node := range first.Status(w.ctx()).Nodes {
		require.Less(t, node.StateBytes, int64(256<<10))
	}
	second.stop()
	w.restore(epoch)
	first.awaitIdle()
	first.stop()
	require.Equal(t, atEpoch, w.state("count", epoch))
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))

	w.send(100, 1)
	w.runToEnd()
	w.awaitOutput(w.sent)
	w.requireExact()
}

func TestLosingTheCacheStopsTheMemberAndLosesNothing(t *testing.T) {
	w, dir := newWorld(t, 2), filepath.Join(t.TempDir(), "cache")
	r := w.rig()
	m := r.start(w.tinyMemory(dir))
	w.awaitOutput(w.send(5000, 1))
	r.awaitLogged(outgrown, 2)
	require.NoError(t, os.Rename(dir, dir+"-lost"))
	w.send(20_000, 1)
	require.ErrorContains(t, m.wait(), "The committed state is whole: free space there, or give --state-cache another folder")

	w.runToEnd(w.tinyMemory(dir))
	w.awaitOutput(w.sent)
	w.requireExact()
}

func TestAKeyLargerThanTheBudgetIsNamedAsTheCause(t *testing.T) {
	w := newWorld(t, 1)
	w.define(func(in topology.Stream) {
		in.Aggregate("texts", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count_distinct(text)")}})
	})
	for i := range 4 {
		w.kafka.ProduceTo(w.in, 0, fmt.Sprintf(`{"id":1,"text":"%d%s"}`, i, strings.Repeat("x", 400_000)))
	}
	require.ErrorContains(t, w.start(w.tinyMemory(t.TempDir())).wait(), "a key must fit in memory: raise --state-memory")
	w.runToEnd()
	require.Equal(t, counts{1: 4}, w.state("texts", statestore.LiveEpoch))
}

func TestOneMemberRuns256Partitions(t *testing.T) {
	w := newWorld(t, 256)
	m := w.start()
	w.awaitOutput(w.send(3000, 2))
	m.awaitOwning(256)
	epoch := w.cut().Epoch
	w.awaitOutput(w.send(3000, 1))
	w.restore(epoch)
	m.awaitIdle()
	m.stop()
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))
}

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func TestStateMemoryIsAdvisedAndThenKept(t *testing.T) {
	t.Parallel()
	cluster, cache := kafkatest.New(t), t.TempDir()
	pipeline := writeFile(t, "job.yaml", fmt.Sprintf(`
name: %s
nodes:
  in: {source: {topic: %s, columns: {id: string}, partitioned_by: id}}
  totals: {from: in, aggregate: {by: id, values: {rows: count()}}}
`, cluster.Name("job"), cluster.Name("in")))
	rows := []string{"id"}
	for i := range 10_000 {
		rows = append(rows, fmt.Sprintf("%02000d", i))
	}
	file := writeFile(t, "ids.csv", strings.Join(rows, "\n"))
	c := call{env: []string{"VARVE_BROKERS=" + cluster.Brokers()[0], "VARVE_STATE=" + t.TempDir(), "VARVE_STATE_CACHE=" + cache}}
	c.start(t, "load", pipeline, "in", file).succeeds()

	uncapped := call{env: append(c.env, "GOMEMLIMIT=64MiB")}.start(t, "run", pipeline)
	uncapped.await(&uncapped.stderr, "cap it with --state-memory")
	uncapped.signal(os.Interrupt).exits(0)

	c.start(t, "run", pipeline, "--state-memory", "lots").fails(2, "takes a size")
	c.start(t, "run", pipeline, "--state-memory", "512").fails(2, "512 bytes of memory for state are too few")
	c.start(t, "run", pipeline, "--state-memory", "1MiB", "--state-cache", file).fails(1, "the state cache in", "not a directory")
	killed := c.start(t, "run", pipeline, "--state-memory", "1MiB", "--session-timeout", "2s")
	killed.await(&killed.stderr, "partition loaded")
	<-killed.signal(os.Kill).exited

	c.start(t, "load", pipeline, "in", file).succeeds()
	c.start(t, "run", pipeline, "--state-memory", "1MiB", "--stop-at-end").succeeds()
	require.Equal(t, 10_000, strings.Count(c.start(t, "state", "dump", pipeline, "totals").succeeds(), `"rows":2}`))
	left, err := os.ReadDir(cache)
	require.NoError(t, err)
	require.Empty(t, left, "the killed member's folder goes too")
}

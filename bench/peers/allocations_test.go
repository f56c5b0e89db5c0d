//go:build !race

package main

import (
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/tools/devbroker"
)

// The count is of a whole member, from joining to leaving, and of the embedded broker's share. Any
// allocation for each record would add nearly 1. Joins, sessions and tops also make a list for each key.
func TestAllocationsPerRecord(t *testing.T) {
	const records = 300_000
	broker, err := devbroker.Start(devbroker.Config{})
	require.NoError(t, err)
	defer broker.Close()
	h, err := newHarness(t.Context(), options{brokers: broker.Addr()}, io.Discard)
	require.NoError(t, err)
	defer h.close()
	bids, err := h.shared(t.Context(), manyKeys, records)
	require.NoError(t, err)
	events, err := h.shared(t.Context(), lastBids, records)
	require.NoError(t, err)
	for _, w := range firstRows {
		if w.query == totals && w.name != manyKeys.name {
			continue
		}
		query, in := w.query, events
		if query == totals {
			in = bids
		}
		work, err := prepareJob(t.Context(), order{brokers: []string{broker.Addr()}, dir: t.TempDir(), verb: "run", query: query, job: h.newName(passing), in: in.name, commitEvery: commitInterval})
		require.NoError(t, err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, work(t.Context()))
		runtime.ReadMemStats(&after)
		each := float64(after.Mallocs-before.Mallocs) / records
		t.Logf("%s: %.3f", query, each)
		assert.Less(t, each, 0.5, query)
	}
}

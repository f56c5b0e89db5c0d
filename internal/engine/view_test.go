package engine_test

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

func spellInto(lines *[]string) catalog.Visit {
	return func(table string, rows *columnar.Batch) error {
		encoder := jsoncodec.NewEncoder(rows.Schema)
		for row := range rows.Rows {
			*lines = append(*lines, string(encoder.AppendRow([]byte(table), rows.Columns, row)))
		}
		return nil
	}
}

// requireViewShowsTheCommit compares all that a member would answer with what it has stored.
func requireViewShowsTheCommit(t *testing.T, compiled *plan.Plan, view *catalog.View, committed checkpoint) {
	catalogs, err := compiled.Catalogs()
	require.NoError(t, err)
	stored := plan.Stored{Shapes: compiled.Shapes(), Stream: func(_ context.Context, node string, each func([]byte) error) error {
		return each(committed.state[node])
	}}
	require.NoError(t, json.Unmarshal(committed.clock, &stored.Clock))
	for _, c := range catalogs {
		var want, got []string
		excerpt, err := compiled.ReadStored(t.Context(), c, stored, nil)
		require.NoError(t, err)
		require.NoError(t, excerpt.Show(spellInto(&want)))
		keys := map[string][]byte{}
		require.NoError(t, view.EachKey(t.Context(), c, []string{""}, func(key []byte) { keys[string(key)] = slices.Clone(key) }))
		_, err = view.Read(t.Context(), c, []string{""}, slices.Collect(maps.Values(keys)), spellInto(&got))
		require.NoError(t, err)
		requireSameLines(t, c.Node, want, got)
	}
}

func TestAViewShowsTheLastCommitWhereverItsKeysAre(t *testing.T) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 3))
		s := newScenario(random)
		c := newCluster(t, random, planOf(t, "dead_letter", s.nodes), s.inputs, 1, 1<<20)
		c.budget, c.queried = &spill.Budget{Limit: pickOne[int64](random, 1, 6000), Dir: dir, NewStore: disk.NewStore}, true
		for _, m := range c.members {
			c.reload(m)
		}
		for range 8 {
			c.stumble(25, max(4, s.rows/40))
			for _, m := range c.members {
				requireViewShowsTheCommit(t, c.plan, m.view, m.committed)
			}
		}
	}
}

package engine_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
)

func TestARowThatMovesChangesOneRowOfEachTable(t *testing.T) {
	c := joinCluster(t, `
  l: {source: {topic: l, changes: upsert, primary_key: [id], columns: {id: int64, k: int64, v: int64}}}
  r: {source: {topic: r, changes: upsert, primary_key: [k], columns: {k: int64}}}
  both: {from: [l, r], join: {by: [k]}}
  out: {from: both, sink: {topic: out}}`, nil)
	m := c.members[0]
	c.addTo("r", record.In{Value: []byte(`{"k":1}`)}, record.In{Value: []byte(`{"k":2}`)})
	c.addTo("l", joinedRow{7, 1, 0}.record(""))
	c.settle(10)
	c.addTo("l", joinedRow{7, 2, 0}.record(""))
	c.feed(m, "l", 1)
	require.Equal(t, 2, m.ChangedRows(), "the source's, and that of its place")
	for _, topic := range c.plan.Repartitions {
		c.commit(m)
		for range 3 {
			c.feed(m, topic, 10)
		}
	}
	sealed, err := m.Seal(t.Context(), exec.Sealing{Epoch: exchange.NoEpoch})
	require.NoError(t, err)
	require.Equal(t, []string{`7 {"id":7,"k":2,"v":0}`}, committed{Output: slices.Collect(sealed.Output.All())}.lines("out"))
	require.Equal(t, 1, sealed.ChangedRows, "what waited for the commit leaves nothing behind")
}

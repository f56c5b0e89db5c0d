package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
)

func TestALookupWhoseTableCannotBeReadFirstIsRefused(t *testing.T) {
	_, err := topology.ParsePipeline("job.yaml", []byte(`name: job
nodes:
  in: {source: {topic: in, columns: {k: int64}}}
  counts: {from: in, aggregate: {by: [k], values: {n: count()}}}
  both: {from: [in, counts], join: {by: [k], lookup: true}}
  out: {from: both, sink: {topic: out}}`))
	require.ErrorContains(t, err, `takes reading topic "in"`)
}

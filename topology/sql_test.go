package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
)

func TestAQueryWithoutTheImportSaysWhichToAdd(t *testing.T) {
	const advice = `add import _ "github.com/varve-stream/varve/sql"`
	b := topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "id: int64"})
	b.SQL("ids", "SELECT id FROM in").Sink("out", topology.Sink{Topic: "out"})
	_, err := b.Build()
	require.EqualError(t, err, `node "ids": this program was built without SQL: `+advice)
	_, err = topology.ParsePipeline("job.yaml", []byte("name: job\nnodes: {ids: {sql: SELECT 1}}"))
	require.ErrorContains(t, err, advice)
}

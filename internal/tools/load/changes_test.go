package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/topology"
)

func TestAChangeIsKeyedAndPlacedByItsPrimaryKey(t *testing.T) {
	b := topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Changes: topology.Debezium, PrimaryKey: []string{"id"}, Columns: "id: int64, n: int64"}).
		Sink("out", topology.Sink{Topic: "out"})
	job, err := b.Build()
	require.NoError(t, err)
	request := Request{Partitions: 64, Path: filepath.Join(t.TempDir(), "in.jsonl")}
	request.Source, err = dataflow.PlanOf(job).Source("in")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(request.Path, []byte(strings.Join([]string{
		`{"op":"c","after":{"id":1,"n":"unreadable"}}`,
		`{"schema":null,"payload":{"op":"u","before":{"id":1},"after":{"id":2}}}`,
		`{"op":"d","before":{"id":2}}`,
		`{"op":"t"}`,
	}, "\n")), 0o600))

	var got []string
	homes := map[string]int32{}
	require.NoError(t, request.pack(t.Context(), nil, func() bool { return true }, func(r packed) error {
		if home, known := homes[string(r.key)]; known {
			require.Equal(t, home, r.partition)
		}
		homes[string(r.key)], got = r.partition, append(got, string(r.key)+" "+string(r.value))
		return nil
	}))
	require.Equal(t, []string{
		`1 {"op":"c","after":{"id":1,"n":"unreadable"}}`,
		`1 `,
		`2 {"payload":{"after":{"id":2},"op":"u"},"schema":null}`,
		`2 {"op":"d","before":{"id":2}}`,
		` {"op":"t"}`,
	}, got)
}

package topologytest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

// BenchmarkCounter counts rows of JSON over 10,000 keys, and commits every 100,000 rows.
// Both jobs keep state and write no output.
func BenchmarkCounter(b *testing.B) {
	type row struct{ ID int64 }
	type tally struct{ N int64 }
	records := make([]record.In, 100_000)
	for i := range records {
		records[i] = record.In{Value: fmt.Appendf(nil, `{"ID":%d}`, i*7919%10_000), Offset: int64(i)}
	}
	run := func(name string, count func(topology.Typed[row])) {
		b.Run(name, func(b *testing.B) {
			job := topology.NewBuilder("bench")
			count(topology.Read[row](job, "in", topology.Source{Topics: []string{"in"}, PartitionedBy: []string{"ID"}}))
			built, err := job.Build()
			require.NoError(b, err)
			flow, err := exec.Open(dataflow.PlanOf(built), exec.Environment{Partitions: 1})
			require.NoError(b, err)
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, flow.Process(b.Context(), 0, records))
				_, err := flow.Seal(b.Context(), exec.Sealing{Epoch: exchange.NoEpoch})
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/row")
		})
	}
	run("aggregate", func(in topology.Typed[row]) {
		in.Aggregate("count", topology.Aggregate{By: []string{"ID"}, Values: []topology.Column{topology.As("N", "count()")}})
	})
	counted := state.Value[tally]("counted")
	run("struct", func(in topology.Typed[row]) {
		topology.PerKey(in, "count", topology.Keyed[int64, row, tally]{
			By: []string{"ID"}, State: []state.Descriptor{counted},
			OnRow: func(k *topology.Key[int64, tally], _ row) error { counted.Of(k).OrDefault(tally{}).N++; return nil },
		})
	})
}

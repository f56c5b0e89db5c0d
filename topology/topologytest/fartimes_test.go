package topologytest_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

// In order. Those on either side of an end of int64 nanoseconds must not be taken for each other.
var wideTimes = []time.Time{
	time.Date(1, 1, 1, 0, 0, 0, 1, time.UTC), time.Date(1500, 1, 1, 0, 0, 0, 0, time.UTC),
	time.Unix(0, math.MinInt64).Add(-1).UTC(), time.Unix(0, math.MinInt64).UTC(),
	time.Date(2025, 6, 30, 0, 0, 0, 123456789, time.UTC),
	time.Unix(0, math.MaxInt64).UTC(), time.Unix(0, math.MaxInt64).Add(1).UTC(),
	time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC),
}

func TestTimesOfAnyYearAreExactAsKeysAndValues(t *testing.T) {
	type row struct {
		Key, Value time.Time
		List       []time.Time
	}
	type summary struct {
		Key, Least, Greatest, Last time.Time
		Distinct, Rows             int
		List                       []time.Time
	}
	type kept struct{ Value time.Time }
	for seed := range uint64(6) {
		b, last := topology.NewBuilder("job"), state.Value[kept]("last")
		in := read[row](b)
		in.Aggregate("sums", topology.Aggregate{By: []string{"Key"}, Values: []topology.Column{
			topology.As("Least", "min(Value)"), topology.As("Greatest", "max(Value)"), topology.As("Last", "last(Value)"),
			topology.As("Distinct", "count_distinct(Value)"), topology.As("Rows", "count()"), topology.As("List", "last(List)"),
		}}).Sink("out", toOut)
		topology.PerKey(in, "f", topology.Keyed[time.Time, row, kept]{
			By: []string{"Key"}, State: states{last},
			OnRow: func(k *topology.Key[time.Time, kept], r row) error {
				if before := last.Of(k).Get(); before != nil {
					k.Emit(*before)
				}
				last.Of(k).Set(kept{r.Value})
				return nil
			},
		}).Sink("previous", topology.Sink{Topic: "previous"})

		d, random := topologytest.New(t, b), rand.New(rand.NewPCG(seed, 1))
		seen, previous := map[int][]int{}, []kept{}
		for range 60 {
			key, value := random.IntN(len(wideTimes)), random.IntN(len(wideTimes))
			if n := len(seen[key]); n > 0 {
				previous = append(previous, kept{wideTimes[seen[key][n-1]]})
			}
			seen[key] = append(seen[key], value)
			d.Send("in", row{wideTimes[key], wideTimes[value], wideTimes[value:]})
			if random.IntN(4) == 0 {
				d.CommitAndCrash()
			}
		}
		var want []summary
		for _, key := range slices.Sorted(maps.Keys(seen)) {
			values, final := seen[key], seen[key][len(seen[key])-1]
			want = append(want, summary{
				wideTimes[key], wideTimes[slices.Min(values)], wideTimes[slices.Max(values)], wideTimes[final],
				len(slices.Compact(slices.Sorted(slices.Values(values)))), len(values), wideTimes[final:],
			})
		}
		require.ElementsMatch(t, want, topologytest.State[summary](d, "sums", ""), "seed %d", seed)
		require.Equal(t, previous, topologytest.Output[kept](d, "previous"), "seed %d", seed)
	}
}

func TestYearOnePassesThroughAFunctionAndAnUnsetTimeIsNull(t *testing.T) {
	type row struct{ From, Unset time.Time }
	b := topology.NewBuilder("job")
	topology.Map(read[row](b), "copy", func(r row) (row, error) { return row{From: r.From}, nil }).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", topologytest.Record{Value: []byte(`{"From":"0001-01-01T00:00:00Z"}`)})
	require.JSONEq(t, `{"From":"0001-01-01T00:00:00Z","Unset":null}`, string(d.Records("out")[0].Value))
}

func TestAnArrowSinkKeepsEveryTimeOrSetsItsRowAside(t *testing.T) {
	type row struct{ At time.Time }
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	read[row](b).Sink("out", topology.Sink{Topic: "out", Format: topology.Format{Type: topology.Arrow}})
	d := topologytest.New(t, b)
	d.Send("in", row{wideTimes[1]}, row{wideTimes[4]}, row{wideTimes[7]}, row{wideTimes[8]})
	require.Equal(t, []row{{wideTimes[1]}, {wideTimes[4]}, {wideTimes[7]}}, topologytest.Output[row](d, "out"))
	require.Len(t, d.Records("job-dead-letters"), 1)
}

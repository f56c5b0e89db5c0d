package main

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAJVMRunsUntilItStopsGettingFaster(t *testing.T) {
	const records = 1_000_000 // so that 1,000 ns a record are a second
	for name, test := range map[string]struct {
		engine         string
		runs, counting samples
	}{
		"steady":                {flink, samples{6000, 5900, 6100}, samples{6000, 5900, 6100}},
		"a slow drift adds up":  {flink, samples{6000, 5800, 5600, 5500, 5500}, samples{5600, 5500, 5500}},
		"short runs take more":  {streams, samples{2000, 1500, 1500, 1500, 1500, 1500}, samples{1500, 1500, 1500, 1500, 1500}},
		"long runs take fewer":  {streams, samples{90_000, 80_000, 81_000}, samples{80_000, 81_000}},
		"Varve's are all alike": {varve, samples{900, 500, 300}, samples{900, 500, 300}},
	} {
		s, o := setupResult{Engine: test.engine}, options{runs: 3, scale: 1}
		for _, nanos := range test.runs {
			require.False(t, s.enough(o, records), name)
			s.add(nanos)
		}
		require.True(t, s.enough(o, records), name)
		require.Equal(t, test.counting, s.CPUNanos, name)
		require.Equal(t, test.runs, s.everyRun(), name)
	}
}

func TestAFigureIsOfTheCheapestSettledRuns(t *testing.T) {
	runs := func(cpu, other samples) setupResult {
		return setupResult{CPUNanos: cpu, PerSecond: slices.Clone(other), Alone: slices.Clone(other), PeakMiB: slices.Clone(other), Outputs: other}
	}
	got, want := runs(samples{65, 130, 72, 110, 70}, samples{1, 2, 3, 4, 5}), runs(samples{65, 72, 70}, samples{1, 3, 5})
	got.keepCheapest(3)
	want.SetAside = samples{130, 110}
	require.Equal(t, want, got)
}

func TestASetupIsJudgedByRunsOfTheSameAge(t *testing.T) {
	rival := setupResult{SetAside: samples{400, 200}, CPUNanos: samples{100, 100}}
	limitAfter := func(runs ...float64) float64 { return setupResult{SetAside: runs}.limitBeside(rival) }
	require.InDelta(t, 500, limitAfter(), 0.01)
	require.InDelta(t, 210, limitAfter(450), 0.01)
	require.InDelta(t, 105, limitAfter(450, 205), 0.01)
	require.True(t, math.IsInf(limitAfter(450, 99), 1), "it may be the better")
	require.True(t, math.IsInf(setupResult{}.limitBeside(setupResult{}), 1), "it is the first")
}

package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestProcessingTimeWindows(t *testing.T) {
	// Rows come at 0s and 6s. The counts are those emitted at 10s, 15s and 20s.
	for window, want := range map[string][][]string{
		"tumble: 10s":          {{`- {"k":"x","n":3}`}, nil, nil},
		"size: 10s, every: 5s": {{`- {"k":"x","n":2}`, `- {"k":"x","n":3}`}, {`- {"k":"x","n":1}`}, nil},
		"session: 10s":         {nil, nil, {`- {"k":"x","n":3}`}},
	} {
		t.Run(window, func(t *testing.T) {
			inBothLayouts(t, func(t *testing.T, placement string) {
				j := startTimed(t, planOf(t, "fail", timedSource("a", placement, "")+countsIn("a", "by: k, window: {time: processing, "+window+"}")))
				j.at("a", "x", 500, 1).settle()
				j.wall = j.wall.Add(6 * time.Second)
				j.send("a", `{"k":"x"}`) // event time does not matter
				j.settle()
				j.crash()
				for i, pause := range []time.Duration{4 * time.Second, 5 * time.Second, 5 * time.Second} {
					require.Equal(t, want[i] != nil, j.wait(pause))
					require.Equal(t, want[i], j.settle().lines("out"))
				}
				require.Empty(t, j.dump("counts"))
			})
		})
	}
}

func TestRowsWithNoColumnsCrossARepartition(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", timedSource("a", "", "")+`
  counts: {from: a, aggregate: {window: {tumble: 10s, time: processing}, values: {n: count()}}}
  shown: {from: counts, select: [n]}
  out: {from: shown, sink: {topic: out}}`))
	j.at("a", "x", 1, 2, 3).settle()
	j.wait(10 * time.Second)
	require.Equal(t, []string{`- {"n":3}`}, j.settle().lines("out"))
}

func TestTTLForgetsSilentKeys(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, placement string) {
		j := startTimed(t, planOf(t, "fail", timedSource("a", placement, "")+countsIn("a", "by: k, ttl: 1h")))
		j.at("a", "x", 1).at("a", "y", 1).settle()
		require.False(t, j.wait(59*time.Minute))
		j.at("a", "y", 1).settle()
		j.crash()
		require.True(t, j.wait(time.Minute))
		require.Equal(t, []string{"x -"}, j.settle().lines("out"))
		j.crash()
		require.Equal(t, []string{`{"k":"y","n":2}`}, j.dump("counts"))
		require.Equal(t, []string{`x {"k":"x","n":1}`}, j.at("a", "x", 1).settle().lines("out"))
	})
}

func TestATTLAddedToStateStartsOnceAndOutlivesRestarts(t *testing.T) {
	without := planOf(t, "fail", timedSource("a", byKey, "")+countsIn("a", "by: k"))
	with := planOf(t, "fail", timedSource("a", byKey, "")+countsIn("a", "by: k, ttl: 1h"))
	j := startTimed(t, with)
	j.at("a", "x", 1).settle()
	require.NoError(t, j.redeploy(without))
	j.wait(24 * time.Hour)
	j.at("a", "x", 1).settle()

	require.NoError(t, j.redeploy(with))
	require.True(t, j.wait(0))
	require.Empty(t, j.settle().lines("out"), "the time stored under the first TTL is stale")
	require.False(t, j.wait(40*time.Minute))
	j.crash()
	require.True(t, j.wait(20*time.Minute))
	require.Equal(t, []string{"x -"}, j.settle().lines("out"))
}

package engine_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func startSessions(t *testing.T, values string) *job {
	return start(t, planOf(t, "dead_letter", `
  a: {source: {topic: a, columns: {k: string, t: timestamp(s), v: int64}, event_time: {column: t, lateness: 1000h}, partitioned_by: [k]}}
  visits: {from: a, aggregate: {by: k, window: {session: 10s, emit: updates}, values: {`+values+`}}}
  out: {from: visits, sink: {topic: out, key: [k, window_start, window_end]}}`))
}

func visit(second, v int) string { return fmt.Sprintf(`{"k":"x","t":%d,"v":%d}`, second, v) }

func TestMergingSessionsMovesTheFewerDistinctValues(t *testing.T) {
	const pairs = 1000
	j := startSessions(t, "n: count(), d: count_distinct(v), first: first(string(v)), last: last(v), total: sum(v)")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	// Newest first: one row opens a session, and the next bridges it to all that came before.
	j.send("a", visit(0, 2*pairs))
	for i := pairs - 1; i >= 0; i-- {
		j.send("a", visit(12*(i-pairs), 2*i), visit(12*(i-pairs)+6, 2*i+1))
	}
	j.commit()
	runtime.ReadMemStats(&after)
	t.Logf("allocated %d KiB", (after.TotalAlloc-before.TotalAlloc)>>10)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))

	for range 2 {
		sessions := j.dump("visits")
		require.Len(t, sessions, 1)
		require.Contains(t, sessions[0], `"n":2001,"d":2001,"first":"0","last":2000,"total":2001000`)
		j.crash()
	}
	require.Contains(t, j.send("a", visit(-7, 1500)).dump("visits")[0], `"n":2002,"d":2001`)
}

func TestAMergeGivesTheSameWhicheverSessionHasMoreValues(t *testing.T) {
	merge := func(values ...int) committed {
		j := startSessions(t, "n: count(), d: count_distinct(v), mean: avg(v * 0 + 1), top: max(v)")
		j.send("a", visit(0, values[0]), visit(1, values[1]), visit(14, values[2]), visit(15, values[3])).commit()
		return j.send("a", visit(8, 1)).commit()
	}
	want := merge(1, 2, 3, 3).lines("out")
	require.Len(t, want, 3, "two tombstones, and the merged session")
	require.Equal(t, want, merge(1, 1, 2, 3).lines("out"))
}

func TestAMergeThatOverflowsLeavesOutTheLaterSession(t *testing.T) {
	j := startSessions(t, "d: count_distinct(v), total: sum(v)")
	j.send("a", visit(0, math.MaxInt64), visit(14, 1), visit(15, 2), visit(16, 3))
	require.Len(t, j.send("a", visit(8, 0)).commit().records(deadLetters), 1)
	require.Contains(t, j.dump("visits")[0], `"d":2,"total":9223372036854775807`)
}

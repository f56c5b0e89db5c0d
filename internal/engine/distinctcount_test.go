package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each window's group gets the id of one that has closed, and has the same values.
func TestADistinctCountStartsOverInEachWindowAndStoresNoNull(t *testing.T) {
	j := start(t, planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: int64, n: int64, at: timestamp(s)}, event_time: {column: at, lateness: 0s}, partitioned_by: k}}
  counts: {from: in, aggregate: {by: k, window: {tumble: 1s}, values: {all: count_distinct(n), none: count_distinct(n) where n < 0}}}
  out: {from: counts, sink: {topic: out}}`))
	for second := range 6 {
		var lines []string
		for i := range 200 {
			lines = append(lines, fmt.Sprintf(`{"k":1,"n":%d,"at":%d}`, i%30, second))
		}
		sealed := j.send("in", lines...).commit()
		if second == 0 {
			require.Equal(t, 1+30, sealed.ChangedRows)
			continue
		}
		require.Len(t, sealed.Output, 1)
		require.Contains(t, string(sealed.Output[0].Value), `"all":30,"none":0`)
	}
}

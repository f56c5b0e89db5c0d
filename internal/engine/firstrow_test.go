package engine_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFirstRowOfEachKeyIsStoredOnce(t *testing.T) {
	compiled := planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: int64, n: int64, id: int64}, partitioned_by: k}}
  q: {sql: "SELECT DISTINCT ON (k) * FROM \"in\" ORDER BY k, n DESC NULLS LAST"}
  out: {from: q, sink: {topic: out}}`)
	type row struct{ K, N, ID int }
	j, want, got := start(t, compiled), map[int]row{}, map[int]row{}
	for commit, id := 0, 0; commit < 6; commit++ {
		beaten := map[int]bool{}
		for range 2 {
			var lines []string
			for range 150 {
				id++
				r, n := row{id * id % 101, id * 7 % (2 + 3*commit), id}, "null"
				if r.N > 0 {
					n = fmt.Sprint(r.N)
				}
				lines = append(lines, fmt.Sprintf(`{"k":%d,"n":%s,"id":%d}`, r.K, n, id))
				if best, isKnown := want[r.K]; !isKnown || r.N > best.N { // of rows that tie, the first stays
					want[r.K], beaten[r.K] = r, true
				}
			}
			j.send("in", lines...)
		}
		sealed := j.commit()
		require.Len(t, sealed.Output, len(beaten))
		require.Equal(t, len(beaten), sealed.ChangedRows)
		for _, out := range sealed.Output {
			var r row
			require.NoError(t, json.Unmarshal(out.Value, &r))
			got[r.K] = r
		}
		require.Equal(t, want, got)
		require.Len(t, j.dump("q"), len(want))
		if commit%2 == 1 {
			j.crash()
		}
	}
}

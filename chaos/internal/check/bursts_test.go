package check_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/chaos/internal/check"
)

func TestATableThatIsWrongInAnyWayIsCaught(t *testing.T) {
	first, second, aborted := check.TableRow{Calls: 1, Stamp: 10}, check.TableRow{Calls: 2, Stamp: 30}, check.TableRow{Calls: 2, Stamp: 20}
	judge := func(committed []check.TableRow, seen ...check.TableRow) error {
		var output []check.Record
		for _, row := range committed {
			value, err := json.Marshal(check.Visit{Burst: 1, Row: row})
			require.NoError(t, err)
			output = append(output, check.Record{Value: value})
		}
		return check.Table{Seen: map[int64][]check.TableRow{0: seen}}.Check(output)
	}
	both := []check.TableRow{first, second}
	require.NoError(t, judge(both, first, second))
	require.ErrorContains(t, judge(both, aborted, second), "never committed")
	require.ErrorContains(t, judge(both, second, first, second), "went back")
	require.ErrorContains(t, judge(both, first), "does not end at")
	require.ErrorContains(t, judge([]check.TableRow{first, first}, first), "is call 2")
}

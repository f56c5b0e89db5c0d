package check

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func fired(key, second, count, sum int) Record {
	return Record{Value: fmt.Appendf(nil, `{"key":%d,"window_end":"1970-01-01T00:00:0%dZ","count":%d,"sum":%d}`, key, second, count, sum)}
}

func TestTheFiringModelCatchesWrongOutput(t *testing.T) {
	var input []Record
	for offset, e := range [][2]int{{1, 700}, {2, 300}, {1, 100}, {1, 1000}} {
		input = append(input, Record{Topic: "a", Offset: int64(offset), Value: fmt.Appendf(nil, `{"key":%d,"n":%d}`, e[0], e[1])})
	}
	model, err := NewFiring("a", input)
	require.NoError(t, err)
	ends := Cut{"a": {0: 4}}
	require.Len(t, model.State(Cut{"a": {0: 3}}), 2)
	require.Equal(t, []string{Window{"firing", 1, 2000, 1, 1000}.String()}, model.State(ends))

	one, two := fired(1, 1, 2, 800), fired(2, 1, 1, 300)
	judge := func(output ...Record) error { return model.CheckOutput(output, []Timeline{{Reached: ends}}) }
	require.NoError(t, judge(two, one))
	require.ErrorContains(t, judge(one), "missing")
	require.ErrorContains(t, judge(one, two, one), "doubled")
	require.ErrorContains(t, judge(fired(1, 1, 1, 700), two), "wrong")
	require.ErrorContains(t, judge(one, two, Record{Value: input[0].Value}), "not a window")
}

func TestOnlyAKillBetweenWindowsOfOneFiringCounts(t *testing.T) {
	var output []Record
	for offset, w := range []struct{ second, producer int }{{1, 7}, {1, 7}, {1, 8}, {2, 9}} {
		r := fired(offset, w.second, 1, 1)
		r.Offset, r.Producer = int64(offset), int64(w.producer)
		output = append(output, r)
	}
	misses := map[string]Kill{
		"before any output":             {Producer: 7, End: 0},
		"before the victim's last":      {Producer: 7, End: 1},
		"of one that had written none":  {Producer: 6, End: 2},
		"of another partition's owner":  {Partition: 1, Producer: 7, End: 2},
		"between two firings":           {Producer: 8, End: 3},
		"after the last of all windows": {Producer: 9, End: 4},
	}
	kills := []Kill{{Producer: 7, End: 2}}
	for name, kill := range misses {
		_, err := KillsInsideFirings(output, []Kill{kill})
		require.ErrorContains(t, err, "none of 1 kills", name)
		kills = append(kills, kill)
	}
	inside, err := KillsInsideFirings(output, kills)
	require.NoError(t, err)
	require.Equal(t, 1, inside)
}

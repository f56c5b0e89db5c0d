package check

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDeploysModelCatchesWhatAWrongVersionLeaves(t *testing.T) {
	var input []Record
	for offset, e := range [][2]int{{1, 100}, {2, 300}, {1, 700}, {1, 1000}} {
		input = append(input, Record{Topic: "a", Offset: int64(offset), Value: fmt.Appendf(nil, `{"key":%d,"n":%d}`, e[0], e[1])})
	}
	model, err := NewDeploys(DeploysTopics{Input: "a", Totals: "totals", Windows: "windows"}, input)
	require.NoError(t, err)
	row := func(topic string, key, count, sum int) Record {
		return Record{Topic: topic, Key: fmt.Append(nil, key), Value: fired(key, 1, count, sum).Value}
	}
	deleted := func(topic string) Record { return Record{Topic: topic, Key: []byte("9"), Mends: true} }
	sound := []Record{
		0: row("totals", 1, 2, 5), 1: row("totals", 9, 2, 5), 2: deleted("totals"), 3: row("totals", 1, 3, 1800),
		4: row("windows", 9, 2, 5), 5: deleted("windows"), 6: row("windows", 1, 2, 800),
	}
	judge := func(output []Record) error { return model.CheckOutput(output, []Timeline{{Reached: Cut{"a": {0: 4}}}}) }
	require.NoError(t, judge(sound))
	for dropped, topic := range map[int]string{2: "totals", 3: "totals", 5: "windows", 6: "windows"} {
		require.ErrorContains(t, judge(slices.Delete(slices.Clone(sound), dropped, dropped+1)), "the final table of "+topic+" is wrong")
	}
	require.ErrorContains(t, judge([]Record{sound[3], sound[6]}), "no mend deleted")
}

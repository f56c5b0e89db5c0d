package check

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheStagesModelCatchesWrongOutput(t *testing.T) {
	var input []Record
	ends := Cut{}
	for _, e := range []struct {
		topic  string
		key, n int64
	}{{"a", 8, 100}, {"b", 8, 300}, {"a", 1, 1500}, {"a", 2, 3000}, {"b", 3, 3100}} {
		offset := ends[e.topic][0]
		input = append(input, Record{Topic: e.topic, Offset: offset, Value: fmt.Appendf(nil, `{"key":%d,"n":%d}`, e.key, e.n)})
		ends.raise(e.topic, 0, offset+1)
	}
	model, err := NewStages(StagesTopics{"a", "b", "windows", "pairs"}, input)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{Window{"narrow", 2, 4000, 1, 3000}.String(), Waiting(3000), Waiting(3100)}, model.State(ends))

	window := Record{Topic: "windows", Value: []byte(`{"key":1,"window_end":"1970-01-01T00:00:03Z","count":2,"sum":1600}`)}
	matched, alone := Record{Topic: "pairs", Value: []byte(`{"n":100,"m":300}`)}, Record{Topic: "pairs", Value: []byte(`{"n":1500,"m":null}`)}
	judge := func(output ...Record) error { return model.CheckOutput(output, []Timeline{{Reached: ends}}) }
	require.NoError(t, judge(window, matched, alone))
	require.ErrorContains(t, judge(window, matched), "missing")
	require.ErrorContains(t, judge(window, matched, alone, window), "doubled")
	require.ErrorContains(t, judge(window, matched, alone, Record{Topic: "pairs", Value: []byte(`{"n":100}`)}), "wrong")
	require.ErrorContains(t, judge(window, matched, alone, Record{Topic: "late", Value: []byte(`{}`)}), "not a window or a pair")
}

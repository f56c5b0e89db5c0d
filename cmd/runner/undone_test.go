package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRestoreListsUndoneRecordsWithNoKeyAndTailMarksThem(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.pipeline = writeFile(t, "copy.yaml", fmt.Sprintf(`name: %s
nodes:
  entries: {source: {topic: %s, columns: {amount: int64}}}
  out: {from: entries, sink: {topic: %s}}
`, j.cluster.Name("copy"), j.input, j.balance))
	j.cluster.CreateTopic(j.input, 1)
	j.cluster.ProduceTo(j.input, 0, `{"amount":1}`)
	j.start("run", "--stop-at-end").succeeds()
	start(t, "pin", j.pipeline, "good", "--state", j.state).succeeds()
	j.cluster.ProduceTo(j.input, 0, `{"amount":2}`, `{"amount":3}`)
	j.start("run", "--stop-at-end").succeeds()

	written := j.cluster.ReadCommitted(j.balance)
	require.Len(t, written, 3)
	listed := fmt.Sprintf(`%s +0 +%d to %d +2\n`, j.balance, written[1].Offset, written[2].Offset)
	require.Regexp(t, listed, j.start("restore", "--epoch", "good", "--dry-run").succeeds())
	require.Regexp(t, listed, j.start("restore", "--epoch", "good").succeeds())
	j.start("run", "--stop-at-end").succeeds()

	type printed struct {
		Value    struct{ Amount int }
		UndoneBy int `json:"undone_by_timeline"`
	}
	var amountsAndMarks [][2]int
	for _, r := range parseLines[printed](t, start(t, "tail", j.pipeline, "out", "--all", "--brokers", j.brokers()).succeeds()) {
		amountsAndMarks = append(amountsAndMarks, [2]int{r.Value.Amount, r.UndoneBy})
	}
	require.Equal(t, [][2]int{{1, 0}, {2, 1}, {3, 1}, {2, 0}, {3, 0}}, amountsAndMarks)
}

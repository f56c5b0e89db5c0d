package check_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/chaos/internal/check"
)

func input(topic string, offset, amount int64) check.Record {
	return check.Record{Topic: topic, Offset: offset, Value: fmt.Appendf(nil, `{"key":7,"amount":%d}`, amount)}
}

func copyOf(r check.Record, timeline int64) check.Record {
	return check.Record{Topic: "copies", Value: r.Value, Timeline: timeline}
}

func total(timeline, count, sum, most int64) check.Record {
	return check.Record{Topic: "totals", Key: []byte("7"), Timeline: timeline, Value: fmt.Appendf(nil, `{"key":7,"count":%d,"sum":%d,"max":%d}`, count, sum, most)}
}

func mend(r check.Record) check.Record {
	r.Mends = true
	return r
}

func snapshot(number, a, b int64, row string) check.Snapshot {
	return check.Snapshot{Epoch: check.Epoch{Number: number, Cut: check.Cut{"a": {0: a}, "b": {0: b}}}, Rows: []string{row}}
}

// sound is a job that takes two epochs, goes back to the first, and then interleaves its inputs differently.
func sound() check.History {
	a0, a1, a2, b0, b1 := input("a", 0, 1), input("a", 1, 10), input("a", 2, 100), input("b", 0, 1000), input("b", 1, 10000)
	first, second := snapshot(1, 1, 1, "key 7: count 2, sum 1001, max 1000"), snapshot(2, 2, 1, "key 7: count 3, sum 1011, max 1000")
	return check.History{
		Input: []check.Record{a0, a1, a2, b0, b1},
		Output: []check.Record{
			0: copyOf(a0, 0), 1: copyOf(b0, 0), 2: copyOf(a1, 0),
			3: copyOf(b1, 1), 4: copyOf(a1, 1), 5: copyOf(a2, 1),
			6: total(0, 2, 1001, 1000), 7: total(0, 3, 1011, 1000),
			8: mend(total(1, 2, 1001, 1000)), 9: total(1, 3, 11001, 10000), 10: total(1, 5, 11111, 10000),
		},
		Snapshots: map[int64]check.Snapshot{1: first, 2: second},
		Announced: []check.Epoch{first.Epoch, second.Epoch},
		Restores:  []check.Restore{{Timeline: 1, Epoch: 1}, {Timeline: 1, Epoch: 1}},
		Mended:    []int64{1},
		Final:     []string{"key 7: count 5, sum 11111, max 10000"},
	}
}

func judge(t *testing.T, h check.History) error {
	model, err := check.NewTotals(check.TotalsTopics{Inputs: [2]string{"a", "b"}, Totals: "totals", Copies: "copies"}, h.Input)
	require.NoError(t, err)
	return check.Run(h, model)
}

func TestASoundHistoryPasses(t *testing.T) { require.NoError(t, judge(t, sound())) }

func TestDoctoredHistoriesFail(t *testing.T) {
	type doctor func(*check.History)
	drop := func(i int) doctor { return func(h *check.History) { h.Output = slices.Delete(h.Output, i, i+1) } }
	repeat := func(i int) doctor {
		return func(h *check.History) { h.Output = slices.Insert(h.Output, i, h.Output[i]) }
	}
	add := func(r check.Record) doctor { return func(h *check.History) { h.Output = append(h.Output, r) } }
	replace := func(i int, r check.Record) doctor { return func(h *check.History) { h.Output[i] = r } }
	for name, c := range map[string]struct {
		doctor doctor
		want   string
	}{
		"lost copy":                      {drop(4), "lost on timeline 1"},
		"lost last copy":                 {drop(5), "lost on timeline 1"},
		"lost copy before a restore":     {drop(2), "lost on timeline 0"},
		"doubled copy":                   {repeat(1), "doubled on timeline 0"},
		"copy from below the cut":        {add(copyOf(input("b", 0, 1000), 1)), "doubled on timeline 1"},
		"invented copy":                  {add(copyOf(input("a", 0, 5), 1)), "not a copy"},
		"copy on an old timeline":        {add(copyOf(input("a", 2, 100), 0)), "after output on timeline 1"},
		"unknown timeline":               {add(total(2, 5, 11111, 10000)), "no restore began"},
		"repeated total":                 {repeat(7), "does not rise"},
		"total that skips a record":      {replace(9, total(1, 3, 1101, 1000)), "no prefix"},
		"total with a wrong max":         {replace(9, total(1, 3, 11001, 1000)), "no prefix"},
		"total that forgets a record":    {replace(10, total(1, 4, 1111, 1000)), "no prefix"},
		"total beyond the input":         {add(total(1, 6, 11112, 10000)), "no prefix"},
		"total on an old timeline":       {add(total(0, 4, 1111, 1000)), "after a total of its key"},
		"lost final total":               {drop(10), "missing on timeline 1"},
		"lost total before a restore":    {drop(7), "missing on timeline 0"},
		"lost mend":                      {drop(8), "after the mend of timeline 1"},
		"doubled mend":                   {repeat(8), "a second time"},
		"mend to a later total":          {replace(8, mend(total(1, 3, 1011, 1000))), "after the mend of timeline 1"},
		"mend that deletes a right key":  {func(h *check.History) { h.Output[8].Value = nil }, "after the mend of timeline 1"},
		"mend behind the replay":         {func(h *check.History) { h.Output[8], h.Output[9] = h.Output[9], h.Output[8] }, "after other output"},
		"replay with no end of the mend": {func(h *check.History) { h.Mended = nil }, "never ended"},
		"epoch ahead of its cut":         {func(h *check.History) { h.Snapshots[1].Rows[0] = h.Snapshots[2].Rows[0] }, "epoch 1 is wrong"},
		"epoch missing from the store":   {func(h *check.History) { delete(h.Snapshots, 2) }, "never seen in the store"},
		"epoch with two cuts":            {func(h *check.History) { h.Announced[0].Cut = h.Announced[1].Cut }, "stored as"},
		"restore to another epoch":       {func(h *check.History) { h.Restores[1].Epoch = 2 }, "both epoch 1 and epoch 2"},
		"restore to a partial epoch":     {func(h *check.History) { h.Restores = []check.Restore{{Timeline: 1, Epoch: 3}} }, "complete epoch"},
		"key with two homes":             {func(h *check.History) { h.Final = append(h.Final, h.Final[0]) }, "final state is wrong"},
	} {
		t.Run(name, func(t *testing.T) {
			h := sound()
			c.doctor(&h)
			require.ErrorContains(t, judge(t, h), c.want)
		})
	}
}

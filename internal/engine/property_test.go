package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const propertyNodes = keyedSource + `
  wanted: {from: in, filter: "(n ?? 0) != 3"}
  scaled: {from: wanted, derive: {v: n * 2 + 0 % (n - 7)}}
  low: {from: scaled, filter: "(v ?? 0) < 0"}
  high: {from: scaled, filter: "(v ?? 0) >= 0"}
  both: {from: [high, low], merge: {}}
  totals:
    from: both
    aggregate:
      by: k
      values: {rows: count(), sum: sum(v), min: min(v), max: max(v), avg: avg(v), first: first(v), last: last(v), distinct: count_distinct(v)}
  positive: {from: totals, filter: sum > 0}
  out: {from: positive, sink: {topic: out}}`

// reference does the work of propertyNodes a row at a time.
type reference struct {
	rows   map[string]int
	values map[string][]int64
	bad    int64
}

// next makes a record up, and takes it in.
func (r *reference) next(random *rand.Rand, keys int) string {
	k, n := fmt.Sprint("k", random.IntN(keys)), random.Int64N(21)-10
	switch kind := random.IntN(20); {
	case kind == 0:
		r.bad++
		return `{"k":"` + k + `","n":1.5}`
	case kind == 1:
		r.rows[k]++
		return `{"k":"` + k + `"}`
	case n == 7:
		r.bad++
	case n != 3:
		r.rows[k]++
		r.values[k] = append(r.values[k], 2*n)
	}
	return fmt.Sprintf(`{"n":%d,"k":%q}`, n, k)
}

func (r *reference) results() (all, positive map[string]any) {
	all, positive = map[string]any{}, map[string]any{}
	for k, rows := range r.rows {
		row := map[string]any{"k": k, "rows": float64(rows), "distinct": 0.0, "sum": nil, "min": nil, "max": nil, "avg": nil, "first": nil, "last": nil}
		all[k] = row
		if vs := r.values[k]; len(vs) > 0 {
			var sum float64
			for _, v := range vs {
				sum += float64(v)
			}
			row["sum"], row["avg"] = sum, sum/float64(len(vs))
			row["min"], row["max"] = float64(slices.Min(vs)), float64(slices.Max(vs))
			row["first"], row["last"] = float64(vs[0]), float64(vs[len(vs)-1])
			row["distinct"] = float64(len(slices.Compact(slices.Sorted(slices.Values(vs)))))
			if sum > 0 {
				positive[k] = row
			}
		}
	}
	return all, positive
}

func TestResultsDoNotDependOnBatchesCommitsOrCrashes(t *testing.T) {
	plan := planOf(t, "skip", propertyNodes)
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			largestBatch, keys := []int{1, 3, 40, 6000}[seed%4], []int{1, 4, 30, 500, 9000}[seed%5]
			want := &reference{rows: map[string]int{}, values: map[string][]int64{}}
			j, table, bad := start(t, plan), map[string]any{}, int64(0)
			parse := func(text []byte) (row map[string]any) {
				require.NoError(t, json.Unmarshal(text, &row))
				return row
			}
			commit := func() {
				c := j.seal(random.IntN(5) == 0)
				bad += c.Counts.Bad
				emitted := map[string]bool{}
				for _, r := range c.Output {
					k := string(r.Key)
					require.False(t, emitted[k], "one update for each key and commit")
					if emitted[k] = true; r.Value != nil {
						table[k] = parse(r.Value)
					} else {
						require.NotNil(t, table[k], "a tombstone follows a value")
						delete(table, k)
					}
				}
			}
			for range 6 + 120/largestBatch {
				batch := make([]string, 1+random.IntN(largestBatch))
				for i := range batch {
					batch[i] = want.next(random, keys)
				}
				j.send("in", batch...)
				for _, step := range []func(){commit, j.crash, j.mergeState, j.crash}[:random.IntN(5)] {
					step()
				}
			}
			commit()
			dumped := map[string]any{}
			for _, line := range j.dump("totals") {
				row := parse([]byte(line))
				dumped[row["k"].(string)] = row
			}
			all, positive := want.results()
			require.Equal(t, all, dumped)
			require.Equal(t, positive, table)
			require.Equal(t, want.bad, bad)
		})
	}
}

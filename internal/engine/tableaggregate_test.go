package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"

	"github.com/varve-stream/varve/topology"
)

// liveRows makes the table "rows", by id, whose x is of some type. A row with gone set is removed.
func liveRows(x string) string {
	return `
  in: {source: {topic: in, partitioned_by: [id], columns: {id: int64, g: int64, x: "` + x + `", gone: bool}}}
  latest: {from: in, aggregate: {by: [id], values: {g: last(g), x: last(x), gone: last(gone)}}}
  rows: {from: latest, filter: not gone}`
}

// oneGroup aggregates each row of a table alone with others of its group, in one partition.
type oneGroup struct {
	*cluster
	sent int
}

func groupOfTable(t *testing.T, x, values string) *oneGroup {
	return nodesOver(t, liveRows(x)+`
  agg: {from: rows, aggregate: {by: [g], values: {`+values+`}}}
  out: {from: agg, sink: {topic: out}}`)
}

func nodesOver(t *testing.T, nodes string) *oneGroup {
	inputs := map[string][][]record.In{"in": make([][]record.In, 1)}
	return &oneGroup{cluster: newCluster(t, rand.New(rand.NewPCG(1, 1)), planOf(t, "skip", nodes), inputs, 1, 1<<20)}
}

// apply takes "id=x" or "-id", and returns the values then written, with - for a tombstone.
func (o *oneGroup) apply(changes ...string) string {
	for _, change := range changes {
		value := fmt.Sprintf(`{"id":%s,"gone":true}`, change[1:])
		if id, x, ok := strings.Cut(change, "="); ok {
			value = fmt.Sprintf(`{"id":%s,"g":1,"x":%s,"gone":false}`, id, x)
		}
		log := &o.logs["in"][0]
		*log = append(*log, record.In{Value: []byte(value), Offset: int64(len(*log))})
	}
	o.settle(1000)
	o.reload(o.members[0])
	var written []string
	for _, r := range o.members[0].committed.output[o.sent:] {
		written = append(written, strings.TrimSuffix(strings.TrimPrefix(string(r.Value), `{"g":1,`), "}"))
		if r.Value == nil {
			written[len(written)-1] = "-"
		}
	}
	o.sent += len(written)
	return strings.Join(written, " ")
}

func (o *oneGroup) last(changes ...string) string {
	written := strings.Fields(o.apply(changes...))
	require.NotEmpty(o.t, written)
	return written[len(written)-1]
}

func TestAGroupFollowsItsRowsAndGoesWithTheLast(t *testing.T) {
	o := groupOfTable(t, "int64", `n: count(), s: sum(x), lo: min(x), hi: max(x), big: "sum(x) where x > 8"`)
	require.Equal(t, `"n":3,"s":17,"lo":3,"hi":9,"big":9`, o.last("1=5", "2=3", "3=9"))
	require.Equal(t, `"n":2,"s":12,"lo":5,"hi":7,"big":null`, o.last("-2", "3=7"))
	require.Empty(t, o.apply("1=5", "-8"))
	require.Equal(t, "-", o.last("-1", "-3"))
	require.Equal(t, `"n":1,"s":2,"lo":2,"hi":2,"big":null`, o.last("2=2"))
}

func TestASumThatDoesNotFitIsAbsentUntilItDoes(t *testing.T) {
	for x, largest := range map[string]string{"int64": "9223372036854775807", "decimal(38,0)": strings.Repeat("9", 38)} {
		o := groupOfTable(t, x, `s: sum(x)`)
		require.Equal(t, `"s":`+largest, o.last("1="+largest))
		require.Equal(t, "-", o.last("2="+largest, "3="+largest, "4="+largest, "5=4"))
		require.NotZero(t, o.members[0].committed.counts.Bad)
		require.Equal(t, `"s":4`, o.last("-1", "-2", "3=-"+largest))
	}
	require.Equal(t, `"s":-9223372036854775808`, groupOfTable(t, "int64", `s: sum(x)`).last("1=-9223372036854775808"))
}

func TestFloatsLeaveNoTraceInASum(t *testing.T) {
	o := groupOfTable(t, "float64", `s: sum(x), a: avg(x), hi: max(x)`)
	require.Equal(t, `"s":1e+300,"a":5e+299,"hi":1e+300`, o.last("1=0.1", "2=1e300"))
	require.Equal(t, `"s":"Infinity","a":"Infinity","hi":"Infinity"`, o.last(`3="Infinity"`))
	require.Equal(t, `"s":"NaN","a":"NaN","hi":"Infinity"`, o.last(`4="-Infinity"`))
	require.Equal(t, `"s":"NaN","a":"NaN","hi":"NaN"`, o.last(`4="NaN"`, "-3"))
	require.Equal(t, `"s":0.1,"a":0.1,"hi":0.1`, o.last("-2", "-4"))
	require.Equal(t, `"s":5e-324,"a":5e-324,"hi":5e-324`, o.last("1=5e-324"))
}

func TestARowWhoseOperandFailsIsTakenOut(t *testing.T) {
	o := groupOfTable(t, "int64", `n: count(), s: "sum(100 % x)"`)
	require.Equal(t, `"n":2,"s":3`, o.last("1=3", "2=7"))
	require.Equal(t, `"n":1,"s":1`, o.last("2=0"))
	require.Empty(t, o.apply("-2"))
	require.EqualValues(t, 1, o.members[0].committed.counts.Bad)
}

func TestExtremesOfATableTellFarTimesAndTextsApart(t *testing.T) {
	o := groupOfTable(t, "timestamp", `hi: max(x)`)
	require.Equal(t, `"hi":"9999-01-01T00:00:00Z"`, o.last(`1="3000-01-01T00:00:00Z"`, `2="9999-01-01T00:00:00Z"`, `3="5000-01-01T00:00:00Z"`))
	require.Equal(t, `"hi":"5000-01-01T00:00:00Z"`, o.last("-2"))
	o = groupOfTable(t, "string", `lo: min(x), n: count(x)`)
	require.Equal(t, `"lo":"a","n":3`, o.last(`1="b"`, `2="a"`, `3="c"`))
	require.Equal(t, `"lo":"b","n":2`, o.last("-2"))
}

func TestADeviationSurvivesALargeMean(t *testing.T) {
	for x, base := range map[string]string{"int64": "900000000000000000", "float64": "100000000000000", "decimal(38,2)": strings.Repeat("7", 34)} {
		o := groupOfTable(t, x, `v: variance(x), d: stddev(x)`)
		require.Equal(t, `"v":null,"d":null`, o.last("1="+base+"1"), x)
		require.Equal(t, `"v":4,"d":2`, o.last("2="+base+"3", "3="+base+"5"), x)
	}
	require.Equal(t, `"d":1e+200`, groupOfTable(t, "float64", `d: stddev(x)`).last("1=-1e200", "2=0", "3=1e200"))
}

func TestDistinctKeepsARowWhileAnyHasIt(t *testing.T) {
	o := nodesOver(t, liveRows("int64")+`
  some: {from: rows, select: [g, x]}
  once: {from: some, distinct: {}}
  out: {from: once, sink: {topic: out}}`)
	require.Equal(t, `"x":5`, o.apply("1=5", "2=5"))
	require.Empty(t, o.apply("-1"))
	require.Equal(t, "-", o.apply("-2"))

	o = nodesOver(t, `
  in: {source: {topic: in, columns: {g: int64, x: int64}}}
  once: {from: in, distinct: {}}
  still: {from: once, aggregate: {by: [g], values: {n: count(), l: "sum(x)"}, ttl: 9000h}}
  out: {from: still, sink: {topic: out}}`)
	require.Equal(t, `"n":3,"l":11`, o.last("1=5", "2=5", "3=6", "4=null", "5=null"))
	require.Empty(t, o.apply("6=6"))
}

func TestSketchesStayWithinTheirErrors(t *testing.T) {
	o := nodesOver(t, `
  in: {source: {topic: in, columns: {g: int64, x: int64}}}
  agg: {from: in, aggregate: {by: [g], values: {n: approx_count_distinct(x), p: "approx_percentile(x, 0.95)"}}}
  out: {from: agg, sink: {topic: out}}`)
	count := 0
	for _, upTo := range []int{256, 1000, 10_000, 40_000} {
		var changes []string
		for ; count < upTo; count++ {
			changes = append(changes, fmt.Sprintf("1=%d", count), fmt.Sprintf("1=%d", count))
		}
		var got struct{ N, P float64 }
		require.NoError(t, json.Unmarshal([]byte("{"+o.last(changes...)+"}"), &got))
		require.InEpsilon(t, upTo, got.N, 0.05)
		require.True(t, upTo > 256 || got.N == 256)
		require.InEpsilon(t, 0.95*float64(upTo-1), got.P, 0.01)
	}
	require.Less(t, len(o.members[0].committed.state["agg"]), 1<<20)
}

func TestWhatATableCannotBeAskedIsRefused(t *testing.T) {
	for settings, want := range map[string]string{
		`values: {v: last(x)}`:                       "use min or max",
		`values: {v: count()}, ttl: 1h`:              "remove ttl",
		`values: {v: count()}, window: {tumble: 1h}`: "derive the period",
		`values: {v: percentile(x)}`:                 "a number from 0 to 1",
		`values: {v: "percentile(x, 95)"}`:           "a number from 0 to 1",
		`values: {v: "percentile(x, g)"}`:            "a number from 0 to 1",
		`values: {v: median(gone)}`:                  "needs a number",
		`values: {g: count()}`:                       "two output columns",
	} {
		_, err := topology.ParsePipeline("job.yaml", []byte("name: job\nnodes:"+liveRows("int64")+`
  agg: {from: rows, aggregate: {by: [g], `+settings+`}}
  out: {from: agg, sink: {topic: out}}`))
		require.ErrorContains(t, err, want)
	}
}

const statistics = `n: count(), s: sum(x), a: avg(x), lo: min(x), hi: max(x), k: count_distinct(x), ak: approx_count_distinct(x),
    m: median(x), p: "percentile(x, 0.75)", ap: "approx_percentile(x, 0.75)", v: variance(x)`

// statisticsOf takes quarters below 32, which floats and the sketches hold exactly.
func statisticsOf(xs []float64) map[string]any {
	slices.Sort(xs)
	n, sum, squares := float64(len(xs)), 0.0, 0.0
	for _, x := range xs {
		sum, squares = sum+x, squares+x*x
	}
	percentile := func(fraction float64) float64 {
		rank, share := math.Modf(fraction * (n - 1))
		return xs[int(rank)]*(1-share) + xs[min(int(rank)+1, len(xs)-1)]*share
	}
	kinds := float64(len(slices.Compact(slices.Clone(xs))))
	want := map[string]any{
		"n": n, "s": sum, "a": sum / n, "lo": xs[0], "hi": xs[len(xs)-1], "k": kinds, "ak": kinds,
		"m": percentile(0.5), "p": percentile(0.75), "ap": percentile(0.75), "v": nil,
	}
	if n > 1 {
		want["v"], _ = big.NewRat(int64(16*(n*squares-sum*sum)), int64(16*n*(n-1))).Float64()
	}
	return want
}

// standing returns the rows of the sink's topic, once each key's last record has been applied.
func (c *cluster) standing() (rows []map[string]any) {
	latest := map[string][]byte{}
	for _, m := range c.members {
		for _, r := range m.committed.output {
			latest[string(r.Key)] = r.Value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		if latest[key] != nil {
			rows = append(rows, nil)
			require.NoError(c.t, json.Unmarshal(latest[key], &rows[len(rows)-1]))
		}
	}
	return rows
}

func TestStatisticsEqualTheBatchAnswer(t *testing.T) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 19))
		x, ofTable, logs := pickOne(random, "float64", "decimal(10,2)"), seed%3 > 0, make([][]record.In, 3)
		from, rows := "in", map[int][2]float64{}
		if ofTable {
			from = "rows"
		}
		for i := range 300 {
			id, g, value, gone := random.IntN(30), random.IntN(5), float64(random.IntN(200)-100)/4, random.IntN(3) == 0
			text := fmt.Appendf(nil, `{"id":%d,"g":%d,"x":%v,"gone":%t}`, id, g, value, gone)
			logs[id%3] = append(logs[id%3], record.In{Value: text, Offset: int64(len(logs[id%3]))})
			switch {
			case !ofTable:
				rows[i] = [2]float64{float64(g), value}
			case gone:
				delete(rows, id)
			default:
				rows[id] = [2]float64{float64(g), value}
			}
		}
		c := newCluster(t, random, planOf(t, "fail", liveRows(x)+`
  unused: {from: rows, aggregate: {by: [id], values: {`+statistics+`}}}
  agg: {from: `+from+`, aggregate: {by: [g], values: {`+statistics+`}}}
  out: {from: agg, sink: {topic: out}}`), map[string][][]record.In{"in": logs}, 3, 1<<20)
		if c.queried = seed%4 == 0; seed%2 == 0 {
			c.budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
		}
		c.stumble(300, 20)
		c.settle(20)

		var want []map[string]any
		for g := range 5 {
			var xs []float64
			for _, row := range rows {
				if row[0] == float64(g) {
					xs = append(xs, row[1])
				}
			}
			if len(xs) > 0 {
				want = append(want, statisticsOf(xs))
				want[len(want)-1]["g"] = float64(g)
			}
		}
		require.Equal(t, want, c.standing(), "seed %d", seed)
	}
}

func TestStatisticsOfWindowsEqualTheBatchAnswer(t *testing.T) {
	for _, window := range []string{"tumble: 100s", "size: 100s, every: 25s", "session: 4s"} {
		random := rand.New(rand.NewPCG(7, 19))
		logs, values := make([][]record.In, 2), map[int]float64{}
		for i, second := range random.Perm(300)[:200] {
			values[second] = float64(random.IntN(200)-100) / 4
			text := fmt.Appendf(nil, `{"g":1,"x":%v,"at":%d}`, values[second], 1000+second)
			logs[i%2] = append(logs[i%2], record.In{Value: text, Offset: int64(i / 2)})
		}
		c := newCluster(t, random, planOf(t, "fail", `
  in: {source: {topic: in, columns: {g: int64, x: float64, at: timestamp(s)}, event_time: {column: at, lateness: 1h}}}
  agg: {from: in, aggregate: {by: [g], window: {`+window+`}, values: {`+statistics+`}}}
  out: {from: agg, sink: {topic: out}}`), map[string][][]record.In{"in": logs}, 2, 1<<20)
		c.stumble(200, 20)
		c.settle(20)
		c.startEpoch(true)
		c.settle(20)
		rows := c.standing()
		require.GreaterOrEqual(t, len(rows), 3)
		for _, row := range rows {
			var xs []float64
			for second, x := range values {
				if at := time.Unix(int64(1000+second), 0).UTC().Format(time.RFC3339); at >= row["window_start"].(string) && at < row["window_end"].(string) {
					xs = append(xs, x)
				}
			}
			maps.DeleteFunc(row, func(name string, _ any) bool { return name == "g" || strings.HasPrefix(name, "window_") })
			require.Equal(t, statisticsOf(xs), row, window)
		}
	}
}

func TestADeployMayAddValuesAndEditArgumentsOverATable(t *testing.T) {
	version := func(values string) string {
		return liveRows("int64") + `
  agg: {from: rows, aggregate: {by: [g], values: {` + values + `}}}
  out: {from: agg, sink: {topic: out}}`
	}
	o := nodesOver(t, version(`s: sum(x)`))
	o.apply("1=5", "2=3", "3=9")
	o.deploy(planOf(t, "skip", version(`s: sum(x), none: "count() where x < 0"`)), 1)
	require.Equal(t, `"s":17,"none":0`, o.last())
	o.deploy(planOf(t, "skip", version(`s: sum(2 * x), none: "count() where x < 0", n: count(), lo: min(x)`)), 1)
	require.Equal(t, `"s":28,"none":0,"n":2,"lo":5`, o.last("-2"))
	require.Equal(t, "-", o.last("-1", "-3"))
}

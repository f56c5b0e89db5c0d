package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/calendar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/topology"
)

// cutting is a window's settings, and the same bounds worked out with the standard library.
type cutting struct {
	settings string
	around   func(t time.Time) (start, end time.Time)
}

func cuttings(t *testing.T) []cutting {
	local := func(name string, start func(time.Time) (int, time.Month, int), months, days, hour int) func(time.Time) (time.Time, time.Time) {
		zone, err := calendar.LoadZone(name)
		require.NoError(t, err)
		return func(at time.Time) (time.Time, time.Time) {
			if at = at.In(zone); at.Hour() < hour {
				at = at.AddDate(0, 0, -1)
			}
			y, m, d := start(at)
			return time.Date(y, m, d, hour, 0, 0, 0, zone), time.Date(y, m+time.Month(months), d+days, hour, 0, 0, 0, zone)
		}
	}
	fixed := func(size, offset time.Duration) func(time.Time) (time.Time, time.Time) {
		return func(at time.Time) (time.Time, time.Time) {
			start := at.Add(-offset).Truncate(size).Add(offset)
			return start, start.Add(size)
		}
	}
	monday := func(at time.Time) (int, time.Month, int) {
		return at.Year(), at.Month(), at.Day() - (int(at.Weekday())+6)%7
	}
	first := func(at time.Time) (int, time.Month, int) { return at.Year(), at.Month(), 1 }
	return []cutting{
		{"tumble: 1d, timezone: Europe/Berlin", local("Europe/Berlin", time.Time.Date, 0, 1, 0)},
		{"tumble: 1d, timezone: America/New_York, offset: 6h", local("America/New_York", time.Time.Date, 0, 1, 6)},
		{"tumble: week, timezone: Europe/London", local("Europe/London", monday, 0, 7, 0)},
		{"tumble: month, timezone: Australia/Sydney", local("Australia/Sydney", first, 1, 0, 0)},
		{"tumble: 1h, timezone: Asia/Kathmandu", fixed(time.Hour, 15*time.Minute)},
		{"tumble: 12h, offset: -90m", fixed(12*time.Hour, -90*time.Minute)},
		{"tumble: 1d", fixed(24*time.Hour, 0)},
	}
}

type windowRow struct {
	K      string    `json:"k"`
	Start  time.Time `json:"window_start"`
	End    time.Time `json:"window_end"`
	N      int       `json:"n"`
	Kinds  int       `json:"kinds"`
	Newest int64     `json:"t"`
}

// disordered makes rows over some weeks in which clocks change, and works out their windows and which are late.
func disordered(random *rand.Rand, c cutting, amend time.Duration) (logs [][]record.In, want map[string]windowRow, late int) {
	const lateness = time.Hour
	want, logs = map[string]windowRow{}, make([][]record.In, 2)
	kinds := map[string]bool{}
	for partition := range logs {
		now, newest := time.Date(2024, 10, 22, 0, 0, 0, 0, time.UTC), time.Time{}
		for offset := range 150 {
			now = now.Add(time.Duration(random.IntN(16)) * 15 * time.Minute)
			at := now.Add(-time.Duration(pickOne(random, 0, 0, 0, random.IntN(8), random.IntN(200))) * 15 * time.Minute)
			k, v := fmt.Sprint("k", random.IntN(5)), random.IntN(4)
			// One timestamp for all keeps a long step from being taken for a leap.
			logs[partition] = append(logs[partition], record.In{
				Offset: int64(offset), TimestampMs: 1_900_000_000_000, Value: fmt.Appendf(nil, `{"k":%q,"v":%d,"at":%d,"t":%[3]d}`, k, v, at.Unix()),
			})
			start, end := c.around(at)
			if !end.Add(amend).After(newest.Add(-lateness)) {
				late++
				continue
			}
			if at.After(newest) {
				newest = at
			}
			id := fmt.Sprint(k, start.Unix())
			row := want[id]
			row.K, row.Start, row.End, row.N, row.Newest = k, start.UTC(), end.UTC(), row.N+1, max(row.Newest, at.Unix())
			if kind := fmt.Sprint(id, " ", v); !kinds[kind] {
				kinds[kind] = true
				row.Kinds++
			}
			want[id] = row
		}
	}
	return logs, want, late
}

// runRoughly takes a job through crashes, restores and rescales, then drains it.
func runRoughly(t *testing.T, random *rand.Rand, compiled *plan.Plan, logs [][]record.In, budget *spill.Budget) *cluster {
	c := newCluster(t, random, compiled, map[string][][]record.In{"a": logs}, 3, 4000)
	c.budget, c.step = budget, pickOne(random, 0, time.Nanosecond)
	for _, m := range c.members {
		c.reload(m)
	}
	t.Cleanup(c.close)
	for _, count := range []int{5, 2} {
		c.stumble(120, 12)
		c.rescale(count)
	}
	c.stumble(100, 12)
	c.settle(12)
	c.startEpoch(true)
	c.stumbleThroughDrain()
	c.collect()
	return c
}

func lastWindows(t *testing.T, output []record.Out, topic string) (rows map[string]windowRow, records int) {
	rows = map[string]windowRow{}
	for _, r := range (committed{Output: output}).records(topic) {
		var row windowRow
		require.NoError(t, json.Unmarshal(r.Value, &row))
		// A rescale moves a key, so the members' outputs are in no order. Counts only grow.
		if id := fmt.Sprint(row.K, row.Start.Unix()); row.N >= rows[id].N {
			rows[id] = row
		}
		records++
	}
	return rows, records
}

const (
	calendarSource = "\n  a: {source: {topic: a, columns: {k: string, v: int64, t: int64, at: timestamp(s)}, event_time: {column: at, lateness: 1h, idle_after: never}}}"
	calendarCounts = "\n  counts: {from: a, aggregate: {by: k, window: {%s}, values: {n: count(), kinds: count_distinct(v), t: max(t)}}}\n  out: {from: counts, sink: {topic: out}}"
)

func forEachCutting(t *testing.T, run func(*testing.T, *rand.Rand, cutting, *spill.Budget)) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	for i, c := range cuttings(t) {
		for j, budget := range []*spill.Budget{nil, {Limit: 1, Dir: dir, NewStore: func() spill.Store { return disk.NewStore() }}} {
			t.Run(fmt.Sprint(c.settings, " paged ", budget != nil), func(t *testing.T) { run(t, rand.New(rand.NewPCG(uint64(i), uint64(j))), c, budget) })
		}
	}
}

func TestCalendarWindowsEqualADirectComputation(t *testing.T) {
	forEachCutting(t, func(t *testing.T, random *rand.Rand, cut cutting, budget *spill.Budget) {
		logs, want, late := disordered(random, cut, 0)
		c := runRoughly(t, random, planOf(t, "fail", calendarSource+fmt.Sprintf(calendarCounts, cut.settings)+`
  best: {from: a, top: {n: 1, of: t, by: k, window: {`+cut.settings+`}}}
  ranked: {from: best, sink: {topic: ranked}}`), logs, budget)
		got, records := lastWindows(t, c.earlier.output, "out")
		require.Equal(t, want, got)
		require.Len(t, want, records, "each is emitted once")
		require.EqualValues(t, 2*late, c.earlier.counts.Late)

		for id, row := range want {
			row.N, row.Kinds = 0, 0
			want[id] = row
		}
		got, records = lastWindows(t, c.earlier.output, "ranked")
		require.Equal(t, want, got)
		require.Len(t, want, records)
	})
}

func TestAmendedWindowsEqualADirectComputation(t *testing.T) {
	corrections := 0
	forEachCutting(t, func(t *testing.T, random *rand.Rand, cut cutting, budget *spill.Budget) {
		logs, want, late := disordered(random, cut, 20*time.Hour)
		settings := cut.settings + ", amend: 20h" + pickOne(random, "", "", "", ", emit: updates")
		c := runRoughly(t, random, planOf(t, "fail", calendarSource+fmt.Sprintf(calendarCounts, settings)), logs, budget)
		got, records := lastWindows(t, c.earlier.output, "out")
		require.Equal(t, want, got)
		require.EqualValues(t, late, c.earlier.counts.Late)
		corrections += records - len(want)
		for _, m := range c.members {
			require.Empty(t, (&job{t: t, Partition: m.Partition}).dump("counts"), "a drain frees every window")
		}
	})
	require.Positive(t, corrections)
}

func TestALateRowCorrectsItsWindowUntilTheAmendTimeHasPassed(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, placement string) {
		j := startTimed(t, planOf(t, "fail", timedSource("a", placement, "lateness: 0s")+`
  counts: {from: a, aggregate: {by: k, window: {tumble: 10s, amend: 15s}, values: {n: count()}}}
  out: {from: counts, sink: {topic: out}}`))
		first := func(k string, n int) string {
			return fmt.Sprintf(`[%q,%q,%q] {"k":%[1]q,"window_start":%[2]q,"window_end":%[3]q,"n":%[4]d}`, k, "1970-01-01T00:00:00Z", "1970-01-01T00:00:10Z", n)
		}
		require.Empty(t, j.at("a", "x", 1, 2).settle().lines("out"), "it is open")
		require.Equal(t, []string{first("x", 2)}, j.at("a", "z", 10).settle().lines("out"))
		j.crash()
		require.Equal(t, []string{first("x", 4)}, j.at("a", "x", 3).at("a", "z", 11).at("a", "x", 4).at("a", "z", 12).settle().lines("out"), "once for each commit")
		require.Equal(t, []string{first("y", 1)}, j.at("a", "y", 9).settle().lines("out"))
		require.Empty(t, j.at("a", "z", 13).settle().lines("out"))

		require.Contains(t, j.at("a", "z", 19, 24).at("a", "x", 5).at("a", "z", 25).settle().lines("out"), first("x", 5), "amended and freed in one commit")
		require.Len(t, j.dump("counts"), 2, "only z's later windows are left")
		after := j.at("a", "x", 6).settle()
		require.Empty(t, after.lines("out"))
		require.EqualValues(t, 1, after.Counts.Late)
	})
}

func TestAFunctionGetsCalendarWindows(t *testing.T) {
	type row struct {
		K  string    `varve:"k"`
		At time.Time `varve:"at"`
	}
	type day struct {
		Hours float64
		Rows  int
	}
	b := topology.NewBuilder("job")
	in := topology.Read[row](b, "a", topology.Source{Topics: []string{"a"}, EventTime: topology.EventTime{Column: "at"}})
	topology.PerWindow(in, "days", topology.Windowed[string, row, struct{}, day]{
		By: []string{"k"}, Window: topology.Window{Size: 24 * time.Hour, Timezone: "Europe/Berlin"},
		Result: func(w topology.Closed[string, row, struct{}], emit func(day)) error {
			emit(day{w.End.Sub(w.Start).Hours(), len(w.Rows)})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: "out"})
	built, err := b.Build()
	require.NoError(t, err)
	j := startTimed(t, dataflow.PlanOf(built))
	for _, at := range []string{"2000-03-25T22:59:59Z", "2000-03-25T23:00:00Z", "2000-03-26T21:59:59Z", "2000-10-29T22:30:00Z"} {
		j.send("a", `{"k":"x","at":"`+at+`"}`)
	}
	require.Equal(t, []string{`- {"Hours":24,"Rows":1}`, `- {"Hours":23,"Rows":2}`, `- {"Hours":25,"Rows":1}`}, j.settleFor(exec.Sealing{Epoch: 1, Drain: true}).lines("out"))
}

func TestWindowsThatCannotBeAreRefused(t *testing.T) {
	for node, want := range map[string]string{
		"aggregate: {window: {tumble: 1d, timezone: Europe/Berln}":           `did you mean "Europe/Berlin"?`,
		"aggregate: {window: {tumble: 1d, timezone: Local}":                  "from one machine to the next",
		"aggregate: {window: {tumble: months}":                               "one of week, month, quarter and year",
		"aggregate: {window: {size: 7d, every: 1d, timezone: Europe/Berlin}": "hopping windows have one length",
		"aggregate: {window: {session: 1h, offset: 5m}":                      "remove timezone and offset",
		"aggregate: {window: {tumble: month, session: 1h}":                   "has no size, every or session",
		"aggregate: {window: {tumble: week, offset: -7d}":                    "keep it under 168h",
		"aggregate: {window: {size: 2h, every: 1h, amend: 1h}":               "only tumbling windows can be amended",
		"aggregate: {window: {session: 1h, amend: 1h}":                       "only tumbling windows can be amended",
		"aggregate: {window: {tumble: 1h, amend: -1h}":                       "above zero",
		"aggregate: {window: {tumble: 1h, amend: 1h, time: processing}":      "remove amend",
		"top: {n: 1, of: v, window: {tumble: 1h, amend: 1h}}}\n  #":          "top emits each window once",
	} {
		_, err := topology.ParsePipeline("job.yaml", []byte("name: job\nnodes:"+calendarSource+"\n  w: {from: a, "+node+", values: {n: count()}}}"))
		require.ErrorContains(t, err, want, node)
	}
}

func TestStateOfOtherCalendarsOrZoneRulesIsRefused(t *testing.T) {
	windowed := func(settings string) *plan.Plan {
		return planOf(t, "fail", calendarSource+fmt.Sprintf(calendarCounts, settings))
	}
	all := []string{"tumble: 1d", "tumble: 1d, amend: 1h", "tumble: 1d, amend: 2h", "tumble: 1d, offset: 1h", "tumble: 1d, timezone: Europe/Berlin", "tumble: week", "tumble: month"}
	for i, was := range all {
		for j, now := range all {
			_, err := windowed(now).Claims(windowed(was).Shapes())
			require.Equal(t, i == j, err == nil, "from %s to %s: %v", was, now, err)
		}
	}
	_, err := windowed("tumble: day, timezone: UTC").Claims(windowed("tumble: 1d").Shapes())
	require.NoError(t, err)
	require.Contains(t, slices.Collect(maps.Values(windowed("tumble: month, timezone: Europe/Berlin").Shapes()["counts"].Parts)), "each month in Europe/Berlin (zone rules 9d5f23b3)")
}

func TestHoppingWindowsTakeAnOffset(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", timedSource("a", "", "lateness: 0s")+`
  counts: {from: a, aggregate: {window: {size: 20s, every: 10s, offset: 3s}, values: {n: count()}}}
  seconds: {from: counts, derive: {from: second(window_start)}}
  shown: {from: seconds, select: [from, n]}
  out: {from: shown, sink: {topic: out}}`))
	require.Equal(t, []string{`- {"from":3,"n":1}`, `- {"from":13,"n":3}`, `- {"from":23,"n":2}`},
		j.at("a", "x", 22, 23, 32).settleFor(exec.Sealing{Epoch: 1, Drain: true}).lines("out"))
}

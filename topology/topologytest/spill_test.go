package topologytest_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

var tiny *spill.Budget

// TestMain runs every test twice: the second time, each commit moves cold keys to disk.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "varve-test-")
	if err != nil {
		panic(err)
	}
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	if err != nil {
		panic(err)
	}
	tiny = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
	code := m.Run()
	if topologytest.UseBudget(tiny); code == 0 {
		code = m.Run()
	}
	disk.Close()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// everyKindOfState says at each call all that its key holds.
func everyKindOfState() *topology.Builder {
	var (
		count  = state.Value[int]("count", state.EventTimeTTL(40*time.Second))
		seen   = state.Flag("seen", state.TTL(time.Minute))
		list   = state.List[int]("list")
		tally  = state.Map[int, int]("tally", state.EventTimeTTL(25*time.Second))
		latest = state.Broadcast[string, int]("latest")
	)
	report := func(k *key, why string) {
		var entries []string
		for n, times := range tally.Of(k).All() {
			entries = append(entries, fmt.Sprint(n, ":", *times.Get()))
		}
		slices.Sort(entries)
		say(k, "%s %s %d %v %v %v", k.ID(), why, count.Of(k).ReadOnly().OrDefault(0), seen.Of(k).IsSet(), slices.Collect(list.Of(k).All()), entries)
	}
	onTimer := func(k *key, timer topology.Timer) error {
		report(k, timer.Name)
		list.Of(k).Clear()
		return nil
	}
	b := topology.NewBuilder("job")
	rules := topology.Read[event](b, "rules", topology.Source{Topics: []string{"rules"}})
	topology.PerKey(events(b), "f", keyed{
		By: []string{"Key"}, State: states{count, seen, list, tally, latest}, OnTimer: onTimer, OnWallTimer: onTimer,
		OnRow: func(k *key, e event) error {
			report(k, fmt.Sprint("row ", e.N, latest.Of(k).At("n").OrDefault(-1)))
			*count.Of(k).OrDefault(0)++
			*tally.Of(k).At(e.N % 4).OrDefault(0)++
			list.Of(k).Append(e.N)
			switch e.N % 5 {
			case 0:
				k.SetTimer("event", k.Time().Add(time.Duration(e.N)*time.Second))
			case 1:
				k.SetWallTimer("wall", k.Now().Add(time.Duration(e.N)*time.Second))
			case 2:
				k.DeleteTimer("event")
			case 3:
				seen.Of(k).Set()
			}
			return nil
		},
		Broadcast: topology.Broadcast[string, event, note]{From: rules, OnRow: func(all *topology.AllKeys[string, note], e event) error {
			latest.Edit(all).At("n").Set(e.N)
			for k := range all.Keys() {
				report(k, "visit")
			}
			return nil
		}},
	}).Sink("out", toOut)
	return b
}

func TestFunctionsSayTheSameWithTheirStateOnDisk(t *testing.T) {
	defer topologytest.UseBudget(topologytest.UseBudget(nil))
	play := func(seed uint64, budget *spill.Budget) []string {
		topologytest.UseBudget(budget)
		d, random, now := topologytest.New(t, everyKindOfState()), rand.New(rand.NewPCG(seed, 2)), 0
		for range 150 {
			switch step := random.IntN(20); {
			case step < 12:
				for range 1 + random.IntN(8) {
					now += random.IntN(2)
					d.Send("in", event{Key: fmt.Sprint(random.IntN(1 + random.IntN(60))), N: random.IntN(90), At: at(now)})
				}
			case step < 16:
				d.Commit()
			case step < 18:
				d.AdvanceWallClock(time.Duration(random.IntN(30)) * time.Second)
			case step < 19:
				d.CommitAndCrash()
			default:
				d.Send("rules", event{N: random.IntN(90)})
			}
		}
		d.Drain()
		return said(d)
	}
	for seed := range uint64(8) {
		want := play(seed, nil)
		require.Greater(t, len(want), 300)
		require.Equal(t, want, play(seed, tiny), "seed %d", seed)
		require.Equal(t, want, play(seed, &spill.Budget{Limit: 20_000, Dir: tiny.Dir, NewStore: tiny.NewStore}), "seed %d", seed)
	}
}

func TestKeysThatExpireTogetherAllGoOnce(t *testing.T) {
	const keys = 20_000
	b := topology.NewBuilder("job")
	b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "N: int64", PartitionedBy: []string{"N"}}).
		Aggregate("count", topology.Aggregate{By: []string{"N"}, Values: []topology.Column{topology.As("rows", "count()")}, TTL: time.Hour}).Sink("out", toOut)
	d := topologytest.New(t, b)
	var rows []any
	for n := range keys {
		rows = append(rows, topologytest.Record{Value: fmt.Appendf(nil, `{"N":%d}`, n)})
	}
	d.Send("in", rows...)
	d.AdvanceWallClock(2 * time.Hour)
	require.Len(t, d.Records("out"), 2*keys)
	require.Empty(t, topologytest.State[struct{ N int64 }](d, "count", ""))
}

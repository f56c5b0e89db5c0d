package topologytest_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

// keeping says each key's value, after it has set it to any that is given.
func keeping[T any](set *T, options ...state.Option) *topology.Builder {
	value := state.Value[T]("value", options...)
	return job(keyed{State: states{value}, OnRow: func(k *key, _ event) error {
		if set != nil {
			value.Of(k).Set(*set)
		}
		stored, ok := value.ReadOnly().Of(k).Get()
		say(k, "%v %t", stored, ok)
		return nil
	}})
}

type firstVersion struct {
	N    int16
	Gone string
}

func deployed(t *testing.T, first *topology.Builder) *topologytest.Driver {
	d := topologytest.New(stopper{t}, first)
	d.Send("in", event{Key: "a", At: t0})
	d.Commit()
	return d
}

func TestFieldsCanBeAddedRemovedAndWidened(t *testing.T) {
	d := deployed(t, keeping(&firstVersion{300, "x"}))
	d.Redeploy(keeping[struct {
		Added *string
		N     int64
	}](nil))
	d.Send("in", event{Key: "a"})
	d.CommitAndCrash()
	d.Send("in", event{Key: "a"})
	d.Redeploy(keeping[firstVersion](nil))
	d.Send("in", event{Key: "a"})
	require.Equal(t, []string{"{300 x} true", "{<nil> 300} true", "{<nil> 300} true", "{300 } true"}, said(d))
}

func TestOtherChangesAreRefusedWithTheDifference(t *testing.T) {
	for want, next := range map[string]*topology.Builder{
		`field "N" of state "value" was int64 and is now string`: keeping[struct{ N string }](nil),
		"was struct value and is now value":                      keeping[int](nil),
		"was by the wall clock and is now in event time":         keeping[firstVersion](nil, state.EventTimeTTL(time.Hour)),
		`state "value" is gone`:                                  job(keyed{State: states{state.Flag("other")}, OnRow: onRow}),
	} {
		d := deployed(t, keeping(&firstVersion{}, state.TTL(time.Hour)))
		requireStops(t, want, func() { d.Redeploy(next) })
	}
}

func TestAValueThatANarrowedFieldCannotHoldStopsTheJob(t *testing.T) {
	d, next := deployed(t, keeping(&firstVersion{N: 300})), keeping[struct{ N int8 }](nil)
	next.OnError(topology.Skip)
	d.Redeploy(next)
	requireStops(t, "300 does not fit int8", func() { d.Send("in", event{Key: "a"}); d.Commit() })
}

func TestANewTTLCountsFromTheDeploy(t *testing.T) {
	d := deployed(t, keeping(new(1)))
	d.AdvanceWallClock(time.Hour)
	d.Redeploy(keeping[int](nil, state.TTL(time.Hour)))
	for range 2 {
		d.AdvanceWallClock(30 * time.Minute)
		d.Crash()
		d.Send("in", event{Key: "a"})
	}
	require.Equal(t, []string{"1 true", "1 true", "0 false"}, said(d))
}

func TestAWindowCannotChangeItsSize(t *testing.T) {
	windowed := func(size time.Duration) *topology.Builder {
		b := topology.NewBuilder("job")
		events(b).Aggregate("w", topology.Aggregate{
			By: []string{"Key"}, Values: []topology.Column{topology.As("n", "count()")}, Window: topology.Window{Size: size},
		})
		return b
	}
	d := deployed(t, windowed(time.Hour))
	requireStops(t, `the stored state of node "w" does not fit it`, func() { d.Redeploy(windowed(time.Minute)) })
}

func TestAKindOfTimerCannotBeRemoved(t *testing.T) {
	for want, next := range map[string]keyed{
		"state for wall-clock timers is gone": {OnRow: onRow, OnTimer: onTimer},
		"state for event-time timers is gone": {OnRow: onRow, OnWallTimer: onTimer},
	} {
		d := deployed(t, job(timers(true)))
		d.Send("in", event{"a", "set e", 9, t0}, event{"a", "wall w", 9, t0})
		requireStops(t, want, func() { d.Redeploy(job(next)) })
	}
}

func TestAMigrationRunsOnceAndKeepsTimesAndOrder(t *testing.T) {
	type spelt struct{ Text string }
	spell := func(n int) (spelt, error) { return spelt{fmt.Sprint("#", n)}, nil }
	oldValue, oldList := state.Value[int]("value", state.TTL(time.Hour)), state.List[int]("list")
	d := topologytest.New(t, job(keyed{State: states{oldValue, oldList}, OnRow: func(k *key, e event) error {
		oldValue.Of(k).Set(e.N)
		oldList.Of(k).Append(e.N)
		return nil
	}}))
	d.Send("in", event{N: 1}, event{N: 2})
	d.AdvanceWallClock(30 * time.Minute)
	before := d.Cut()

	value, list := state.Value[spelt]("value-2", state.TTL(time.Hour), state.MigrateFrom("value", spell)), state.List[spelt]("list-2", state.MigrateFrom("list", spell))
	d.Redeploy(job(keyed{State: states{value, list}, OnRow: func(k *key, _ event) error {
		list.Of(k).Append(spelt{"new"})
		say(k, "%v %v", value.Of(k).Get(), slices.Collect(list.Of(k).All()))
		return nil
	}}))
	d.Send("in", event{})
	d.CommitAndCrash()
	d.AdvanceWallClock(30 * time.Minute)
	d.Send("in", event{})
	require.Equal(t, []string{"&{#2} [{#1} {#2} {new}]", "<nil> [{#1} {#2} {new} {new}]"}, said(d))
	d.Restore(before)
	require.Equal(t, "<nil> [{#1} {#2} {new} {new}]", said(d)[3])
}

func TestAMigrationThatFailsOrDoesNotFitStopsTheJob(t *testing.T) {
	for want, option := range map[string]state.Option{
		`migrating state "value" to "next": no`: state.MigrateFrom("value", func(int) (int, error) { return 0, errors.New("no") }),
		"was int64 and is now string":           state.MigrateFrom("value", func(string) (int, error) { return 0, nil }),
		"gives another type":                    state.MigrateFrom("value", func(int) (string, error) { return "", nil }),
	} {
		d := deployed(t, keeping(new(1)))
		requireStops(t, want, func() { d.Redeploy(job(keyed{State: states{state.Value[int]("next", option)}, OnRow: onRow})) })
	}
}

func TestAnAggregateCanGainValuesAndWiderNumbers(t *testing.T) {
	type totals struct {
		Key             string
		Most, Rows, All int64
		Sum             *int64
	}
	for _, window := range []topology.Window{{}, {Size: time.Hour}, {Session: time.Hour}} {
		aggregated := func(columns string, values ...topology.Column) *topology.Builder {
			b := topology.NewBuilder("job")
			b.Source("in", topology.Source{Topics: []string{"in"}, Columns: columns}).Aggregate("a", topology.Aggregate{
				By: []string{"Key"}, Window: window, Values: append(values, topology.As("Most", "max(N)")),
			})
			return b
		}
		d := topologytest.New(stopper{t}, aggregated("Key: string, N: int32"))
		d.Send("in", event{Key: "old", N: 5}, event{Key: "both", N: 5})
		d.Redeploy(aggregated("Key: string, N: int64", topology.As("Rows", "count()"), topology.As("Sum", "sum(N)"), topology.As("All", "count_distinct(N)")))
		d.Send("in", event{Key: "both", N: 1 << 40})
		d.CommitAndCrash()
		require.ElementsMatch(t, []totals{{"old", 5, 0, 0, nil}, {"both", 1 << 40, 1, 1, new(int64(1 << 40))}}, topologytest.State[totals](d, "a", ""))
		requireStops(t, `"Most" was max of int64 and is now max of int32`, func() { d.Redeploy(aggregated("Key: string, N: int32")) })
	}
}

func TestAListThatGainsATTLKeepsItsEarlierElements(t *testing.T) {
	listing := func(options ...state.Option) *topology.Builder {
		list := state.List[string]("list", options...)
		return job(keyed{State: states{list}, OnRow: func(k *key, e event) error {
			list.Of(k).Append(e.Op)
			say(k, "%v", slices.Collect(list.Of(k).All()))
			return nil
		}})
	}
	d := topologytest.New(t, listing())
	d.Send("in", event{Key: "k", Op: "a", At: t0}, event{Key: "k", Op: "b", At: t0})
	d.Cut()
	d.Redeploy(listing(state.EventTimeTTL(time.Minute)))
	d.Send("in", event{Key: "k", Op: "c", At: at(1)})
	d.AdvanceEventTime(at(100))
	d.Send("in", event{Key: "k", Op: "d", At: at(100)})
	require.Equal(t, []string{"[a]", "[a b]", "[a b c]", "[a b d]"}, said(d))
}

func totalling[Total any]() *topology.Builder {
	b := topology.NewBuilder("job")
	topology.PerWindow(events(b), "w", topology.Windowed[string, event, Total, note]{
		By: []string{"Key"}, Window: topology.Window{Size: time.Hour},
		Add:    func(*Total, event) error { return nil },
		Result: func(topology.Closed[string, event, Total], func(note)) error { return nil },
	}).Sink("out", toOut)
	return b
}

func TestAWindowsTotalCannotStartAgainAtZero(t *testing.T) {
	requireStops(t, "no field of its total is left", func() { deployed(t, totalling[int]()).Redeploy(totalling[struct{ Cents, N int }]()) })
	requireStops(t, "no field of its total is left", func() { deployed(t, totalling[struct{ N int }]()).Redeploy(totalling[int]()) })
	deployed(t, totalling[struct{ N int }]()).Redeploy(totalling[struct{ Cents, N int }]())
}

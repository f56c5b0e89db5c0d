package topologytest_test

import (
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

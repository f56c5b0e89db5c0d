package topologytest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

// onRow obeys an Op such as "set NAME", with N as the timer's time.
func onRow(k *key, e event) error {
	switch verb, name, _ := strings.Cut(e.Op, " "); verb {
	case "set":
		k.SetTimer(name, at(e.N))
	case "wall":
		k.SetWallTimer(name, k.Now().Add(time.Duration(e.N)*time.Second))
	case "delete":
		k.DeleteTimer(name)
	case "say":
		say(k, "%s row", k.ID())
	}
	return nil
}

// onTimer says which timer fired. One named "NAME>OP" then obeys OP, for 5 seconds after its time.
func onTimer(k *key, timer topology.Timer) error {
	name, op, _ := strings.Cut(timer.Name, ">")
	say(k, "%s %s", k.ID(), name)
	if strings.HasPrefix(op, "wall") {
		return onRow(k, event{Op: op, N: 5})
	}
	return onRow(k, event{Op: op, N: int(timer.At.Sub(t0).Seconds()) + 5})
}

func timers(asTheyArrive bool) keyed {
	return keyed{OnRow: onRow, OnTimer: onTimer, OnWallTimer: onTimer, AsTheyArrive: asTheyArrive}
}

func TestTimersFireOnceAndInOrder(t *testing.T) {
	for _, verb := range []string{"set", "wall"} {
		t.Run(verb, func(t *testing.T) {
			d, now := topologytest.New(t, job(timers(true))), 0
			moveTo := func(seconds int) {
				if d.Crash(); verb == "set" {
					d.AdvanceEventTime(at(seconds))
				} else {
					d.AdvanceWallClock(time.Duration(seconds-now) * time.Second)
				}
				now = seconds
			}
			d.Send("in",
				event{"a", verb + " later", 1, t0}, event{"a", verb + " later", 30, t0},
				event{"a", verb + " sooner", 99, t0}, event{"a", verb + " sooner", 10, t0},
				event{"a", verb + " deleted", 5, t0}, event{"a", "delete deleted", 0, t0}, event{"a", "delete none", 0, t0},
				event{"b", verb + " later", 20, t0}, event{"c", verb + " first>" + verb + " second", 40, t0})
			moveTo(9)
			require.Empty(t, said(d))
			moveTo(30)
			require.Equal(t, []string{"a sooner", "b later", "a later"}, said(d))
			moveTo(40)
			moveTo(100)
			moveTo(200)
			require.Equal(t, []string{"c first", "c second"}, said(d)[3:])
			require.Empty(t, topologytest.State[struct{ Key string }](d, "f", "__timers"))
		})
	}
}

func TestATimerSurvivesACrashAndFiresOnOtherKeysRows(t *testing.T) {
	d := topologytest.New(t, job(timers(false)))
	d.Send("in", event{"a", "set t", 10, t0}, event{Key: "b", At: at(1)})
	d.CommitAndCrash()
	d.Send("in", event{Key: "b", At: at(20)})
	d.Crash()
	d.CommitAndCrash()
	d.Send("in", event{Key: "b", At: at(30)})
	require.Equal(t, []string{"a t"}, said(d))
}

func TestRowsAndTimersComeInOrderOfTime(t *testing.T) {
	d := topologytest.New(t, job(timers(false)))
	d.Send("in", event{"a", "set t", 10, t0}, event{"a", "say", 0, at(9)}, event{"a", "say", 0, at(10)}, event{"a", "set u", 50, at(11)})
	d.Drain()
	require.Equal(t, []string{"a row", "a t", "a row", "a u"}, said(d))
}

func TestTimersOfOneTimeFireInOneOrderWhicheverWasSetFirst(t *testing.T) {
	rows := []any{event{"a", "set x", 5, t0}, event{"a", "set y", 5, t0}, event{"a", "set z", 5, t0}, event{"b", "set x", 5, t0}}
	var orders [2][]string
	for i := range orders {
		d := topologytest.New(t, job(timers(true)))
		d.Send("in", rows...)
		d.AdvanceEventTime(at(5))
		orders[i] = said(d)
		slices.Reverse(rows)
	}
	require.Len(t, orders[0], len(rows))
	require.Equal(t, orders[0], orders[1])
}

func TestATimerCanDeleteOrPutOffAnotherOfTheSameTime(t *testing.T) {
	const deleted, putOff = "a longer name than any other", "a longer name than the others"
	d := topologytest.New(t, job(timers(true)))
	d.Send("in", event{"a", "set " + deleted, 5, t0}, event{"a", "set " + putOff, 5, t0}, event{"a", "set first", 5, t0})
	functions := timers(true)
	functions.OnTimer = func(k *key, timer topology.Timer) error {
		if timer.Name == "first" {
			k.DeleteTimer(deleted)
			k.SetTimer(putOff, at(6))
		}
		return onTimer(k, timer)
	}
	d.Redeploy(job(functions))
	d.AdvanceEventTime(at(5))
	require.Equal(t, []string{"a first"}, said(d))
	d.AdvanceEventTime(at(6))
	require.Equal(t, []string{"a first", "a " + putOff}, said(d))
}

func TestATimerInThePastFiresThoughTimeStandsStill(t *testing.T) {
	d := topologytest.New(t, job(timers(true)))
	d.AdvanceEventTime(at(100))
	d.Send("in", event{"a", "set past", 1, at(100)})
	require.Equal(t, []string{"a past"}, said(d))
	d.Send("in", event{"a", "wall past", -5, at(100)})
	d.AdvanceWallClock(0)
	require.Equal(t, []string{"a past", "a past"}, said(d))
}

func TestATimerInThePastHasTheTimeOfTheRowThatSetIt(t *testing.T) {
	d := topologytest.New(t, job(keyed{OnRow: onRow, OnTimer: func(k *key, timer topology.Timer) error {
		say(k, "%v %v", timer.At.Sub(t0), k.Time().Sub(t0))
		return nil
	}}))
	d.Send("in", event{"a", "set t", 1, at(30)}, event{"a", "say", 0, at(40)})
	d.Drain()
	require.Equal(t, []string{"1s 30s", "a row"}, said(d))
}

func TestADrainEndsThoughATimerRepeats(t *testing.T) {
	d := topologytest.New(t, job(keyed{OnRow: onRow, OnWallTimer: onTimer, OnTimer: func(k *key, timer topology.Timer) error {
		k.SetTimer("again", timer.At.Add(time.Minute))
		return onTimer(k, timer)
	}}))
	d.Send("in", event{"a", "set t", 10, t0}, event{"a", "wall w", 10, t0})
	d.Drain()
	require.Equal(t, []string{"a t"}, said(d))
}

func TestWhatTimersAndBroadcastsEmitKeepsItsOrderInTime(t *testing.T) {
	thrice := func(k *key, name string) {
		for i := range 3 {
			say(k, "%s%d", name, i)
		}
	}
	b := topology.NewBuilder("job")
	first := topology.PerKey(events(b), "first", keyed{
		By: []string{"Key"}, OnRow: onRow,
		OnTimer: func(k *key, timer topology.Timer) error { thrice(k, timer.Name); return nil },
		Broadcast: topology.Broadcast[string, event, note]{
			From: topology.Read[event](b, "rules", topology.Source{Topics: []string{"rules"}}),
			OnRow: func(all *topology.AllKeys[string, note], e event) error {
				for k := range all.Keys() {
					thrice(k, e.Op)
				}
				return nil
			},
		},
	})
	topology.PerKey(first, "then", topology.Keyed[struct{}, note, note]{InTimeOrder: true, OnRow: func(k *topology.Key[struct{}, note], n note) error {
		k.Emit(n)
		return nil
	}}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{"k", "set a", 9, t0}, event{"k", "set b", 9, t0})
	d.AdvanceEventTime(at(5))
	d.Send("rules", event{Op: "x"}, event{Op: "y"})
	d.Drain()
	require.Equal(t, strings.Fields("x0 x1 x2 y0 y1 y2 a0 a1 a2 b0 b1 b2"), said(d))
}

func TestTheLastRowOfWallTimersIsThatOfTheLastToFire(t *testing.T) {
	b := topology.NewBuilder("job")
	fired := topology.PerKey(events(b), "f", keyed{By: []string{"Key"}, OnRow: onRow, OnWallTimer: func(k *key, timer topology.Timer) error {
		for _, text := range strings.Split(timer.Name, ",") {
			say(k, "%s", text)
		}
		return nil
	}})
	fired.Aggregate("last", topology.Aggregate{Window: topology.Window{Size: time.Hour}, Values: []topology.Column{topology.As("Text", "last(Text)")}}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{"k", "wall y,z", 1, t0}, event{"k", "wall end", 5, t0})
	d.AdvanceEventTime(at(1))
	d.AdvanceWallClock(10 * time.Second)
	d.Drain()
	require.Equal(t, []string{"end"}, said(d))
}

// halfSilent runs timers behind a source whose second topic is empty, so there is no watermark until that goes quiet.
func halfSilent(b *topology.Builder) topology.Typed[note] {
	in := topology.Read[event](b, "in", topology.Source{Topics: []string{"in", "empty"}, EventTime: topology.EventTime{Column: "At"}})
	return topology.PerKey(in, "f", keyed{By: []string{"Key"}, OnRow: onRow, OnWallTimer: onTimer})
}

func TestAWallTimerAheadOfAWindowWaitsForTheFirstWatermark(t *testing.T) {
	b := topology.NewBuilder("job")
	halfSilent(b).Aggregate("last", topology.Aggregate{Window: topology.Window{Size: time.Hour}, Values: []topology.Column{topology.As("Text", "last(Text)")}}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{"k", "wall w", 1, t0})
	d.AdvanceWallClock(2 * time.Second)
	d.CommitAndCrash()
	for range 3 {
		d.AdvanceWallClock(10 * time.Second)
	}
	d.Drain()
	require.Equal(t, []string{"k w"}, said(d))
}

func TestAWallTimerWhoseTimeNobodyReadsWaitsForNoWatermark(t *testing.T) {
	for name, next := range map[string]func(topology.Typed[note]){
		"a sink": func(fired topology.Typed[note]) { fired.Sink("out", toOut) },
		"a window in processing time": func(fired topology.Typed[note]) {
			fired.Aggregate("open", topology.Aggregate{
				Window: topology.Window{Size: time.Hour, ProcessingTime: true, Updates: true}, Values: []topology.Column{topology.As("Text", "max(Text)")},
			}).Sink("out", toOut)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := topology.NewBuilder("job")
			next(halfSilent(b))
			d := topologytest.New(t, b)
			d.Send("in", event{"k", "wall w", 1, t0})
			d.AdvanceWallClock(2 * time.Second)
			require.Equal(t, []string{"k w"}, said(d))
		})
	}
}

package topologytest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

func TestOrderIsASettingOfItsOwn(t *testing.T) {
	onRow := func(k *key, e event) error { say(k, "%d", e.N); return nil }
	for want, functions := range map[string]keyed{
		"1 2 3": {OnRow: onRow, InTimeOrder: true}, "3 1 2": {OnRow: onRow},
	} {
		b := topology.NewBuilder("job")
		functions.By = []string{"Key"}
		in := topology.Read[event](b, "in", topology.Source{Topics: []string{"in"}, EventTime: topology.EventTime{Column: "At"}})
		topology.PerKey(in, "f", functions).Sink("out", toOut)
		d := topologytest.New(t, b)
		for _, n := range []int{3, 1, 2} {
			d.Send("in", event{N: n, At: at(n)})
			d.CommitAndCrash()
		}
		d.AdvanceEventTime(at(4))
		require.Equal(t, want, strings.Join(said(d), " "))
	}
	requireRefused(t, job(keyed{OnRow: onRow, InTimeOrder: true, AsTheyArrive: true}), "keep one of the two")
}

func TestAFailedRowMakesNoOtherCallRunAgain(t *testing.T) {
	for _, concurrency := range []int{0, 8} {
		var calls atomic.Int64
		check := func(n, failsAt int) error {
			if calls.Add(1); n%10 == failsAt {
				return errors.New("it failed")
			}
			return nil
		}
		b, sum := topology.NewBuilder("job"), state.Value[account]("sum")
		b.OnError(topology.DeadLetter)
		mapped := topology.Map(events(b), "map", func(e event) (event, error) { return e, check(e.N, 1) }).Concurrency(concurrency)
		kept := topology.Where(mapped, "where", func(e event) (bool, error) { return true, check(e.N, 2) }).Concurrency(concurrency)
		topology.PerKey(kept, "f", keyed{By: []string{"Key"}, State: states{sum}, OnRow: func(k *key, e event) error {
			live := sum.Of(k).OrDefault(account{})
			if live.N++; e.N%10 == 4 {
				live.Times = append(live.Times, farFuture)
			}
			return check(e.N, 3)
		}}).Concurrency(concurrency).Sink("out", toOut)
		d := topologytest.New(t, b)
		var rows []any
		for n := range 100 {
			rows = append(rows, event{Key: "hot", N: n, At: t0})
		}
		d.Send("in", rows...)
		require.Equal(t, []account{{N: 60}}, topologytest.State[account](d, "f", "sum"))
		require.EqualValues(t, 100+90+80, calls.Load())

		for _, letter := range d.Records("job-dead-letters") {
			var row event
			require.NoError(t, json.Unmarshal(letter.Value, &row))
			require.Contains(t, letter.Headers, topology.Header{Key: "varve-offset", Value: fmt.Append(nil, row.N)})
		}
	}
}

// meeting holds each call until so many are under way together.
func meeting(t *testing.T, size int64) (arrive func()) {
	var arrived atomic.Int64
	full := make(chan struct{})
	return func() {
		if arrived.Add(1) == size {
			close(full)
		}
		select {
		case <-full:
		case <-time.After(time.Minute):
			t.Error("the calls did not run together")
		}
	}
}

func TestConcurrentCallsOverlapAndKeepEachKeysOrder(t *testing.T) {
	const keys, each = 8, 20
	b, seen, inMap, inKeyed := topology.NewBuilder("job"), state.List[int]("seen"), meeting(t, keys), meeting(t, keys)
	mapped := topology.Map(events(b), "map", func(e event) (event, error) { inMap(); return e, nil }).Concurrency(keys)
	mapped.Sink("mapped", topology.Sink{Topic: "mapped"})
	topology.PerKey(mapped, "f", keyed{By: []string{"Key"}, State: states{seen}, OnRow: func(k *key, e event) error {
		inKeyed()
		seen.Of(k).Append(e.N)
		if all := slices.Collect(seen.Of(k).All()); len(all) == each {
			say(k, "%t", slices.IsSorted(all))
		}
		return nil
	}}).Concurrency(keys).Sink("out", toOut)
	d := topologytest.New(t, b)
	var rows []any
	var want []event
	for n := range keys * each { // a key's rows come together
		e := event{Key: fmt.Sprint(n / each), N: n, At: t0}
		rows, want = append(rows, e), append(want, e)
	}
	d.Send("in", rows...)
	require.Equal(t, slices.Repeat([]string{"true"}, keys), said(d))
	require.Equal(t, want, topologytest.Output[event](d, "mapped"))
}

func TestConcurrencyThatCannotWorkIsRefused(t *testing.T) {
	with := func(functions keyed, n int) *topology.Builder {
		b := topology.NewBuilder("job")
		functions.By, functions.OnRow = []string{"Key"}, onRow
		topology.PerKey(events(b), "f", functions).Concurrency(n).Sink("out", toOut)
		return b
	}
	requireRefused(t, with(keyed{}, -1), "from 1 to 1024")
	requireRefused(t, with(keyed{State: states{state.SplitList[int]("list")}}, 2), "cannot share a partition's list")
	b := topology.NewBuilder("job")
	events(b).Concurrency(2).Sink("out", toOut)
	requireRefused(t, b, "only a node made by Map")
}

func TestTheRowsOfOneCallKeepTheirOrderInTime(t *testing.T) {
	b := topology.NewBuilder("job")
	spread := func(from topology.Typed[event], name string) topology.Typed[event] {
		return topology.FlatMap(from, name, func(e event, emit func(event)) error {
			for _, digit := range "123" {
				emit(event{Key: e.Key, Op: e.Op + string(digit)})
			}
			return nil
		})
	}
	topology.PerKey(spread(spread(events(b), "once"), "twice"), "f", keyed{By: []string{"Key"}, InTimeOrder: true, OnRow: func(k *key, e event) error {
		say(k, "%s", e.Op)
		return nil
	}}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{Key: "a", At: t0})
	d.Drain()
	require.Equal(t, []string{"11", "12", "13", "21", "22", "23", "31", "32", "33"}, said(d))
}

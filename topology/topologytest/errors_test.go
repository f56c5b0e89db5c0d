package topologytest_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

var farFuture = time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC)

type account struct {
	N     int
	Times []time.Time
}

// failing changes everything that it can, and then fails as its row's Op says.
func failing(policy topology.ErrorPolicy, options ...state.Option) *topology.Builder {
	value := state.Value[account]("value", options...)
	b := job(keyed{State: states{value}, OnWallTimer: onTimer, OnRow: func(k *key, e event) error {
		live := value.Of(k).OrDefault(account{})
		live.N += e.N
		say(k, "%s %d", k.ID(), live.N)
		k.SetWallTimer(fmt.Sprint("timer ", e.N), k.Now().Add(time.Second))
		switch e.Op {
		case "error":
			return errors.New("it failed")
		case "panic":
			panic("it failed")
		case "state":
			live.Times = append(live.Times, t0, farFuture)
		case "timer":
			k.SetWallTimer("far", farFuture)
		}
		return nil
	}})
	b.OnError(policy)
	return b
}

func TestAFailedCallLeavesNoTrace(t *testing.T) {
	for op, cause := range map[string]string{"error": "it failed", "panic": "it failed", "state": "outside the range", "timer": "outside the range"} {
		rows := []any{event{"a", "", 1, t0}, event{"a", op, 10, t0}, event{"a", "", 2, t0}, event{"new", op, 10, t0}, event{"a", "", 3, t0}}
		for _, policy := range []topology.ErrorPolicy{topology.Skip, topology.DeadLetter} {
			for _, ttl := range []time.Duration{0, time.Hour} {
				d := topologytest.New(t, failing(policy, state.TTL(ttl)))
				d.Send("in", rows...)
				d.AdvanceWallClock(time.Second)
				require.Equal(t, []string{"a 1", "a 3", "a 6", "a timer 1", "a timer 2", "a timer 3"}, said(d), op)
				require.Equal(t, []account{{N: 6}}, topologytest.State[account](d, "f", "value"))
				if policy == topology.DeadLetter {
					require.Equal(t, []event{rows[1].(event), rows[3].(event)}, topologytest.Output[event](d, "job-dead-letters"))
				}
			}
		}
		d := topologytest.New(stopper{t}, failing(topology.Fail))
		requireStops(t, cause, func() { d.Send("in", rows...); d.Commit() })
	}
}

func TestOutputThatCannotBeEncodedCostsOnlyItsRecord(t *testing.T) {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	topology.FlatMap(events(b), "f", func(e event, emit func(account)) error {
		if emit(account{e.N, []time.Time{t0}}); e.N == 2 {
			emit(account{e.N, []time.Time{t0, farFuture}})
		}
		return nil
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{N: 1}, raw(`{"N": 2}`), event{N: 3})
	require.Equal(t, []account{{1, []time.Time{t0}}, {3, []time.Time{t0}}}, topologytest.Output[account](d, "out"))
	require.Equal(t, `{"N": 2}`, string(d.Records("job-dead-letters")[0].Value))
}

func TestAFailedTimerIsSetAsideAndRetriableErrorsAreNot(t *testing.T) {
	sum, away := state.Reducing("sum", func(a, b int) int { return a + b }), map[string]int{"row": 3, "flaky": 2}
	call := func(k *key, name string) error {
		if say(k, "%s %d", name, sum.Of(k).Add(1)); name == "broken" {
			return errors.New("it failed")
		}
		if away[name]--; away[name] >= 0 {
			return fmt.Errorf("wrapped: %w", topology.Retriable(errors.New("away")))
		}
		return topology.Retriable(nil)
	}
	b := job(keyed{
		State: states{sum},
		OnRow: func(k *key, _ event) error {
			k.SetTimer("broken", at(1))
			k.SetTimer("flaky", at(2))
			return call(k, "row")
		},
		OnTimer: func(k *key, timer topology.Timer) error { return call(k, timer.Name) },
	})
	b.OnError(topology.DeadLetter)
	d := topologytest.New(t, b)
	d.Send("in", event{Key: "a", At: t0})
	d.AdvanceEventTime(at(5))
	d.Crash()
	d.AdvanceEventTime(at(9))
	require.Equal(t, []string{"row 1", "flaky 2"}, said(d))
	letters := d.Records("job-dead-letters")
	require.Len(t, letters, 1)
	require.Contains(t, string(letters[0].Value), `"__timer":"broken"`)
}

// model does to plain maps what the random job does to its state.
type model struct {
	values  map[string]int
	entries map[string]map[int]int
	lists   map[string][]int
	timers  map[string]int
	said    []string
}

func (m *model) fireUpTo(now int) {
	// A key is one letter, and a timer's name another.
	for _, name := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(m.timers))), func(a, b string) int { return m.timers[a] - m.timers[b] }) {
		if m.timers[name] <= now {
			delete(m.timers, name)
			m.values[name[:1]] *= 2
			m.said = append(m.said, name)
		}
	}
}

func (m *model) row(e event) {
	now, name := int(e.At.Sub(t0).Seconds()), fmt.Sprint(e.Key, e.N%3)
	if m.fireUpTo(now); e.N >= 16 {
		return
	}
	switch e.Op {
	case "add":
		m.values[e.Key] += e.N
	case "put":
		m.entries[e.Key][e.N%4] = e.N
	case "remove":
		delete(m.entries[e.Key], e.N%4)
	case "append":
		m.lists[e.Key] = append(m.lists[e.Key], e.N)
	case "clear":
		m.values[e.Key], m.entries[e.Key], m.lists[e.Key] = 0, map[int]int{}, nil
	case "set":
		m.timers[name] = now + e.N
	case "delete":
		delete(m.timers, name)
	}
	m.said = append(m.said, fmt.Sprint(e.Key, m.values[e.Key], m.entries[e.Key], m.lists[e.Key]))
}

func randomJob(concurrency int, options ...state.Option) *topology.Builder {
	value, entries, list := state.Value[int]("value", options...), state.Map[int, int]("entries"), state.List[int]("list")
	b := topology.NewBuilder("job")
	topology.PerKey(events(b), "f", keyed{By: []string{"Key"}, State: states{value, entries, list}, OnRow: func(k *key, e event) error {
		switch name := fmt.Sprint(e.N % 3); e.Op {
		case "add":
			*value.Of(k).OrDefault(0) += e.N
		case "put":
			entries.Of(k).At(e.N % 4).Set(e.N)
		case "remove":
			entries.Of(k).At(e.N % 4).Clear()
		case "append":
			list.Of(k).Append(e.N)
		case "clear":
			value.Of(k).Clear()
			entries.Of(k).Clear()
			list.Of(k).Clear()
		case "set":
			k.SetTimer(name, k.Time().Add(time.Duration(e.N)*time.Second))
		case "delete":
			k.DeleteTimer(name)
		}
		all := map[int]int{}
		for n, cell := range entries.Of(k).All() {
			all[n] = *cell.Get()
		}
		k.Emit(note{fmt.Sprint(k.ID(), value.ReadOnly().Of(k).OrDefault(0), all, slices.Collect(list.Of(k).All()))})
		if e.N == 16 {
			panic("it failed")
		} else if e.N > 16 {
			return errors.New("it failed")
		}
		return nil
	}, OnTimer: func(k *key, timer topology.Timer) error {
		*value.Of(k).OrDefault(0) *= 2
		say(k, "%s%s", k.ID(), timer.Name)
		return nil
	}}).Concurrency(concurrency).Sink("out", toOut)
	b.OnError(topology.Skip)
	return b
}

func TestRandomCallsAgreeWithPlainMaps(t *testing.T) {
	ops := []string{"add", "add", "put", "put", "remove", "append", "append", "clear", "set", "set", "set", "delete"}
	for seed := range uint64(40) {
		random, now := rand.New(rand.NewPCG(seed, 0)), 0
		concurrency := int(seed % 3 * 2)
		d := topologytest.New(t, randomJob(concurrency, state.EventTimeTTL(time.Duration(seed%2)*time.Hour)))
		m := model{values: map[string]int{}, entries: map[string]map[int]int{"a": {}, "b": {}, "c": {}}, lists: map[string][]int{}, timers: map[string]int{}}
		for range 20 {
			batch := make([]any, 1+random.IntN(1<<random.IntN(7)))
			for i := range batch {
				now += random.IntN(2)
				e := event{string(rune('a' + random.IntN(3))), ops[random.IntN(len(ops))], random.IntN(19), at(now)}
				m.row(e)
				batch[i] = e
			}
			d.Send("in", batch...)
			[]func(){func() {}, func() { d.Commit() }, d.Crash, d.CommitAndCrash}[random.IntN(4)]()
		}
		d.Drain()
		m.fireUpTo(now + 100)
		got := said(d)
		for _, lines := range [][]string{m.said, got} {
			if concurrency > 0 { // only each key's order is kept
				slices.SortStableFunc(lines, func(a, b string) int { return cmp.Compare(a[0], b[0]) })
			}
		}
		require.Equal(t, m.said, got, "seed %d", seed)
	}
}

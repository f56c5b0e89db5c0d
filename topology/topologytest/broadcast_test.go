package topologytest_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type rate struct {
	Name   string
	Factor int
	At     time.Time
}

type allKeys = topology.AllKeys[string, note]

// rated says each row's N times every rate. A rate of 0 visits the keys, and a negative one fails after it is set.
func rated(inTimeOrder bool) *topology.Builder {
	b, rates, total := topology.NewBuilder("job"), state.Broadcast[string, int]("rates"), state.Value[int]("total")
	b.OnError(topology.DeadLetter)
	from := topology.Read[rate](b, "rates", topology.Source{Topics: []string{"rates"}, PartitionedBy: []string{"Name"}, EventTime: topology.EventTime{Column: "At", Lateness: topology.ZeroLateness}})
	topology.PerKey(events(b), "f", keyed{
		By: []string{"Key"}, State: states{rates, total},
		OnRow: func(k *key, e event) error {
			*total.Of(k).OrDefault(0) += e.N
			for name, factor := range rates.Of(k).All() {
				say(k, "%s %d", name, e.N*factor)
			}
			return nil
		},
		Broadcast: topology.Broadcast[string, rate, note]{
			From: from, InTimeOrder: inTimeOrder,
			OnRow: func(all *allKeys, r rate) error {
				if r.Factor == 0 {
					for k := range all.Keys() {
						say(k, "%s had %d", k.ID(), *total.Of(k).Get())
						total.Of(k).Clear()
					}
					return nil
				}
				if rates.Edit(all).At(r.Name).Set(r.Factor); r.Factor < 0 {
					return errors.New("negative")
				}
				return nil
			},
			OnTombstone: func(all *allKeys, r rate) error { rates.Edit(all).At(r.Name).Clear(); return nil },
		},
	}).Sink("out", toOut)
	return b
}

func TestABroadcastIsSeenByEveryKeyAndCanVisitThem(t *testing.T) {
	d := topologytest.New(t, rated(false))
	send := func(topic string, rows ...any) { d.Send(topic, rows...); d.CommitAndCrash() }
	send("rates", rate{Name: "x", Factor: 10}, rate{Name: "y", Factor: 100}, rate{Name: "x", Factor: -1})
	send("in", event{Key: "b", N: 1}, event{Key: "a", N: 2})
	epoch := d.Cut()
	send("rates", topologytest.Record{Key: []byte("y")}, rate{}, rate{})
	send("in", event{Key: "a", N: 3})
	require.Equal(t, []string{"x 10", "y 100", "x 20", "y 200", "a had 2", "b had 1", "x 30"}, said(d))
	require.Len(t, d.Records("job-dead-letters"), 1)

	d.Restore(epoch)
	require.Subset(t, said(d)[7:], []string{"b had 1", "x 30"}, "the broadcast after the epoch is read again")
}

func TestABroadcastInTimeOrderDoesNotDependOnArrival(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		queues := map[string][]any{
			"rates": {rate{"x", 10, at(10)}, rate{"x", 100, at(20)}, rate{"", 0, at(25)}, topologytest.Record{Key: []byte("x"), Timestamp: at(30)}},
			"in":    {event{"a", "", 1, at(9)}, event{"a", "", 2, at(10)}, event{"a", "", 3, at(19)}, event{"a", "", 4, at(29)}, event{"a", "", 5, at(30)}},
		}
		d := topologytest.New(t, rated(true))
		for len(queues["rates"])+len(queues["in"]) > 0 {
			if topic := []string{"rates", "in"}[random.IntN(2)]; len(queues[topic]) > 0 {
				d.Send(topic, queues[topic][0])
				queues[topic] = queues[topic][1:]
			}
			[]func(){func() {}, d.Crash, d.CommitAndCrash}[random.IntN(3)]()
		}
		d.Drain()
		require.Equal(t, []string{"x 20", "x 30", "a had 6", "x 400"}, said(d), "seed %d", seed)
	}
}

func TestALateBroadcastStillTakesEffect(t *testing.T) {
	d := topologytest.New(t, rated(true))
	d.AdvanceEventTime(at(100))
	d.Send("rates", rate{"late", 2, at(0)}, rate{"timeless", 3, time.Time{}}, rate{"far", 4, d.Now().Add(48 * time.Hour)})
	d.Send("in", event{N: 1, At: at(100)})
	d.AdvanceEventTime(at(101))
	require.Equal(t, []string{"far 4", "late 2", "timeless 3"}, said(d))
}

func TestABroadcastHoldsNoTimerBack(t *testing.T) {
	b := topology.NewBuilder("job")
	topology.PerKey(events(b), "f", keyed{
		By: []string{"Key"}, OnRow: func(k *key, e event) error { say(k, "%d", e.N); return nil }, OnTimer: onTimer,
		Broadcast: topology.Broadcast[string, rate, note]{
			From: topology.Read[rate](b, "rates", topology.Source{Topics: []string{"rates"}}), OnRow: func(*allKeys, rate) error { return nil },
		},
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{N: 1, At: at(0)}, event{N: 2, At: at(1)})
	require.Equal(t, []string{"1"}, said(d))
}

func TestAPartitionsListIsSharedByItsKeys(t *testing.T) {
	seen := state.SplitList[string]("seen")
	s := newScript(t, seen)
	s.do("a", func(k *key) { seen.Of(k).Append(k.ID()) })
	s.do("b", func(k *key) { seen.Of(k).Append(k.ID()) })
	s.do("c", func(k *key) { require.Equal(t, []string{"a", "b"}, slices.Collect(seen.Of(k).All())) })
}

func TestUnkeyedStateThatCannotWorkIsRefused(t *testing.T) {
	requireRefused(t, job(keyed{OnRow: onRow, State: states{state.Broadcast[int, int]("b")}}), "the node has no Broadcast")
	requireRefused(t, job(keyed{OnRow: onRow, State: states{state.UnionList[int]("u", state.TTL(time.Hour))}}), "can have a TTL")
	requireRefused(t, job(keyed{OnRow: onRow, Broadcast: topology.Broadcast[string, rate, note]{}}), "needs an OnRow")
}

func TestALateBroadcastTakesTheSamePlaceInAnyBatch(t *testing.T) {
	rates := []any{rate{"x", 20, at(20)}, rate{"y", 30, at(30)}, rate{"x", 10, at(10)}, rate{"", 0, at(5)}}
	for _, size := range []int{1, len(rates)} {
		d := topologytest.New(t, rated(true))
		d.Send("in", event{N: 1, At: at(15)}, event{N: 1, At: at(25)}, event{N: 1, At: at(40)})
		for batch := range slices.Chunk(rates, size) {
			d.Send("rates", batch...)
			d.Commit()
		}
		d.Drain()
		require.Equal(t, []string{"x 20", " had 2", "x 10", "y 30"}, said(d))
		d.Send("rates", rate{"", 0, at(0)})
		d.Drain()
		require.Equal(t, " had 1", said(d)[4], "a drain applies it too")
	}
}

func TestABroadcastIsReadBeforeTheFirstRow(t *testing.T) {
	b, rates := topology.NewBuilder("job"), state.Broadcast[string, int]("rates")
	in := topology.Read[event](b, "in", topology.Source{Topics: []string{"in"}, PartitionedBy: []string{"Key"}})
	topology.PerKey(in, "f", keyed{
		By: []string{"Key"}, State: states{rates},
		OnRow: func(k *key, _ event) error { say(k, "%d", rates.Of(k).At("x").OrDefault(0)); return nil },
		Broadcast: topology.Broadcast[string, rate, note]{
			From:  topology.Read[rate](b, "rates", topology.Source{Topics: []string{"rates"}}),
			OnRow: func(all *allKeys, r rate) error { rates.Edit(all).At(r.Name).Set(r.Factor); return nil },
		},
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("rates", rate{"x", 7, t0})
	d.Send("in", event{})
	require.Equal(t, []string{"7"}, said(d))
}

func TestABroadcastsTombstoneKeepsItsPlaceInItsPartition(t *testing.T) {
	deleted := func(seconds int) any { return topologytest.Record{Key: []byte(`{"Name":"x"}`), Timestamp: at(seconds)} }
	for want, rates := range map[string][]any{
		"x 2": {rate{"x", 1, at(0)}, deleted(13), rate{"x", 2, at(10)}},
		"":    {rate{"x", 1, at(12)}, deleted(11)},
	} {
		d := topologytest.New(t, rated(true))
		for _, r := range rates {
			d.Send("rates", r)
			d.CommitAndCrash()
		}
		d.Send("in", event{N: 1, At: at(20)})
		d.Drain()
		require.Equal(t, want, strings.Join(said(d), ""))
	}
}

package topologytest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

// ratedBy has nodes that say a row's N times the sum of the rates, and drops the state of some others.
func ratedBy(inTimeOrder bool, nodes []string, dropped ...string) *topology.Builder {
	b, sum := topology.NewBuilder("job"), state.Broadcast[string, int]("sum")
	b.DropState(dropped...)
	in, rates := events(b), topology.Read[rate](b, "rates", topology.Source{Topics: []string{"rates"}, EventTime: topology.EventTime{Column: "At"}})
	for _, name := range nodes {
		topology.PerKey(in, name, keyed{
			By: []string{"Key"}, State: states{sum},
			OnRow: func(k *key, e event) error {
				say(k, "%s %d", name, e.N*sum.Of(k).At("").OrDefault(0))
				return nil
			},
			Broadcast: topology.Broadcast[string, rate, note]{From: rates, InTimeOrder: inTimeOrder, OnRow: func(all *allKeys, r rate) error {
				*sum.Edit(all).At("").OrDefault(0) += r.Factor
				return nil
			}},
		}).Sink(name+"-out", toOut)
	}
	return b
}

func TestARedeployGivesANewNodeItsBroadcastOrIsRefused(t *testing.T) {
	for _, inTimeOrder := range []bool{false, true} {
		d := topologytest.New(stopper{t}, ratedBy(inTimeOrder, []string{"first"}))
		d.Send("rates", rate{Factor: 3, At: t0}, rate{Factor: 4, At: t0})
		d.Redeploy(ratedBy(inTimeOrder, []string{"second"}, "first"))
		d.Crash()
		d.CommitAndCrash()
		d.Send("in", event{"a", "", 10, at(1)})
		d.AdvanceEventTime(at(5))
		require.Equal(t, []string{"second 70"}, said(d))
		requireStops(t, `node "third" would lack the rows`, func() { d.Redeploy(ratedBy(inTimeOrder, []string{"second", "third"})) })
	}
}

func TestABroadcastThatOnlyVisitsKeysNeedsNoEarlierRows(t *testing.T) {
	total := state.Value[int]("total")
	visiting := func(nodes ...string) *topology.Builder {
		b := topology.NewBuilder("job")
		in, rates := events(b), topology.Read[rate](b, "rates", topology.Source{Topics: []string{"rates"}})
		for _, name := range nodes {
			topology.PerKey(in, name, keyed{
				By: []string{"Key"}, State: states{total},
				OnRow: func(k *key, e event) error { total.Of(k).Set(e.N); return nil },
				Broadcast: topology.Broadcast[string, rate, note]{From: rates, OnRow: func(all *allKeys, _ rate) error {
					for k := range all.Keys() {
						say(k, "%s %d", name, *total.Of(k).Get())
					}
					return nil
				}},
			}).Sink(name+"-out", toOut)
		}
		return b
	}
	d := topologytest.New(t, visiting("first"))
	d.Send("rates", rate{})
	d.Redeploy(visiting("first", "second"))
	d.Send("in", event{Key: "a", N: 1})
	d.Commit()
	d.Send("rates", rate{})
	require.ElementsMatch(t, []string{"first 1", "second 1"}, said(d))
}

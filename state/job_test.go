package state_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type Bid struct {
	User  string
	Cents int64
}

// inExample stands in for the test that an Example does not have.
type inExample struct{ testing.TB }

func (inExample) Helper()                  {}
func (inExample) Context() context.Context { return context.Background() }
func (inExample) Fatal(args ...any)        { panic(fmt.Sprint(args...)) }

// onEach runs a function on bids, keyed by user.
func onEach(declared state.Descriptor, call func(state.Key, Bid), bids ...any) {
	b := topology.NewBuilder("example")
	topology.PerKey(topology.Read[Bid](b, "bids", topology.Source{Topics: []string{"bids"}}), "each", topology.Keyed[string, Bid, Bid]{
		By: []string{"User"}, State: []state.Descriptor{declared},
		OnRow: func(k *topology.Key[string, Bid], bid Bid) error { call(k, bid); return nil },
	})
	d := topologytest.New(inExample{}, b)
	d.Send("bids", bids...)
	d.Commit()
}

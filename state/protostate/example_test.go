package protostate_test

import (
	"fmt"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/protostate"
	"github.com/varve-stream/varve/topology"
)

func ExampleValue() {
	type bid struct {
		User  string
		Cents int64
	}
	spent := protostate.Value[*wrapperspb.Int64Value]("spent")
	b := topology.NewBuilder("spend")
	topology.PerKey(topology.Read[bid](b, "bids", topology.Source{Topics: []string{"bids"}}), "spend", topology.Keyed[string, bid, bid]{
		By: []string{"User"}, State: []state.Descriptor{spent},
		OnRow: func(k *topology.Key[string, bid], row bid) error {
			spent.Of(k).Get().Value += row.Cents
			return nil
		},
	})
	_, err := b.Build()
	fmt.Println(err)
	// Output: <nil>
}

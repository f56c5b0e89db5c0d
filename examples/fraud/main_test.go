package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestRulesComeAndGo(t *testing.T) {
	d := topologytest.New(t, define())
	send := func(topic string, rows ...any) {
		d.Send(topic, rows...)
		d.CommitAndCrash()
	}
	send("payments", payment{"ann", 700}, payment{"bob", 300}, payment{"cy", 100})
	send("rules", rule{"big", 500})
	send("payments", payment{"bob", 300}, payment{"bob", 300})
	send("rules", topologytest.Record{Key: []byte("big")})
	send("payments", payment{"cy", 900})
	require.Equal(t, []alert{{"ann", "big", 700}, {"bob", "big", 600}}, topologytest.Output[alert](d, "alerts"))
}

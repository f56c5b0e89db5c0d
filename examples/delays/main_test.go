package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestAFlightIsComparedWithTheOneBeforeItInTime(t *testing.T) {
	d := topologytest.New(t, define())
	at := func(second int) time.Time { return d.Now().Add(time.Duration(second) * time.Second) }
	d.Send("flights", flight{at(2), "JFK", 2, new(int64(95))}, flight{at(1), "JFK", 1, new(int64(5))}, flight{at(3), "LGA", 3, new(int64(200))})
	d.CommitAndCrash()
	d.Send("flights", flight{at(4), "JFK", 4, new(int64(100))})
	d.Drain()
	require.Equal(t, []warning{{"JFK: flight 2 is 90 minutes more delayed than the last"}}, topologytest.Output[warning](d, "warnings"))
}

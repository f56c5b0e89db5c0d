package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestAPaymentPassesOnceADay(t *testing.T) {
	d := topologytest.New(t, define())
	d.Send("payments", payment{"a", 1}, payment{"a", 2})
	d.AdvanceWallClock(23 * time.Hour)
	d.Crash()
	d.Send("payments", payment{"a", 3}, payment{"b", 4})
	d.AdvanceWallClock(time.Hour)
	d.Send("payments", payment{"a", 5}, payment{"b", 6})
	require.Equal(t, []payment{{"a", 1}, {"b", 4}, {"a", 5}}, topologytest.Output[payment](d, "unique-payments"))
}

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestASilentDeviceIsReportedOnce(t *testing.T) {
	t0 := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	d := topologytest.New(t, define())
	d.Send("readings", reading{"quiet", t0}, reading{"busy", t0}, reading{"busy", t0.Add(time.Hour)})
	d.CommitAndCrash()
	d.Send("readings", reading{"busy", t0.Add(2 * time.Hour)})
	d.CommitAndCrash()
	d.Send("readings", reading{"busy", t0.Add(3 * time.Hour)})
	require.Equal(t, []alert{{"quiet", t0}}, topologytest.Output[alert](d, "alerts"))
}

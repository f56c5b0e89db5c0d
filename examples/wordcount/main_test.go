package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestCountsSurviveCrashes(t *testing.T) {
	d := topologytest.New(t, define())
	d.Send("lines", line{"To be"})
	d.CommitAndCrash()
	d.Send("lines", line{"or to"})
	d.Crash()
	require.Equal(t, []count{{"to", 1}, {"be", 1}, {"or", 1}, {"to", 2}}, topologytest.Output[count](d, "counts"))
}

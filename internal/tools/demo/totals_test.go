package demo

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/tools/demodata"
)

func TestCheckNoticesOneLostOrRepeatedFlight(t *testing.T) {
	flights, err := demodata.Flights()
	require.NoError(t, err)
	counted := computeDirectly(flights[:100])
	require.NoError(t, counted.check("the state", flights[:100]))
	require.ErrorContains(t, counted.check("the state", flights[:101]), "disagree")
	require.ErrorContains(t, counted.check("the state", flights[:99]), "disagree")
	require.ErrorContains(t, counted.check("the state", nil), "disagree")
}

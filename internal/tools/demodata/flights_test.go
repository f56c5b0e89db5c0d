package demodata

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The expected totals were computed with awk from the package's whole table.
func TestFlightsAgreeWithTheirSource(t *testing.T) {
	flights, err := Flights()
	require.NoError(t, err)
	var cancelled, delay, miles int64
	for _, f := range flights {
		require.NotEqual(t, f.Carrier, AirlineName(f.Carrier))
		miles += f.Distance
		if f.DepDelay == nil {
			cancelled++
		} else {
			delay += *f.DepDelay
		}
	}
	require.Equal(t, []int64{27004, 521, 265801, 27188805}, []int64{int64(len(flights)), cancelled, delay, miles})
	require.True(t, slices.IsSortedFunc(flights, func(a, b Flight) int { return a.Time.Compare(b.Time) }))

	first, err := json.Marshal(flights[0])
	require.NoError(t, err)
	require.JSONEq(t, `{"time":"2013-01-01T10:15:00Z","carrier":"UA","flight":1545,"origin":"EWR","dest":"IAH","dep_delay":2,"distance":1400}`, string(first))
}

func TestAirlineName(t *testing.T) {
	require.Equal(t, "JetBlue Airways", AirlineName("B6"))
	require.Equal(t, "ZZ", AirlineName("ZZ"))
}

func TestEmbeddedDataIsUnderAMegabyte(t *testing.T) {
	require.Less(t, len(flightsCSV)+len(airlinesCSV), 1_000_000)
}

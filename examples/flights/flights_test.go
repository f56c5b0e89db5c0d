// Package flights_test runs the examples as their README says to.
package flights_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/cli"
	_ "github.com/varve-stream/varve/sql"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "try" {
		cli.Main()
		return
	}
	os.Exit(m.Run())
}

type result struct {
	Origin, Carrier        string
	Flights, Delayed, Rank int
	Hour                   string `json:"window_start"`
}

// try returns an example's output by topic.
func try(t *testing.T, pipeline string) map[string][]result {
	var log bytes.Buffer
	command := exec.CommandContext(t.Context(), os.Args[0], "try", pipeline, "--input", "flights=flights.csv")
	command.Stderr = &log
	output, err := command.Output()
	require.NoError(t, err, log.String())
	results := map[string][]result{}
	for line := range bytes.Lines(output) {
		var record struct {
			Topic string
			Value result
		}
		require.NoError(t, json.Unmarshal(line, &record))
		results[record.Topic] = append(results[record.Topic], record.Value)
	}
	return results
}

const timeField, carrierField, originField, delayField = 0, 1, 3, 5

func readFlights(t *testing.T) [][]string {
	data, err := os.ReadFile("flights.csv")
	require.NoError(t, err)
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	require.NoError(t, err)
	return rows[1:]
}

func TestTotalsPerAirport(t *testing.T) {
	want, got := map[string]int{}, map[string]int{}
	for _, flight := range readFlights(t) {
		if flight[delayField] != "" {
			want[flight[originField]]++
		}
	}
	for _, total := range try(t, "pipeline.yaml")["airport-totals"] {
		got[total.Origin] = total.Flights
	}
	require.Equal(t, want, got)
}

func TestDelaysPerAirport(t *testing.T) {
	want, got := map[string]int{}, map[string]int{}
	for _, flight := range readFlights(t) {
		if delay, _ := strconv.Atoi(flight[delayField]); delay > 15 {
			want[flight[originField]]++
		}
	}
	for _, total := range try(t, "query.yaml")["airport-delays"] {
		got[total.Origin] = total.Flights
	}
	require.Equal(t, want, got)
}

func TestHoursPerAirline(t *testing.T) {
	want := map[[2]string]result{}
	for _, flight := range readFlights(t) {
		key := [2]string{flight[timeField][:len("2013-01-01T10")] + ":00:00Z", flight[carrierField]}
		hour := want[key]
		hour.Hour, hour.Carrier, hour.Flights = key[0], key[1], hour.Flights+1
		if delay, err := strconv.Atoi(flight[delayField]); err == nil && delay > 15 {
			hour.Delayed++
		}
		want[key] = hour
	}
	got := try(t, "hourly.yaml")
	require.Empty(t, got["airlines-late"])
	require.ElementsMatch(t, slices.Collect(maps.Values(want)), got["airline-hours"])

	sizes := map[string][]int{}
	for _, hour := range want {
		sizes[hour.Hour] = append(sizes[hour.Hour], hour.Flights)
	}
	require.Len(t, got["busiest-airlines"], 3*len(sizes))
	for _, ranked := range got["busiest-airlines"] {
		ascending := slices.Sorted(slices.Values(sizes[ranked.Hour]))
		require.Equal(t, ascending[len(ascending)-ranked.Rank], ranked.Flights)
		require.Equal(t, want[[2]string{ranked.Hour, ranked.Carrier}].Flights, ranked.Flights)
	}
}

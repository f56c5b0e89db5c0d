//go:build shared

package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestAYearOfWeatherHas45Gaps(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(os.Getenv("VARVE_SHARED"), "data", "nyc-weather-2013.csv"))
	require.NoError(t, err)
	lines, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	require.NoError(t, err)
	var readings []any
	var gaps []alert
	last := map[string]time.Time{}
	for _, line := range lines[1:] {
		at, err := time.Parse(time.RFC3339, line[slices.Index(lines[0], "time_hour")])
		require.NoError(t, err)
		if before, ok := last[line[0]]; ok && at.Sub(before) > patience {
			gaps = append(gaps, alert{line[0], before})
		}
		readings, last[line[0]] = append(readings, reading{line[0], at}), at
	}
	require.Len(t, gaps, 45)

	for _, size := range []int{1, 7, 1000, len(readings)} {
		for _, crashes := range []bool{false, true} {
			t.Run(fmt.Sprintf("batches of %d, crashes %t", size, crashes), func(t *testing.T) {
				d, sent := topologytest.New(t, define()), 0
				for batch := range slices.Chunk(readings, size) {
					d.Send("readings", batch...)
					if sent += size; sent%500 < size {
						if crashes {
							d.Crash()
						}
						d.Commit()
					}
				}
				require.ElementsMatch(t, gaps, topologytest.Output[alert](d, "alerts"))
			})
		}
	}
}

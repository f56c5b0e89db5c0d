package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/tools/demodata"
)

const tableRows = 6

// total is a row of the pipeline's aggregate.
type total struct {
	Carrier    string `json:"carrier"`
	Flights    int    `json:"flights"`
	Departed   int    `json:"departed"`
	Miles      int    `json:"miles"`
	WorstDelay int    `json:"worst_delay"`
}

// totals holds a total per carrier.
type totals map[string]total

func (t totals) put(row []byte) error {
	var parsed total
	if err := json.Unmarshal(row, &parsed); err != nil {
		return fmt.Errorf("reading the total %s: %w", row, err)
	}
	t[parsed.Carrier] = parsed
	return nil
}

// computeDirectly shares no code with the engine.
func computeDirectly(flights []demodata.Flight) totals {
	all := totals{}
	for _, flight := range flights {
		t := all[flight.Carrier]
		t.Carrier = flight.Carrier
		t.Flights++
		t.Miles += int(flight.Distance)
		if flight.DepDelay != nil {
			if delay := int(*flight.DepDelay); t.Departed == 0 || delay > t.WorstDelay {
				t.WorstDelay = delay
			}
			t.Departed++
		}
		all[flight.Carrier] = t
	}
	return all
}

// check fails unless these are exactly the totals of the flights.
func (t totals) check(what string, flights []demodata.Flight) error {
	want := computeDirectly(flights)
	for _, carrier := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(t))) {
		if t[carrier] != want[carrier] {
			return fmt.Errorf("the totals disagree for %s: %s has %+v, and a direct computation gives %+v", carrier, what, t[carrier], want[carrier])
		}
	}
	return nil
}

// table lays out the busiest airlines, and a line for all of them.
func (t totals) table() string {
	var text strings.Builder
	const layout = "   %-28s %8s %10s %11s %12s\n"
	line := func(name string, row total) {
		fmt.Fprintf(&text, layout, name, grouped(row.Flights), grouped(row.Flights-row.Departed), grouped(row.Miles), grouped(row.WorstDelay)+" min")
	}
	fmt.Fprintf(&text, layout, "AIRLINE", "FLIGHTS", "CANCELLED", "MILES", "WORST DELAY")
	busiest := slices.SortedFunc(maps.Values(t), func(a, b total) int {
		return cmp.Or(cmp.Compare(b.Flights, a.Flights), cmp.Compare(a.Carrier, b.Carrier))
	})
	var all total
	for i, row := range busiest {
		if i < tableRows {
			line(demodata.AirlineName(row.Carrier), row)
		}
		all = total{
			Flights: all.Flights + row.Flights, Departed: all.Departed + row.Departed,
			Miles: all.Miles + row.Miles, WorstDelay: max(all.WorstDelay, row.WorstDelay),
		}
	}
	line(fmt.Sprintf("All %d airlines", len(t)), all)
	return text.String()
}

// grouped writes a number with commas between its thousands.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// Package demodata embeds the demo's data: the flights out of New York in
// January 2013, from nycflights13 (CC0). README.md has the full credit.
package demodata

import (
	"bytes"
	"compress/gzip"
	_ "embed" // for the data files
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed flights.csv.gz
	flightsCSV []byte
	//go:embed airlines.csv
	airlinesCSV string
)

// Flight is one scheduled departure.
type Flight struct {
	// Time is the scheduled departure, in UTC.
	Time    time.Time `json:"time"`
	Carrier string    `json:"carrier"`
	Flight  int64     `json:"flight"`
	Origin  string    `json:"origin"`
	Dest    string    `json:"dest"`
	// DepDelay is in minutes, and nil for a cancelled flight.
	DepDelay *int64 `json:"dep_delay"`
	// Distance is in miles.
	Distance int64 `json:"distance"`
}

// Flights returns every flight, in time order.
func Flights() ([]Flight, error) {
	text, err := gzip.NewReader(bytes.NewReader(flightsCSV))
	if err != nil {
		return nil, fmt.Errorf("unpack the embedded flights: %w", err)
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("read the embedded flights: %w", err)
	}
	flights := make([]Flight, len(rows)-1)
	for i, row := range rows[1:] {
		if flights[i], err = parseFlight(row); err != nil {
			return nil, fmt.Errorf("read the embedded flights, line %d: %w", i+2, err)
		}
	}
	return flights, nil
}

func parseFlight(row []string) (Flight, error) {
	departure, err := time.Parse(time.RFC3339, row[0])
	integer := func(cell string) int64 {
		n, cellErr := strconv.ParseInt(cell, 10, 64)
		err = errors.Join(err, cellErr)
		return n
	}
	flight := Flight{Time: departure, Carrier: row[1], Flight: integer(row[2]), Origin: row[3], Dest: row[4], Distance: integer(row[6])}
	if row[5] != "" {
		flight.DepDelay = new(integer(row[5]))
	}
	return flight, err
}

// AirlineName returns the name behind a carrier code, or the code if it is unknown.
func AirlineName(carrier string) string {
	for line := range strings.Lines(airlinesCSV) {
		if code, name, _ := strings.Cut(line, ","); code == carrier {
			return strings.TrimSpace(name)
		}
	}
	return carrier
}

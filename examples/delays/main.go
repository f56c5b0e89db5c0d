// Delays warns when a flight leaves much later than the one before it at its airport. A query finds the difference, and a function words it.
package main

import (
	"fmt"
	"time"

	"github.com/varve-stream/varve/cli"
	_ "github.com/varve-stream/varve/sql"
	"github.com/varve-stream/varve/topology"
)

type flight struct {
	Time   time.Time `json:"time"`
	Origin string    `json:"origin"`
	Flight int64     `json:"flight"`
	Delay  *int64    `json:"dep_delay"`
}

type change struct {
	Origin  string `json:"origin"`
	Flight  int64  `json:"flight"`
	Minutes int64  `json:"minutes"`
}

type warning struct{ Text string }

func warn(c change, emit func(warning)) error {
	if c.Minutes > 60 {
		emit(warning{fmt.Sprintf("%s: flight %d is %d minutes more delayed than the last", c.Origin, c.Flight, c.Minutes)})
	}
	return nil
}

func define() *topology.Builder {
	b := topology.NewBuilder("delays")
	topology.Read[flight](b, "flights", topology.Source{Topics: []string{"flights"}, EventTime: topology.EventTime{Column: "time"}})
	changes := b.SQL("changes", `
		SELECT origin, flight, dep_delay - lag(dep_delay) OVER (PARTITION BY origin ORDER BY time) AS minutes
		FROM flights`)
	topology.FlatMap(topology.Rows[change](changes), "warn", warn).Sink("out", topology.Sink{Topic: "warnings"})
	return b
}

func main() { cli.MainFor(define()) }

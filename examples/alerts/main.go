// Alerts reports each device that has sent no reading for 90 minutes of event time.
package main

import (
	"time"

	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/topology"
)

const patience = 90 * time.Minute

type reading struct {
	Device string    `json:"device"`
	At     time.Time `json:"at"`
}

type alert struct {
	Device   string    `json:"device"`
	LastSeen time.Time `json:"last_seen"`
}

func onReading(k *topology.Key[string, alert], r reading) error {
	k.SetTimer("silent", r.At.Add(patience))
	return nil
}

func onSilence(k *topology.Key[string, alert], timer topology.Timer) error {
	k.Emit(alert{k.ID(), timer.At.Add(-patience)})
	return nil
}

func define() *topology.Builder {
	b := topology.NewBuilder("alerts")
	readings := topology.Read[reading](b, "readings", topology.Source{
		Topics: []string{"readings"}, EventTime: topology.EventTime{Column: "at"},
	})
	topology.PerKey(readings, "watch", topology.Keyed[string, reading, alert]{
		By: []string{"device"}, OnRow: onReading, OnTimer: onSilence,
	}).Sink("out", topology.Sink{Topic: "alerts", Key: []string{"device"}})
	return b
}

func main() { cli.MainFor(define()) }

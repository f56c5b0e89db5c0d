// Dedupe passes on each payment once, however often it is sent within a day.
package main

import (
	"time"

	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

type payment struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

var seen = state.Flag("seen", state.TTL(24*time.Hour))

func keepFirst(k *topology.Key[string, payment], p payment) error {
	if mark := seen.Of(k); !mark.IsSet() {
		mark.Set()
		k.Emit(p)
	}
	return nil
}

func define() *topology.Builder {
	b := topology.NewBuilder("dedupe")
	payments := topology.Read[payment](b, "payments", topology.Source{Topics: []string{"payments"}})
	topology.PerKey(payments, "first", topology.Keyed[string, payment, payment]{
		By: []string{"id"}, State: []state.Descriptor{seen}, OnRow: keepFirst,
	}).Sink("out", topology.Sink{Topic: "unique-payments", Key: []string{"id"}})
	return b
}

func main() { cli.MainFor(define()) }

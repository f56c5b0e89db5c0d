// Fraud flags the cards whose spending passes a limit. The limits come from a topic, and change while the job runs.
package main

import (
	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

type payment struct {
	Card  string `json:"card"`
	Cents int64  `json:"cents"`
}

type rule struct {
	Name  string `json:"name"`
	Limit int64  `json:"limit"`
}

type alert struct {
	Card  string `json:"card"`
	Rule  string `json:"rule"`
	Spent int64  `json:"spent"`
}

var (
	limits = state.Broadcast[string, int64]("limits")
	spent  = state.Value[int64]("spent")
)

func onPayment(k *topology.Key[string, alert], p payment) error {
	total := spent.Of(k).OrDefault(0)
	*total += p.Cents
	for name, limit := range limits.Of(k).All() {
		if *total > limit && *total-p.Cents <= limit {
			k.Emit(alert{p.Card, name, *total})
		}
	}
	return nil
}

// onRule also flags the cards that are already past the new limit.
func onRule(all *topology.AllKeys[string, alert], r rule) error {
	limits.Edit(all).At(r.Name).Set(r.Limit)
	for k := range all.Keys() {
		if total := spent.Of(k).ReadOnly().OrDefault(0); total > r.Limit {
			k.Emit(alert{k.ID(), r.Name, total})
		}
	}
	return nil
}

func onRuleDeleted(all *topology.AllKeys[string, alert], r rule) error {
	limits.Edit(all).At(r.Name).Clear()
	return nil
}

func define() *topology.Builder {
	b := topology.NewBuilder("fraud")
	payments := topology.Read[payment](b, "payments", topology.Source{Topics: []string{"payments"}})
	rules := topology.Read[rule](b, "rules", topology.Source{Topics: []string{"rules"}, PartitionedBy: []string{"name"}})
	topology.PerKey(payments, "check", topology.Keyed[string, payment, alert]{
		By: []string{"card"}, State: []state.Descriptor{limits, spent}, OnRow: onPayment,
		Broadcast: topology.Broadcast[string, rule, alert]{From: rules, OnRow: onRule, OnTombstone: onRuleDeleted},
	}).Sink("out", topology.Sink{Topic: "alerts", Key: []string{"card"}})
	return b
}

func main() { cli.MainFor(define()) }

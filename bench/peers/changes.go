package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
)

// These kinds are change data: an event replaces the row of its id, or with no price deletes it.
const (
	customer kind = "customer"
	purchase kind = "purchase"

	foreignKeyJoin, regroup = "fk-join", "regroup"
)

// changes has a customer in every ten events. Of the purchases, about half are new, one in twenty is a deletion, and the rest move one to another customer and price.
//
// Every customer comes in the end, and no deleted purchase comes back. Otherwise Kafka Streams' join can lose a deletion, and fails the check.
func changes(records int) iter.Seq[event] {
	return func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(2, 0))
		customers, purchases, deleted := int64(records/40+1), int64(0), map[int64]bool{}
		for i := range int64(records) {
			e := event{kind: purchase, id: random.Int64N(purchases + 1), person: random.Int64N(customers), price: 1 + random.Int64N(1_000_000), timeMs: startMs + i, noise: random.Uint64()}
			switch roll := random.IntN(20); {
			case i%10 == 0 && i/10 < customers:
				e.kind, e.id = customer, i/10
			case i%10 == 0:
				e.kind, e.id = customer, e.person
			case roll < 10 || e.id == purchases || deleted[e.id]:
				e.id, purchases = purchases, purchases+1
			case roll == 10:
				e.price, deleted[e.id] = 0, true
			}
			if !yield(e) {
				return
			}
		}
	}
}

func (e event) change() []byte {
	switch {
	case e.price == 0:
		return nil
	case e.kind == customer:
		return fmt.Appendf(nil, `{"id":%d,"name":"%s","state":"%s","extra":"%s"}`, e.id, e.name(), e.state(), e.extra())
	}
	return fmt.Appendf(nil, `{"id":%d,"customer":%d,"price":%d,"extra":"%s"}`, e.id, e.person, e.price, e.extra())
}

func expectPurchases(events iter.Seq[event], emit emitter) {
	customers := byID(customer, events)
	for _, e := range byID(purchase, events) {
		if buyer, known := customers[e.person]; known && e.price > 0 {
			emit(`{"id":%d,"price":%d,"name":"%s","state":"%s"}`, e.id, e.price, buyer.name(), buyer.state())
		}
	}
}

func expectSpending(events iter.Seq[event], emit emitter) {
	byCustomer := map[int64][2]int64{}
	for _, e := range byID(purchase, events) {
		if t := byCustomer[e.person]; e.price > 0 {
			byCustomer[e.person] = [2]int64{t[0] + 1, t[1] + e.price}
		}
	}
	for id, t := range byCustomer {
		emit(`{"customer":%d,"purchases":%d,"total":%d}`, id, t[0], t[1])
	}
}

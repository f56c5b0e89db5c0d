package main

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
)

// tablesOf gives the rows that are left in the end, by kind and id.
func tablesOf(events iter.Seq[event]) map[kind]map[int64]event {
	tables := map[kind]map[int64]event{}
	for e := range events {
		if tables[e.kind] == nil {
			tables[e.kind] = map[int64]event{}
		}
		if tables[e.kind][e.id] = e; e.price == 0 {
			delete(tables[e.kind], e.id)
		}
	}
	return tables
}

func (e event) revenue() int64 { return e.price * (100 - e.discount()) }

// firstOrders gives the orders with the largest amounts, and among equals the oldest.
func firstOrders(amounts map[int64]int64, limit int) []int64 {
	ids := slices.SortedFunc(maps.Keys(amounts), func(a, b int64) int {
		return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(orderDate(a, 0), orderDate(b, 0)), cmp.Compare(a, b))
	})
	return ids[:min(limit, len(ids))]
}

func expectUnshipped(events iter.Seq[event], emit emitter) {
	const day = "1995-03-15"
	tables, revenue := tablesOf(events), map[int64]int64{}
	for _, line := range tables[lineItems] {
		if o, known := tables[orders][line.order()]; known && tables[customers][o.person].segment() == "BUILDING" && orderDate(o.id, 0) < day && line.shipDate() > day {
			revenue[o.id] += line.revenue()
		}
	}
	for _, id := range firstOrders(revenue, 10) {
		emit(`{"l_orderkey":%d,"revenue":%d,"o_orderdate":"%s","o_shippriority":0}`, id, revenue[id], orderDate(id, 0))
	}
}

func expectLocalVolume(events iter.Seq[event], emit emitter) {
	tables, revenue := tablesOf(events), map[int64]int64{}
	for _, line := range tables[lineItems] {
		o, known := tables[orders][line.order()]
		nation := tables[nations][tables[suppliers][line.person].person]
		if known && tables[customers][o.person].person == nation.id && regionNames[nation.person] == "ASIA" && strings.HasPrefix(orderDate(o.id, 0), "1994") {
			revenue[nation.id] += line.revenue()
		}
	}
	for id, sum := range revenue {
		emit(`{"n_name":"%s","revenue":%d}`, tables[nations][id].name(), sum)
	}
}

func expectLargeOrders(events iter.Seq[event], emit emitter) {
	tables, quantities, prices := tablesOf(events), map[int64]int64{}, map[int64]int64{}
	for _, line := range tables[lineItems] {
		quantities[line.order()] += line.quantity()
	}
	for id, o := range tables[orders] {
		if quantities[id] > 250 {
			prices[id] = o.price
		}
	}
	for _, id := range firstOrders(prices, 100) {
		buyer := tables[customers][tables[orders][id].person]
		emit(`{"c_name":"%s","c_custkey":%d,"o_orderkey":%d,"o_orderdate":"%s","o_totalprice":%d,"quantity":%d}`, buyer.name(), buyer.id, id, orderDate(id, 0), prices[id], quantities[id])
	}
}

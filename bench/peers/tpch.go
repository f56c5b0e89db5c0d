package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

// These kinds are TPC-H's tables, as change data. An event's person is its row's foreign key, and a line's id holds its order's.
const (
	regions   kind = "regions"
	nations   kind = "nations"
	suppliers kind = "suppliers"
	customers kind = "customers"
	orders    kind = "orders"
	lineItems kind = "lineitems"

	nationCount, mostLines = 25, 7
)

var (
	regionNames = [...]string{"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"}
	segments    = [...]string{"AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"}
)

// tpch fills the small tables in the benchmark's proportions. Of the steps after that, half add an order with its lines, and a tenth
// delete one. The rest change a line, move an order to another customer, or move a customer to another nation and segment.
func tpch(records int) iter.Seq[event] {
	return func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(3, 0))
		sent, wanted := 0, true
		send := func(k kind, id, foreign int64, deleted bool) {
			e := event{kind: k, id: id, person: foreign, price: 90_000 + random.Int64N(10_000_000), timeMs: startMs + int64(sent), noise: random.Uint64()}
			if deleted {
				e.price = 0
			}
			wanted = wanted && sent < records && yield(e)
			sent++
		}
		supplierCount, customerCount := int64(max(100, records/1000)), int64(records/70+1)
		for id := range int64(len(regionNames)) {
			send(regions, id, 0, false)
		}
		for id := range int64(nationCount) {
			send(nations, id, id%int64(len(regionNames)), false)
		}
		for id := range supplierCount {
			send(suppliers, id, random.Int64N(nationCount), false)
		}
		for id := range customerCount {
			send(customers, id, random.Int64N(nationCount), false)
		}
		sendOrder := func(id int64, deleted bool) {
			send(orders, id, random.Int64N(customerCount), deleted)
			for line := range linesOf(id) {
				send(lineItems, id*mostLines+line, random.Int64N(supplierCount), deleted)
			}
		}
		var open []int64
		for next := int64(0); wanted; {
			switch roll, i := random.IntN(20), random.IntN(max(1, len(open))); {
			case roll < 10 || len(open) == 0:
				sendOrder(next, false)
				open, next = append(open, next), next+1
			case roll < 12:
				sendOrder(open[i], true)
				open[i] = open[len(open)-1]
				open = open[:len(open)-1]
			case roll < 18:
				send(lineItems, open[i]*mostLines+random.Int64N(linesOf(open[i])), random.Int64N(supplierCount), false)
			case roll == 18:
				send(orders, open[i], random.Int64N(customerCount), false)
			default:
				send(customers, random.Int64N(customerCount), random.Int64N(nationCount), false)
			}
		}
	}
}

// An order's number of lines and its date follow from its id, so that they outlast its changes.
func linesOf(order int64) int64 { return 1 + int64(rand.NewPCG(4, uint64(order)).Uint64()%mostLines) }

func orderDate(order int64, daysLater uint64) string {
	const days = 2406
	return time.Date(1992, 1, 1+int(rand.NewPCG(5, uint64(order)).Uint64()%days+daysLater), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}

func (e event) segment() string  { return segments[e.noise%uint64(len(segments))] }
func (e event) order() int64     { return e.id / mostLines }
func (e event) quantity() int64  { return 1 + int64(e.noise%50) }
func (e event) discount() int64  { return int64(e.noise >> 8 % 11) }
func (e event) shipDate() string { return orderDate(e.order(), 1+e.noise>>16%121) }

// tableKey gives the fields of a row's primary key, or nil if its kind is not one of TPC-H's tables.
func (e event) tableKey() []byte {
	switch e.kind {
	case lineItems:
		return fmt.Appendf(nil, `"l_orderkey":%d,"l_linenumber":%d`, e.order(), 1+e.id%mostLines)
	case regions:
		return fmt.Appendf(nil, `"r_regionkey":%d`, e.id)
	case nations:
		return fmt.Appendf(nil, `"n_nationkey":%d`, e.id)
	case suppliers:
		return fmt.Appendf(nil, `"s_suppkey":%d`, e.id)
	case customers:
		return fmt.Appendf(nil, `"c_custkey":%d`, e.id)
	case orders:
		return fmt.Appendf(nil, `"o_orderkey":%d`, e.id)
	}
	return nil
}

// tableRow has money in cents, and discounts in percent.
func (e event) tableRow() []byte {
	switch key := e.tableKey(); {
	case e.price == 0:
		return nil
	case e.kind == regions:
		return fmt.Appendf(nil, `{%s,"r_name":"%s","r_comment":"%s"}`, key, regionNames[e.id], e.extra())
	case e.kind == nations:
		return fmt.Appendf(nil, `{%s,"n_name":"%s","n_regionkey":%d,"n_comment":"%s"}`, key, e.name(), e.person, e.extra())
	case e.kind == suppliers:
		return fmt.Appendf(nil, `{%s,"s_name":"%s","s_address":"%s","s_nationkey":%d,"s_acctbal":%d,"s_comment":"%s"}`, key, e.name(), e.directory(), e.person, e.price, e.extra())
	case e.kind == customers:
		return fmt.Appendf(nil, `{%s,"c_name":"%s","c_address":"%s","c_nationkey":%d,"c_acctbal":%d,"c_mktsegment":"%s","c_comment":"%s"}`,
			key, e.name(), e.directory(), e.person, e.price, e.segment(), e.extra())
	case e.kind == orders:
		return fmt.Appendf(nil, `{%s,"o_custkey":%d,"o_orderstatus":"O","o_totalprice":%d,"o_orderdate":"%s","o_clerk":"%s","o_shippriority":0,"o_comment":"%s"}`,
			key, e.person, e.price, orderDate(e.id, 0), e.name(), e.extra())
	default:
		return fmt.Appendf(nil, `{%s,"l_partkey":%d,"l_suppkey":%d,"l_quantity":%d,"l_extendedprice":%d,"l_discount":%d,"l_tax":%d,"l_returnflag":"N","l_shipdate":"%s","l_shipmode":"RAIL","l_comment":"%s"}`,
			key, e.noise>>24%200_000, e.person, e.quantity(), e.price, e.discount(), e.noise>>48%9, e.shipDate(), e.letters(2, 27))
	}
}

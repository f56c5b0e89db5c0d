package main

import (
	"iter"
	"slices"
)

// An emitter takes one expected row, as a format and its arguments.
type emitter func(format string, args ...any)

// queries compute each workload's rows directly from its events, which come in order of time. They share nothing with any engine.
var queries = map[string]func(iter.Seq[event], emitter){
	totals: expectTotals, "q3": expectLocalSales, "q5": expectHottest, "q7": expectHighest, "q8": expectNewSellers,
	"q11": expectSessions, "q17": expectStatistics, "q18": expectLastBids,
	"q4": expectCategoryAverages, "q6": expectSellerAverages, "q9": expectWinningBids, "q20": expectExpandedBids,
	"q14": expectCalculation, "q15": expectDays, "q16": expectChannels, "q19": expectTopTen, "q21": expectChannelIDs, "q22": expectDirectories,
	foreignKeyJoin: expectPurchases, regroup: expectSpending,
	"tpch-q3": expectUnshipped, "tpch-q5": expectLocalVolume, "tpch-q18": expectLargeOrders,
	"q0": func(events iter.Seq[event], emit emitter) {
		for e := range only(bid, events) {
			emit(`{"auction":%d,"bidder":%d,"price":%d,"dateTime":%d,"extra":"%s"}`, e.id, e.person, e.price, e.timeMs, e.extra())
		}
	},
	"q1": func(events iter.Seq[event], emit emitter) {
		for e := range only(bid, events) {
			emit(`{"auction":%d,"bidder":%d,"price":%d.%03d,"dateTime":%d,"extra":"%s"}`, e.id, e.person, e.price*908/1000, e.price*908%1000, e.timeMs, e.extra())
		}
	},
	"q2": func(events iter.Seq[event], emit emitter) {
		for e := range only(bid, events) {
			if e.id%123 == 0 {
				emit(`{"auction":%d,"price":%d}`, e.id, e.price)
			}
		}
	},
}

// appends reports whether every record of a query's output is a row. Otherwise only each key's last is.
func appends(query string) bool {
	return slices.Contains([]string{"q0", "q1", "q2", "q3", "q14", "q20", "q21", "q22"}, query)
}

const windowMs, slideMs = 10_000, 2_000

func only(k kind, events iter.Seq[event]) iter.Seq[event] {
	return func(yield func(event) bool) {
		for e := range events {
			if e.kind == k && !yield(e) {
				return
			}
		}
	}
}

func expectTotals(events iter.Seq[event], emit emitter) {
	byAuction := map[int64][3]int64{}
	for e := range events {
		t := byAuction[e.id]
		byAuction[e.id] = [3]int64{t[0] + 1, t[1] + e.price, max(t[2], e.price)}
	}
	for id, t := range byAuction {
		emit(`{"auction":%d,"bids":%d,"total":%d,"highest":%d}`, id, t[0], t[1], t[2])
	}
}

func byID(k kind, events iter.Seq[event]) map[int64]event {
	all := map[int64]event{}
	for e := range only(k, events) {
		all[e.id] = e
	}
	return all
}

func expectLocalSales(events iter.Seq[event], emit emitter) {
	people := byID(person, events)
	for e := range only(auction, events) {
		if seller, known := people[e.person]; known && e.category() == 10 && slices.Contains([]string{"OR", "ID", "CA"}, seller.state()) {
			emit(`{"name":"%s","city":"%s","state":"%s","id":%d}`, seller.name(), seller.city(), seller.state(), e.id)
		}
	}
}

func expectHottest(events iter.Seq[event], emit emitter) {
	type place struct{ end, auction int64 }
	counts, hottest := map[place]int64{}, map[int64]place{}
	for e := range only(bid, events) {
		for end := e.timeMs/slideMs*slideMs + slideMs; end-windowMs <= e.timeMs; end += slideMs {
			counts[place{end, e.id}]++
		}
	}
	for p, count := range counts {
		if best := hottest[p.end]; count > counts[best] || count == counts[best] && p.auction < best.auction {
			hottest[p.end] = p
		}
	}
	for end, p := range hottest {
		emit(`{"window_end":%d,"auction":%d,"num":%d}`, end, p.auction, counts[p])
	}
}

func expectHighest(events iter.Seq[event], emit emitter) {
	highest := map[int64]event{}
	for e := range only(bid, events) {
		if end := e.timeMs/windowMs*windowMs + windowMs; e.price > highest[end].price {
			highest[end] = e
		}
	}
	for end, e := range highest {
		emit(`{"window_end":%d,"auction":%d,"bidder":%d,"price":%d,"dateTime":%d,"extra":"%s"}`, end, e.id, e.person, e.price, e.timeMs, e.extra())
	}
}

func expectNewSellers(events iter.Seq[event], emit emitter) {
	people := byID(person, events)
	for e := range only(auction, events) {
		if seller, known := people[e.person]; known && seller.timeMs/windowMs == e.timeMs/windowMs {
			emit(`{"id":%d,"name":"%s","window_start":%d}`, seller.id, seller.name(), e.timeMs/windowMs*windowMs)
			delete(people, seller.id)
		}
	}
}

func expectSessions(events iter.Seq[event], emit emitter) {
	type session struct{ bids, start, end int64 }
	open := map[int64]session{}
	finish := func(bidder int64) {
		if s := open[bidder]; s.bids > 0 {
			emit(`{"bidder":%d,"bid_count":%d,"window_start":%d,"window_end":%d}`, bidder, s.bids, s.start, s.end)
		}
	}
	for e := range only(bid, events) {
		s := open[e.person]
		if e.timeMs >= s.end {
			finish(e.person)
			s = session{start: e.timeMs}
		}
		open[e.person] = session{s.bids + 1, s.start, e.timeMs + windowMs}
	}
	for bidder := range open {
		finish(bidder)
	}
}

func expectStatistics(events iter.Seq[event], emit emitter) {
	type place struct {
		auction int64
		day     string
	}
	prices := map[place][]int64{}
	for e := range only(bid, events) {
		p := place{e.id, e.day()}
		prices[p] = append(prices[p], e.price)
	}
	for p, all := range prices {
		slices.Sort(all)
		low, _ := slices.BinarySearch(all, 10_000)
		notHigh, _ := slices.BinarySearch(all, 1_000_000)
		var sum int64
		for _, price := range all {
			sum += price
		}
		emit(`{"auction":%d,"day":"%s","total_bids":%d,"rank1_bids":%d,"rank2_bids":%d,"rank3_bids":%d,"min_price":%d,"max_price":%d,"avg_price":%d,"sum_price":%d}`,
			p.auction, p.day, len(all), low, notHigh-low, len(all)-notHigh, all[0], all[len(all)-1], sum/int64(len(all)), sum)
	}
}

func expectLastBids(events iter.Seq[event], emit emitter) {
	last := map[[2]int64]event{}
	for e := range only(bid, events) {
		last[[2]int64{e.person, e.id}] = e
	}
	for _, e := range last {
		emit("%s", e.json())
	}
}

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
)

// highestFirst orders bids with no ties.
func highestFirst(a, b event) int {
	if order := cmp.Or(cmp.Compare(b.price, a.price), cmp.Compare(a.timeMs, b.timeMs)); order != 0 {
		return order
	}
	return bytes.Compare(a.extra(), b.extra())
}

// A sale is an auction and a bid for it.
type sale struct{ auction, bid event }

// fields are those that q9 and q20 share.
func (s sale) fields() string {
	a, b := s.auction, s.bid
	return fmt.Sprintf(`%s,"bidder":%d,"price":%d,"bid_time":%d,"bid_extra":"%s"`, bytes.Trim(a.json(), "{}"), b.person, b.price, b.timeMs, b.extra())
}

// winners has the highest bid that each auction got while it was open.
func winners(events iter.Seq[event]) map[int64]sale {
	auctions, won := byID(auction, events), map[int64]sale{}
	for b := range only(bid, events) {
		a, known := auctions[b.id]
		if known && a.timeMs <= b.timeMs && b.timeMs <= a.expires() && highestFirst(b, won[a.id].bid) < 0 {
			won[a.id] = sale{a, b}
		}
	}
	return won
}

func winnersBy(events iter.Seq[event], key func(auction event) int64) map[int64][]sale {
	groups := map[int64][]sale{}
	for _, s := range winners(events) {
		groups[key(s.auction)] = append(groups[key(s.auction)], s)
	}
	return groups
}

func averagePrice(sales []sale) (average int64) {
	for _, s := range sales {
		average += s.bid.price
	}
	return average / int64(len(sales))
}

func expectCategoryAverages(events iter.Seq[event], emit emitter) {
	for category, sales := range winnersBy(events, func(a event) int64 { return int64(a.category()) }) {
		emit(`{"category":%d,"average":%d}`, category, averagePrice(sales))
	}
}

func expectSellerAverages(events iter.Seq[event], emit emitter) {
	for seller, sales := range winnersBy(events, func(a event) int64 { return a.person }) {
		slices.SortFunc(sales, func(a, b sale) int {
			return cmp.Or(cmp.Compare(b.auction.expires(), a.auction.expires()), cmp.Compare(b.auction.id, a.auction.id))
		})
		emit(`{"seller":%d,"average":%d}`, seller, averagePrice(sales[:min(10, len(sales))]))
	}
}

func expectWinningBids(events iter.Seq[event], emit emitter) {
	for _, s := range winners(events) {
		emit("{%s}", s.fields())
	}
}

func expectExpandedBids(events iter.Seq[event], emit emitter) {
	auctions := byID(auction, events)
	for b := range only(bid, events) {
		if a, known := auctions[b.id]; known && a.category() == 10 {
			emit(`{%s,"channel":"%s","url":"%s"}`, sale{a, b}.fields(), b.channel(), b.url())
		}
	}
}

package main

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

func expectCalculation(events iter.Seq[event], emit emitter) {
	for e := range only(bid, events) {
		thousandths, timeOfDay := e.price*908, "other"
		if thousandths <= 1e9 || thousandths >= 50e9 {
			continue
		}
		switch hour := e.time().Hour(); {
		case hour >= 8 && hour <= 18:
			timeOfDay = "day"
		case hour <= 6 || hour >= 20:
			timeOfDay = "night"
		}
		emit(`{"auction":%d,"bidder":%d,"price":%d.%03d,"time_of_day":"%s","dateTime":%d,"extra":"%s","c_counts":%d}`,
			e.id, e.person, thousandths/1000, thousandths%1000, timeOfDay, e.timeMs, e.extra(), bytes.Count(e.extra(), []byte("c")))
	}
}

func bidsBy[K comparable](events iter.Seq[event], key func(event) K) map[K][]event {
	groups := map[K][]event{}
	for e := range only(bid, events) {
		k := key(e)
		groups[k] = append(groups[k], e)
	}
	return groups
}

// counts gives the fields that count bids, bidders and auctions, in all and in three ranks of price.
func counts(bids []event) string {
	var fields []string
	for rank, prices := range map[string][2]int64{"total": {0, 1e18}, "rank1": {0, 1e4}, "rank2": {1e4, 1e6}, "rank3": {1e6, 1e18}} {
		count, bidders, auctions := 0, map[int64]bool{}, map[int64]bool{}
		for _, e := range bids {
			if prices[0] <= e.price && e.price < prices[1] {
				count, bidders[e.person], auctions[e.id] = count+1, true, true
			}
		}
		fields = append(fields, fmt.Sprintf(`"%[1]s_bids":%[2]d,"%[1]s_bidders":%[3]d,"%[1]s_auctions":%[4]d`, rank, count, len(bidders), len(auctions)))
	}
	return strings.Join(fields, ",")
}

func expectDays(events iter.Seq[event], emit emitter) {
	for day, bids := range bidsBy(events, event.day) {
		emit(`{"day":"%s",%s}`, day, counts(bids))
	}
}

func expectChannels(events iter.Seq[event], emit emitter) {
	for key, bids := range bidsBy(events, func(e event) [2]string { return [2]string{e.channel(), e.day()} }) {
		emit(`{"channel":"%s","day":"%s","minute":"%s",%s}`, key[0], key[1], bids[len(bids)-1].time().Format("15:04"), counts(bids))
	}
}

func expectTopTen(events iter.Seq[event], emit emitter) {
	for _, bids := range bidsBy(events, func(e event) int64 { return e.id }) {
		slices.SortFunc(bids, highestFirst)
		for i, e := range bids[:min(10, len(bids))] {
			emit(`{%s,"place":%d}`, bytes.Trim(e.json(), "{}"), i+1)
		}
	}
}

func expectChannelIDs(events iter.Seq[event], emit emitter) {
	for e := range only(bid, events) {
		id := string(e.directory())
		if known := slices.Index([]string{"web", "ios", "android"}, e.channel()); known >= 0 {
			id = strconv.Itoa(known)
		} else if id[0] > 'm' && strings.HasSuffix(id, "com") { // the pattern then matches further on
			id = "item.htm"
		} else if id[0] > 'm' {
			continue
		}
		emit(`{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","channel_id":"%s"}`, e.id, e.person, e.price, e.channel(), id)
	}
}

func expectDirectories(events iter.Seq[event], emit emitter) {
	for e := range only(bid, events) {
		emit(`{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","dir1":"example.com","dir2":"%s","dir3":"item.htm"}`, e.id, e.person, e.price, e.channel(), e.directory())
	}
}

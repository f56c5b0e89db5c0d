package main

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
)

type kind string

const (
	person  kind = "person"
	auction kind = "auction"
	bid     kind = "bid"
	// totalsBid is the shorter bid that the totals read.
	totalsBid kind = "totals"

	startMs = 1_700_000_000_000
	// scatter is a prime, so its multiples reach every key once.
	scatter = 2_654_435_761
)

// An event's noise decides its text fields.
type event struct {
	kind kind
	// id is the record's key: a person's or an auction's own, or a bid's auction.
	id int64
	// person is an auction's seller, or a bidder.
	person, price, timeMs int64
	noise                 uint64
}

var (
	states   = [...]string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	cities   = [...]string{"Tucson", "Fresno", "Boise", "Eugene", "Tacoma", "Laramie", "Yuma", "Salem"}
	channels = [...]string{"web", "ios", "android", "partner"}
)

func (e event) state() string     { return states[e.noise%uint64(len(states))] }
func (e event) city() string      { return cities[e.noise>>8%uint64(len(cities))] }
func (e event) channel() string   { return channels[e.noise%uint64(len(channels))] }
func (e event) category() int     { return 10 + int(e.noise%5) }
func (e event) name() []byte      { return e.letters(1, 12) }
func (e event) extra() []byte     { return e.letters(2, 48) }
func (e event) expires() int64    { return e.timeMs + 1 + int64(e.noise>>8%400) }
func (e event) time() time.Time   { return time.UnixMilli(e.timeMs).UTC() }
func (e event) day() string       { return e.time().Format(time.DateOnly) }
func (e event) directory() []byte { return e.letters(3, 14) }
func (e event) url() []byte {
	return fmt.Appendf(nil, "https://example.com/%s/item.htm", e.directory())
}

func (e event) letters(field uint64, n int) []byte {
	return rig.AppendLetters(make([]byte, 0, n), n, rand.NewPCG(field, e.noise))
}

func (e event) key() []byte {
	if e.kind == customer || e.kind == purchase {
		return fmt.Appendf(nil, `{"id":%d}`, e.id)
	}
	if fields := e.tableKey(); fields != nil {
		return fmt.Appendf(nil, "{%s}", fields)
	}
	return strconv.AppendInt(nil, e.id, 10)
}

func (e event) json() []byte {
	switch e.kind {
	case person:
		return fmt.Appendf(nil, `{"id":%d,"name":"%s","emailAddress":"%s@example.com","creditCard":"%016d","city":"%s","state":"%s","dateTime":%d,"extra":"%s"}`,
			e.id, e.name(), e.letters(4, 8), e.noise%1e16, e.city(), e.state(), e.timeMs, e.letters(2, 120))
	case auction:
		return fmt.Appendf(nil, `{"id":%d,"itemName":"%s","description":"%s","initialBid":%d,"reserve":%d,"dateTime":%d,"expires":%d,"seller":%d,"category":%d,"extra":"%s"}`,
			e.id, e.name(), e.letters(4, 60), e.price, 2*e.price, e.timeMs, e.expires(), e.person, e.category(), e.letters(2, 340))
	case customer, purchase:
		return e.change()
	case regions, nations, suppliers, customers, orders, lineItems:
		return e.tableRow()
	case bid:
		return fmt.Appendf(make([]byte, 0, 224), `{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"%s","dateTime":%d,"extra":"%s"}`,
			e.id, e.person, e.price, e.channel(), e.url(), e.timeMs, e.extra())
	}
	return rig.AppendBid(make([]byte, 0, rig.BidBytes), e.id, e.price, e.timeMs, e.noise)
}

// nexmark has the benchmark's usual shape: 10,000 events a second, of which every 50 are a person, 3 auctions and 46 bids.
// Half the bids go to one hot auction and three in four come from one hot bidder; both change as new ones appear.
func nexmark(records int) iter.Seq[event] {
	const firstID, hotSpan, lead = 1000, 100, 10
	return func(yield func(event) bool) {
		random := rand.New(rand.NewPCG(1, 0))
		// pick chooses among the newest ids, and a few that are yet to come.
		pick := func(newest, active, coldOneIn int64) int64 {
			if random.Int64N(coldOneIn) > 0 {
				return newest / hotSpan * hotSpan
			}
			return max(firstID, newest-active+1+random.Int64N(active+lead))
		}
		newestPerson, newestAuction := int64(firstID-1), int64(firstID-1)
		for i := range int64(records) {
			e := event{timeMs: startMs + i/10, price: int64(100 * math.Pow(10, 6*random.Float64())), noise: random.Uint64()}
			switch place := i % 50; {
			case place == 0:
				newestPerson++
				e.kind, e.id = person, newestPerson
			case place <= 3:
				newestAuction++
				e.kind, e.id, e.person = auction, newestAuction, pick(newestPerson, 1000, 4)
			default:
				e.kind, e.id, e.person = bid, pick(newestAuction, 100, 2), pick(newestPerson, 1000, 4)
			}
			if !yield(e) {
				return
			}
		}
	}
}

// uniformBids has a bid for every key, in no order, and then bids for random keys.
func uniformBids(keys int64) func(int) iter.Seq[event] {
	return bidsFor(keys, func(i int64, random *rand.Rand) int64 {
		if i < keys {
			return i
		}
		return random.Int64N(keys)
	})
}

// skewedBids gives the key of rank r a share near 1/r, as Zipf's law does.
func skewedBids(keys int64) func(int) iter.Seq[event] {
	return bidsFor(keys, func(_ int64, random *rand.Rand) int64 { return int64(math.Pow(float64(keys+1), random.Float64())) - 1 })
}

func bidsFor(keys int64, rank func(i int64, random *rand.Rand) int64) func(int) iter.Seq[event] {
	return func(records int) iter.Seq[event] {
		return func(yield func(event) bool) {
			random := rand.New(rand.NewPCG(1, uint64(keys)))
			for i := range int64(records) {
				if !yield(event{kind: totalsBid, id: rank(i, random) * scatter % keys, price: 1 + random.Int64N(1_000_000), timeMs: startMs + i, noise: random.Uint64()}) {
					return
				}
			}
		}
	}
}

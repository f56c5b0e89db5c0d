package state_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/state"
)

func ExampleValue() {
	type account struct{ Bids, Cents int64 }
	spent := state.Value[account]("spent")

	onEach(spent, func(k state.Key, bid Bid) {
		total := spent.Of(k).OrDefault(account{})
		total.Bids++
		total.Cents += bid.Cents
		fmt.Println(bid.User, *total)
	}, Bid{"ann", 300}, Bid{"bob", 50}, Bid{"ann", 200})
	// Output:
	// ann {1 300}
	// bob {1 50}
	// ann {2 500}
}

func ExampleFlag() {
	seen := state.Flag("seen", state.TTL(24*time.Hour))

	onEach(seen, func(k state.Key, bid Bid) {
		fmt.Println(bid.User, seen.Of(k).IsSet())
		seen.Of(k).Set()
	}, Bid{"ann", 300}, Bid{"ann", 200})
	// Output:
	// ann false
	// ann true
}

func ExampleList() {
	history := state.List[int64]("history")

	onEach(history, func(k state.Key, bid Bid) {
		history.Of(k).Append(bid.Cents)
		fmt.Println(slices.Collect(history.Of(k).All()))
	}, Bid{"ann", 300}, Bid{"ann", 200})
	// Output:
	// [300]
	// [300 200]
}

func ExampleMap() {
	timesBid := state.Map[int64, int]("times bid")

	onEach(timesBid, func(k state.Key, bid Bid) {
		times := timesBid.Of(k).At(bid.Cents).OrDefault(0)
		*times++
		fmt.Println(bid.Cents, *times)
	}, Bid{"ann", 300}, Bid{"ann", 200}, Bid{"ann", 300})
	// Output:
	// 300 1
	// 200 1
	// 300 2
}

func ExampleReducing() {
	highest := state.Reducing("highest", func(total, next int64) int64 { return max(total, next) })

	onEach(highest, func(k state.Key, bid Bid) {
		fmt.Println(highest.Of(k).Add(bid.Cents))
	}, Bid{"ann", 300}, Bid{"ann", 200})
	// Output:
	// 300
	// 300
}

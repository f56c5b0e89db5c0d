package main

import (
	"iter"
	"slices"
	"time"
)

const (
	totals = "totals"
	// smallHeapMiB is enough for a small state, or beside RocksDB.
	smallHeapMiB = 768
)

// A source makes the same events every time.
type source struct {
	name    string
	records int
	kinds   []kind
	events  func(records int) iter.Seq[event]
}

type workload struct {
	name, query string
	from        source
	// heapMiB is a JVM's limit when state is on its heap. It must be ample, or the peer's time goes to collecting.
	heapMiB int
	// states are what the peers try, the likely best first and RocksDB last. Uncached is without the record cache or mini-batch.
	states  []string
	variant variant
}

// A variant is another way to run a query, with the same result. It ends the workload's name.
type variant string

const (
	plain variant = ""
	// inSQL is beside Flink alone, since Kafka Streams has no SQL.
	inSQL variant = "-sql"
	// unkeyed has input records with no key, so every engine must shuffle.
	unkeyed variant = "-unkeyed"
	// hasty commits at hastyInterval.
	hasty variant = "-200ms"
	// defaults is beside the bare loop alone, with no setting made and input that is not compressed.
	defaults variant = "-defaults"
	// lean has every engine keep its state beyond memory.
	lean variant = "-lean"
)

const commitInterval, hastyInterval = time.Second, 200 * time.Millisecond

func (w workload) as(v variant) workload {
	w.name, w.variant = w.name+string(v), v
	return w
}

// job is the name by which the engines know the workload.
func (w workload) job() string {
	if w.variant == inSQL || w.variant == unkeyed {
		return w.query + string(w.variant)
	}
	return w.query
}

func (w workload) setup(engine, state string, cores int) setup {
	how := setup{engine, state, cores, w.heapMiB, commitInterval}
	switch w.variant {
	case hasty:
		how.commitEvery = hastyInterval
	case defaults:
		how.commitEvery = 0
	}
	return how
}

const (
	heap, rocksDB                 = "heap", "rocksdb"
	heapUncached, rocksDBUncached = "heap-uncached", "rocksdb-uncached"
	// capped is Varve with its state beyond memory.
	capped = "capped"
)

var (
	stateless   = []string{heap}
	repeating   = []string{heap, rocksDB}
	inBetween   = []string{heap, heapUncached, rocksDB}
	unrepeating = []string{heapUncached, rocksDBUncached}
)

var (
	auctionEvents = source{"nexmark", 2_000_000, []kind{bid, auction, person}, nexmark}
	purchases     = source{"purchases", 2_000_000, []kind{customer, purchase}, changes}
	tpchTables    = source{"tpch", 1_000_000, []kind{regions, nations, suppliers, customers, orders, lineItems}, tpch}

	fewKeys        = totalsOf("10k", 5_000_000, uniformBids(10_000), smallHeapMiB, repeating)
	manyKeys       = totalsOf("1m", 2_000_000, uniformBids(1_000_000), 4096, []string{heapUncached, heap, rocksDBUncached})
	manyKeysSkewed = totalsOf("1m-skewed", 2_000_000, skewedBids(1_000_000), 4096, inBetween)
	mostKeys       = totalsOf("10m", 10_000_000, uniformBids(10_000_000), 12288, unrepeating)
	mostKeysSkewed = totalsOf("10m-skewed", 5_000_000, skewedBids(10_000_000), 6144, inBetween)
	lastBids       = auctionEvents.query("q18", 4096, repeating)
)

// firstRows are those of the geometric means.
var firstRows = []workload{
	fewKeys,
	totalsOf("10k-skewed", 5_000_000, skewedBids(10_000), smallHeapMiB, repeating),
	manyKeys, manyKeysSkewed, mostKeys, mostKeysSkewed,
	auctionEvents.query("q0", smallHeapMiB, stateless),
	auctionEvents.query("q1", smallHeapMiB, stateless),
	auctionEvents.query("q2", smallHeapMiB, stateless),
	auctionEvents.query("q3", smallHeapMiB, repeating),
	auctionEvents.query("q5", smallHeapMiB, repeating),
	auctionEvents.query("q7", smallHeapMiB, repeating),
	auctionEvents.query("q8", smallHeapMiB, repeating),
	auctionEvents.query("q11", smallHeapMiB, repeating),
	auctionEvents.query("q17", smallHeapMiB, repeating),
	lastBids,
}

var settingRows = []workload{fewKeys.as(defaults), fewKeys.as(hasty)}

var laterRows = []workload{
	fewKeys.as(unkeyed),
	manyKeys.as(unkeyed),
	purchases.query(foreignKeyJoin, 4096, inBetween),
	purchases.query(regroup, 4096, inBetween),
	auctionEvents.query("q0", smallHeapMiB, stateless).as(inSQL),
	auctionEvents.query("q1", smallHeapMiB, stateless).as(inSQL),
	auctionEvents.query("q2", smallHeapMiB, stateless).as(inSQL),
	auctionEvents.query("q3", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q4", 4096, inBetween).as(inSQL),
	auctionEvents.query("q5", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q6", 4096, inBetween).as(inSQL),
	auctionEvents.query("q7", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q8", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q9", 4096, repeating).as(inSQL),
	auctionEvents.query("q11", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q14", smallHeapMiB, stateless).as(inSQL),
	auctionEvents.query("q15", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q16", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q17", smallHeapMiB, repeating).as(inSQL),
	auctionEvents.query("q18", 4096, repeating).as(inSQL),
	auctionEvents.query("q19", 4096, repeating).as(inSQL),
	auctionEvents.query("q20", 4096, repeating).as(inSQL),
	auctionEvents.query("q21", smallHeapMiB, stateless).as(inSQL),
	auctionEvents.query("q22", smallHeapMiB, stateless).as(inSQL),
	tpchTables.query("tpch-q3", 4096, inBetween).as(inSQL),
	tpchTables.query("tpch-q5", 4096, inBetween).as(inSQL),
	tpchTables.query("tpch-q18", 4096, inBetween).as(inSQL),
}

var leanRows = []workload{manyKeys.as(lean), manyKeysSkewed.as(lean), mostKeys.as(lean), mostKeysSkewed.as(lean), lastBids.as(lean)}

var workloads = slices.Concat(firstRows, settingRows, laterRows, leanRows)

func placeOf(name string) int {
	return slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
}

func (s source) query(name string, heapMiB int, states []string) workload {
	return workload{name, name, s, heapMiB, states, plain}
}

func totalsOf(keys string, records int, events func(int) iter.Seq[event], heapMiB int, states []string) workload {
	return workload{totals + "-" + keys, totals, source{keys, records, []kind{totalsBid}, events}, heapMiB, states, plain}
}

// statesOf lists an engine's setups, the likely best first. It has none if the engine does not run the workload.
func (w workload) statesOf(engine string) []string {
	switch {
	case engine == bare && w.name != fewKeys.name && w.variant != defaults, onJVM(engine) && w.variant == defaults, engine == streams && w.variant == inSQL:
		return nil
	case w.variant == lean && engine == varve:
		return []string{capped}
	case w.variant == lean:
		return w.states[len(w.states)-1:]
	case !onJVM(engine):
		return []string{heap}
	case engine == streams && w.query == totals && slices.Equal(w.states, inBetween):
		// On skewed keys its record cache costs more than it saves, where a mini-batch pays.
		return []string{heapUncached, heap, rocksDB}
	}
	return w.states
}

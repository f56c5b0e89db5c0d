package main

import (
	"iter"
	"slices"
	"time"
)

const (
	totals = "totals"
	// warmUpRecords is what a JVM processes before it is measured.
	warmUpRecords = 1_000_000
	// smallHeapMiB is enough for a small state, or beside RocksDB.
	smallHeapMiB = 768
)

// A family of workloads shares its targets.
type family string

const (
	aggregating family = "aggregate or window"
	other       family = "other"
)

type workload struct {
	name, query string
	family      family
	records     int
	// heapMiB is a JVM's limit when state is on its heap. It must be ample, or the peer's time goes to collecting.
	heapMiB int
	// states are what the peers try, the likely best first. Uncached is without the record cache or mini-batch.
	states  []string
	events  func(records int) iter.Seq[event]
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
)

const commitInterval, hastyInterval = time.Second, 200 * time.Millisecond

func (w workload) as(v variant) workload {
	w.name, w.variant = w.name+string(v), v
	return w
}

// job is the name by which the engines know the workload.
func (w workload) job() string {
	if w.variant == hasty {
		return w.query
	}
	return w.query + string(w.variant)
}

func (w workload) setup(engine, state string, cores int) setup {
	how := setup{engine, state, cores, w.heapMiB, commitInterval}
	if w.variant == hasty {
		how.commitEvery = hastyInterval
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
	fewKeys  = workload{"totals-10k", totals, aggregating, 5_000_000, smallHeapMiB, repeating, uniformBids(10_000), plain}
	manyKeys = workload{"totals-1m", totals, aggregating, 2_000_000, 4096, []string{heapUncached, heap, rocksDBUncached}, uniformBids(1_000_000), plain}
)

var workloads = []workload{
	fewKeys,
	{"totals-10k-skewed", totals, aggregating, 5_000_000, smallHeapMiB, repeating, skewedBids(10_000), plain},
	manyKeys,
	{"totals-1m-skewed", totals, aggregating, 2_000_000, 4096, inBetween, skewedBids(1_000_000), plain},
	{"totals-10m", totals, aggregating, 10_000_000, 12288, unrepeating, uniformBids(10_000_000), plain},
	{"totals-10m-skewed", totals, aggregating, 5_000_000, 6144, inBetween, skewedBids(10_000_000), plain},
	nexmarkQuery("q0", other, smallHeapMiB, stateless),
	nexmarkQuery("q1", other, smallHeapMiB, stateless),
	nexmarkQuery("q2", other, smallHeapMiB, stateless),
	nexmarkQuery("q3", other, smallHeapMiB, repeating),
	nexmarkQuery("q5", aggregating, smallHeapMiB, repeating),
	nexmarkQuery("q7", aggregating, smallHeapMiB, repeating),
	nexmarkQuery("q8", aggregating, smallHeapMiB, repeating),
	nexmarkQuery("q11", aggregating, smallHeapMiB, repeating),
	nexmarkQuery("q17", aggregating, smallHeapMiB, repeating),
	nexmarkQuery("q18", other, 4096, repeating),
	fewKeys.as(unkeyed),
	manyKeys.as(unkeyed),
	fewKeys.as(hasty),
	{foreignKeyJoin, foreignKeyJoin, other, 2_000_000, 4096, inBetween, changes, plain},
	{regroup, regroup, other, 2_000_000, 4096, inBetween, changes, plain},
	nexmarkQuery("q0", other, smallHeapMiB, stateless).as(inSQL),
	nexmarkQuery("q1", other, smallHeapMiB, stateless).as(inSQL),
	nexmarkQuery("q2", other, smallHeapMiB, stateless).as(inSQL),
	nexmarkQuery("q3", other, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q4", other, 4096, inBetween).as(inSQL),
	nexmarkQuery("q5", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q6", other, 4096, inBetween).as(inSQL),
	nexmarkQuery("q7", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q8", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q9", other, 4096, repeating).as(inSQL),
	nexmarkQuery("q11", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q14", other, smallHeapMiB, stateless).as(inSQL),
	nexmarkQuery("q15", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q16", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q17", aggregating, smallHeapMiB, repeating).as(inSQL),
	nexmarkQuery("q18", other, 4096, repeating).as(inSQL),
	nexmarkQuery("q19", other, 4096, repeating).as(inSQL),
	nexmarkQuery("q20", other, 4096, repeating).as(inSQL),
	nexmarkQuery("q21", other, smallHeapMiB, stateless).as(inSQL),
	nexmarkQuery("q22", other, smallHeapMiB, stateless).as(inSQL),
	{"tpch-q3-sql", "tpch-q3", other, 1_000_000, 4096, inBetween, tpch, inSQL},
	{"tpch-q5-sql", "tpch-q5", other, 1_000_000, 4096, inBetween, tpch, inSQL},
	{"tpch-q18-sql", "tpch-q18", other, 1_000_000, 4096, inBetween, tpch, inSQL},
}

func placeOf(name string) int {
	return slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
}

func nexmarkQuery(name string, f family, heapMiB int, states []string) workload {
	return workload{name, name, f, 2_000_000, heapMiB, states, nexmark, plain}
}

// statesOf lists an engine's setups, if it runs the workload. Where the peers need a larger heap, Varve also runs with a cap.
func (h *harness) statesOf(engine string, w workload) []string {
	if engine == bare && w.name != fewKeys.name || engine == streams && w.variant == inSQL {
		return nil
	}
	states := w.states
	if !onJVM(engine) {
		if states = []string{heap}; engine == varve && w.heapMiB > smallHeapMiB {
			states = append(states, capped)
		}
	}
	if h.firstState {
		return states[:1]
	}
	return states
}

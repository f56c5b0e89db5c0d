package main

import (
	"iter"
	"slices"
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
	states []string
	events func(records int) iter.Seq[event]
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

var workloads = []workload{
	{"totals-10k", totals, aggregating, 5_000_000, smallHeapMiB, repeating, uniformBids(10_000)},
	{"totals-10k-skewed", totals, aggregating, 5_000_000, smallHeapMiB, repeating, skewedBids(10_000)},
	{"totals-1m", totals, aggregating, 2_000_000, 4096, []string{heapUncached, heap, rocksDBUncached}, uniformBids(1_000_000)},
	{"totals-1m-skewed", totals, aggregating, 2_000_000, 4096, inBetween, skewedBids(1_000_000)},
	{"totals-10m", totals, aggregating, 10_000_000, 12288, unrepeating, uniformBids(10_000_000)},
	{"totals-10m-skewed", totals, aggregating, 5_000_000, 6144, inBetween, skewedBids(10_000_000)},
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
}

func placeOf(name string) int {
	return slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
}

func nexmarkQuery(name string, f family, heapMiB int, states []string) workload {
	return workload{name, name, f, 2_000_000, heapMiB, states, nexmark}
}

// statesOf lists an engine's setups. Where the peers need a larger heap, Varve also runs with a cap.
func (h *harness) statesOf(engine string, w workload) []string {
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

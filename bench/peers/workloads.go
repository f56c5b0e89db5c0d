package main

import "iter"

const (
	totals = "totals"
	// warmUpRecords is what a JVM processes before it is measured.
	warmUpRecords = 1_000_000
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
	// heapMiB is a JVM's limit when state is on its heap.
	heapMiB int
	events  func(records int) iter.Seq[event]
}

var workloads = []workload{
	{"totals-10k", totals, aggregating, 6_000_000, 768, uniformBids(10_000)},
	{"totals-10k-skewed", totals, aggregating, 6_000_000, 768, skewedBids(10_000)},
	{"totals-1m", totals, aggregating, 3_000_000, 1536, uniformBids(1_000_000)},
	{"totals-1m-skewed", totals, aggregating, 3_000_000, 1536, skewedBids(1_000_000)},
	{"totals-10m", totals, aggregating, 10_000_000, 8192, uniformBids(10_000_000)},
	{"totals-10m-skewed", totals, aggregating, 10_000_000, 4096, skewedBids(10_000_000)},
	nexmarkQuery("q0", other, 768),
	nexmarkQuery("q1", other, 768),
	nexmarkQuery("q2", other, 768),
	nexmarkQuery("q3", other, 768),
	nexmarkQuery("q5", aggregating, 768),
	nexmarkQuery("q7", aggregating, 768),
	nexmarkQuery("q8", aggregating, 768),
	nexmarkQuery("q11", aggregating, 768),
	nexmarkQuery("q17", aggregating, 768),
	nexmarkQuery("q18", other, 2048),
}

func nexmarkQuery(name string, f family, heapMiB int) workload {
	return workload{name, name, f, 2_000_000, heapMiB, nexmark}
}

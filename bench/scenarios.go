package main

import (
	"context"
	"regexp"
	"slices"
	"time"
)

// A scenario reads a topic of bids, in a process of its own for each run.
type scenario struct {
	name string
	// keys is the number of auctions. Scenarios with the same number share their input, and take turns.
	keys int
	// baseline names the scenario whose CPU this one's is divided by.
	baseline string
	// target, if set, bounds that ratio.
	target *target
	// job is nil for the bare loop. A job's output is verified after each run.
	job *shape
	// once keeps a dear scenario with no target to one run.
	once bool
}

var scenarios = []scenario{
	{name: "bare-10k", keys: 10_000},
	{name: "job-10k", keys: 10_000, job: &shape{}, baseline: "bare-10k", target: &target{Unit: "times the bare loop's CPU", Limit: 2}},
	{name: "tumbling", keys: 10_000, job: &shape{Size: 5 * time.Minute}, baseline: "job-10k", target: timesPlain(1.3)},
	{name: "hopping", keys: 10_000, job: &shape{Size: time.Hour, Every: time.Minute}, baseline: "job-10k", target: timesPlain(2)},
	// It closes windows as often as the hopping one, which tells the cost of output from that of overlap.
	{name: "tumbling-short", keys: 10_000, job: &shape{Size: time.Minute}, baseline: "job-10k", once: true},
	{name: "repartition", keys: 10_000, job: &shape{Repartition: true}, baseline: "job-10k", target: timesPlain(2)},
	{name: "struct-state", keys: 10_000, job: &shape{Typed: true}, baseline: "job-10k", target: timesPlain(2)},
	{name: "avro", keys: 10_000, job: &shape{Format: "avro"}, baseline: "job-10k", target: timesJSON(1)},
	{name: "protobuf", keys: 10_000, job: &shape{Format: "protobuf"}, baseline: "job-10k", target: timesJSON(1)},
	{name: "arrow", keys: 10_000, job: &shape{Format: "arrow"}, baseline: "job-10k", target: timesJSON(0.25)},
	{name: "sum", keys: 10_000, job: &shape{Sum: true}, baseline: "job-10k"},
	{name: "upserts", keys: 10_000, job: &shape{Sum: true, Upserts: true}, baseline: "sum", target: &target{Unit: "times the append-only sum's CPU", Limit: 2.5}},
	{name: "bare-1m", keys: 1_000_000, once: true},
	{name: "job-1m", keys: 1_000_000, job: &shape{}, baseline: "bare-1m", once: true},
}

func timesPlain(limit float64) *target {
	return &target{Unit: "times the plain aggregate's CPU", Limit: limit}
}

func timesJSON(limit float64) *target {
	return &target{Unit: "times the CPU of the same rows as JSON", Limit: limit}
}

func (s scenario) format() string {
	if s.job == nil {
		return ""
	}
	return s.job.Format
}

// A probe measures inside the harness, and adds its figures to the report.
type probe struct {
	name    string
	measure func(context.Context, options, *report) error
}

var probes = []probe{
	{"allocations", probeAllocations},
	{"state-size", probeStateSize},
	{"load-history", probeLoadHistory},
	{"handover", probeHandover},
	{"overlap", probeOverlap},
	{"read-only", probeReadOnly},
	{"timers", probeTimers},
	{"epoch-pause", probeEpochPause},
	{"backlog-memory", probeBacklogMemory},
	{"lookups", probeLookups},
	{"decode", probeDecode},
	{"large-epoch", probeLargeEpoch},
	{"idle", probeIdle},
	{"watermarks", probeWatermarks},
	{"spill", probeSpill},
	{"closing", probeClosing},
	blowupProbe("join"),
	blowupProbe("join-sink"),
	blowupProbe("unnest"),
	blowupProbe("session"),
	{"fan-out", probeFanOut},
	{"remove-minimum", probeRemoveMinimum},
	{"upsert-sum", probeUpsertSum},
	sqlProbe("sql-filter"),
	sqlProbe("sql-total"),
	sqlProbe("sql-window"),
	sqlProbe("sql-join"),
	sqlProbe("sql-top"),
	{"huge", probeHuge},
}

// choose returns the scenarios that match, and their baselines, which come before them in the table.
func choose(only *regexp.Regexp) []scenario {
	wanted := map[string]bool{}
	for _, s := range slices.Backward(scenarios) {
		if wanted[s.name] || only.MatchString(s.name) {
			wanted[s.name], wanted[s.baseline] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !wanted[s.name] })
}

func names() (all []string) {
	for _, s := range scenarios {
		all = append(all, s.name)
	}
	for _, p := range probes {
		all = append(all, p.name)
	}
	return all
}

package main

import (
	"context"
	"regexp"
	"slices"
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
	// work is what is measured. It runs in the child.
	work func(context.Context, task) error
	// verify, if set, runs in the harness after each run.
	verify func(context.Context, task) error
}

var scenarios = []scenario{
	{name: "bare-10k", keys: 10_000, work: consumeBare},
	{name: "job-10k", keys: 10_000, work: runJob, verify: verifyTotals, baseline: "bare-10k",
		target: &target{Unit: "times the bare loop's CPU", Limit: 2}},
	{name: "bare-1m", keys: 1_000_000, work: consumeBare},
	{name: "job-1m", keys: 1_000_000, work: runJob, verify: verifyTotals, baseline: "bare-1m"},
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
}

// choose returns the scenarios that match, and their baselines.
func choose(only *regexp.Regexp) []scenario {
	wanted := map[string]bool{}
	for _, s := range scenarios {
		if only.MatchString(s.name) {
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

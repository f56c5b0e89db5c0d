package main

import (
	"math"
	"slices"
	"time"
)

const (
	// noise is the least ratio between two runs that counts as a difference. That between cold runs is wider.
	noise, coldNoise = 1.05, 1.25
	// patience is the CPU that a JVM must use without getting faster, to have settled.
	patience = 5 * time.Second
	// longEnough is the CPU after which a JVM's runs suffice, however few they are.
	longEnough = 30 * time.Second
)

// add takes a run's CPU. If that shows the JVM to be still getting faster, the runs before it no longer count.
func (s *setupResult) add(nanos float64) {
	if onJVM(s.Engine) && len(s.CPUNanos) > 0 && nanos*noise < s.CPUNanos[0] {
		s.setAside()
	}
	s.CPUNanos = append(s.CPUNanos, nanos)
}

func (s *setupResult) setAside() {
	*s = setupResult{Engine: s.Engine, State: s.State, SetAside: s.everyRun()}
}

// keepCheapest sets aside the dearest runs beyond a count, so that waiting for a JVM to settle never counts against it.
func (s *setupResult) keepCheapest(count int) {
	for len(s.CPUNanos) > count {
		dearest := slices.Index(s.CPUNanos, slices.Max(s.CPUNanos))
		s.SetAside = append(s.SetAside, s.CPUNanos[dearest])
		for _, figure := range []*samples{&s.CPUNanos, &s.PerSecond, &s.Alone, &s.PeakMiB, &s.Outputs} {
			*figure = slices.Delete(*figure, dearest, dearest+1)
		}
	}
}

func (s setupResult) everyRun() samples { return slices.Concat(s.SetAside, s.CPUNanos) }

// enough reports whether the runs make a figure. Those of a smaller scale only try the harness out, and need not settle.
func (s setupResult) enough(o options, records int) bool {
	count := len(s.CPUNanos)
	if count == 0 || !onJVM(s.Engine) || o.scale < 1 {
		return count >= o.runs
	}
	spent := func(runs samples) time.Duration { return time.Duration(runs.sum() * float64(records)) }
	return spent(s.CPUNanos[1:]) >= patience && (count >= o.runs || spent(s.CPUNanos) >= longEnough)
}

// limitBeside is the CPU a record at which the next run has lost to the run of the same age in another setup of the engine.
// A setup that has once beaten the other's figure is run to the end.
func (s setupResult) limitBeside(rival setupResult) float64 {
	age, theirs := len(s.everyRun()), rival.everyRun()
	switch {
	case len(theirs) == 0 || age > 1 && slices.Min(s.everyRun()[1:]) < rival.CPUNanos.median():
		return math.Inf(1)
	case age == 0:
		return coldNoise * theirs[0]
	case age < len(rival.SetAside):
		return noise * theirs[age]
	}
	return noise * rival.CPUNanos.median()
}

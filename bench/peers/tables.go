package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

var titles = map[string]string{bare: "Bare loop", varve: "Varve", streams: "Kafka Streams", flink: "Flink"}

var stateMarks = map[string]string{rocksDB: " R", heapUncached: " U", rocksDBUncached: " RU", capped: " C"}

// markdown builds tables whose ratios are marked where they miss their targets.
type markdown struct{ strings.Builder }

func (m *markdown) head(cells ...string) {
	m.WriteString("\n")
	m.row(cells...)
	m.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
}

func (m *markdown) row(cells ...string) { m.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

var english = message.NewPrinter(language.English)

// show gives a median in some unit, and its spread.
func (s samples) show(unit float64, digits int) string {
	if len(s) == 0 {
		return ""
	}
	text := english.Sprint(number.Decimal(s.median()/unit, number.Scale(digits)))
	if len(s) == 1 {
		return text + " (1 run)"
	}
	return fmt.Sprintf("%s (%.0f%%)", text, 100*s.spread())
}

func judged(ratio float64, met bool) string {
	switch {
	case math.IsNaN(ratio):
		return ""
	case met:
		return fmt.Sprintf("%.2fx", ratio)
	}
	return fmt.Sprintf("**%.2fx, missed**", ratio)
}

func atLeast(target, ratio float64) string { return judged(ratio, ratio >= target) }

func (r *results) tables() string {
	var m markdown
	fmt.Fprintf(&m, "%s. Medians, with the range over the median in brackets.\n", r.Machine)
	r.cpuTable(&m)
	r.memoryTable(&m)
	r.leanTable(&m)
	if len(r.Scaling) > 0 {
		m.head("Thousand records a second", "One core", "Two cores", "Gain")
	}
	for _, s := range r.Scaling {
		m.row(titles[s.Engine], s.OneCore.show(1000, 0), s.TwoCores.show(1000, 0), judged(s.TwoCores.median()/s.OneCore.median(), true))
	}
	if len(r.Latency) > 0 {
		m.head("Latency at half load", "Records a second", "p50, ms", "p99, ms")
	}
	for _, l := range r.Latency {
		m.row(titles[l.Engine], english.Sprintf("%.0f", l.PerSecond), l.P50Millis.show(1, 0), l.P99Millis.show(1, 0))
	}
	r.recoveryTable(&m)
	return m.String()
}

func (r *results) cpuTable(m *markdown) {
	m.head("CPU ns a record", "Rows", "Varve", "Kafka Streams", "Flink", "Streams to Varve", "Flink to Varve")
	var logSum, aggregates float64
	var notes strings.Builder
	for _, w := range r.Workloads {
		cell := func(engine string) string {
			best := w.cheapest(engine)
			return best.CPUNanos.show(1, 0) + stateMarks[best.State]
		}
		overStreams, overFlink := 2.0, 2.0
		if w.Family == aggregating {
			overStreams, overFlink = 8, 3
			logSum, aggregates = logSum+math.Log(w.cpu(flink)/w.cpu(varve)), aggregates+1
		}
		m.row(w.Name, english.Sprint(w.Rows), cell(varve), cell(streams), cell(flink), atLeast(overStreams, w.cpu(streams)/w.cpu(varve)), atLeast(overFlink, w.cpu(flink)/w.cpu(varve)))
		if ratio := w.cpu(varve) / w.cpu(bare); !math.IsNaN(ratio) {
			fmt.Fprintf(&notes, "\nOn %s the bare loop takes %s, and Varve to it is %s.\n", w.Name, cell(bare), judged(ratio, ratio <= 1.5))
		}
	}
	if mean := math.Exp(logSum / aggregates); !math.IsNaN(mean) {
		fmt.Fprintf(&notes, "\nFlink to Varve over the aggregates and windows, as a geometric mean: %s.\n", atLeast(4, mean))
	}
	m.WriteString(notes.String())
}

// memoryTable is of the runs whose CPU is in cpuTable.
func (r *results) memoryTable(m *markdown) {
	m.head("Thousand records a second", "Varve", "Kafka Streams", "Flink", "Peak MiB: Varve", "Kafka Streams", "Flink", "Leaner peer to Varve (4x)")
	for _, w := range r.Workloads {
		v, s, f := w.cheapest(varve), w.cheapest(streams), w.cheapest(flink)
		leaner := s.PeakMiB.median()
		if math.IsNaN(leaner) || f.PeakMiB.median() < leaner {
			leaner = f.PeakMiB.median()
		}
		m.row(w.Name, v.PerSecond.show(1000, 0), s.PerSecond.show(1000, 0), f.PerSecond.show(1000, 0),
			v.PeakMiB.show(1, 0), s.PeakMiB.show(1, 0), f.PeakMiB.show(1, 0), atLeast(4, leaner/v.PeakMiB.median()))
	}
}

// leanTable has the workloads for which Varve ran with a cap too, and what each engine's leanest setup costs.
func (r *results) leanTable(m *markdown) {
	headed := false
	for _, w := range r.Workloads {
		if !slices.ContainsFunc(w.Setups, func(s setupResult) bool { return s.State == capped }) {
			continue
		}
		if !headed {
			m.head("Leanest setups", "Varve: MiB", "CPU ns", "Kafka Streams: MiB", "CPU ns", "Flink: MiB", "CPU ns")
			headed = true
		}
		cells := []string{w.Name}
		for _, engine := range []string{varve, streams, flink} {
			s := w.leanest(engine)
			cpu := s.CPUNanos.show(1, 0)
			if cpu == "" && s.Engine != "" {
				cpu = "stopped"
			}
			cells = append(cells, s.PeakMiB.show(1, 0)+stateMarks[s.State], cpu)
		}
		m.row(cells...)
	}
}

func (r *results) recoveryTable(m *markdown) {
	if len(r.Recovery) > 0 {
		m.head("Recovery with 10M keys", "State", "Seconds", "To Varve")
	}
	ours := math.NaN()
	for _, got := range r.Recovery {
		if got.Engine == varve {
			ours = got.Seconds.median()
		}
		ratio := got.Seconds.median() / ours
		m.row(titles[got.Engine], got.State, got.Seconds.show(1, 1), judged(ratio, got.Engine != streams || ratio >= 5))
	}
}

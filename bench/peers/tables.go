package main

import (
	"fmt"
	"math"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

var titles = map[string]string{bare: "Bare loop", varve: "Varve", streams: "Kafka Streams", flink: "Flink"}

var stateMarks = map[string]string{rocksDB: " R", heapUncached: " U", rocksDBUncached: " RU", capped: " C"}

// markdown builds tables, and leaves out those that get no rows.
type markdown struct {
	strings.Builder
	heading string
}

func line(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func (m *markdown) head(cells ...string) {
	m.heading = "\n" + line(cells) + strings.Repeat("|---", len(cells)) + "|\n"
}

func (m *markdown) row(cells ...string) {
	m.WriteString(m.heading + line(cells))
	m.heading = ""
}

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

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return ""
	}
	return fmt.Sprintf("%.2fx", ratio)
}

// machines names the first measurement's machine, and then each other with what it measured.
func (r *results) machines() string {
	var order []string
	measured := map[string][]string{}
	for _, m := range measurements() {
		if machine := r.Machines[m.name]; machine != "" {
			if measured[machine] = append(measured[machine], m.name); len(measured[machine]) == 1 {
				order = append(order, machine)
			}
		}
	}
	var text strings.Builder
	for i, machine := range order {
		if i > 0 {
			machine = fmt.Sprintf("For all engines in %s: %s", strings.Join(measured[machine], ", "), machine)
		}
		text.WriteString(machine + ".\n")
	}
	return text.String()
}

func (r *results) tables() string {
	var m markdown
	fmt.Fprintf(&m, "%sMedians, with the range over the median in brackets.\n", r.machines())
	m.head("CPU", "Ratio")
	for _, c := range r.headlineCells() {
		if !math.IsNaN(c.figure) {
			m.row(c.what, times(c.figure))
		}
	}
	r.cpuTable(&m)
	r.memoryTable(&m)
	r.leanTable(&m)
	m.head("Thousand records a second", "One core", "Two cores", "Gain", "Gain with the broker left out")
	for _, s := range r.Scaling {
		m.row(titles[s.Engine], s.OneCore.show(1000, 0), s.TwoCores.show(1000, 0), times(s.TwoCores.median()/s.OneCore.median()), times(s.TwoAlone.median()/s.OneAlone.median()))
	}
	m.head("Latency at half load", "Commit interval, ms", "Records a second", "p50, ms", "p99, ms")
	for _, l := range r.Latency {
		m.row(titles[l.Engine], english.Sprint(l.CommitMillis), english.Sprintf("%.0f", l.PerSecond), l.P50Millis.show(1, 0), l.P99Millis.show(1, 0))
	}
	m.head("Recovery with 10M keys", "State", "Seconds", "To Varve")
	for _, got := range r.Recovery {
		m.row(titles[got.Engine], got.State, got.Seconds.show(1, 1), times(got.Seconds.median()/r.quickestRecovery(varve)))
	}
	return m.String()
}

func (w workloadResult) cpuCell(engine string) string {
	best := w.cheapest(engine)
	return best.CPUNanos.show(1, 0) + stateMarks[best.State]
}

func (r *results) cpuTable(m *markdown) {
	m.head("CPU ns a record", "Rows", "Varve", "Kafka Streams", "Flink", "Streams to Varve", "Flink to Varve")
	for _, w := range r.Workloads {
		if !w.is(lean) {
			m.row(w.Name, english.Sprint(w.Rows), w.cpuCell(varve), w.cpuCell(streams), w.cpuCell(flink), times(w.cpu(streams)/w.cpu(varve)), times(w.cpu(flink)/w.cpu(varve)))
		}
	}
	m.head("CPU ns a record", "Bare loop", "Varve to it")
	for _, w := range r.Workloads {
		if !math.IsNaN(w.cpu(bare)) {
			m.row(w.Name, w.cpuCell(bare), times(w.cpu(varve)/w.cpu(bare)))
		}
	}
}

// memoryTable is of the runs whose CPU is in cpuTable.
func (r *results) memoryTable(m *markdown) {
	m.head("Thousand records a second", "Varve", "Kafka Streams", "Flink", "Peak MiB: Varve", "Kafka Streams", "Flink", "Leaner peer to Varve")
	for _, w := range r.Workloads {
		if v, s, f := w.cheapest(varve), w.cheapest(streams), w.cheapest(flink); !w.is(lean) {
			m.row(w.Name, v.PerSecond.show(1000, 0), s.PerSecond.show(1000, 0), f.PerSecond.show(1000, 0),
				v.PeakMiB.show(1, 0), s.PeakMiB.show(1, 0), f.PeakMiB.show(1, 0), times(w.leadOverBoth(memoryOf)))
		}
	}
}

func (r *results) leanTable(m *markdown) {
	m.head("State beyond memory", "Varve: MiB", "CPU ns", "Kafka Streams: MiB", "CPU ns", "Flink: MiB", "CPU ns")
	for _, w := range r.Workloads {
		cells := []string{w.Name}
		for _, engine := range []string{varve, streams, flink} {
			cells = append(cells, w.cheapest(engine).PeakMiB.show(1, 0), w.cpuCell(engine))
		}
		if w.is(lean) {
			m.row(cells...)
		}
	}
}

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// compared are the rows that set Varve's CPU beside a peer's.
func (r *results) compared() []workloadResult {
	return slices.DeleteFunc(slices.Clone(r.Workloads), func(w workloadResult) bool {
		return w.is(lean) || math.IsNaN(w.leadOverBoth(cpuOf))
	})
}

func cpuOf(s setupResult) samples    { return s.CPUNanos }
func memoryOf(s setupResult) samples { return s.PeakMiB }

// leadOverBoth is the better peer's figure over Varve's, each in its cheapest setup.
func (w workloadResult) leadOverBoth(figure func(setupResult) samples) float64 {
	better := figure(w.cheapest(streams)).median()
	if other := figure(w.cheapest(flink)).median(); math.IsNaN(better) || other < better {
		better = other
	}
	return better / figure(w.cheapest(varve)).median()
}

// meanLead is the geometric mean of a peer's CPU over Varve's. It is NaN until all the first rows have both.
func (r *results) meanLead(peer string) float64 {
	var logs float64
	for _, w := range firstRows {
		logs += math.Log(r.find(w.name).cpu(peer) / r.find(w.name).cpu(varve))
	}
	return math.Exp(logs / float64(len(firstRows)))
}

func (r *results) worstLead(figure func(setupResult) samples) (name string, lead float64) {
	lead = math.NaN()
	for _, w := range r.compared() {
		if name == "" || w.leadOverBoth(figure) < lead {
			name, lead = w.Name, w.leadOverBoth(figure)
		}
	}
	return name, lead
}

func (r *results) quickestRecovery(engine string) float64 {
	seconds := math.NaN()
	for _, got := range r.Recovery {
		if got.Engine == engine && (math.IsNaN(seconds) || got.Seconds.median() < seconds) {
			seconds = got.Seconds.median()
		}
	}
	return seconds
}

// A cell is a figure that has a target. It is NaN if it has not been measured.
type cell struct {
	what   string
	figure float64
	bound  string
	target float64
}

const atLeast, atMost = "at least", "at most"

func (r *results) headlineCells() []cell {
	worst, lead := r.worstLead(cpuOf)
	means := fmt.Sprintf(" to Varve, as the geometric mean of the first %d rows", len(firstRows))
	return []cell{
		{"Kafka Streams" + means, r.meanLead(streams), atLeast, 8},
		{"Flink" + means, r.meanLead(flink), atLeast, 8},
		{fmt.Sprintf("The better peer to Varve in the worst of %d rows, %s", len(r.compared()), worst), lead, atLeast, 4},
	}
}

// targets judges what has been measured. It is for whoever runs the comparison, and is not published.
func (r *results) targets() string {
	gain, p99 := math.NaN(), math.NaN()
	for _, s := range r.Scaling {
		if s.Engine == varve {
			gain = s.TwoAlone.median() / s.OneAlone.median()
		}
	}
	for _, l := range r.Latency {
		if l.Engine == varve && l.CommitMillis == hastyInterval.Milliseconds() {
			p99 = l.P99Millis.median()
		}
	}
	asItComes := r.find(fewKeys.as(defaults).name)
	largest, memoryLead := r.worstLead(memoryOf)
	var m markdown
	m.head("Measure", "Figure", "Target", "Verdict")
	for _, c := range append(r.headlineCells(),
		cell{"Varve to the bare loop, at default settings", asItComes.cpu(varve) / asItComes.cpu(bare), atMost, 1},
		cell{"MiB for q18, with no cap", r.find(lastBids.name).cheapest(varve).PeakMiB.median(), atMost, 400},
		cell{"Two cores to one, with the broker left out", gain, atLeast, 1.8},
		cell{"p99 in ms, at half load and a commit every 200 ms", p99, atMost, 300},
		cell{"The leaner peer's memory to Varve's in the worst row, " + largest, memoryLead, atLeast, 4},
		cell{"Kafka Streams' recovery to Varve's", r.quickestRecovery(streams) / r.quickestRecovery(varve), atLeast, 5},
	) {
		verdict := "MISSED"
		if c.bound == atLeast && c.figure >= c.target || c.bound == atMost && c.figure <= c.target {
			verdict = "met"
		}
		if !math.IsNaN(c.figure) {
			m.row(c.what, strings.TrimSuffix(fmt.Sprintf("%.2f", c.figure), ".00"), fmt.Sprint(c.bound, " ", c.target), verdict)
		}
	}
	return m.String()
}

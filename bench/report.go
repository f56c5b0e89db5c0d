package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/varve-stream/varve/bench/internal/rig"
)

// target is an upper bound on a figure.
type target struct {
	Unit  string  `json:"unit"`
	Limit float64 `json:"limit"`
	// Exclusive makes the limit itself a miss.
	Exclusive bool `json:"exclusive"`
}

type verdict struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	target
	Met bool `json:"met"`
}

// figure is a measurement with no target of its own.
type figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// result holds a scenario's medians.
type result struct {
	Name           string  `json:"name"`
	CPUNsPerRecord float64 `json:"cpu_ns_per_record"`
	// Ratio is its CPU over its baseline's, if it has one.
	Ratio    float64 `json:"ratio,omitempty"`
	Baseline string  `json:"baseline,omitempty"`
	// InputsPerOutput is the number of input records for each output record.
	InputsPerOutput float64 `json:"inputs_per_output,omitempty"`
	WallSeconds     float64 `json:"wall_seconds"`
	PeakBytes       float64 `json:"peak_bytes,omitempty"`
	// Spread is the range of the runs' CPU, over its median.
	Spread   float64  `json:"spread"`
	Verified bool     `json:"verified"`
	Samples  []sample `json:"samples"`
}

type report struct {
	Machine   string    `json:"machine"`
	Broker    string    `json:"broker"`
	Records   int       `json:"records"`
	Runs      int       `json:"runs"`
	Scenarios []result  `json:"scenarios"`
	Figures   []figure  `json:"figures"`
	Targets   []verdict `json:"targets"`
}

func newReport(o options) *report {
	r := &report{Machine: rig.Machine(), Broker: "embedded, in its own process", Records: o.records, Runs: o.runs}
	if len(o.brokers) > 0 {
		r.Broker = strings.Join(o.brokers, ",")
	}
	return r
}

func (r *report) addScenarios(chosen []scenario, samples map[string][]sample) {
	cpuOf := func(s sample) float64 { return s.CPUSeconds }
	for _, s := range chosen {
		runs := samples[s.name]
		cpu, cpuRange := summarize(runs, cpuOf)
		row := result{Name: s.name, CPUNsPerRecord: cpu * 1e9 / float64(r.Records), Spread: cpuRange / cpu, Verified: s.job != nil, Samples: runs}
		row.WallSeconds, _ = summarize(runs, wallSeconds)
		row.PeakBytes, _ = summarize(runs, func(s sample) float64 { return s.PeakBytes })
		if s.baseline != "" {
			baseline, _ := summarize(samples[s.baseline], cpuOf)
			row.Ratio, row.Baseline = cpu/baseline, s.baseline
		}
		if outputs, _ := summarize(runs, func(s sample) float64 { return float64(s.Outputs) }); outputs > 0 {
			row.InputsPerOutput = float64(r.Records) / outputs
		}
		if s.target != nil {
			r.addVerdict(s.name, *s.target, row.Ratio)
		}
		r.Scenarios = append(r.Scenarios, row)
	}
}

func summarize(samples []sample, figure func(sample) float64) (median, span float64) {
	n := len(samples)
	values := make([]float64, n)
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return (values[(n-1)/2] + values[n/2]) / 2, values[n-1] - values[0]
}

func (r *report) addVerdict(name string, t target, value float64) {
	r.Targets = append(r.Targets, verdict{name, value, t, value < t.Limit || value == t.Limit && !t.Exclusive})
}

var errMissed = errors.New("missed a target")

func (r *report) misses() error {
	var missed []string
	for _, v := range r.Targets {
		if !v.Met {
			missed = append(missed, v.Name)
		}
	}
	if len(missed) > 0 {
		return fmt.Errorf("%w: %s", errMissed, strings.Join(missed, ", "))
	}
	return nil
}

func (r *report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "\nMachine: %s\nInput:   %d records of %d bytes\n", r.Machine, r.Records, bidBytes)
	if len(r.Scenarios) > 0 {
		fmt.Fprintf(w, "Broker:  %s; %d partitions\nRuns:    median of up to %d; spread is the range of CPU over its median\n", r.Broker, partitions, r.Runs)
		fmt.Fprintln(w, "\nscenario\tCPU ns/record\tratio\tinputs/output\twall\tpeak memory\tspread\toutput")
	}
	for _, s := range r.Scenarios {
		fmt.Fprintf(w, "%s\t%.0f\t%s\t%s\t%.2f s\t%s\t%s\t%s\n", s.Name, s.CPUNsPerRecord,
			either(s.Ratio > 0, fmt.Sprintf("%.2fx %s", s.Ratio, s.Baseline), "-"),
			either(s.InputsPerOutput > 0, fmt.Sprintf("%.1f", s.InputsPerOutput), "-"), s.WallSeconds,
			either(s.PeakBytes > 0, fmt.Sprintf("%.0f MiB", s.PeakBytes/(1<<20)), "-"),
			either(len(s.Samples) > 1, fmt.Sprintf("%.0f%%", 100*s.Spread), "-"), either(s.Verified, "verified", "-"))
	}
	fmt.Fprintln(w)
	for _, f := range r.Figures {
		fmt.Fprintf(w, "%s\t%.4g %s\n", f.Name, f.Value, f.Unit)
	}
	fmt.Fprint(w, either(len(r.Figures) > 0, "\n", ""))
	for _, v := range r.Targets {
		fmt.Fprintf(w, "%s\t%.3g %s\ttarget: %s %g\t%s\n", v.Name, v.Value, v.Unit,
			either(v.Exclusive, "under", "at most"), v.Limit, either(v.Met, "met", "MISSED"))
	}
	return w.Flush()
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (r *report) save(path string) error {
	if path == "" {
		return nil
	}
	encoded, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(encoded, '\n'), 0o644)
}

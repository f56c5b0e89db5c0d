package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// samples has a figure from each run.
type samples []float64

func (s samples) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

// spread is the range over the median.
func (s samples) spread() float64 { return (slices.Max(s) - slices.Min(s)) / s.median() }

type results struct {
	Machine   string           `json:"machine"`
	Scale     float64          `json:"scale"`
	Workloads []workloadResult `json:"workloads"`
	Scaling   []scalingResult  `json:"scaling"`
	Latency   []latencyResult  `json:"latency"`
	Recovery  []recoveryResult `json:"recovery"`
}

type workloadResult struct {
	Name    string `json:"name"`
	Family  family `json:"family"`
	Records int    `json:"records"`
	// Rows is the size of the result that every run was checked against.
	Rows   int           `json:"rows"`
	Setups []setupResult `json:"setups"`
}

type setupResult struct {
	Engine    string  `json:"engine"`
	State     string  `json:"state"`
	CPUNanos  samples `json:"cpu_ns_per_record"`
	PerSecond samples `json:"records_per_second"`
	PeakMiB   samples `json:"peak_mib"`
	Outputs   samples `json:"output_records"`
}

type scalingResult struct {
	Engine   string  `json:"engine"`
	OneCore  samples `json:"records_per_second_on_one_core"`
	TwoCores samples `json:"records_per_second_on_two_cores"`
}

type latencyResult struct {
	Engine    string  `json:"engine"`
	PerSecond float64 `json:"records_per_second"`
	P50Millis samples `json:"p50_ms"`
	P99Millis samples `json:"p99_ms"`
}

type recoveryResult struct {
	Engine  string  `json:"engine"`
	State   string  `json:"state"`
	Seconds samples `json:"seconds"`
}

// least is the engine's setup with the smallest median of a figure. It has no samples if the engine did not run.
func (w workloadResult) least(engine string, figure func(setupResult) samples) (best setupResult) {
	for _, s := range w.Setups {
		if s.Engine == engine && (best.Engine == "" || figure(s).median() < figure(best).median()) {
			best = s
		}
	}
	return best
}

func (w workloadResult) cheapest(engine string) setupResult {
	return w.least(engine, func(s setupResult) samples { return s.CPUNanos })
}

func (w workloadResult) cpu(engine string) float64 { return w.cheapest(engine).CPUNanos.median() }

// peak is that of the engine's leanest setup, which need not be its cheapest.
func (w workloadResult) peak(engine string) samples {
	return w.least(engine, func(s setupResult) samples { return s.PeakMiB }).PeakMiB
}

// resume starts from the results in a folder, if they are of the same machine and scale.
func (r *results) resume(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "peers.json"))
	var earlier results
	if err == nil {
		err = json.Unmarshal(text, &earlier)
	}
	if err == nil && (earlier.Machine != r.Machine || earlier.Scale != r.Scale) {
		err = errors.New("they are from another machine or scale")
	}
	if err != nil {
		return fmt.Errorf("-update needs earlier results in -out: %w", err)
	}
	*r = earlier
	return nil
}

// put replaces any earlier result of the same workload.
func (r *results) put(result workloadResult) {
	r.Workloads = append(slices.DeleteFunc(r.Workloads, func(w workloadResult) bool { return w.Name == result.Name }), result)
	slices.SortFunc(r.Workloads, func(a, b workloadResult) int { return placeOf(a.Name) - placeOf(b.Name) })
}

func (r *results) save(dir string) error {
	if dir == "" {
		return nil
	}
	encoded, err := json.Marshal(r)
	if err = errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	return errors.Join(write("peers.json", string(encoded)+"\n"), write("peers.md", r.tables()), write("peers.svg", r.chart()))
}

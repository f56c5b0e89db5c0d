package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

func (s samples) sum() (sum float64) {
	for _, each := range s {
		sum += each
	}
	return sum
}

// spread is the range over the median.
func (s samples) spread() float64 { return (slices.Max(s) - slices.Min(s)) / s.median() }

type results struct {
	// Machines has where each measurement was taken. All that a ratio compares is in one measurement.
	Machines  map[string]string `json:"machines"`
	Scale     float64           `json:"scale"`
	Workloads []workloadResult  `json:"workloads"`
	Scaling   []scalingResult   `json:"scaling"`
	Latency   []latencyResult   `json:"latency"`
	Recovery  []recoveryResult  `json:"recovery"`
}

type workloadResult struct {
	Name    string `json:"name"`
	Records int    `json:"records"`
	// Rows is the size of the result that every run was checked against.
	Rows   int           `json:"rows"`
	Setups []setupResult `json:"setups"`
}

type setupResult struct {
	Engine string `json:"engine"`
	State  string `json:"state"`
	// SetAside has the CPU of a JVM's runs that are not in its figure. They are all, if the setup has lost to another.
	SetAside  samples `json:"cpu_ns_per_record_set_aside,omitempty"`
	CPUNanos  samples `json:"cpu_ns_per_record"`
	PerSecond samples `json:"records_per_second"`
	// Alone is the rate without the time that others, such as the broker, took of the engine's cores.
	Alone   samples `json:"records_per_second_alone,omitempty"`
	PeakMiB samples `json:"peak_mib"`
	Outputs samples `json:"output_records"`
}

type scalingResult struct {
	Engine   string  `json:"engine"`
	OneCore  samples `json:"records_per_second_on_one_core"`
	TwoCores samples `json:"records_per_second_on_two_cores"`
	OneAlone samples `json:"records_per_second_alone_on_one_core,omitempty"`
	TwoAlone samples `json:"records_per_second_alone_on_two_cores,omitempty"`
}

type latencyResult struct {
	Engine       string  `json:"engine"`
	CommitMillis int64   `json:"commit_interval_ms"`
	PerSecond    float64 `json:"records_per_second"`
	P50Millis    samples `json:"p50_ms"`
	P99Millis    samples `json:"p99_ms"`
}

type recoveryResult struct {
	Engine  string  `json:"engine"`
	State   string  `json:"state"`
	Seconds samples `json:"seconds"`
}

// cheapest is the engine's setup with the least CPU. It has no samples if the engine did not run.
func (w workloadResult) cheapest(engine string) (best setupResult) {
	for _, s := range w.Setups {
		if s.Engine == engine && (best.Engine == "" || s.CPUNanos.median() < best.CPUNanos.median()) {
			best = s
		}
	}
	return best
}

func (w workloadResult) cpu(engine string) float64 { return w.cheapest(engine).CPUNanos.median() }

func (w workloadResult) is(v variant) bool { return strings.HasSuffix(w.Name, string(v)) }

// find gives a workload's result, which is empty if it has not been measured.
func (r *results) find(name string) workloadResult {
	for _, w := range r.Workloads {
		if w.Name == name {
			return w
		}
	}
	return workloadResult{}
}

func readResults(dir string) (r results, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "peers.json"))
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

// resume starts from the results in a folder, if it has any. They must be of the same scale.
func (r *results) resume(dir string) error {
	earlier, err := readResults(dir)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("reading the results in %s: %w", dir, err)
	case earlier.Scale != r.Scale:
		return fmt.Errorf("the results in %s are of another scale: choose another -out", dir)
	}
	*r = earlier
	return nil
}

func (r *results) has(name string) bool {
	others := map[string]int{scaling: len(r.Scaling), latency: len(r.Latency), recovery: len(r.Recovery)}
	return others[name] > 0 || r.find(name).Name != ""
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
	encoded, err := r.encode()
	if err != nil {
		return err
	}
	return writeFiles(dir, map[string]string{"peers.json": encoded, "peers.md": r.tables() + r.targets(), "peers.svg": r.chart()})
}

func (r *results) encode() (string, error) {
	encoded, err := json.Marshal(r)
	return string(encoded) + "\n", err
}

// writeFiles replaces each file in one step, so that a kill cannot cost the rows that were saved before.
func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+".new", []byte(text), 0o644)); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}

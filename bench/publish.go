package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/bench/internal/rig"
)

const savedFile, pageFile = "docs/bench.json", "docs/performance.md"

// measured is the latest figures of one scenario or probe.
type measured struct {
	Name    string   `json:"name"`
	Machine string   `json:"machine"`
	Figures []figure `json:"figures"`
}

// measured has a probe's figures, those with targets first.
func (r *report) measured(name string) measured {
	m := measured{Name: name, Machine: r.Machine}
	for _, v := range r.Targets {
		m.Figures = append(m.Figures, figure{v.Name, v.Value, v.Unit})
	}
	m.Figures = append(m.Figures, r.Figures...)
	return m
}

func (s result) measured(machine string) measured {
	unit := "ns of CPU a record"
	if s.Baseline != "" {
		unit += fmt.Sprintf(", %.2f times `%s`", s.Ratio, s.Baseline)
	}
	if s.PeakBytes > 0 {
		unit += fmt.Sprintf(", at %.0f MiB", s.PeakBytes/mib)
	}
	if len(s.Samples) > 1 {
		unit += fmt.Sprintf(", with a spread of %.0f%%", 100*s.Spread)
	}
	return measured{s.Name, machine, []figure{{s.Name, s.CPUNsPerRecord, unit}}}
}

// publish puts figures in place of the saved ones of their names, in the repository at root, and writes the page again.
func publish(root string, latest ...measured) error {
	all, err := readSaved(root)
	if err != nil {
		return err
	}
	for _, m := range latest {
		all = append(slices.DeleteFunc(all, func(old measured) bool { return old.Name == m.Name }), m)
	}
	order := names()
	all = slices.DeleteFunc(all, func(m measured) bool { return !slices.Contains(order, m.Name) })
	slices.SortFunc(all, func(a, b measured) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	page, err := pageWith(root, all)
	encoded, encodeErr := json.Marshal(all)
	if err = errors.Join(err, encodeErr); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(root, savedFile), append(encoded, '\n'), 0o644), os.WriteFile(filepath.Join(root, pageFile), []byte(page), 0o644))
}

func readSaved(root string) (all []measured, err error) {
	text, err := os.ReadFile(filepath.Join(root, savedFile))
	if err != nil {
		return nil, fmt.Errorf("-publish must run at the top of the repository: %w", err)
	}
	return all, json.Unmarshal(text, &all)
}

// pageWith has a table for each machine.
func pageWith(root string, all []measured) (string, error) {
	var machines, tables []string
	for _, m := range all {
		if !slices.Contains(machines, m.Machine) {
			machines, tables = append(machines, m.Machine), append(tables, "| Name | On "+m.Machine+" |\n|---|---|\n")
		}
		for _, f := range m.Figures {
			tables[slices.Index(machines, m.Machine)] += fmt.Sprintf("| `%s` | %s %s |\n", f.Name, rounded(f.Value), f.Unit)
		}
	}
	return rig.WithFigures(filepath.Join(root, pageFile), "make bench", strings.Join(tables, "\n"))
}

// rounded keeps three digits, or all that are before the point.
func rounded(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

package main

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/varve-stream/varve/bench/internal/rig"
)

// publish writes the results in one folder into the pages of the repository at root.
func publish(from, root string) error {
	r, err := readResults(from)
	if err != nil {
		return fmt.Errorf("-publish needs results in -out: %w", err)
	}
	files, err := r.published(root)
	if err != nil {
		return err
	}
	return writeFiles(root, files)
}

// published gives the new text of each file that holds our figures, by its path from root.
func (r *results) published(root string) (map[string]string, error) {
	if r.Scale != 1 {
		return nil, fmt.Errorf("the results are of -scale %v: only those of full size are published", r.Scale)
	}
	encoded, encodeErr := r.encode()
	headline, err := r.headline()
	files := map[string]string{"docs/peers.json": encoded, "docs/peers.svg": r.chart()}
	if err = errors.Join(err, encodeErr); err != nil {
		return nil, err
	}
	for page, figures := range map[string]string{"README.md": headline, "docs/performance.md": r.tables() + r.missing()} {
		if files[page], err = rig.WithFigures(filepath.Join(root, page), "make bench-peers", figures); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (r *results) headline() (string, error) {
	overStreams, overFlink := r.meanLead(streams), r.meanLead(flink)
	if math.IsNaN(overStreams + overFlink) {
		return "", fmt.Errorf("the results lack an engine or one of the first %d rows: measure the rest with -resume or -update", len(firstRows))
	}
	worst, lead := r.worstLead(cpuOf)
	text := fmt.Sprintf("On %d cores, JSON in and out and exactly once, Kafka Streams takes %.1f times Varve's CPU and Flink %.1f times, as geometric means of %d workloads.\n"+
		"In the worst of the %d measured, %s, the better of the two takes %.1f times.\n", bothCores, overStreams, overFlink, len(firstRows), len(r.compared()), worst, lead)
	if ours, theirs := r.quickestRecovery(varve), r.quickestRecovery(streams); !math.IsNaN(ours + theirs) {
		text += fmt.Sprintf("Varve recovers 10M keys in %.1f s, against %.0f s for Kafka Streams.\n", ours, theirs)
	}
	return text, nil
}

// missing names the measurements that the results lack.
func (r *results) missing() string {
	var names []string
	for _, m := range measurements() {
		if !r.has(m.name) {
			names = append(names, m.name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "\nNot measured: " + strings.Join(names, ", ") + ".\n"
}

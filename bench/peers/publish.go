package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const beginMarker, endMarker = "<!-- make bench-peers writes from here -->\n", "<!-- to here -->\n"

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
	for page, figures := range map[string]string{"README.md": headline, "docs/performance.md": r.tables()} {
		text, err := os.ReadFile(filepath.Join(root, page))
		if err != nil {
			return nil, err
		}
		before, rest, _ := strings.Cut(string(text), beginMarker)
		_, after, found := strings.Cut(rest, endMarker)
		if !found {
			return nil, fmt.Errorf("%s needs the lines %q and %q around its figures", page, beginMarker, endMarker)
		}
		files[page] = before + beginMarker + "\n" + figures + "\n" + endMarker + after
	}
	return files, nil
}

func (r *results) headline() (string, error) {
	overStreams, overFlink := r.leads(streams), r.leads(flink)
	ours, theirs := r.quickestRecovery(varve), r.quickestRecovery(streams)
	if len(overStreams) == 0 || len(overFlink) == 0 || math.IsInf(ours+theirs, 1) {
		return "", errors.New("the results lack an engine or recovery: measure the rest with -resume or -update")
	}
	return fmt.Sprintf("On %d cores, JSON in and out and exactly once, Varve takes %.0f to %.0f times less CPU than Kafka Streams and %.0f to %.0f times less than Flink.\n"+
		"It recovers 10M keys in %.1f s, against %.0f s for Kafka Streams.\n",
		bothCores, slices.Min(overStreams), slices.Max(overStreams), slices.Min(overFlink), slices.Max(overFlink), ours, theirs), nil
}

// leads has a peer's CPU over Varve's, for each workload that both ran.
func (r *results) leads(peer string) (ratios []float64) {
	for _, w := range r.Workloads {
		ratios = append(ratios, w.cpu(peer)/w.cpu(varve))
	}
	return slices.DeleteFunc(ratios, math.IsNaN)
}

func (r *results) quickestRecovery(engine string) float64 {
	seconds := math.Inf(1)
	for _, got := range r.Recovery {
		if got.Engine == engine {
			seconds = min(seconds, got.Seconds.median())
		}
	}
	return seconds
}

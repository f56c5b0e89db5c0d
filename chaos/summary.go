package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// summary counts the faults that have been injected.
type summary struct {
	mu     sync.Mutex
	byKind map[string][]outcome
}

type outcome struct {
	variant string
	took    time.Duration
}

func (s *summary) add(kind string, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKind[kind] = append(s.byKind[kind], o)
}

func (s *summary) print(w io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(w, "  %-26s %5s %7s\n", "fault", "times", "mean")
	for _, k := range kinds {
		outcomes := s.byKind[k.name]
		if len(outcomes) == 0 {
			continue
		}
		var took time.Duration
		counts := map[string]int{}
		for _, o := range outcomes {
			took += o.took
			counts[o.variant]++
		}
		delete(counts, "")
		var variants []string
		for _, variant := range slices.Sorted(maps.Keys(counts)) {
			variants = append(variants, fmt.Sprint(counts[variant], " ", variant))
		}
		fmt.Fprintf(w, "  %-26s %5d %5.1f s  %s\n", k.name, len(outcomes), took.Seconds()/float64(len(outcomes)), strings.Join(variants, ", "))
	}
}

package dataflow

import (
	"fmt"
	"sync"
	"time"
)

// AsTrial builds a job for files that are read whole and then drained. A source with no stated
// lateness then holds time back until the drain, so that it gives the result of its sorted file.
func AsTrial() Option { return Option{func(job *Definition) { job.Trial = true }} }

// disorder is the furthest that a row of a trial has been behind the newest in its partition.
type disorder struct {
	mu   sync.Mutex
	most int64
}

// note takes nil.
func (d *disorder) note(behind int64) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.most = max(d.most, behind)
}

// Disorder returns, after a trial, the lateness that would have held every row of each source that states none.
func (p *Plan) Disorder() map[string]time.Duration {
	found := map[string]time.Duration{}
	for _, n := range p.nodes {
		if _, isGate := n.Step.(*gate); !isGate || n.Step.(*gate).table {
			continue
		}
		for _, from := range n.timeSources() {
			if d := from.Step.(*Source).disorder; d != nil {
				d.mu.Lock()
				found[from.Name] = time.Duration(d.most)
				d.mu.Unlock()
			}
		}
	}
	return found
}

// SpellLateness rounds a lateness up to a figure that a person would write in a pipeline file.
func SpellLateness(d time.Duration) string {
	const day = 24 * time.Hour
	unit, name := time.Second, "s"
	switch {
	case d > 3*day:
		unit, name = day, "d"
	case d > 3*time.Hour:
		unit, name = time.Hour, "h"
	case d > 3*time.Minute:
		unit, name = time.Minute, "m"
	}
	return fmt.Sprint(int64(d/unit+min(1, d%unit)), name)
}

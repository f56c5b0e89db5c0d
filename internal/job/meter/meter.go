// Package meter counts what one member has done, across all its partitions and sessions.
package meter

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/engine/exec"
)

// Bounds are the upper bounds of a Timing's buckets, in seconds.
var Bounds = [...]float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}

// Timing sums up how long something has taken.
type Timing struct {
	Count       int64
	Total, Last time.Duration
	// AtMost counts the times within each of Bounds.
	AtMost [len(Bounds)]int64
}

// Bad is a bad record, and when it was committed.
type Bad struct {
	exec.Bad
	At time.Time
}

// Figures are a meter's at one moment.
type Figures struct {
	// Nodes, among which are queries' steps, have their counts of rows, and no sizes.
	Nodes                           map[string]exec.NodeFigures
	Commits, Loads, Epochs          Timing
	Aborts, Restarts, PartialEpochs int64
	// Bad are the latest, oldest first.
	Bad []Bad
	// Failure is the last that the member went on after, at FailedAt.
	Failure  error
	FailedAt time.Time
}

// Meter is safe for concurrent use.
type Meter struct {
	mu      sync.Mutex
	figures Figures
}

// Change changes the figures.
func (m *Meter) Change(change func(*Figures)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.figures)
}

// Fail notes a failure that the member goes on after.
func (m *Meter) Fail(err error) {
	m.Change(func(f *Figures) { f.Failure, f.FailedAt = err, time.Now() })
}

// Add notes one more time.
func (t *Timing) Add(took time.Duration) {
	t.Count, t.Total, t.Last = t.Count+1, t.Total+took, took
	for i, bound := range Bounds {
		if took.Seconds() <= bound {
			t.AtMost[i]++
		}
	}
}

// Count adds what one partition has committed.
func (m *Meter) Count(bad []exec.Bad, figures ...map[string]exec.NodeFigures) {
	m.Change(func(f *Figures) {
		if f.Nodes == nil {
			f.Nodes = map[string]exec.NodeFigures{}
		}
		for _, nodes := range figures {
			for name, n := range nodes {
				n.StateRows, n.StateBytes = 0, 0
				f.Nodes[name] = f.Nodes[name].Plus(n)
			}
		}
		for _, b := range bad {
			f.Bad = append(f.Bad[max(0, len(f.Bad)+1-exec.KeptBad):], Bad{b, time.Now().UTC()})
		}
	})
}

// Figures returns a copy of the figures.
func (m *Meter) Figures() (copied Figures) {
	m.Change(func(f *Figures) {
		copied = *f
		copied.Nodes, copied.Bad = maps.Clone(f.Nodes), slices.Clone(f.Bad)
	})
	return copied
}

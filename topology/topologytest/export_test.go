package topologytest

import "github.com/varve-stream/varve/internal/state/spill"

// UseBudget gives a budget to the drivers that are made from now on, and returns the one before.
func UseBudget(next *spill.Budget) (before *spill.Budget) {
	before, budget = budget, next
	return before
}

// StoredBytes commits, and returns the size of all the changes stored for a node.
func (d *Driver) StoredBytes(node string) int { return len(d.Cut().state[node]) }

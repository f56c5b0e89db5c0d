package topology

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/ops/rank"
)

// Top says which rows rank highest.
type Top struct {
	// N rows are kept for each value of By: those with the largest, or the Smallest, value in the column Of.
	N        int
	Of       string
	Smallest bool
	By       []string
	// Window is zero, for updates by key and rank, or a tumbling window.
	Window Window
}

// Top adds a node that emits the highest ranking rows, with a column rank that starts at 1.
func (s Stream) Top(name string, top Top) Stream {
	return s.then(name, &rank.Top{N: top.N, Of: top.Of, Smallest: top.Smallest, By: slices.Clone(top.By), Window: top.Window.orNil()})
}

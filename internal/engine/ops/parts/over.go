package parts

import (
	"fmt"
	"math/big"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Over adds the order of a partition's rows, and what tells them apart unless they are taken in time.
func (p Parts) Over(order string, inTime bool, rowKey columnar.Schema) Parts {
	p["the order"] = fmt.Sprintf("by %q in time", order)
	if !inTime {
		p["the order"], p["what tells rows apart"] = fmt.Sprintf("by %q", order), "("+op.HeldSchema(rowKey).String()+")"
	}
	return p
}

// WindowCall adds a window function. None may be added later, since stored rows would lack its results.
func (p Parts) WindowCall(name, function, argument, otherwise string, n int64, fraction float64, frame string) {
	p[fmt.Sprintf("the window function %q", name)] = fmt.Sprintf("%s(%q, %d, %v, %q) over %s", function, argument, n, fraction, otherwise, frame)
}

// Frame spells one from its bounds.
func Frame(unit int, start, end string) string {
	return fmt.Sprintf("%s from %s to %s", [...]string{"rows", "range", "groups"}[unit], start, end)
}

// Bound spells one end of a frame.
func Bound(unbounded, following bool, offset *big.Rat) string {
	way := map[bool]string{false: " preceding", true: " following"}[following]
	switch {
	case unbounded:
		return "unbounded" + way
	case offset == nil:
		return "current"
	}
	return offset.RatString() + way
}

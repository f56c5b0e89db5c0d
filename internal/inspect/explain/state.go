package explain

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// State is what a step keeps. It is zero for one that keeps nothing.
type State struct {
	Keeps  string `json:"keeps,omitempty"`
	Growth Growth `json:"growth,omitempty"`
	// Streams are those whose every row it keeps.
	Streams []string `json:"streams,omitempty"`
}

// Growth is what the size of some state goes with.
type Growth string

// The growths.
const (
	Bounded      Growth = "bounded"
	WithKeys     Growth = "keys"
	WithValues   Growth = "values"
	WithTables   Growth = "tables"
	WithEveryRow Growth = "unbounded"
)

// growths are in order of danger.
var growths = []Growth{"", Bounded, WithKeys, WithValues, WithTables, WithEveryRow}

func stateOf(p *plan.Plan, n *plan.Node) State {
	switch {
	case n.State == nil:
		return State{}
	case n.Step.Kind().Name == "project":
		return State{Keeps: "the keys of rows for which an expression fails", Growth: WithKeys}
	case n.State.Window != nil || n.State.Sweeps:
		return State{Keeps: "its open windows", Growth: Bounded}
	case n.Fires() && n.Requires(1).Table:
		return perKey(n, "the newest right row")
	case n.Fires() && len(n.Inputs) > 1:
		return State{Keeps: "each row until its interval has passed", Growth: Bounded}
	case n.Fires():
		return perKey(n, "the rows that its frames still need")
	case n.Requires(1).Table && !n.State.Mirrors:
		return perKey(n, "the last right row")
	case n.PassesTombstones:
		return perKey(n, "a mark")
	case n.State.Mirrors || !isSummary(n):
		return stateOfRows(n)
	case n.Step.Kind().Name == "top":
		return perKey(n, "the first rows")
	}
	// An aggregate keeps a table for each function that needs its values.
	if c, err := p.Catalog(n.Name); err == nil && len(c.Stored) > 1 {
		state := perKey(n, "the distinct values")
		state.Growth = WithValues
		return state
	}
	return perKey(n, "a row")
}

// isSummary reports that the node gives a few rows for each key, however many it takes.
func isSummary(n *plan.Node) bool {
	return !n.Hidden && slices.Contains([]string{"aggregate", "distinct", "top"}, n.Step.Kind().Name)
}

func perKey(n *plan.Node, what string) State {
	if len(n.State.Key) == 0 {
		return State{Keeps: what, Growth: Bounded}
	}
	return State{Keeps: what + " for each " + listed(n.State.Key.Names()), Growth: WithKeys}
}

// stateOfRows is for a node that keeps something of each row that it takes.
func stateOfRows(n *plan.Node) State {
	kept := n.Inputs
	if n.Requires(1).Table {
		kept = kept[1:]
	}
	if streams := streamsIn(kept, map[*plan.Node]bool{}); len(streams) > 0 {
		return State{Keeps: "every row", Growth: WithEveryRow, Streams: streams}
	}
	return State{Keeps: "each row until it is removed", Growth: WithTables}
}

// streamsIn names the streams for whose every row some nodes may give one, which is never removed.
func streamsIn(nodes []*plan.Node, seen map[*plan.Node]bool) (streams []string) {
	for _, n := range nodes {
		if seen[n] {
			continue
		}
		seen[n] = true
		isWindowed := n.State != nil && n.State.Window != nil
		switch {
		case isSummary(n) && !isWindowed, n.Step.Kind().Name == "empty", n.Step.Kind().Inputs == op.NoInputs && n.Out.IsTable():
		case isWindowed, len(n.Inputs) == 0:
			streams = op.SortedUnion(streams, []string{n.Name})
		case n.Requires(1).Table:
			streams = op.SortedUnion(streams, streamsIn(n.Inputs[:1], seen))
		default:
			streams = op.SortedUnion(streams, streamsIn(n.Inputs, seen))
		}
	}
	return streams
}

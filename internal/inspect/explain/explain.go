// Package explain describes the steps that a query has become, and how their state grows.
package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// Step is one of a query's nodes, together with those that the compiler has put before it.
type Step struct {
	// Name is NODE:ROLE.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Detail says which join, window or ranking it is.
	Detail string   `json:"detail,omitempty"`
	From   []string `json:"from"`
	// Through are the topics that its rows cross to reach it, placed by By.
	Through []string `json:"repartitioned_through,omitempty"`
	By      []string `json:"repartitioned_by,omitempty"`
	State
}

// Steps lists those of a node, each after those that feed it. It leaves out the ones that only compute columns, and keep nothing.
func Steps(p *plan.Plan, node string) (steps []Step) {
	for _, n := range p.Graph {
		if plan.OwnerOf(n.Name) != node || !isStep(n) {
			continue
		}
		step := Step{Name: n.Name, Kind: n.Step.Kind().Name}
		step.gather(p, n)
		if n.State != nil {
			step.Detail = cmp.Or(n.State.Parts["the join"], n.State.Parts["the window"])
		}
		steps = append(steps, step)
	}
	return steps
}

func isStep(n *plan.Node) bool {
	return n.Composed && (n.State != nil || n.Step.Kind().Name != "project")
}

// gather takes in a node, and those before it up to the next steps.
func (s *Step) gather(p *plan.Plan, n *plan.Node) {
	if n.Repartition != nil {
		s.Through, s.By = append(s.Through, n.Topic), op.SortedUnion(s.By, n.Repartition.By)
	}
	if state := stateOf(p, n); slices.Index(growths, state.Growth) > slices.Index(growths, s.Growth) {
		s.State = state
	} else if state.Growth == WithEveryRow {
		s.Streams = op.SortedUnion(s.Streams, state.Streams)
	}
	for _, input := range n.Inputs {
		if isStep(input) || plan.OwnerOf(input.Name) != plan.OwnerOf(s.Name) {
			s.From = append(s.From, input.Name)
		} else {
			s.gather(p, input)
		}
	}
}

func listed(names []string) string { return strings.Join(names, ", ") }

// Package dataflow compiles a graph of named nodes to a plan, and runs one
// logical partition of it. It knows nothing of Kafka clients or stores: records
// come in, and output records and changed state go out.
package dataflow

import (
	"fmt"
	"strings"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Policy says what happens to a bad record.
type Policy uint8

// The error policies.
const (
	Fail Policy = iota
	Skip
	DeadLetter
)

// Definition is a job as its author wrote it.
type Definition struct {
	Name      string
	OnError   Policy
	DropState []string
	Nodes     []Node
	Formats   codec.Environment
	// CutsOver lets a fork write to its source's outputs.
	CutsOver bool
	// Trial is set by AsTrial.
	Trial bool
}

// Node is one named step and the nodes that feed it.
type Node struct {
	Name        string
	From        []string
	RenamedFrom string
	// Private keeps its state from queries.
	Private bool
	// Step is nil for a node whose faults its builder has already reported.
	Step Step
}

// Step is what a node does. A step is compiled in three passes: describe goes
// down the graph, needs goes up it, and open runs once per partition.
type Step interface {
	// kind is the step's key in a pipeline file.
	kind() string
	// describe checks the step against its inputs and returns its output.
	describe(inputs []edge, report reporter) edge
	// needs returns the input columns that the wanted output columns take.
	needs(n *node, wanted names) names
	open(at *site) (operator, error)
}

// Assignment names the result of an expression.
type Assignment struct{ Name, Expression string }

// Problem is one fault in a definition.
type Problem struct {
	// Node is empty for a fault of the job as a whole.
	Node string
	// Path leads to the faulty setting, by the keys of a pipeline file.
	Path    []string
	Message string
}

// Error indents all lines but the first, so that each problem in a list stands out.
func (p Problem) Error() string {
	message := strings.ReplaceAll(p.Message, "\n", "\n    ")
	if p.Node == "" {
		return message
	}
	return fmt.Sprintf("node %q: %s", p.Node, message)
}

// Problems is every fault in a definition.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// reporter records problems under one node and path.
type reporter struct {
	problems *Problems
	node     string
	path     []string
}

func (r reporter) at(keys ...string) reporter {
	r.path = append(r.path[:len(r.path):len(r.path)], keys...)
	return r
}

func (r reporter) errorf(format string, args ...any) {
	*r.problems = append(*r.problems, Problem{r.node, r.path, fmt.Sprintf(format, args...)})
}

func (r reporter) count() int { return len(*r.problems) }

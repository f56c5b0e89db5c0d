// Package topology defines a job: a graph of named nodes from Kafka topics to
// Kafka topics. Build one in Go with a [Builder], or read one from a pipeline
// file with [ParsePipeline], and run it with package runner.
//
// A node's state belongs to its name, so names must stay the same from one
// deploy to the next.
package topology

import (
	"slices"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// ErrorPolicy says what happens to a record that a node cannot use.
type ErrorPolicy uint8

// The error policies.
const (
	// Fail stops the job before the record is committed. It is the default.
	Fail = ErrorPolicy(plan.Fail)
	// Skip counts the record and goes on.
	Skip = ErrorPolicy(plan.Skip)
	// DeadLetter sends the record to the topic <name>-dead-letters and goes on.
	DeadLetter = ErrorPolicy(plan.DeadLetter)
)

type handle = dataflow.Handle

// Topology is a checked job, ready to run. It never changes.
type Topology struct{ handle }

// Name returns the job's name, which is its consumer group.
func (t *Topology) Name() string { return dataflow.PlanOf(t).Name }

// Builder collects a job's nodes. Mistakes are reported together by Build.
type Builder struct {
	definition plan.Definition
	problems   op.Problems
	// lacksSQL says that a query has been refused unread.
	lacksSQL bool
}

// NewBuilder starts a job. The name is its consumer group, and the prefix of its own topics.
func NewBuilder(name string) *Builder {
	return &Builder{definition: plan.Definition{Name: name, Formats: codec.Environment{Dir: "."}}}
}

// OnError sets the job's error policy.
func (b *Builder) OnError(policy ErrorPolicy) { b.definition.OnError = plan.Policy(policy) }

// DropState discards the stored state of nodes that the job no longer has.
func (b *Builder) DropState(nodes ...string) {
	b.definition.DropState = append(b.definition.DropState, nodes...)
}

// BuildOption fits a job to where it is deployed. [Fork], [CutOver] and package schemaregistry make one.
type BuildOption = dataflow.Option

// Build checks the job. Its error lists every mistake, by node name.
func (b *Builder) Build(options ...BuildOption) (*Topology, error) {
	job := b.definition
	dataflow.Configure(&job, options)
	plan, problems := plan.Compile(job)
	if problems = slices.Concat(problems, b.problems, b.deadEnds(plan)); len(problems) > 0 {
		return nil, problems
	}
	return &Topology{dataflow.NewHandle(plan)}, nil
}

// deadEnds finds nodes whose rows go nowhere. That is the only trace left by
// nodes that were added to a zero Stream in their place.
func (b *Builder) deadEnds(compiled *plan.Plan) (problems op.Problems) {
	isUsed := map[string]bool{}
	for _, node := range b.definition.Nodes {
		if b.lacksSQL || node.IsComposer() && compiled == nil {
			return nil // only a plan says what a query reads
		} else if node.IsComposer() {
			_, err := compiled.Catalog(node.Name)
			isUsed[node.Name], node.From = isUsed[node.Name] || err == nil, compiled.Named(node.Name).From // its result can be looked up
		}
		for _, name := range node.From {
			isUsed[name] = true
		}
	}
	for _, node := range b.definition.Nodes {
		if node.Step != nil && node.Step.Kind().Pure && !isUsed[node.Name] {
			problems = append(problems, op.Problem{Node: node.Name, Message: "nothing reads it: add a node to the Stream that it returned, or remove it"})
		}
	}
	return problems
}

func (b *Builder) add(name string, step op.Step, from ...Stream) Stream {
	node := plan.NodeDef{Name: name, Step: step}
	for _, input := range from {
		if input.builder != b {
			b.refuse(name, "it reads a stream that this builder did not make")
			node.Step = nil
			continue
		}
		node.From = append(node.From, b.definition.Nodes[input.node].Name)
	}
	b.definition.Nodes = append(b.definition.Nodes, node)
	return Stream{b, len(b.definition.Nodes) - 1}
}

func (b *Builder) refuse(node, message string) {
	b.problems = append(b.problems, op.Problem{Node: node, Message: message})
}

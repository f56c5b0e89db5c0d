// Package plan compiles a graph of named nodes, by what each declares.
package plan

import (
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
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
	Nodes     []NodeDef
	Formats   codec.Environment
	// CutsOver lets a fork write to its source's outputs.
	CutsOver bool
	// Trial says that files are read whole and then drained. A source with no stated lateness
	// then holds time back until the drain, so that it gives the result of its sorted file.
	Trial bool
	// FileDigest hashes a pipeline file without its comments and layout. It is empty for a job in Go.
	FileDigest string
}

// NodeDef is one named step and the nodes that feed it.
type NodeDef struct {
	Name        string
	From        []string
	RenamedFrom string
	// Private keeps its state from queries, and its rows from the log. In a plan, every node behind a private one has it too.
	Private bool
	// Step is nil for a node whose faults its builder has already reported.
	Step op.Step
}

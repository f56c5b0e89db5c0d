package topology

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// CutOver builds the job as a fork that takes its source's place: under another name, unless that is empty,
// and with its sinks' own topics. The source must have stopped at the forked epoch.
func CutOver(name string) BuildOption {
	return dataflow.NewOption(func(job *plan.Definition) { job.Name, job.CutsOver = cmp.Or(name, job.Name), true })
}

// Fork builds the job under another name, and so with a group and topics of its own.
// Each sink writes to "<name>-<topic>". It changes nothing for a job that has that name.
func Fork(name string) BuildOption {
	return dataflow.NewOption(func(job *plan.Definition) {
		if job.Name == name {
			return
		}
		job.Name, job.Nodes = name, slices.Clone(job.Nodes) // the builder keeps its own
		for i, node := range job.Nodes {
			if sink, ok := node.Step.(*sink.Sink); ok && sink.Topic != "" {
				moved := *sink
				moved.Topic = name + "-" + sink.Topic
				job.Nodes[i].Step = &moved
			}
		}
	})
}

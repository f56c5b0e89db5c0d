package topology

import (
	"slices"

	"github.com/varve-stream/varve/internal/dataflow"
)

// Named builds the job under another name, and so with a group and topics of its own. Its sinks keep their topics.
func Named(name string) BuildOption { return func(job *dataflow.Definition) { job.Name = name } }

// Forked is [Named] that also makes each sink write to "<name>-<topic>". It changes nothing for a job that has that name.
func Forked(name string) BuildOption {
	return func(job *dataflow.Definition) {
		if job.Name == name {
			return
		}
		job.Name, job.Nodes = name, slices.Clone(job.Nodes) // the builder keeps its own
		for i, node := range job.Nodes {
			if sink, ok := node.Step.(*dataflow.Sink); ok && sink.Topic != "" {
				moved := *sink
				moved.Topic = name + "-" + sink.Topic
				job.Nodes[i].Step = &moved
			}
		}
	}
}

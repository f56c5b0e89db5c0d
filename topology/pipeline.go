package topology

import (
	"fmt"
	"os"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/pipeline"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// ReadPipeline builds the job in a pipeline file. Its error lists every
// mistake, each with its line and node.
func ReadPipeline(path string, options ...BuildOption) (*Topology, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the pipeline file: %w", err)
	}
	return ParsePipeline(path, text, options...)
}

// ParsePipeline is [ReadPipeline] for text in memory. Errors call it fileName,
// and the paths of schemas start from its folder.
func ParsePipeline(fileName string, text []byte, options ...BuildOption) (*Topology, error) {
	plan, err := pipeline.Compile(fileName, text, func(job *plan.Definition) { dataflow.Configure(job, options) })
	if err != nil {
		return nil, err
	}
	return &Topology{dataflow.NewHandle(plan)}, nil
}

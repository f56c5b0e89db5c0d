package op

// Composer is a step that is made of inner nodes, and finds its own inputs.
type Composer interface {
	// Compose adds the nodes, and returns the one that Plan is then given, or nil after a problem.
	// The definition is stored, and the nodes' state loads only under an equal one.
	Compose(g Graph, report Reporter) (last Vertex, definition string)
}

// Graph is the job, as a Composer sees it.
type Graph interface {
	// Names are those of the nodes that it may read.
	Names() []string
	// Read returns one of those. It is nil if that has a problem, which has been reported.
	Read(name string) Vertex
	// ReadAny is Read for a node whose rows do not matter.
	ReadAny() Vertex
	// Add returns an inner node, named OWNER:ROLE, or nil after a problem. All that is read must have been by then.
	Add(role string, step Step, report Reporter, inputs ...Vertex) Vertex
}

// Vertex is a node of a Graph.
type Vertex interface {
	Edge() Edge
	// IsDerived reports that it is a table which the job computes, and so passes through states that its sources never had.
	IsDerived() bool
}

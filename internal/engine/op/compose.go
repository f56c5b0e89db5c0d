package op

// Composer is a step that is made of inner nodes, and finds its own inputs.
type Composer interface {
	// Compose adds the nodes, and returns the one that Plan is then given. It returns nil after a problem.
	Compose(g Graph, report Reporter) Vertex
}

// Graph is the job, as a Composer sees it.
type Graph interface {
	// Names are those of the nodes that it may read.
	Names() []string
	// Read returns one of those. It is nil if that has a problem, which has been reported.
	Read(name string) Vertex
	// Add returns an inner node, named OWNER:ROLE, or nil after a problem. All that is read must have been by then.
	Add(role string, step Step, report Reporter, inputs ...Vertex) Vertex
	// Stateful returns the roles of the nodes so far that have state.
	Stateful() []string
}

// Vertex is a node of a Graph.
type Vertex interface{ Edge() Edge }

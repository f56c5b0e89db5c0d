package plan

import "slices"

// Secrecy says whose rows must not be quoted in the log, the status or an error. The zero value is nobody's.
type Secrecy uint8

const (
	hidesPrivate Secrecy = iota + 1
	hidesAll
)

// Secrecy is that of a member. A trial hides nothing, since it reads its user's own files.
func (p *Plan) Secrecy(logRows bool) Secrecy {
	switch {
	case p.trial:
		return 0
	case logRows:
		return hidesPrivate
	}
	return hidesAll
}

// Hides reports that it covers the rows of any of the nodes.
func (s Secrecy) Hides(nodes ...*Node) bool {
	return s == hidesAll || s == hidesPrivate && slices.ContainsFunc(nodes, isPrivate)
}

// HasPrivate reports that any node or named state is private.
func (p *Plan) HasPrivate() bool {
	return slices.ContainsFunc(p.Graph, func(n *Node) bool { return n.Private || n.State != nil && n.State.SomePrivate })
}

func isPrivate(n *Node) bool { return n.Private }

package plan

import (
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
)

// roleMark joins an owner's name to an inner node's role. No name of a user's has one.
const roleMark = ":"

// OwnerOf returns the name of the node in a definition that a node is, or serves.
func OwnerOf(name string) string {
	owner, _, _ := strings.Cut(name, roleMark)
	return owner
}

// IsInner reports that it serves a node of the definition, under a name of its own.
func (n *Node) IsInner() bool { return strings.Contains(n.Name, roleMark) }

// prepare puts the inner nodes that a step asks for before it, and reports whether they are sound.
func (c *compiler) prepare(n *Node, report op.Reporter) bool {
	preparer, ok := n.Step.(op.Preparer)
	if !ok {
		return true
	}
	before := len(c.problems)
	for input, chain := range preparer.Prepare(edgesOf(n.Inputs), report) {
		for _, inner := range chain {
			node := &Node{NodeDef: NodeDef{Name: OwnerOf(n.Name) + roleMark + inner.Role, Private: n.Private, Step: inner.Step}}
			if n.RenamedFrom != "" {
				node.RenamedFrom = OwnerOf(n.RenamedFrom) + roleMark + inner.Role
			}
			if input == len(n.Inputs) {
				n.Inputs = append(n.Inputs, node)
			} else {
				node.Inputs = []*Node{n.Inputs[input]}
				n.Inputs[input] = node
			}
			if c.describe(node, report); node.status != sound || len(c.problems) > before {
				return false
			}
		}
	}
	return len(c.problems) == before
}

func edgesOf(nodes []*Node) []op.Edge {
	edges := make([]op.Edge, len(nodes))
	for i, n := range nodes {
		edges[i] = n.Out
	}
	return edges
}

package plan

import (
	"cmp"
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

// QueryStep is the name of the composed node that it is or serves, or empty.
func (n *Node) QueryStep() string { return n.scope }

// isPrepared reports that a step asked for it. A Composer's own nodes are like those of a definition.
func (n *Node) isPrepared() bool { return n.IsInner() && !n.Composed }

// roleOf is empty for a node of the definition.
func roleOf(name string) string {
	_, role, _ := strings.Cut(name, roleMark)
	return role
}

// inner makes a node that serves this one.
func (n *Node) inner(name string, step op.Step) *Node {
	node := &Node{NodeDef: NodeDef{Name: name, Private: n.Private, Step: step}, scope: n.scope}
	if n.RenamedFrom != "" {
		node.RenamedFrom = OwnerOf(n.RenamedFrom) + roleMark + roleOf(name)
	}
	return node
}

// prepare puts the inner nodes that a step asks for before it, and reports whether they are sound.
func (c *compiler) prepare(n *Node, report op.Reporter) bool {
	preparer, ok := n.Step.(op.Preparer)
	if !ok {
		return true
	}
	before := len(c.problems)
	for input, chain := range preparer.Prepare(edgesOf(n.Inputs), report) {
		for _, inner := range chain {
			node := n.inner(cmp.Or(n.scope, OwnerOf(n.Name))+roleMark+inner.Role, inner.Step)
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

// Package lower turns a finished plan into the nodes that a pipeline file would have.
package lower

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// ErrReported says that a node has had a problem, and has reported it.
var ErrReported = errors.New("a node of the query has a problem")

const (
	maxNodes     = 2000
	longestLabel = 24
)

// flow is a node of the job, and its names for the plan's columns.
type flow struct {
	op.Vertex
	names map[string]string
}

// lowering stops adding nodes after its first error, and then gives flows with no Vertex.
type lowering struct {
	graph  op.Graph
	place  func(at int) op.Reporter
	roles  map[string]bool
	shared map[*rel.Node]flow
	err    error
}

// Lower adds a plan's nodes to a graph. It returns the last, and the items that make the outputs of that.
func Lower(root *rel.Node, outputs []rel.Item, graph op.Graph, place func(at int) op.Reporter) (op.Vertex, []stateless.Item, error) {
	l := &lowering{graph: graph, place: place, roles: map[string]bool{}, shared: map[*rel.Node]flow{}}
	last := l.node(root, readsOf(outputs))
	if l.err != nil {
		return nil, nil, l.err
	}
	return last.Vertex, rel.Map(outputs, func(o rel.Item) stateless.Item { return stateless.Item{Name: o.Name, From: last.names[o.Expr.Name]} }), nil
}

// node gives at least the wanted columns.
func (l *lowering) node(n *rel.Node, wanted rel.Columns) flow {
	if l.err != nil {
		return flow{}
	}
	switch o := n.Op.(type) {
	case rel.Scan:
		return l.scan(o)
	case rel.OneRow:
		return l.oneRow(n)
	case rel.Shared:
		if _, isKnown := l.shared[n]; !isKnown {
			l.shared[n] = l.node(n.Inputs[0], n.Columns)
		}
		return l.shared[n]
	case rel.Filter:
		return l.filter(n, l.input(n, wanted), o.Conditions, wanted)
	case rel.Project:
		return l.items(n, o.Items, wanted)
	case rel.Join:
		return l.join(n, o, wanted)
	case rel.Aggregate:
		return l.aggregate(n, o)
	case rel.Union:
		return l.union(n, wanted)
	case rel.Top:
		return l.top(n, o, wanted)
	case rel.Over:
		return l.over(n, o, wanted)
	case rel.Unnest:
		return l.unnest(n, o, wanted)
	case rel.Windows:
		return l.windows(n, o, wanted)
	}
	return l.fail(n, "a %T cannot be run", n.Op)
}

// input lowers a node's first input, for the node's own expressions and the wanted columns that it passes on.
func (l *lowering) input(n *rel.Node, wanted rel.Columns) flow {
	return l.node(n.Inputs[0], append(rel.Reads(n.Exprs()...), wanted...).Among(n.Inputs[0].Columns).Sorted())
}

func (l *lowering) fail(n *rel.Node, format string, args ...any) flow {
	if l.err == nil {
		l.err = rel.Errorf(n.At, format, args...)
	}
	return flow{}
}

// add makes a node with the names of all its inputs.
func (l *lowering) add(n *rel.Node, role string, step op.Step, inputs ...flow) flow {
	if len(l.roles) == maxNodes {
		l.fail(n, "the query needs more than %d steps: split it into several sql nodes", maxNodes)
	}
	if l.err != nil {
		return flow{}
	}
	out := flow{names: map[string]string{}}
	out.Vertex = l.graph.Add(l.newRole(n, role), step, l.place(n.At), rel.Map(inputs, func(f flow) op.Vertex { return f.Vertex })...)
	if out.Vertex == nil {
		l.err = ErrReported
	}
	for _, in := range inputs {
		maps.Copy(out.names, in.names)
	}
	return out
}

// newRole names a node for its block and its work and, if another has that name, for its columns. State and topics go by it.
func (l *lowering) newRole(n *rel.Node, work string) string {
	plain := strings.TrimPrefix(slug(n.Label)+"-"+work, "-")
	role := plain
	for seed := fmt.Sprint(n.Columns.Sorted().Names()); l.roles[role]; seed += "+" {
		role = fmt.Sprintf("%s-%.2x", plain, sha256.Sum256([]byte(seed)))
	}
	l.roles[role] = true
	return role
}

var notInTopic = regexp.MustCompile(`[^a-z0-9]+`)

// slug has no dot or underscore, since Kafka takes names that differ only in those for one.
func slug(label string) string {
	label = notInTopic.ReplaceAllString(strings.ToLower(label), "-")
	return strings.Trim(label[max(0, len(label)-longestLabel):], "-")
}

func readsOf(items []rel.Item) rel.Columns {
	return rel.Reads(rel.Map(items, func(i rel.Item) *rel.Expr { return i.Expr })...)
}

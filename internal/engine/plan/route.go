package plan

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
)

// Route is the one way by which a topic's record reaches a node, with nothing on it that counts the record.
type Route struct {
	Source, Target *Node
	// Way holds the nodes from Source to Target, both included.
	Way []*Node
	// Behind names the state and the topics that Target's rows reach, and Beside all the job's others. Both are sorted.
	Behind, Beside []string
}

// RouteFor is RouteTo for a node's new letter. If a Composer has taken nothing of the record, it leads there, so that it outlasts a change of that.
func (p *Plan) RouteFor(node, topic string) (*Route, error) {
	if p.QueryAround(node) != "" {
		if r, err := p.RouteTo(OwnerOf(node), topic); err == nil {
			return r, nil
		}
	}
	return p.RouteTo(node, topic)
}

// QueryAround is empty but for a name inside a Composer. It is a digest of the definition, which gives that name its meaning.
func (p *Plan) QueryAround(node string) string {
	for _, n := range p.Graph {
		if n.Name == OwnerOf(node) && n.Name != node && !n.Hidden {
			return digestOf([]byte(n.definition))
		}
	}
	return ""
}

// RouteTo says how a record of a topic can be sent to a node and to no other branch, or why it cannot.
func (p *Plan) RouteTo(node, topic string) (*Route, error) {
	at := slices.IndexFunc(p.Graph, func(n *Node) bool { return n.Name == node && !n.Hidden })
	if at < 0 {
		return nil, fmt.Errorf("the job no longer has node %q", node)
	}
	r := &Route{Target: p.Graph[at]}
	ways := p.countWays(topic)
	switch {
	case ways[r.Target] == 0:
		return nil, fmt.Errorf("node %q no longer reads topic %q", node, topic)
	case ways[r.Target] > 1:
		return nil, fmt.Errorf("a record reaches node %q by several ways, and may have been counted by one", node)
	}
	for n := r.Target; r.Source == nil; {
		if n.Out.Changes && n.Step.Kind().Inputs == op.NoInputs || n.Reads != nil && n.IsInner() {
			return nil, feedsTable(OwnerOf(n.Name))
		}
		if n.Name != node && (n.State != nil || !n.Out.Original) {
			return nil, fmt.Errorf("a record reaches node %q only through node %q, which would count it again or makes other rows of it", node, n.Name)
		}
		r.Way = append(r.Way, n)
		input := slices.IndexFunc(n.Inputs, func(from *Node) bool { return ways[from] > 0 })
		switch {
		case input < 0:
			r.Source = n
		case isLookedUp(n.Requires(input)):
			return nil, feedsTable(node)
		default:
			n = n.Inputs[input]
		}
	}
	return r, p.findReach(r)
}

// countWays counts, up to two, the ways from a topic to each node.
func (p *Plan) countWays(topic string) map[*Node]int {
	ways := map[*Node]int{}
	for _, n := range p.Graph {
		if n.Reads != nil && slices.Contains(n.Reads.Topics, topic) {
			ways[n] = 1
		}
		for _, input := range n.Inputs {
			ways[n] = min(2, ways[n]+ways[input])
		}
	}
	return ways
}

func (p *Plan) findReach(r *Route) error {
	// A row is bare until a node with state has made its own of it.
	behind, bare := map[*Node]bool{r.Target: true}, map[*Node]bool{r.Target: r.Target.State == nil}
	for _, n := range p.Graph {
		for i, input := range n.Inputs {
			if bare[input] && isLookedUp(n.Requires(i)) {
				return feedsTable(r.Target.Name)
			}
			behind[n] = behind[n] || behind[input]
			bare[n] = bare[n] || bare[input] && n.State == nil
		}
		var names []string
		switch {
		case n.Writes != nil:
			names = []string{"topic " + n.Writes.Topic}
		case n.State != nil && n.RenamedFrom != "":
			names = []string{n.Name, n.RenamedFrom}
		case n.State != nil || len(n.External) > 0:
			names = []string{n.Name}
		}
		if behind[n] {
			r.Behind = op.SortedUnion(r.Behind, names)
		} else {
			r.Beside = op.SortedUnion(r.Beside, names)
		}
	}
	// Another sink may write the same topic.
	r.Beside = slices.DeleteFunc(r.Beside, func(name string) bool { return slices.Contains(r.Behind, name) })
	return nil
}

func isLookedUp(need op.Requirement) bool { return need.Table || need.Broadcast }

func feedsTable(node string) error {
	return fmt.Errorf("at node %q the record is an update of a table, where it could replace a later one", node)
}

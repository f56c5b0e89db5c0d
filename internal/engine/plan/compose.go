package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
)

// Edge implements op.Vertex.
func (n *Node) Edge() op.Edge { return n.Out }

// IsDerived implements op.Vertex.
func (n *Node) IsDerived() bool {
	return n.Out.IsTable() && !n.isSourceOfChanges() && (n.isHolder() || len(n.Inputs) != 1 || n.Inputs[0].IsDerived())
}

// composition is the op.Graph of one Composer.
type composition struct {
	*compiler
	owner *Node
}

// compose puts a Composer's inner nodes before it, and reports whether they are sound.
func (c *compiler) compose(n *Node, composer op.Composer, report op.Reporter) bool {
	g, first := &composition{compiler: c, owner: n}, len(c.ordered)
	last, definition := composer.Compose(g, report)
	if last == nil {
		return false
	}
	n.Inputs, n.definition = []*Node{last.(*Node)}, definition
	// One shape carries the definition, since shapes are in every commit.
	if at := slices.IndexFunc(c.ordered[first:], func(inner *Node) bool { return OwnerOf(inner.Name) == n.Name && inner.State != nil }); at >= 0 {
		c.ordered[first+at].definition = definition
	}
	return true
}

func (g *composition) Names() []string {
	return slices.DeleteFunc(slices.Clone(g.declared), func(name string) bool {
		step := g.byName[name].Step
		return name == g.owner.Name || step != nil && step.Kind().Sink
	})
}

func (g *composition) Read(name string) op.Vertex {
	input := g.reach(g.owner, name, g.report(g.owner.Name).At(g.owner.Step.Kind().Name))
	if input == nil || input.status != sound || input.Out.HasUntyped() {
		return nil
	}
	if !slices.Contains(g.owner.From, name) {
		g.owner.From = append(g.owner.From, name)
	}
	return input
}

func (g *composition) ReadAny() op.Vertex {
	names := slices.DeleteFunc(slices.Sorted(slices.Values(g.declared)), func(name string) bool {
		step := g.byName[name].Step
		return step != nil && step.Kind().Inputs != op.NoInputs
	})
	if names = slices.Concat(slices.Sorted(slices.Values(g.owner.From)), names); len(names) == 0 {
		g.report(g.owner.Name).Errorf("the job has no source: add one")
		return nil
	}
	return g.Read(names[0])
}

func (g *composition) Add(role string, step op.Step, report op.Reporter, inputs ...op.Vertex) op.Vertex {
	n, before := g.owner.inner(g.owner.Name+roleMark+role, step), len(g.problems)
	n.Composed, n.scope = true, n.Name
	for _, input := range inputs {
		n.Inputs = append(n.Inputs, input.(*Node))
	}
	if g.describe(n, report); n.status != sound || len(g.problems) > before {
		return nil
	}
	return n
}

// storedDefinition is empty unless the state of an owner's inner nodes was stored by a Composer.
func storedDefinition(stored map[string]Shape, owner string) string {
	for name, shape := range stored {
		if shape.Definition != "" && OwnerOf(name) == owner {
			return shape.Definition
		}
	}
	return ""
}

// checkDefinition refuses a Composer's stored state, unless the node that now has its name is made of the same inner nodes.
func (p *Plan) checkDefinition(stored map[string]Shape, was string) (owner string, err error) {
	at := slices.IndexFunc(p.Graph, func(n *Node) bool { return !n.Hidden && n.Name == was || n.RenamedFrom == was })
	before := storedDefinition(stored, was)
	if at < 0 || before == "" {
		return "", nil
	}
	n := p.Graph[at]
	var roles, storedRoles []string
	for _, inner := range p.Graph {
		if inner.State != nil && OwnerOf(inner.Name) == n.Name {
			roles = append(roles, roleOf(inner.Name))
		}
	}
	for name := range stored {
		if OwnerOf(name) == was {
			storedRoles = append(storedRoles, roleOf(name))
		}
	}
	var difference string
	switch {
	case n.definition == "":
		difference = fmt.Sprintf("it was a query, and its kind is now %s", n.Step.Kind().Name)
	case n.definition != before:
		difference = "its query " + describeChange(before, n.definition)
	case !slices.Equal(op.SortedUnion(roles), op.SortedUnion(storedRoles)):
		difference = fmt.Sprintf("the keys or times of what it reads have changed, so that its parts were (%s) and are now (%s)",
			strings.Join(op.SortedUnion(storedRoles), ", "), strings.Join(op.SortedUnion(roles), ", "))
	default:
		return n.Name, nil
	}
	return n.Name, refuseMisfit(n.Name, was, difference)
}

// describeChange quotes the words in which two texts differ, with a few on either side.
func describeChange(was, is string) string {
	const wordsAround, longest = 3, 300
	before, after := strings.Split(was, " "), strings.Split(is, " ")
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	quote := func(words []string) string {
		return op.Shorten(strings.Join(words[max(0, head-wordsAround):len(words)-max(0, tail-wordsAround)], " "), longest)
	}
	return fmt.Sprintf("had `%s` and now has `%s`", quote(before), quote(after))
}

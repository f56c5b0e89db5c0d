package dataflow

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Shape is what a node's stored state means. It is stored beside the state, and
// leaves out expressions, so that a fixed formula can take over from a wrong one.
type Shape struct {
	Kind string `json:"kind"`
	// Parts maps each part of the state to its type.
	Parts map[string]string `json:"parts,omitempty"`
	// Topics and PlacedBy say how keys came to this partition.
	Topics   []string `json:"topics"`
	PlacedBy []string `json:"placed_by,omitempty"`
	// Unkeyed says that the state belongs to no key, and so can be shared among another number of partitions.
	Unkeyed bool `json:"unkeyed,omitempty"`
}

// Parts whose names start so may be added, and fields may also be removed.
const statePart, valuePart, fieldPart = "state ", "value ", "field "

// statefulStep is a step that may hold state.
type statefulStep interface {
	// stateParts returns nil when, given its input, the step holds none.
	stateParts(n *node) map[string]string
}

func (n *node) shape() (Shape, bool) {
	step, ok := n.Step.(statefulStep)
	if !ok {
		return Shape{}, false
	}
	parts := step.stateParts(n)
	f, isFunction := step.(*Function)
	return Shape{Kind: n.Step.kind(), Parts: parts, Topics: n.out.topics, PlacedBy: n.inputs[0].out.placedBy, Unkeyed: isFunction && f.isUnkeyed()}, parts != nil
}

// expected is the shape that the node can take over: its own, but for the states that it will migrate.
func (n *node) expected(own, stored Shape) Shape {
	if f, ok := n.Step.(*Function); ok && own.Parts != nil {
		own.Parts = f.partsAfter(stored.Parts)
	}
	return own
}

// Shapes returns the shape of each node that holds state.
func (p *Plan) Shapes() map[string]Shape {
	shapes := map[string]Shape{}
	for _, n := range p.nodes {
		if shape, ok := n.shape(); ok {
			shapes[n.Name] = shape
		}
	}
	return shapes
}

// Claims maps stored state to the nodes that own it now, by stored name. It
// refuses state that no node claims and state that does not fit its node.
func (p *Plan) Claims(stored map[string]Shape) (map[string]string, error) {
	return p.claims(stored, false)
}

func (p *Plan) claims(stored map[string]Shape, mayMove bool) (map[string]string, error) {
	claims, shapes := map[string]string{}, p.Shapes()
	var refusals []error
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if slices.Contains(p.dropState, name) {
			continue
		}
		at := slices.IndexFunc(p.nodes, func(n *node) bool { return !n.hidden && n.Name == name || n.RenamedFrom == name })
		if at < 0 {
			refusals = append(refusals, fmt.Errorf("the store holds state for node %[1]q, which the topology does not have: if it was renamed, add renamed_from: %[1]s to the new node; to discard its state, add drop_state: [%[1]s]", name))
			continue
		}
		owner := p.nodes[at].Name
		if _, both := stored[owner]; both && owner != name {
			refusals = append(refusals, fmt.Errorf("node %q is renamed from %[2]q, but the store holds state for both: remove renamed_from and add drop_state: [%[2]s], or give the node a third name", owner, name))
		} else if differences := stored[name].differences(p.nodes[at].expected(shapes[owner], stored[name])); len(differences) > 0 {
			refusals = append(refusals, fmt.Errorf("the stored state of node %q does not fit it: %s. Undo the change, or start the node empty under a new name with drop_state: [%s]",
				owner, strings.Join(differences, "; "), name))
		} else if !mayMove && stored[name].changesHome(shapes[owner]) {
			refusals = append(refusals, fmt.Errorf("the stored state of node %q does not fit it: its keys would change partition, from %s to %s. Undo the change, or move them with `rescale` (`rescale --epoch N` to go back to an epoch)",
				owner, stored[name].home(), shapes[owner].home()))
		}
		claims[name] = owner
	}
	return claims, errors.Join(refusals...)
}

func (s Shape) differences(now Shape) []string {
	if now.Kind == "" {
		return []string{"it held state and now holds none"}
	}
	if s.Kind != now.Kind {
		return []string{fmt.Sprintf("its kind was %s and is now %s", s.Kind, now.Kind)}
	}
	var found []string
	for _, part := range sortedUnion(slices.Collect(maps.Keys(s.Parts)), slices.Collect(maps.Keys(now.Parts))) {
		switch was, is := s.Parts[part], now.Parts[part]; {
		case isWidened(was, is):
		case was == "" && (strings.HasPrefix(part, statePart) || strings.HasPrefix(part, valuePart)), (was == "" || is == "") && strings.HasPrefix(part, fieldPart):
		case was == "":
			found = append(found, fmt.Sprintf("%s is new", part))
		case is == "":
			found = append(found, fmt.Sprintf("%s is gone", part))
		default:
			found = append(found, fmt.Sprintf("%s was %s and is now %s", part, was, is))
		}
	}
	return found
}

func (s Shape) changesHome(now Shape) bool {
	sharesTopic := slices.ContainsFunc(s.Topics, func(topic string) bool { return slices.Contains(now.Topics, topic) })
	return !sharesTopic || !slices.Equal(s.PlacedBy, now.PlacedBy)
}

var wideningType = regexp.MustCompile(`(^|: |of )(int32|int64|decimal\(\d+,\d+\))`)

// isWidened reports whether two parts differ only in numbers that have more room. Within
// a list or a struct none may, since those are held as bytes of a type that must match.
func isWidened(was, is string) bool {
	if was == is || strings.Contains(was, "<") || !slices.Equal(wideningType.Split(was, -1), wideningType.Split(is, -1)) {
		return was == is
	}
	return slices.EqualFunc(wideningType.FindAllStringSubmatch(was, -1), wideningType.FindAllStringSubmatch(is, -1), func(was, is []string) bool {
		from, _ := columnar.ParseType(was[2]) // the pattern matches only types
		to, _ := columnar.ParseType(is[2])
		return keyed.Widens(from, to)
	})
}

func (s Shape) home() string {
	return fmt.Sprintf("topic %s partitioned by (%s)", strings.Join(s.Topics, " and "), strings.Join(s.PlacedBy, ", "))
}

// Equal reports whether two shapes are the same in every way.
func (s Shape) Equal(other Shape) bool {
	return s.Kind == other.Kind && maps.Equal(s.Parts, other.Parts) && slices.Equal(s.Topics, other.Topics) && slices.Equal(s.PlacedBy, other.PlacedBy)
}

// LivesIn reports whether the node's keys were placed by a topic, which is a repartition or an input.
func (s Shape) LivesIn(topic string, isRepartition bool) bool {
	return slices.Contains(s.Topics, topic) || isRepartition && slices.Contains(s.Topics, repartitioned)
}

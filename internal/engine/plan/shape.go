package plan

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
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
	// Withholds says that it may hold output which has yet to be sent.
	Withholds bool `json:"withholds,omitempty"`
	// SinkTopics are those that have been sent its updates with no mirror between.
	SinkTopics []string `json:"sink_topics,omitempty"`
	// KeptTopics feed its broadcast, or the stream on the right of its lookup or as-of join.
	KeptTopics []string `json:"kept_topics,omitempty"`
	// Definition is a Composer's, in one of its inner nodes.
	Definition string `json:"definition,omitempty"`
	Feed
}

// Shape is zero for a node that holds no state.
func (n *Node) Shape() Shape {
	if n.State == nil {
		return Shape{}
	}
	return Shape{
		Kind: n.Step.Kind().Name, Parts: n.State.Parts, Topics: n.Out.Topics, PlacedBy: n.Inputs[0].Out.PlacedBy,
		Unkeyed: n.State.Unkeyed, Withholds: n.State.Withholds, SinkTopics: n.sinkTopics, KeptTopics: n.keptTopics, Definition: n.definition, Feed: n.feed,
	}
}

// expected is the shape that the node can take over: its own, but for the states that it will migrate.
func (n *Node) expected(stored Shape) Shape {
	own := n.Shape()
	if n.State != nil && n.State.PartsAfter != nil {
		own.Parts = n.State.PartsAfter(stored.Parts)
	}
	return own
}

// Shapes returns the shape of each node that holds state.
func (p *Plan) Shapes() map[string]Shape {
	shapes := map[string]Shape{}
	for _, n := range p.Graph {
		if n.State != nil {
			shapes[n.Name] = n.Shape()
		}
	}
	return shapes
}

// Claims maps stored state to the nodes that own it now, by stored name. It
// refuses state that no node claims and state that does not fit its node.
func (p *Plan) Claims(stored map[string]Shape) (map[string]string, error) {
	return p.claims(stored, false)
}

// MovingClaims is Claims for a rescale, which lets keys change partition.
func (p *Plan) MovingClaims(stored map[string]Shape) (map[string]string, error) {
	return p.claims(stored, true)
}

func (p *Plan) claims(stored map[string]Shape, mayMove bool) (map[string]string, error) {
	claims := map[string]string{}
	var refusals []error
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		owner, err := p.claim(stored, name, mayMove)
		if owner != "" {
			claims[name] = owner
		}
		// A node's inner ones may each have the same to say.
		if err != nil && !slices.ContainsFunc(refusals, func(other error) bool { return other.Error() == err.Error() }) {
			refusals = append(refusals, err)
		}
	}
	return claims, errors.Join(refusals...)
}

// claim returns the node that owns one stored state now, if any does, and why it cannot take it over.
func (p *Plan) claim(stored map[string]Shape, name string, mayMove bool) (owner string, err error) {
	if slices.Contains(p.dropState, name) || slices.Contains(p.dropState, OwnerOf(name)) {
		return "", nil
	}
	at := slices.IndexFunc(p.Graph, func(n *Node) bool { return !n.Hidden && n.Name == name || n.RenamedFrom == name })
	was := OwnerOf(name)
	if owner, err := p.checkDefinition(stored, was); err != nil {
		return owner, err
	}
	if at < 0 && was != name && slices.ContainsFunc(p.Graph, func(n *Node) bool { return n.Name == was || n.RenamedFrom == was }) {
		if stored[name].Withholds {
			return "", fmt.Errorf("sink %q may hold changes that wait for an epoch, which would be lost without emit: epochs: "+
				"stop the job and `cut` with the old pipeline, and then give the sink a new name, with drop_state: [%[1]s]", was)
		}
		return "", nil // an inner node that its owner no longer needs
	}
	if at < 0 {
		return "", fmt.Errorf("the store holds state for node %[1]q, which the topology does not have: if it was renamed, add renamed_from: %[1]s to the new node; to discard its state, add drop_state: [%[1]s]", was)
	}
	n := p.Graph[at]
	now := OwnerOf(n.Name)
	if _, both := stored[n.Name]; both && n.Name != name {
		return n.Name, fmt.Errorf("node %q is renamed from %[2]q, but the store holds state for both: remove renamed_from and add drop_state: [%[2]s], or give the node a third name", now, was)
	}
	if differences := stored[name].differences(n.expected(stored[name])); len(differences) > 0 {
		return n.Name, refuseMisfit(now, was, strings.Join(differences, "; "))
	}
	if !mayMove && stored[name].ChangesHome(n.Shape()) {
		return n.Name, fmt.Errorf("the stored state of node %q does not fit it: its keys would change partition, from %s to %s. Undo the change, or move them with `rescale` (`rescale --epoch N` to go back to an epoch)",
			now, stored[name].home(), n.Shape().home())
	}
	return n.Name, nil
}

func refuseMisfit(node, storedName, difference string) error {
	return fmt.Errorf("the stored state of node %q does not fit it: %s. Undo the change, or start the node empty under a new name with drop_state: [%s]", node, difference, storedName)
}

func (s Shape) differences(now Shape) []string {
	if now.Kind == "" {
		return []string{"it held state and now holds none"}
	}
	if s.Kind != now.Kind {
		return []string{fmt.Sprintf("its kind was %s and is now %s", s.Kind, now.Kind)}
	}
	var found []string
	for _, part := range op.SortedUnion(slices.Collect(maps.Keys(s.Parts)), slices.Collect(maps.Keys(now.Parts))) {
		switch was, is := s.Parts[part], now.Parts[part]; {
		case isWidened(was, is):
		case was == "" && (strings.HasPrefix(part, op.StatePart) || strings.HasPrefix(part, op.ValuePart)), (was == "" || is == "") && strings.HasPrefix(part, op.FieldPart):
		case was == "":
			found = append(found, fmt.Sprintf("%s is new", part))
		case is == "":
			found = append(found, fmt.Sprintf("%s is gone", part))
		default:
			found = append(found, fmt.Sprintf("%s was %s and is now %s", part, was, is))
		}
	}
	if s.losesTotal(now) {
		found = append(found, "no field of its total is left, so open windows would start again at zero")
	}
	return found
}

// losesTotal reports that a user's total by window has only other fields, as when a number becomes a struct.
func (s Shape) losesTotal(now Shape) (had bool) {
	for part := range s.Parts {
		if strings.HasPrefix(part, op.FieldPart+`"`+op.TotalField) {
			if had = true; now.Parts[part] != "" {
				return false
			}
		}
	}
	return had
}

// ChangesHome reports that keys would be in other partitions.
func (s Shape) ChangesHome(now Shape) bool {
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
	return s.Kind == other.Kind && maps.Equal(s.Parts, other.Parts) && slices.Equal(s.Topics, other.Topics) && slices.Equal(s.PlacedBy, other.PlacedBy) &&
		s.Formulas == other.Formulas && slices.Equal(s.Origins, other.Origins)
}

// LivesIn reports whether the node's keys were placed by a topic, which is a repartition or an input.
func (s Shape) LivesIn(topic string, isRepartition bool) bool {
	return slices.Contains(s.Topics, topic) || isRepartition && slices.Contains(s.Topics, op.Repartitioned)
}

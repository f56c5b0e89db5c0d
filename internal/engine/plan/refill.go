package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// A mirror that is new, or whose Feed has changed, is refilled: its holders send all their rows again.
// Updates are idempotent, so a refill may start over, and may reach nodes that did not need it.

// Refill is what a partition must send again before it reads on.
type Refill struct {
	// Mirrors names the nodes that it is for.
	Mirrors []string
	// Links has an entry for each holder that sends. It has the nodes that its rows go on to from the holder, and from
	// each stateless node that has only those rows. From any other node they go everywhere.
	Links map[*Node]map[*Node][]*Node
	// KeysOnly is true of the nodes that only hand keys on to a filter, and so have no bad rows.
	KeysOnly map[*Node]bool
	// Takeovers names the nodes on the way to a sink that takes over a topic.
	Takeovers []string
}

// RefillAfter returns the refill of a partition whose state the plan takes over.
func (p *Plan) RefillAfter(stored map[string]Shape, clock progress.Clock) Refill {
	r := Refill{Links: map[*Node]map[*Node][]*Node{}, KeysOnly: map[*Node]bool{}, Takeovers: p.takeoversAfter(stored, clock)}
	for _, n := range p.Graph {
		ways := n.waysToRefill(stored, clock)
		toFilter := n.wayToFilter(stored, clock)
		if toFilter != nil {
			ways = []way{toFilter}
		}
		if len(ways) > 0 {
			r.Mirrors = append(r.Mirrors, n.Name)
		}
		for _, w := range ways {
			if r.Links[w[0]] == nil {
				r.Links[w[0]] = map[*Node][]*Node{}
			}
			for _, step := range w {
				only, known := r.KeysOnly[step]
				r.KeysOnly[step] = toFilter != nil && (only || !known)
			}
			for i, from := range w[:len(w)-1] {
				if i > 0 && (len(from.Inputs) > 1 || from.isMirror()) {
					break
				}
				r.Links[w[0]][from] = append(r.Links[w[0]][from], w[i+1])
			}
		}
		if toFilter != nil {
			r.Links[toFilter[0]][n] = nil // they go no further, unless a later node's way leads on
		}
	}
	return r
}

// wayToFilter is for a filter of updates that has come between its holder and a topic, whose consumers may have any of the holder's keys.
func (n *Node) wayToFilter(stored map[string]Shape, clock progress.Clock) way {
	if len(n.sinkTopics) == 0 || n.isHolder() {
		return nil
	}
	w := way{n}
	for !w[0].isHolder() {
		w = slices.Insert(w, 0, w[0].Inputs[0])
	}
	own, _ := n.storedName(stored)
	holder, hasRows := w[0].storedName(stored)
	isGained := func(topic string) bool {
		return slices.Contains(stored[holder].SinkTopics, topic) && !slices.Contains(stored[own].SinkTopics, topic)
	}
	if !hasRows || !slices.Contains(clock.Refills, own) && !slices.ContainsFunc(n.sinkTopics, isGained) {
		return nil
	}
	return w
}

// waysToRefill leaves out those from a holder that is new itself, and so has no rows yet.
func (n *Node) waysToRefill(stored map[string]Shape, clock progress.Clock) []way {
	name, isStored := n.storedName(stored)
	if isStored && stored[name].Formulas == n.feed.Formulas && !slices.Contains(clock.Refills, name) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.ways), func(w way) bool {
		_, hasRows := w[0].storedName(stored)
		return !hasRows && (w[0].State != nil || len(stored) == 0) || w[0].emitsAllAgain(stored)
	})
}

// emitsAllAgain reports that a holder has gained a value, and that the refill which computes that touches all its rows.
// Sent as they are now, they would have the value of no rows, by which a later node might divide.
func (n *Node) emitsAllAgain(stored map[string]Shape) bool {
	name, isStored := n.storedName(stored)
	isNewValue := func(part string) bool { return strings.HasPrefix(part, op.ValuePart) && stored[name].Parts[part] == "" }
	if !isStored || !slices.ContainsFunc(slices.Collect(maps.Keys(n.State.Parts)), isNewValue) {
		return false
	}
	mirror := n.Inputs[0]
	for mirror.Hidden {
		mirror = mirror.Inputs[0]
	}
	// Only rows that come straight from their holder are still marked as Recalled.
	isIndirect := func(w way) bool {
		return slices.ContainsFunc(w[1:len(w)-1], func(step *Node) bool { return step.Repartition != nil || step.isMirror() }) || w[0].emitsAllAgain(stored)
	}
	return OwnerOf(mirror.Name) == n.Name && len(mirror.ways) > 0 && !slices.ContainsFunc(mirror.ways, isIndirect)
}

// checkFeedOf refuses a mirror that a refill could not make right.
func (p *Plan) checkFeedOf(n *Node, stored map[string]Shape) error {
	owner := OwnerOf(n.Name)
	if name, isStored := n.storedName(stored); isStored && n.isMirror() {
		was := slices.Clone(stored[name].Origins)
		for i, origin := range was {
			was[i] = p.nameNow(origin)
		}
		if !slices.Equal(was, n.feed.Origins) {
			return fmt.Errorf("node %q holds rows that came %s, and would now take them %s, so the old ones would never be removed. "+
				"Undo the change, or give the node a new name, with drop_state: [%s], and it is filled again",
				owner, describeOrigins(was), describeOrigins(n.feed.Origins), OwnerOf(name))
		}
	}
	for _, w := range n.waysToRefill(stored, progress.Clock{}) {
		if why := w.whyNotHeld(); why != "" {
			return fmt.Errorf("node %q is new, or what it is given has changed, so it needs all the rows of node %q again, which %s. "+
				"Undo the change, start that node empty too under a new name with drop_state: [%[2]s], or read the input again in a new job",
				owner, OwnerOf(w[0].Name), why)
		}
	}
	return nil
}

func describeOrigins(origins []string) string {
	var names []string
	for _, origin := range slices.Backward(origins) {
		names = append(names, OwnerOf(origin))
	}
	names = slices.Compact(slices.DeleteFunc(names, func(name string) bool { return name == "" }))
	return "by way of " + cmp.Or(strings.Join(names, ", "), "a stream")
}

// CheckNewSource refuses a source of changes that is new to a topic which a partition has read up to some offset.
// It may take back a dormant one that it was the last to read, as when an old member has had the partition in a rolling deploy.
func (n *Node) CheckNewSource(stored map[string]Shape, offsets map[string]int64, lastTable func(topic string) string) error {
	if !n.isSourceOfChanges() {
		return nil
	}
	name, isStored := n.storedName(stored)
	change := "is a new table"
	if isStored {
		change = "has a new topic"
	}
	for _, topic := range n.Inputs[0].Reads.Topics {
		if offsets[topic] > 0 && !slices.Contains(stored[name].Topics, topic) && (!isStored || lastTable(topic) != name) {
			return fmt.Errorf("source %q %s, and the job has already read some of topic %q, whose rows it would lack: "+
				"undo the change, or read the input again in a new job, or after `reset`", n.Name, change, topic)
		}
	}
	return nil
}

// TableOn returns a stored source of changes that reads a topic, if there is one. No other source has state.
func TableOn(stored map[string]Shape, topic string) string {
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if stored[name].Kind == "source" && slices.Contains(stored[name].Topics, topic) {
			return name
		}
	}
	return ""
}

func (n *Node) isSourceOfChanges() bool {
	return n.isHolder() && n.Inputs[0].Reads != nil && n.Inputs[0].IsInner()
}

// FollowsTable reports that a node's state is made from a table's.
func (p *Plan) FollowsTable(name string) bool {
	return slices.ContainsFunc(p.Graph, func(n *Node) bool { return OwnerOf(n.Name) == OwnerOf(name) && len(n.ways) > 0 })
}

// FeedsMirror reports that another node's state is made from this one's.
func (p *Plan) FeedsMirror(name string) bool {
	return slices.ContainsFunc(p.Graph, func(n *Node) bool {
		return slices.ContainsFunc(n.ways, func(w way) bool { return w[0].Name == name })
	})
}

// RefillsRemotely names a node whose refill would go wrong if a member of the version before received it.
func (p *Plan) RefillsRemotely(stored map[string]Shape, clock progress.Clock) string {
	isInUse := func(n *Node) bool { _, is := clock.Stages[n.Topic]; return is }
	// Such a member would also leave out the columns that a repartition has gained.
	hasNewLayout := slices.ContainsFunc(p.Graph, func(n *Node) bool {
		return isInUse(n) && clock.Stages[n.Topic].Layout != n.Repartition.Spell(n.Layout.Carried)
	})
	for _, n := range p.Graph {
		name, isStored := n.storedName(stored)
		differs := !isStored || stored[name].Remote != n.feed.Remote
		for _, w := range n.waysToRefill(stored, progress.Clock{}) {
			if hasNewLayout || differs && slices.ContainsFunc(w, isInUse) {
				return OwnerOf(n.Name)
			}
		}
	}
	return ""
}

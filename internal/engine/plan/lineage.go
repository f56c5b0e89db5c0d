package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
)

// Lineage is what a partition remembers of the versions that have written it. Without it, an old member
// in a rolling deploy would begin again what a newer one has discarded, beside partitions that still hold it.
type Lineage struct {
	// Dropped are the names whose state has been discarded. No node may start empty under one.
	Dropped []string `json:"dropped,omitempty"`
	// Superseded are the last versions after which a state's struct gained or lost a field.
	Superseded []string `json:"superseded,omitempty"`
}

const maxSuperseded = 16

// LineageAfter is that of a partition which the plan has taken over from a version.
func (p *Plan) LineageAfter(before Lineage, stored map[string]Shape, version string) Lineage {
	after := Lineage{slices.Concat(before.Dropped, p.dropState), before.Superseded}
	for _, n := range p.Graph {
		name, isStored := n.storedName(stored)
		if !isStored {
			continue
		}
		// A rename may take a dropped name back. The version that dropped it has the other, which must keep it away.
		if at := slices.Index(after.Dropped, OwnerOf(n.Name)); at >= 0 {
			after.Dropped[at] = OwnerOf(name)
		}
		if version != "" && n.changedField(stored[name]) != "" && !slices.Contains(after.Superseded, version) {
			after.Superseded = append(slices.Clip(after.Superseded), version)
		}
	}
	after.Dropped = op.SortedUnion(after.Dropped)
	after.Superseded = after.Superseded[max(0, len(after.Superseded)-maxSuperseded):]
	return after
}

// CheckLineage refuses a partition in which some of the plan's state would silently begin again, or stop following its table.
func (p *Plan) CheckLineage(l Lineage, stored map[string]Shape) (err error) {
	for _, n := range p.Graph {
		err = cmp.Or(err, p.checkLineageOf(n, l, stored), p.checkFeedOf(n, stored))
	}
	return err
}

func (p *Plan) checkLineageOf(n *Node, l Lineage, stored map[string]Shape) error {
	if n.State == nil {
		return nil
	}
	if name, isStored := n.storedName(stored); isStored {
		if field := n.changedField(stored[name]); field != "" && slices.Contains(l.Superseded, p.Version()) {
			return fmt.Errorf("a later version of the job has added or removed %s in node %q, so this one would lose its values: run the later version, or restore an epoch from before it", field, OwnerOf(n.Name))
		}
		return nil
	}
	for _, name := range []string{OwnerOf(n.Name), OwnerOf(n.RenamedFrom)} {
		if slices.Contains(l.Dropped, name) {
			return fmt.Errorf("a version of the job has dropped the state of node %q, so its counts would begin again: run that version, restore an epoch from before it, or to start the node empty give it a new name, with drop_state: [%[1]s]", name)
		}
	}
	return nil
}

// storedName finds the state that a node takes over.
func (n *Node) storedName(stored map[string]Shape) (name string, isStored bool) {
	for _, name := range []string{n.Name, n.RenamedFrom} {
		if _, isStored := stored[name]; isStored && n.State != nil {
			return name, true
		}
	}
	return "", false
}

// changedField returns a field that only one of the node and its stored state has, if there is any.
func (n *Node) changedField(stored Shape) string {
	own := n.expected(stored).Parts
	for _, part := range op.SortedUnion(slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(stored.Parts))) {
		if strings.HasPrefix(part, op.FieldPart) && (own[part] == "" || stored.Parts[part] == "") {
			return part
		}
	}
	return ""
}

package plan

import "github.com/varve-stream/varve/internal/engine/op"

// checkLookups refuses a lookup whose table cannot be read first. Its answers would depend on timing.
func (c *compiler) checkLookups(plan *Plan) {
	for _, n := range plan.Graph {
		for i, table := range n.Inputs {
			if !n.looksUpAt(i) {
				continue
			}
			if topic := plan.sharedTopic(n.Inputs[0], table); topic != "" {
				c.report(OwnerOf(n.Name)).Errorf("a lookup reads its table to the end first, but that takes reading topic %q, which its left input comes from: "+
					"remove lookup to follow both sides' changes, or use as_of in its place", topic)
			}
		}
	}
}

// checkLookedUpJoins refuses to look up the one row of a key that a join has by another. When that changes, one partition takes
// the row away and another gives it, and a row that came between the two would be paired twice or not at all.
func (c *compiler) checkLookedUpJoins(plan *Plan) {
	for _, n := range plan.Graph {
		if len(c.problems) > 0 || !n.looksUp() {
			continue
		}
		by, table := n.Keyed.By, n.Inputs[1].Out
		if table.UniqueBy == nil || !op.ContainsAll(by, table.UniqueBy) || op.ContainsAll(by, table.UpdateKey) {
			continue
		}
		n.Inputs[1].eachBefore(func(from *Node) {
			if len(c.problems) == 0 && len(from.Inputs) == 2 && from.Keyed != nil && from.Out.IsTable() && !op.ContainsAll(by, from.Keyed.By) {
				c.report(OwnerOf(n.Name)).Errorf("it looks up the rows of join %q, each of which is missing or doubled for a moment when its partner changes: "+
					"look up one of that join's sides, and then the other", OwnerOf(from.Name))
			}
		})
	}
}

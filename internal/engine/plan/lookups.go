package plan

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

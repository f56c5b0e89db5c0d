package dataflow

// placingStep decides which partition has the keys of its rows. Every other step leaves them where its first input had them.
type placingStep interface{ placesRows() }

func (*Source) placesRows()      {}
func (*Repartition) placesRows() {}
func (*Custom) placesRows()      {}
func (*Function) placesRows()    {}

// placer returns the node that put this one's rows where they are. Queries, imports and rescales all go by it.
func (n *node) placer() *node {
	for {
		if _, ok := n.Step.(placingStep); ok {
			return n
		}
		n = n.inputs[0]
	}
}

// hashedBy returns the columns, in the order in which they are hashed, by which the job itself placed the node's rows.
func (n *node) hashedBy() (columns []string, ok bool) {
	r, ok := n.placer().Step.(*Repartition)
	if !ok || !containsAll(n.out.placedBy, r.By) {
		return nil, false
	}
	return sortedUnion(r.By), true
}

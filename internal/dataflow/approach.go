package dataflow

import "slices"

// approach says how rows must reach a keyed step.
type approach struct {
	key []string
	// local says that each key's rows are already in one partition.
	local bool
	// gate is not nil for a step that waits for event time.
	gate        *gate
	byWallClock bool
	// combiner, if not nil, shrinks rows before they are repartitioned.
	combiner Step
}

// keyedStep is a step with rows of one key in one place. It is asked after describe.
type keyedStep interface{ approach(inputs []edge) approach }

// insertApproach puts the hidden nodes that a keyed step needs between it and its inputs.
func (c *compiler) insertApproach(n *node, edges []edge) {
	step, ok := n.Step.(keyedStep)
	if !ok {
		return
	}
	a := step.approach(edges)
	n.byEventTime, n.byWallClock, n.out.topics = a.gate != nil, a.byWallClock, nil
	for i := range n.inputs {
		for _, step := range a.chain(n, i) {
			before := n.inputs[i]
			n.inputs[i] = &node{Node: Node{Name: n.Name, Step: step}, inputs: []*node{before}, hidden: true, status: sound}
			n.inputs[i].out = step.describe([]edge{before.out}, c.report(n.Name).at(n.Step.kind()))
			c.ordered = append(c.ordered, n.inputs[i])
		}
		// A broadcast has no say in where keys live.
		if n.broadcastSide(i) == nil {
			n.out.topics = sortedUnion(n.out.topics, n.inputs[i].out.topics)
		}
		n.out.mayBeOvertaken = n.out.mayBeOvertaken || edges[i].mayBeOvertaken
	}
	if a.local && n.reliesOnPromise() {
		n.promisedKey = a.key
	}
	if _, makesOwnRows := n.Step.(*Function); !makesOwnRows && !a.local {
		n.out.placedBy = sortedUnion(a.key)
	}
	if len(n.inputs) > 1 && n.takesTombstones(1) {
		var key []string
		if n.broadcastSide(1) == nil {
			key = a.key
		}
		routeTombstones(n.inputs[1], key, c.report(n.Name).at(n.Step.kind()))
	}
}

func (a approach) chain(n *node, input int) (steps []Step) {
	if n.broadcastSide(input) != nil {
		return []Step{&Repartition{side: "-broadcast", toAll: true}}
	}
	if n.readsTable(input) {
		steps = append(steps, &gate{table: true})
	} else if a.gate != nil {
		steps = append(steps, a.gate)
	}
	if a.combiner != nil {
		steps = append(steps, a.combiner)
	}
	if side := ""; !a.local {
		if _, ok := n.Step.(*Join); ok {
			side = []string{"-left", "-right"}[input]
		}
		steps = append(steps, &Repartition{By: a.key, side: side})
	}
	return steps
}

// traceTime marks the nodes whose watermarks some later node waits for.
func traceTime(plan *Plan) {
	for _, n := range slices.Backward(plan.nodes) {
		plan.usesTime = plan.usesTime || n.byEventTime || n.byWallClock
		if a, ok := n.Step.(*Aggregate); ok && a.TTL > 0 {
			plan.usesTime = true
		}
		if f, ok := n.Step.(*Function); ok && f.usesWallClock() {
			plan.usesTime = true
		}
		for i, input := range n.inputs {
			input.feedsTime = input.feedsTime || n.waitsFor(i) && (n.byEventTime || n.feedsTime && !n.byWallClock)
			input.feedsStream = input.feedsStream || !n.readsTable(i) && (n.byEventTime || n.feedsStream)
		}
	}
}

// findWaiters tells each source which nodes wait for its event time.
func (p *Partition) findWaiters() {
	for _, waiter := range p.sites {
		var visit func(*site)
		visit = func(s *site) {
			if source, ok := s.operator.(*sourceOperator); ok && !slices.Contains(source.waiters, waiter) {
				source.waiters = append(source.waiters, waiter)
			}
			for i, from := range s.previous {
				if s.waitsFor(i) && from.feedsTime && !from.byWallClock {
					visit(from)
				}
			}
		}
		if waiter.byEventTime {
			visit(waiter)
		}
	}
}

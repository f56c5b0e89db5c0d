package exec

import "time"

// Stopwatch charges each moment to one account, so a node's time never includes that of the nodes
// it feeds. It is read for each batch, never for a row. A nil one does nothing.
type Stopwatch struct {
	account *time.Duration
	since   time.Time
}

// charge turns to an account, and returns the one before. It is small enough to be inlined.
func (w *Stopwatch) charge(account *time.Duration) *time.Duration {
	if w == nil {
		return nil
	}
	return w.turn(account)
}

func (w *Stopwatch) turn(account *time.Duration) (before *time.Duration) {
	now := time.Now()
	if before = w.account; before != nil {
		*before += now.Sub(w.since)
	}
	w.account, w.since = account, now
	return before
}

// Cost is what a node, or a hidden one before it, has done under a Stopwatch up to the last Seal.
type Cost struct {
	Node, Kind string
	// Side names the input that a hidden node is on, when its node has several.
	Side     string
	Stateful bool
	// NodeFigures has the largest state that any pause saw.
	NodeFigures
	Working, Saving time.Duration
}

// PauseStopwatch charges nobody until a node next works, and notes the size of the state.
// It must follow each call that runs nodes, other than Seal.
func (p *Partition) PauseStopwatch() {
	p.env.Stopwatch.charge(nil)
	for _, s := range p.instances {
		rows, size := s.Size()
		s.cost.StateRows, s.cost.StateBytes = max(s.cost.StateRows, rows), max(s.cost.StateBytes, size)
	}
}

// tallyCosts keeps the counts that the end of a Seal starts again.
func (p *Partition) tallyCosts() {
	if p.env.Stopwatch == nil {
		return
	}
	p.PauseStopwatch()
	for _, s := range p.instances {
		c := &s.cost
		c.In, c.Out, c.Bad, c.Late = c.In+s.counted.In, c.Out+s.counted.Out, c.Bad+s.counted.Bad, c.Late+s.counted.Late
	}
}

// Costs lists the nodes, each after those that feed it.
func (p *Partition) Costs() (costs []Cost) {
	for _, s := range p.instances {
		c := s.cost
		c.Node, c.Kind, c.Stateful = s.ownerName(), s.Node.Step.Kind().Name, len(s.Tables) > 0
		for _, from := range s.previous {
			if from.serves { // which emit does not count as input
				c.In += from.cost.Out
			}
		}
		for at := s; at.serves; at = at.next[0].to {
			if l := at.next[0]; len(l.to.From) > 1 && !l.to.IsComposer() {
				c.Side = l.to.From[l.input]
			}
		}
		costs = append(costs, c)
	}
	return costs
}

package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// Outcome is what a deploy does to one node's state.
type Outcome string

// The outcomes.
const (
	Keeps       Outcome = "keeps"
	StartsEmpty Outcome = "starts_empty"
	Refilled    Outcome = "refilled"
	Dropped     Outcome = "dropped"
	Refused     Outcome = "refused"
)

// Fit is the outcome for one node.
type Fit struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	// RenamedFrom is the name that its state is stored under, if that is another.
	RenamedFrom string `json:"renamed_from,omitempty"`
	// Reasons say why it is refused, each with the way out.
	Reasons []string `json:"reasons,omitempty"`
}

// Fits holds the outcomes by node, over all the partitions that were added.
type Fits map[string]Fit

// Add judges one partition's state by the rules of Claims, CheckLineage and CheckStages.
func (f Fits) Add(p *Plan, stored map[string]Shape, lineage Lineage, clock progress.Clock, complete int64) {
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		switch owner, err := p.claim(stored, name, false); {
		case err != nil:
			f.Refuse(cmp.Or(owner, name), err)
		case owner == "" && (name == OwnerOf(name) || slices.Contains(p.dropState, OwnerOf(name))):
			f.note(Fit{Node: OwnerOf(name), Outcome: Dropped})
		case owner == "":
		case owner != name:
			f.note(Fit{Node: OwnerOf(owner), Outcome: Keeps, RenamedFrom: OwnerOf(name)})
		default:
			f.note(Fit{Node: OwnerOf(owner), Outcome: Keeps})
		}
	}
	for _, name := range p.RefillAfter(stored, clock).Mirrors {
		f.note(Fit{Node: OwnerOf(name), Outcome: Refilled, RenamedFrom: f[OwnerOf(name)].RenamedFrom})
	}
	for _, n := range p.Graph {
		f.Refuse(n.Name, p.checkLineageOf(n, lineage, stored))
		if f[OwnerOf(n.Name)].Outcome != Refused { // it would only be an echo
			f.Refuse(n.Name, p.checkFeedOf(n, stored))
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(clock.Stages)) {
		stage := clock.Stages[topic]
		f.Refuse(p.nameNow(stage.Node), p.CheckStages(progress.Clock{Stages: map[string]exchange.Stage{topic: stage}}, complete))
	}
	for name, rest := range clock.Remainders {
		f.Refuse(p.nameNow(name), p.CheckStages(progress.Clock{Remainders: map[string]progress.Remainder{name: rest}}, complete))
	}
}

func (p *Plan) nameNow(stored string) string {
	if at := slices.IndexFunc(p.Graph, func(n *Node) bool { return n.RenamedFrom == stored }); at >= 0 {
		return p.Graph[at].Name
	}
	return stored
}

func (f Fits) note(fit Fit) {
	if was := f[fit.Node].Outcome; was != Refused && was != Refilled {
		f[fit.Node] = fit
	}
}

// Refuse adds a reason to a node's refusal, unless it is nil.
func (f Fits) Refuse(node string, reason error) {
	node = OwnerOf(node)
	if reasons := f[node].Reasons; reason != nil && !slices.Contains(reasons, reason.Error()) {
		f[node] = Fit{Node: node, Outcome: Refused, Reasons: append(reasons, reason.Error())}
	}
}

// List returns the plan's nodes in order, and then those that only the store has. It leaves out those without state.
func (f Fits) List(p *Plan) []Fit {
	list, left := []Fit{}, maps.Clone(f)
	for _, n := range p.Nodes() {
		if fit, known := left[n.Name]; known {
			list = append(list, fit)
		} else if n.Stateful {
			list = append(list, Fit{Node: n.Name, Outcome: StartsEmpty})
		}
		delete(left, n.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		list = append(list, left[name])
	}
	return list
}

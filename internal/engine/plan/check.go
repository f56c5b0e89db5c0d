package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// CheckStages refuses to remove or change a repartition that may hold unread
// rows. Complete is the newest complete epoch that the state descends from.
func (p *Plan) CheckStages(clock progress.Clock, complete int64) error {
	refusals := p.checkRemainders(clock)
	for _, topic := range slices.Sorted(maps.Keys(clock.Stages)) {
		stage := clock.Stages[topic]
		same := slices.ContainsFunc(p.Graph, func(n *Node) bool {
			return n.Topic == topic && n.Repartition.Spell(n.Layout.Carried) == stage.Layout
		})
		if !same && stage.Unsettled > complete+1 && !slices.Contains(p.dropState, OwnerOf(stage.Node)) {
			refusals = append(refusals, fmt.Errorf("topic %q may hold rows that node %q has not read, and this topology removes that repartition or changes its columns: stop the job, run `cut` with the old topology to drain it, and then start this one",
				topic, OwnerOf(stage.Node)))
		}
	}
	return errors.Join(refusals...)
}

// checkRemainders refuses to remove or change a node that has rows left.
func (p *Plan) checkRemainders(clock progress.Clock) (refusals []error) {
	for _, name := range slices.Sorted(maps.Keys(clock.Remainders)) {
		if !slices.ContainsFunc(p.Graph, func(n *Node) bool { return n.Name == name && n.RemainderLayout() == clock.Remainders[name].Layout }) {
			refusals = append(refusals, fmt.Errorf("node %q stopped in the middle of a record, and this topology removes it or changes its columns: "+
				"stop the job, run `cut` with the old topology to finish the record, and then start this one", OwnerOf(name)))
		}
	}
	return refusals
}

// RemainderLayout spells what a remainder's rows hold, and what is made of them.
func (n *Node) RemainderLayout() string {
	if n.Expands == "" {
		return ""
	}
	return fmt.Sprintf("%s of (%s)", n.Expands, op.HeldSchema(n.Layout.InputSchema()))
}

// CheckHomes names a key that two partitions have had. It takes each partition's clock.
func (p *Plan) CheckHomes(clocks []progress.Clock, secrecy Secrecy) error {
	for _, n := range p.Graph {
		homes := map[uint64]int{}
		for partition := 0; partition < len(clocks) && len(n.PromisedKey) > 0; partition++ {
			for _, key := range slices.Concat(clocks[partition].Keys[n.Name].All(), clocks[partition].Keys[n.RenamedFrom].All()) {
				if home, known := homes[key.Hash]; known && home != partition {
					if key.Text == "" || secrecy.Hides(n) {
						key.Text = "(hidden)"
					}
					return n.refuseSplitKey(key.Text, home, partition)
				}
				homes[key.Hash] = partition
			}
		}
	}
	return nil
}

func (n *Node) refuseSplitKey(key string, one, other int) error {
	if source := n.Placer(); source.Reads != nil && source.IsInner() {
		return fmt.Errorf("source %q has had the key %s in partitions %d and %d of topic %s, so its changes have no order: "+
			"primary_key must be what the producers place records by. Correct it or the producers, and start the job over with `reset`",
			OwnerOf(source.Name), key, one, other, strings.Join(n.Out.Topics, " and "))
	}
	promise, harm := "partitioned_by", "it has two results"
	if n.Matches() {
		promise, harm = "copartitioned", "matches are being missed"
	}
	return fmt.Errorf("node %q has had the key %s in partitions %d and %d of topic %s, so %s: the producers do not place (%[8]s) as %[7]s promises. "+
		"Remove %[7]s, and then go back to the latest complete epoch with `rescale` or, if `epochs` lists none, start the job over with `reset`",
		OwnerOf(n.Name), key, one, other, strings.Join(n.Out.Topics, " and "), harm, promise, strings.Join(n.PromisedKey, ", "))
}

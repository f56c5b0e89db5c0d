package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
)

// A mirror is a node with State.Mirrors. A holder is a node whose state gives all the rows of its table.

// Feed says what a mirror has been given. It is a part of its Shape.
type Feed struct {
	// Origins names the nearest holders, and the inner nodes on the way, which give its rows their keys.
	Origins []string `json:"origins,omitempty"`
	// Formulas is a digest of all that is done to the holders' rows, and Remote of what is done after a repartition.
	Formulas string `json:"formulas,omitempty"`
	Remote   string `json:"remote_formulas,omitempty"`
}

// way leads from a holder to a mirror, and has both.
type way []*Node

func (n *Node) isMirror() bool { return n.State != nil && n.State.Mirrors }

func (n *Node) isHolder() bool { return n.State != nil && n.State.Identity != nil && n.Out.IsTable() }

// traceFeeds finds each mirror's ways and Feed, and the topics that a Shape names.
func traceFeeds(p *Plan) {
	for _, n := range p.Graph {
		if n.isMirror() {
			n.traceBack(way{n})
			n.spellFeed(p)
		}
		if n.Writes != nil && n.Inputs[0].Out.IsTable() {
			n.traceSink()
		}
		if n.takesStreamAsTable() {
			n.keptTopics = n.Inputs[1].topicsBehind(nil)
		}
	}
}

func (n *Node) traceSink() {
	var keepers []*Node
	for from := n; !from.isHolder(); {
		if from = from.Inputs[0]; from.isMirror() {
			return
		} else if from.State != nil {
			keepers = append(keepers, from)
		}
	}
	for _, keeper := range keepers {
		keeper.sinkTopics = op.SortedUnion(keeper.sinkTopics, []string{n.Writes.Topic})
	}
}

// traceBack extends a way to the mirror towards the sources. A stream has no holder, and so ends one with nothing.
func (n *Node) traceBack(rest way) {
	for _, from := range rest[0].Inputs {
		if !from.Out.IsTable() {
			continue
		}
		longer := slices.Concat(way{from}, rest)
		takesTable := slices.ContainsFunc(edgesOf(from.Inputs), op.Edge.IsTable)
		switch {
		case from.isHolder(), !takesTable && !from.isPrepared():
			n.ways, n.feed.Origins = append(n.ways, longer), append(n.feed.Origins, from.Name)
			continue
		case from.Hidden || !from.isPrepared():
		case from.State != nil:
			n.feed.Origins = append(n.feed.Origins, from.Name)
		default:
			n.feed.Origins = append(n.feed.Origins, strings.TrimPrefix(from.Name, OwnerOf(from.Name)))
		}
		n.traceBack(longer)
	}
}

func (n *Node) spellFeed(p *Plan) {
	var all, remote []byte
	for _, w := range n.ways {
		hasCrossed := false
		for i, step := range w {
			var formula string
			// A holder of a stream gives the same rows whatever its formulas have become.
			if i > 0 || step.isMirror() {
				formula = p.formulaOf(step)
			}
			// Only the program shows what a function in Go does. A new one is no reason to refuse a deploy.
			if step.callsUser && i > 0 && w.whyNotHeld() == "" {
				all = append(all, programDigest()...)
			}
			all = append(all, formula...)
			if hasCrossed {
				remote = append(remote, formula...)
			}
			hasCrossed = hasCrossed || step.Repartition != nil
		}
		all = fmt.Appendf(all, "%q", n.State.Parts)
		// A query can take columns by their places, so its text alone does not say which.
		if slices.ContainsFunc(w[1:], func(step *Node) bool { return step.Composed }) {
			all = fmt.Append(all, w.wanted().Of(w[0].Out.Columns).Names())
		}
	}
	n.feed.Formulas, n.feed.Remote = digestOf(all), digestOf(remote)
}

func digestOf(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// formulaOf spells the settings of the step that a node is or serves, if that makes a table's rows.
// It leaves out those that are zero, so that a release may add some.
func (p *Plan) formulaOf(n *Node) (formula string) {
	owner := p.Named(OwnerOf(n.Name))
	if n.Hidden || !owner.Out.IsTable() {
		return ""
	}
	if owner.definition != "" {
		return owner.definition
	}
	for field, value := range reflect.ValueOf(owner.Step).Elem().Fields() {
		if field.IsExported() && !value.IsZero() {
			spelt, _ := json.Marshal(value.Interface()) // a function spells nothing
			formula += fmt.Sprintf("%s=%s;", field.Name, spelt)
		}
	}
	return formula
}

// wanted names the holder's columns that the mirror takes.
func (w way) wanted() op.Names {
	wanted := op.NamesIn(w[len(w)-1].Layout.Carried)
	for _, n := range slices.Backward(w[1:]) {
		wanted = n.Step.Needs(wanted)
	}
	return wanted
}

// whyNotHeld is empty if the way's holder can send all its rows again.
func (w way) whyNotHeld() string {
	holder := w[0]
	switch {
	case !holder.isHolder():
		return "does not keep the rows that it has given"
	// A mirror that only hands windows on has no use for closed ones. Without Updates, open ones are no rows yet.
	case holder.State.Window != nil && (w[len(w)-1].Out.WindowEnd == "" || !holder.State.Window.Updates):
		return "no longer has the rows of its closed windows"
	}
	for _, f := range w.wanted().Of(holder.Out.Hidden) {
		if op.IsHidden(f) && !slices.Contains(holder.Out.UpdateKey, f.Name) {
			return fmt.Sprintf("does not keep the column %s", f.Name)
		}
	}
	return ""
}

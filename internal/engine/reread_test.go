package engine_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
)

// headerAfter is that of a partition which has read a record of every input under each version.
func headerAfter(versions []*plan.Plan) (h protocol.Header) {
	for _, version := range versions {
		inputs := map[string]protocol.Topic{}
		for _, topic := range version.Inputs {
			inputs[topic] = protocol.Topic{Partitions: 1}
		}
		h.Offsets, h.Dormant = h.Positions(inputs)
		h.Topics, h.Nodes = inputs, version.Shapes()
		for topic := range inputs {
			h.Offsets[topic]++
		}
	}
	return h
}

func TestANodeNeverLacksTheEarlierRowsOfItsRightSide(t *testing.T) {
	const in = "\n  in: {source: {topic: in, columns: {id: int64}}}\n  copy: {from: in, sink: {topic: copy}}"
	source := func(name, topics, settings string) string {
		return fmt.Sprintf("\n  %s: {source: {topics: [%s], columns: {id: int64, name: string}, %s}}", name, topics, settings)
	}
	join := func(name, right, kind string) string {
		return fmt.Sprintf("\n  %s: {from: [in, %s], join: {by: [id], %s: true}}\n  %[1]s-out: {from: %[1]s, sink: {topic: %[1]s}}", name, right, kind)
	}
	a, both, table := source("names", "a", ""), source("names", "a, b", ""), source("names", "a", "changes: upsert, primary_key: [id]")
	first, second := join("first", "names", "lookup"), join("second", "names", "lookup")
	const sunk = "\n  sunk: {from: names, sink: {topic: sunk}}"
	other := source("other", "b", "") + "\n  others: {from: other, sink: {topic: others}}"
	for name, c := range map[string]struct {
		versions  []string
		rereads   []string
		isRefused bool
	}{
		"unchanged":            {versions: []string{a + first, a + first}},
		"never read":           {versions: []string{"", a + first + sunk}},
		"in another's place":   {versions: []string{a + first, a + second}, rereads: []string{"a"}},
		"behind a filter":      {versions: []string{a + sunk, a + "\n  some: {from: names, filter: id > 0}" + join("first", "some", "as_of")}, rereads: []string{"a"}},
		"two at once":          {versions: []string{a + sunk, a + first + second}, rereads: []string{"a"}},
		"dormant":              {versions: []string{a + sunk, "", a + first}, rereads: []string{"a"}},
		"over a table":         {versions: []string{table + first, table + first + second}},
		"a topic of its own":   {versions: []string{both + first, a + first, both + first}},
		"gains an unread one":  {versions: []string{a + first, both + first}},
		"beside another":       {versions: []string{a + first, a + first + second}, isRefused: true},
		"beside a sink":        {versions: []string{a + sunk, a + sunk + join("first", "names", "as_of")}, isRefused: true},
		"beside a source":      {versions: []string{other, other + source("names", "b", "") + first}, isRefused: true},
		"behind state":         {versions: []string{a + sunk, a + "\n  once: {from: names, dedupe: {by: [id]}}" + join("first", "once", "lookup")}, isRefused: true},
		"gains a read one":     {versions: []string{a + first + other, both + first + other}, isRefused: true},
		"gains another's, old": {versions: []string{a + first + other, a + first, both + first}, isRefused: true},
	} {
		t.Run(name, func(t *testing.T) {
			var versions []*plan.Plan
			for _, nodes := range c.versions {
				versions = append(versions, planOf(t, "fail", in+nodes))
			}
			h, next := headerAfter(versions[:len(versions)-1]), versions[len(versions)-1]
			var refusal error
			for _, n := range next.Graph {
				refusal = cmp.Or(refusal, h.CheckEarlierInput(next, n, h.EverRead()))
			}
			if c.isRefused {
				require.ErrorContains(t, refusal, "would lack the rows")
			} else {
				require.NoError(t, refusal)
			}
			require.ElementsMatch(t, c.rereads, next.Rereads(h.Nodes, h.Clock))
		})
	}
}

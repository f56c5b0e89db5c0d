package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/explain"
)

var growthTexts = map[explain.Growth]string{
	explain.Bounded: "bounded", explain.WithKeys: "grows with the keys", explain.WithValues: "grows with the values", explain.WithTables: "grows with the tables",
}

func (a *app) printQuery(job *plan.Plan, node string) {
	if c, err := job.Catalog(node); err == nil && c.CheckLookup() == nil {
		a.printLine("looked up by", strings.Join(c.Key.Names(), ", "))
	}
	own := func(names ...string) string { return strings.ReplaceAll(listText(names), node+":", ":") }
	for _, step := range explain.Steps(job, node) {
		does := step.Kind
		if step.Detail != "" {
			does += " (" + step.Detail + ")"
		}
		fmt.Fprintf(a.out, "  step %s: %s from %s\n", own(step.Name), does, own(step.From...))
		if len(step.Through) > 0 {
			inputs := "its input"
			if len(step.From) > 1 {
				inputs = fmt.Sprintf("%d of its %d inputs", len(step.Through), len(step.From))
			}
			fmt.Fprintf(a.out, "    repartitions  %s by %s\n", inputs, cmp.Or(strings.Join(step.By, ", "), "no key, to one partition"))
		}
		if step.Growth == explain.WithEveryRow {
			fmt.Fprintf(a.out, "    keeps         EVERY ROW of %s, for ever: UNBOUNDED\n", own(step.Streams...))
		} else if step.Growth != "" {
			fmt.Fprintf(a.out, "    keeps         %s: %s\n", step.Keeps, growthTexts[step.Growth])
		}
	}
}

// warnOfUnboundedState comes last, where it is still on the screen.
func (a *app) warnOfUnboundedState(job *plan.Plan) {
	for _, node := range job.Nodes() {
		var streams []string
		for _, step := range explain.Steps(job, node.Name) {
			streams = op.SortedUnion(streams, step.Streams)
		}
		if len(streams) > 0 {
			fmt.Fprintf(a.out, "\nWARNING: the state of %s is unbounded, since it keeps every row of %s.\n"+
				"To bound it, join on an interval of event time or with lookup() or as_of(), order OVER by event time, or give the source a primary_key.\n", node.Name, listText(streams))
		}
	}
}

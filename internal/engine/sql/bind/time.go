package bind

import (
	"slices"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/calendar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// timeFunctions take a node, and then from fewest to most constants.
var timeFunctions = map[string]struct {
	fewest, most int
	method       rel.JoinMethod
	example      string
}{
	"tumble":  {1, 2, rel.Whole, "tumble(clicks, INTERVAL '1 day'), or with a zone, tumble(clicks, INTERVAL '1 day', 'Europe/Paris')"},
	"hop":     {2, 3, rel.Whole, "hop(clicks, INTERVAL '1 hour', INTERVAL '5 minutes'), with the size and then the step"},
	"session": {1, 1, rel.Whole, "session(clicks, INTERVAL '30 minutes')"},
	"as_of":   {0, 0, rel.AsOf, "JOIN as_of(prices) p ON ..."},
	"lookup":  {0, 0, rel.Lookup, "JOIN lookup(products) p ON ..."},
}

var calendarUnits = map[int]calendar.Unit{1: calendar.Month, 3: calendar.Quarter, 12: calendar.Year}

func (s *scope) timeFunction(name string, call *ast.FuncCall, alias *ast.Alias) relation {
	form, at := timeFunctions[name], int(call.Location)
	if given := len(call.Args) - 1; given < form.fewest || given > form.most || bareName(call.Args[0]) == "" {
		fail(at, "%s is written as %s", name, form.example)
	}
	id := s.identAt(bareName(call.Args[0]), call.Args[0].GetColumnRef().Location, 0)
	if s.common(id) != nil {
		fail(id.at, "%s takes a node of the job, and %q is a WITH query: name the node, and filter after it, or make that query a node", name, id.name)
	}
	node, fields := s.scan(id, alias)
	table := node.Op.(rel.Scan).Node
	if form.method == rel.Whole {
		bound := func(f columnar.Field) rel.Column {
			column := rel.Column{Name: s.columnOf(node.Label, f.Name), Type: rel.Type{Type: f.Type}}
			fields = slices.Insert(fields, len(shown(fields)), field{name: f.Name, expr: rel.Ref(column)})
			return column
		}
		windows := rel.Windows{Window: s.timeWindow(name, call.Args[1:], form.example), Start: bound(op.BoundsSchema[0]), End: bound(op.BoundsSchema[1])}
		node = s.admit(rel.New(windows, node.Label, at, node))
	} else {
		// One key has had many rows over time, so it decides no other column.
		for i := range fields {
			fields[i].key = nil
		}
	}
	return relation{node: node, namespace: aliased(fields, table, alias, at), method: form.method}
}

func (s *scope) timeWindow(name string, args []*ast.Node, example string) (w op.Window) {
	constant := func(i int) *rel.Expr {
		if args[i].GetColumnRef() != nil {
			fail(place(args[i]), "%s takes no column, since the source names its event time: write %s", name, example)
		}
		return scalar.Fold(s.expr(args[i]))
	}
	length := func(i int) time.Duration {
		d, ok := scalar.Duration(constant(i))
		if !ok || d <= 0 {
			fail(place(args[i]), "this must be a constant interval above zero, and months suit only tumble, as 1, 3 or 12 of them: write %s", example)
		}
		return d
	}
	zoneAt := 1
	switch months, _ := scalar.Months(constant(0)); {
	case name == "session":
		w.Session = length(0)
	case name == "hop":
		if w.Size, w.Every, zoneAt = length(0), length(1), 2; w.Every > w.Size {
			fail(place(args[1]), "the step is longer than the size, which would leave rows in no window: write %s", example)
		}
	case calendarUnits[months] != "":
		w.Calendar = calendarUnits[months]
	case length(0) == 7*24*time.Hour:
		// As with date_trunc, a week starts on Monday. Counted from 1970 it would start on Thursday.
		w.Calendar = calendar.Week
	default:
		w.Size = length(0)
	}
	if len(args) > zoneAt {
		zone := scalar.Settle(constant(zoneAt))
		if w.Timezone, _ = zone.Value.(string); w.Timezone == "" || zone.Type.Kind != columnar.String {
			fail(place(args[zoneAt]), "this must be the name of a zone, such as 'Europe/Paris'")
		}
		if _, err := calendar.LoadZone(w.Timezone); err != nil {
			fail(place(args[zoneAt]), "%v", err)
		}
	}
	return w
}

func misplacedMethod(at int) {
	fail(at, "as_of and lookup stand only after JOIN or LEFT JOIN, with a condition: write FROM orders o JOIN lookup(products) p ON p.id = o.product")
}

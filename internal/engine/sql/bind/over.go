package bind

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// windowing is a block's named windows and its calls with OVER.
type windowing struct {
	named []window
	// overs go by the spelling of their partition and order.
	overs map[string]*over
}

type over struct {
	rel.Over
	at int
	// columns go by the spelling of the calls.
	columns map[string]rel.Column
}

// window is what follows OVER.
type window struct {
	name     string
	by       []*rel.Expr
	order    []rel.Order
	frame    rel.Frame
	hasFrame bool
}

func (w window) label() string { return w.name }

// windowFunctions are those that are no aggregates, with the fewest and the most arguments that they take.
var windowFunctions = map[string][2]int{
	"row_number": {0, 0}, "rank": {0, 0}, "dense_rank": {0, 0}, "percent_rank": {0, 0}, "cume_dist": {0, 0}, "ntile": {1, 1},
	"lag": {1, 3}, "lead": {1, 3}, "first_value": {1, 1}, "last_value": {1, 1}, "nth_value": {2, 2},
}

func (s *scope) defineWindows(list []*ast.Node) *windowing {
	w, in := &windowing{overs: map[string]*over{}}, *s
	in.clause = "a window's definition"
	for _, n := range list {
		def := n.GetWindowDef()
		if slices.ContainsFunc(w.named, func(other window) bool { return other.name == def.Name }) {
			fail(place(def), "two windows are named %q: rename one", def.Name)
		}
		w.named = append(w.named, w.bind(&in, def))
	}
	return w
}

func (w *windowing) find(name string, at int) window {
	found, ok := findOne(ident{name: name, at: at}, w.named)
	if !ok {
		fail(at, "no window %q: %s", name, suggest.Among(name, rel.Map(w.named, window.label)))
	}
	return found
}

func (w *windowing) bind(s *scope, def *ast.WindowDef) (bound window) {
	at := place(def)
	if def.Refname != "" {
		switch bound = w.find(def.Refname, at); {
		case bound.hasFrame:
			fail(at, "window %q has a frame, so no other can build on it: write OVER %s, without parentheses", def.Refname, def.Refname)
		case len(def.PartitionClause) > 0 || len(def.OrderClause) > 0 && len(bound.order) > 0:
			fail(at, "the PARTITION BY and ORDER BY of window %q cannot be replaced", def.Refname)
		}
	} else {
		bound.by = rel.Map(def.PartitionClause, func(n *ast.Node) *rel.Expr { return groupable(scalar.Settle(s.expr(n)), place(n)) })
	}
	if len(def.OrderClause) > 0 {
		bound.order = s.terms(def.OrderClause)
	}
	bound.name, bound.frame, bound.hasFrame = def.Name, s.frame(def, bound.order), def.FrameOptions&frameIsGiven != 0
	return bound
}

// over binds a call with OVER.
func (s *scope) over(name string, call *ast.FuncCall) *rel.Expr {
	at, in := int(call.Location), *s
	if s.windows == nil {
		fail(at, "a window function cannot be in %s: select it in a subquery, and use its result", s.clause)
	}
	in.clause, in.windows, in.sets = "a window function", nil, nil
	var w window
	if call.Over.Name != "" {
		w = s.windows.find(call.Over.Name, place(call.Over))
	} else {
		w = s.windows.bind(&in, call.Over)
	}
	_, isOwn := windowFunctions[name]
	isByPeers := strings.HasSuffix(name, "rank") || name == "cume_dist"
	isWhole := w.frame.Unit != rel.Rows || w.frame.Start.Unbounded && w.frame.End.Unbounded
	if !isByPeers && (isOwn || !isWhole || strings.HasSuffix(name, "_agg")) {
		s.requireOwnOrder(len(w.order) > 0, at, "OVER")
	}
	add := func(c rel.WindowCall) *rel.Expr { return s.windows.add(s, w, c, at) }
	switch {
	case isOwn:
		return add(in.windowFunction(name, call, w.frame))
	case !scalar.IsAggregate(name):
		fail(at, "%s is neither an aggregate nor a window function, so it cannot have OVER: %s", name, suggest.Among(name, slices.Sorted(maps.Keys(windowFunctions))))
	case call.AggDistinct || len(call.AggOrder) > 0:
		fail(at, "an aggregate with OVER cannot have DISTINCT, WITHIN GROUP or an ORDER BY among its arguments")
	}
	return must(scalar.Aggregate(in.aggregation(name, call), func(m rel.Measure) *rel.Expr { return add(rel.WindowCall{Measure: m, Frame: w.frame}) }))
}

func (s *scope) windowFunction(name string, call *ast.FuncCall, frame rel.Frame) rel.WindowCall {
	at, args, takes := int(call.Location), call.Args, windowFunctions[name]
	switch {
	case call.AggDistinct || call.AggFilter != nil || len(call.AggOrder) > 0 || call.AggStar:
		fail(at, "%s is no aggregate, so it cannot have *, DISTINCT, FILTER or an ORDER BY among its arguments", name)
	case takes[0] == takes[1] && len(args) != takes[0]:
		fail(at, "%s takes %s", name, [...]string{"no argument", "one argument", "two arguments"}[takes[0]])
	case len(args) < takes[0] || len(args) > takes[1]:
		fail(at, "%s takes a value, and then perhaps an offset and a default", name)
	}
	number := func(n *ast.Node, least int64) int64 {
		value, ok := s.integer(n, "the number that "+name+" takes")
		if !ok || value < least || value > math.MaxInt32 {
			fail(place(n), "the number that %s takes must be from %d to %d", name, least, math.MaxInt32)
		}
		return value
	}
	c := rel.WindowCall{Measure: rel.Measure{Column: rel.Column{Type: rel.IntType}, Function: name}, Frame: defaultFrame}
	switch name {
	case "percent_rank", "cume_dist":
		c.Type = rel.Type{Type: op.Float64Type}
	case "ntile":
		c.N, c.Type = number(args[0], 1), integerType
	case "first_value", "last_value", "nth_value":
		if c.Argument, c.Frame = scalar.Settle(s.expr(args[0])), frame; len(args) > 1 {
			c.N = number(args[1], 1)
		}
	case "lag", "lead":
		if c.N = 1; len(args) > 1 {
			c.N = number(args[1], -math.MaxInt32)
		}
		if c.N < 0 {
			c.N, c.Function = -c.N, map[string]string{"lag": "lead", "lead": "lag"}[name]
		}
		if len(args) > 2 {
			both := must(scalar.Unify(at, s.expr(args[0]), s.expr(args[2])))
			c.Argument, c.Default = both[0], both[1]
		} else {
			c.Argument = scalar.Settle(s.expr(args[0]))
		}
	}
	if c.Argument != nil {
		c.Type = c.Argument.Type
	}
	return c
}

func (w *windowing) add(s *scope, window window, c rel.WindowCall, at int) *rel.Expr {
	// Many calls can name one large window, and each spells it.
	for _, e := range slices.Concat(window.by, rel.Map(window.order, func(o rel.Order) *rel.Expr { return o.Expr })) {
		s.spend(s.sizeOf(e, at), at)
	}
	key, spelt := fmt.Sprint(window.by, window.order), c.Spell()
	o := cmp.Or(w.overs[key], &over{rel.Over{By: window.by, Order: window.order}, at, map[string]rel.Column{}})
	if _, ok := o.columns[spelt]; !ok {
		c.Name = s.column(c.Measure.Spell() + tag(key+spelt))
		w.overs[key], o.Calls, o.columns[spelt] = o, append(o.Calls, c), c.Column
	}
	return rel.Ref(o.columns[spelt])
}

func (w *windowing) apply(s *scope, node *rel.Node) *rel.Node {
	for _, key := range slices.Sorted(maps.Keys(w.overs)) {
		o := w.overs[key]
		slices.SortFunc(o.Calls, func(a, b rel.WindowCall) int { return strings.Compare(a.Name, b.Name) })
		node = s.node(o.Over, o.at, node)
	}
	return node
}

package decorrelate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// host joins the answers of a node's subqueries to its input.
type host struct {
	*remover
	node *rel.Node
	// plan is the input, visited, with the answers so far. It has one row for each of the input's.
	plan *rel.Node
	// answers are by the spelling of a subquery.
	answers map[string]*rel.Expr
}

// guard is the conditions under which an expression is evaluated. Each is evaluated only if those before it are true.
type guard []*rel.Expr

func (g guard) and(e *rel.Expr) guard { return append(slices.Clip(g), e) }

func (r *remover) host(n *rel.Node) *host {
	return &host{r, n, r.visit(n.Inputs[0]), map[string]*rel.Expr{}}
}

// evaluate returns the node without its subqueries.
func (h *host) evaluate() *rel.Node {
	replaced := map[*rel.Expr]*rel.Expr{}
	// The order of a select list must not reach the plan.
	for _, e := range slices.SortedFunc(slices.Values(h.node.Exprs()), func(a, b *rel.Expr) int { return cmp.Compare(a.String(), b.String()) }) {
		replaced[e] = h.replace(e, nil, false)
	}
	return h.node.With(h.node.MapExprs(func(e *rel.Expr) *rel.Expr { return replaced[e] }), h.plan)
}

// filter returns the input's rows that meet some conditions.
func (h *host) filter(conditions []*rel.Expr) *rel.Node {
	plain, rest := advance(rel.Conjuncts(conditions...), func(e *rel.Expr) bool { return !hasSubquery(e) })
	h.where(plain...)
	for _, e := range rest {
		switch {
		case e.Kind == rel.Exists:
			h.semiJoin(e.Query)
		case e.Kind == rel.Any:
			h.semiJoin(e.Query.Where(h.predicate(e, nil)))
		case e.Is(rel.Not) && e.Args[0].Kind == rel.Any:
			isTrue, isUnknown := h.any(e.Args[0], nil)
			h.where(notTrue(isTrue), notTrue(isUnknown))
		default:
			h.where(h.replace(e, nil, true))
		}
	}
	return h.plan
}

func (h *host) where(conditions ...*rel.Expr) {
	if conditions = rel.Conjuncts(conditions...); len(conditions) > 0 {
		h.plan = h.node.With(rel.Filter{Conditions: conditions}, h.plan)
	}
}

// replace returns an expression without its subqueries. With onlyTruth, null and false may stand for each other.
func (h *host) replace(e *rel.Expr, g guard, onlyTruth bool) *rel.Expr {
	if h.err != nil || !hasSubquery(e) {
		return e
	}
	if e.Query != nil {
		return h.answer(e, g, onlyTruth)
	}
	changed := *e
	changed.Args = nil
	for i, arg := range e.Args {
		isCondition := e.Is(rel.Case) && i%2 == 0 && i < len(e.Args)-1
		own := g
		if e.Is(rel.Case) && i%2 == 1 {
			own, g = g.and(changed.Args[i-1]), g.and(notTrue(changed.Args[i-1]))
		}
		arg = h.replace(arg, own, isCondition || onlyTruth && (e.Is(rel.And) || e.Is(rel.Or)))
		changed.Args = append(changed.Args, arg)
		switch e.Name {
		case rel.And:
			g = g.and(orElse(arg, rel.Bool(true)))
		case rel.Or:
			g = g.and(notTrue(arg))
		case rel.Coalesce:
			g = g.and(isNull(arg))
		}
	}
	if e.Is(rel.Not) {
		return not(changed.Args[0])
	}
	return &changed
}

func (h *host) answer(e *rel.Expr, g guard, onlyTruth bool) (answer *rel.Expr) {
	if !planCanFail(e.Query) && !slices.ContainsFunc(e.Args, canFail) {
		g = nil
	}
	spelt := e.String()
	if known := h.answers[spelt]; known != nil {
		return known
	}
	switch {
	case e.Kind == rel.Scalar:
		answer = h.row(e.Query, g, e.At)[0]
	case e.Kind == rel.Exists:
		answer = h.exists(e.Query, g, onlyTruth)
	case onlyTruth:
		answer = h.exists(e.Query.Where(h.predicate(e, g)), g, true)
	default:
		isTrue, isUnknown := h.any(e, g)
		answer = rel.Test(rel.Case, isTrue, rel.Bool(true), isUnknown, rel.Null(rel.BoolType), rel.Bool(false))
	}
	if slices.ContainsFunc(e.Args, hasSubquery) && terms(answer) > mostTerms {
		h.refuse(e.At, "this expression nests too many subqueries: compute some of them in a WITH")
		return rel.Null(e.Type)
	}
	if len(g) == 0 && (e.Kind == rel.Scalar || !onlyTruth) {
		h.answers[spelt] = answer
	}
	return answer
}

// lifter returns one whose domain is from the input's rows that pass a guard.
func (h *host) lifter(query *rel.Node, g guard) lifter {
	if h.joins++; h.joins > mostJoins {
		h.refuse(query.At, "the query's subqueries need more than %d joins: split it into several nodes", mostJoins)
	}
	return lifter{h.remover, query, sync.OnceValue(func() lifted {
		h.plan = h.share(h.plan)
		return h.domainOf(query, h.plan.Where(g...))
	})}
}

// attach joins a lifted plan to the input, with its keys and some more columns.
func (h *host) attach(kind rel.JoinType, query *rel.Node, l lifted, g guard, items ...rel.Item) {
	right := h.visit(project(l.plan, slices.Concat(l.keyColumns().Items(), items)))
	on := l.conditions()
	for _, e := range on {
		if canFail(e.Args[0]) {
			e.Args[0] = when(g, e.Args[0])
		}
	}
	h.plan = query.With(rel.Join{Type: kind, On: on}, h.plan, right)
}

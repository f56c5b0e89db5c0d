package rel

import "slices"

// Node is an operator and its inputs. Make one with [New].
type Node struct {
	Op     Op
	Inputs []*Node
	// Label is the WITH name or alias that it belongs to, and goes into the names of its state. The outermost block has none.
	Label string
	// At is a byte offset in the query's text.
	At int

	// Columns are what it gives, and Outer what it reads of the nodes around it, sorted by name.
	Columns, Outer Columns
}

// Op is what a node does. Each is a struct of this package.
type Op interface {
	columns(inputs []*Node) Columns
	mapExprs(func(*Expr) *Expr) Op
}

// New makes a node.
func New(op Op, label string, at int, inputs ...*Node) *Node {
	n := &Node{Op: op, Inputs: inputs, Label: label, At: at, Columns: op.columns(inputs)}
	outer, given := Reads(n.Exprs()...), Columns{}
	for _, input := range inputs {
		outer = append(outer, input.Outer...)
		given = append(given, input.Columns...)
	}
	n.Outer = outer.Without(given).Sorted()
	return n
}

// Then makes a node that reads this one, and perhaps others.
func (n *Node) Then(op Op, others ...*Node) *Node {
	return New(op, n.Label, n.At, slices.Concat([]*Node{n}, others)...)
}

// With makes another node in this one's place.
func (n *Node) With(op Op, inputs ...*Node) *Node { return New(op, n.Label, n.At, inputs...) }

// Where filters it, if there are conditions.
func (n *Node) Where(conditions ...*Expr) *Node {
	if conditions = Conjuncts(conditions...); len(conditions) == 0 {
		return n
	}
	return n.Then(Filter{conditions})
}

// Exprs returns its own expressions.
func (n *Node) Exprs() (exprs []*Expr) {
	n.Op.mapExprs(func(e *Expr) *Expr {
		exprs = append(exprs, e)
		return e
	})
	return exprs
}

// MapExprs returns its operator with each expression replaced.
func (n *Node) MapExprs(change func(*Expr) *Expr) Op { return n.Op.mapExprs(change) }

// Rewrite replaces each node once, inputs first, so that what was shared stays so. It does not look into subqueries.
func (n *Node) Rewrite(change func(*Node) *Node) *Node {
	done := map[*Node]*Node{}
	var visit func(*Node) *Node
	visit = func(n *Node) *Node {
		if done[n] == nil {
			done[n] = change(n.With(n.Op, Map(n.Inputs, visit)...))
		}
		return done[n]
	}
	return visit(n)
}

// Equates splits a condition of a join that is Equal or Same, and has an expression of each input on either side.
func (n *Node) Equates(condition *Expr) (left, right *Expr, ok bool) {
	isOf := func(e *Expr, input int) bool { return len(Reads(e)) > 0 && n.Inputs[input].Columns.Covers(Reads(e)) }
	for side := 0; side < 2 && (condition.Is(Equal) || condition.Is(Same)); side++ {
		if left, right = condition.Args[side], condition.Args[1-side]; isOf(left, 0) && isOf(right, 1) {
			return left, right, true
		}
	}
	return nil, nil, false
}

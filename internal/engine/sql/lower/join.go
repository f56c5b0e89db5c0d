package lower

import (
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/ops/join"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// joinKey is a column that both inputs of a join are given.
type joinKey struct {
	name       string
	sides      [2]*rel.Expr
	nullsMatch bool
}

var joinTypes = map[rel.JoinType]join.Type{rel.Inner: join.Inner, rel.Left: join.Left, rel.Full: join.Full}

func (l *lowering) join(n *rel.Node, j rel.Join, wanted rel.Columns) flow {
	keys, rest := splitKeys(n, j)
	if len(rest) > 0 && j.Type != rel.Inner {
		return l.fail(n, "an outer join with as_of or lookup takes only equalities between its two sides: move %s to WHERE, or to a node before it", rest[0])
	}
	kept := slices.Concat(wanted, rel.Reads(rest...)).Sorted()
	step := &join.Join{Type: joinTypes[j.Type], Tables: j.Method == rel.Whole, AsOf: j.Method == rel.AsOf, Lookup: j.Method == rel.Lookup}
	if j.Method == rel.Within {
		step.Earliest, step.Within = &j.Earliest, &j.Latest
	}
	for _, key := range keys {
		if step.By = append(step.By, heldName(key.name)); key.nullsMatch {
			step.NullsMatch = append(step.NullsMatch, heldName(key.name))
		}
	}
	var sides []flow
	for side, input := range n.Inputs {
		isPadded := j.Type == rel.Full || j.Type == rel.Left && side == 1
		sides = append(sides, l.joinSide(n, side, keys, kept.Among(input.Columns), isPadded))
	}
	l.checkSides(n, j.Method, sides)
	return l.filter(n, l.add(n, strings.TrimSuffix("join-"+slug(aliasOf(n)), "-"), step, sides...), rest, wanted)
}

// joinSide gives an input the join's keys. A column that is a key is not kept twice, unless a row without a match must have it null, or it may hold a -0.
func (l *lowering) joinSide(n *rel.Node, side int, keys []joinKey, wanted rel.Columns, isPadded bool) flow {
	items := rel.Map(keys, func(key joinKey) rel.Item { return rel.Item{Name: key.name, Expr: key.sides[side]} })
	copies := slices.DeleteFunc(slices.Clone(items), func(item rel.Item) bool {
		return isPadded || item.Expr.Kind != rel.ColumnRef || scalar.HasFloat(item.Expr.Type.Type)
	})
	out := l.project(n, l.node(n.Inputs[side], slices.Concat(wanted, readsOf(items)).Sorted()), items, wanted.Without(readsOf(copies)).Items())
	for _, key := range slices.Backward(copies) {
		out.names[key.Expr.Name] = heldName(key.Name)
	}
	return out
}

// splitKeys returns the equalities between a join's sides, and its other conditions. With none, every row has the same key.
func splitKeys(n *rel.Node, j rel.Join) (keys []joinKey, rest []*rel.Expr) {
	for _, condition := range rel.Conjuncts(j.On...) {
		left, right, isEquality := n.Equates(condition)
		if !isEquality || condition.Is(rel.Same) && j.Method != rel.Whole {
			rest = append(rest, condition)
			continue
		}
		alike, err := scalar.Unify(condition.At, left, right)
		if err != nil {
			rest = append(rest, condition)
			continue
		}
		key := joinKey{sides: [2]*rel.Expr{scalar.Key(alike[0]), scalar.Key(alike[1])}, nullsMatch: condition.Is(rel.Same)}
		key.name = key.sides[0].Name
		if key.sides[0].Kind != rel.ColumnRef || j.Type == rel.Full || scalar.HasFloat(key.sides[0].Type.Type) {
			key.name = rel.NameFor("key " + key.sides[0].String())
		}
		for slices.ContainsFunc(keys, func(other joinKey) bool { return other.name == key.name }) {
			key.name += "'"
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		keys = []joinKey{{name: "(all)", sides: [2]*rel.Expr{rel.Int(0), rel.Int(0)}}}
	}
	return keys, rest
}

// aliasOf is the name that a join's block has for its right input.
func aliasOf(n *rel.Node) string {
	right := n.Inputs[1]
	for len(right.Inputs) > 0 && right.Label == n.Label {
		right = right.Inputs[0]
	}
	return strings.TrimPrefix(right.Label, n.Label+".")
}

package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// mostKeys bounds those that are kept for a node, since joins multiply them.
const mostKeys = 8

// keyFinder makes a function that returns sets of columns in which no two of a node's rows agree, even by being null.
// A node with an empty key has one row at most.
func keyFinder() func(*rel.Node) []rel.Columns {
	var keys func(*rel.Node) []rel.Columns
	keys = once(func(n *rel.Node) []rel.Columns { return shortest(deriveKeys(n, rel.Map(n.Inputs, keys))) })
	return keys
}

// Keys returns such sets for the root, shortest first.
func Keys(root *rel.Node) []rel.Columns { return keyFinder()(root) }

func deriveKeys(n *rel.Node, inputs [][]rel.Columns) []rel.Columns {
	switch o := n.Op.(type) {
	case rel.OneRow:
		return []rel.Columns{{}}
	case rel.Scan:
		return scanKeys(o)
	case rel.Shared, rel.Over:
		return inputs[0]
	case rel.Filter:
		return extend(inputs[0], nil, fixed(o.Conditions, n.Columns))
	case rel.Project:
		return renameKeys(inputs[0], o.Items)
	case rel.Aggregate:
		by := rel.Columns(rel.Map(o.By, rel.Item.Column))
		if o.Window != nil && !o.Window.IsImplied {
			return extend([]rel.Columns{{o.Window.Start}, {o.Window.End}}, by, nil)
		}
		return append(renameKeys(inputs[0], o.By), by)
	case rel.Top:
		by := partitionColumns(o.By)
		if !every(o.By, func(e *rel.Expr) bool { return isColumn(e) && by.Has(e.Name) }) {
			return inputs[0]
		}
		if o.Count > 1 {
			by = append(by, rel.Column{Name: o.Rank, Type: rel.IntType})
		}
		return append(slices.Clone(inputs[0]), by)
	case rel.Unnest:
		if o.Ordinal != "" {
			return extend(inputs[0], rel.Columns{{Name: o.Ordinal, Type: rel.IntType}}, nil)
		}
	case rel.Join:
		return joinKeys(n, o, inputs[0], inputs[1])
	}
	return nil
}

func scanKeys(scan rel.Scan) []rel.Columns {
	key := rel.Columns{}
	for _, name := range scan.Key {
		at := slices.IndexFunc(scan.Picks, func(p rel.Pick) bool { return p.From == name })
		if at < 0 || !isExact(scan.Picks[at].Type) {
			return nil
		}
		key = append(key, scan.Picks[at].Column)
	}
	if scan.Key == nil {
		return nil
	}
	return []rel.Columns{key}
}

// joinKeys tells a pair by one of its rows, and by what the join leaves open of the other's key.
func joinKeys(n *rel.Node, join rel.Join, left, right []rel.Columns) (keys []rel.Columns) {
	switch {
	case join.Type == rel.Semi || join.Type == rel.Anti:
		return left
	case join.Type == rel.Full || !pairsAll(join):
		return nil
	}
	for _, key := range right {
		keys = append(keys, extend(left, key, fixed(join.On, n.Inputs[1].Columns))...)
	}
	if isMovable(n) {
		for _, key := range left {
			keys = append(keys, extend(right, key, fixed(join.On, n.Inputs[0].Columns))...)
		}
	}
	return keys
}

// fixed returns the columns of an input that conditions equate with something from outside it.
func fixed(conditions []*rel.Expr, columns rel.Columns) (found rel.Columns) {
	for _, e := range keep(conditions, isEquality) {
		for i, arg := range rel.Map(e.Args, unwidened) {
			if isColumn(arg) && columns.Has(arg.Name) && len(rel.Reads(e.Args[1-i]).Among(columns)) == 0 {
				found = append(found, rel.Reads(arg)...)
			}
		}
	}
	return found
}

// extend adds some columns to each key, and then takes others away.
func extend(keys []rel.Columns, more, less rel.Columns) []rel.Columns {
	return rel.Map(keys, func(key rel.Columns) rel.Columns { return slices.Concat(key, more).Without(less) })
}

// renameKeys returns the keys that items pass on whole.
func renameKeys(keys []rel.Columns, items []rel.Item) (renamed []rel.Columns) {
	for _, key := range keys {
		var passed rel.Columns
		for _, c := range key {
			if at := slices.IndexFunc(items, func(i rel.Item) bool { return isColumn(i.Expr) && i.Expr.Name == c.Name }); at >= 0 {
				passed = append(passed, items[at].Column())
			}
		}
		if len(passed) == len(key) {
			renamed = append(renamed, passed)
		}
	}
	return renamed
}

func shortest(keys []rel.Columns) (kept []rel.Columns) {
	for _, key := range slices.SortedStableFunc(slices.Values(keys), func(a, b rel.Columns) int { return len(a) - len(b) }) {
		if len(kept) < mostKeys && !holdsKey(key, kept) {
			kept = append(kept, key)
		}
	}
	return kept
}

// holdsKey reports whether some columns include one of the keys.
func holdsKey(columns rel.Columns, keys []rel.Columns) bool {
	return slices.ContainsFunc(keys, columns.Covers)
}

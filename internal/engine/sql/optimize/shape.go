package optimize

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// shape says which rows a node has, and what each of its columns holds, without the names that the query gave.
type shape struct {
	rows    string
	columns map[string]string
}

// numbering gives each description a number, so that none grows with what is below it.
type numbering map[string]string

func (ns numbering) of(parts ...any) string {
	text := fmt.Sprintf("%q", rel.Map(parts, func(part any) string { return fmt.Sprint(part) }))
	if ns[text] == "" {
		ns[text] = fmt.Sprint("#", len(ns))
	}
	return ns[text]
}

func shapeFinder() func(*rel.Node) shape {
	numbers := numbering{}
	var shapeOf func(*rel.Node) shape
	shapeOf = once(func(n *rel.Node) shape { return numbers.shape(n, rel.Map(n.Inputs, shapeOf)) })
	return shapeOf
}

func (ns numbering) shape(n *rel.Node, inputs []shape) shape {
	columns, anonymous := map[string]string{}, map[string]*rel.Expr{}
	for i, input := range n.Inputs {
		for _, c := range input.Columns {
			held := inputs[i].columns[c.Name]
			if len(inputs) > 1 {
				// A union's column holds what each input puts in it, and a join's is of one side.
				held = ns.of(columns[c.Name], i, held)
			}
			columns[c.Name], anonymous[c.Name] = held, rel.Ref(rel.Column{Name: held, Type: c.Type})
		}
	}
	define := func(item rel.Item) string {
		if columns[item.Name] = item.Expr.Name; !isColumn(item.Expr) {
			columns[item.Name] = ns.of(item.Expr, item.Expr.Type)
		}
		return columns[item.Name]
	}
	op := n.MapExprs(func(e *rel.Expr) *rel.Expr { return e.Substitute(anonymous) })
	var rows string
	does := func(parts ...any) {
		rows = ns.of(fmt.Sprintf("%T", op), ns.of(parts...), rel.Map(inputs, func(s shape) string { return s.rows }))
	}
	adds := func(name, what string) { columns[name] = ns.of(rows, what) }
	switch o := op.(type) {
	case rel.Shared:
		return inputs[0]
	case rel.Project:
		rows = inputs[0].rows
		rel.Map(o.Items, define)
	case rel.Scan:
		does(o.Node)
		for _, pick := range o.Picks {
			adds(pick.Name, pick.From)
		}
	case rel.Aggregate:
		does(slices.Sorted(slices.Values(rel.Map(o.By, define))), o.Window)
		if o.Window != nil {
			adds(o.Window.Start.Name, "start")
			adds(o.Window.End.Name, "end")
		}
		for _, m := range o.Measures {
			adds(m.Name, m.Spell())
		}
	case rel.Top:
		does(o.By, o.Order, o.Count)
		adds(o.Rank, "rank")
	case rel.Over:
		does(o.By, o.Order, o.InTime)
		for _, call := range o.Calls {
			adds(call.Name, call.Spell())
		}
	case rel.Unnest:
		does(o.List, o.KeepsEmpty)
		adds(o.Item.Name, "item")
		adds(o.Ordinal, "ordinal")
	case rel.Windows:
		does(o)
		adds(o.Start.Name, "start")
		adds(o.End.Name, "end")
	default:
		does(o)
	}
	return shape{rows, columns}
}

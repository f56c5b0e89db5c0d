package parts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// TableJoin adds that a join is of whole tables, and whose rows it gives without a match.
func (p Parts) TableJoin(keepsLeft, keepsRight bool) Parts {
	p["the join"] = "of tables"
	switch {
	case keepsLeft && keepsRight:
		p["the join"] += ", full"
	case keepsLeft:
		p["the join"] += ", left"
	case keepsRight:
		p["the join"] += ", right"
	}
	return p
}

// NullsMatch adds the columns of a join's key in which null equals null, if there are any.
func (p Parts) NullsMatch(columns []string) Parts {
	if len(columns) > 0 {
		p["where null equals null"] = "(" + strings.Join(op.SortedUnion(columns), ", ") + ")"
	}
	return p
}

// LookupJoin adds that a join keeps only its right side.
func (p Parts) LookupJoin() Parts {
	p["the join"] = "a lookup"
	return p
}

// Side adds what a join keeps of one input. A table's other columns may come and go, since it can be gone through again.
func (p Parts) Side(name string, key, others columnar.Schema, isTable bool) Parts {
	p["the key of the "+name+" input"] = "(" + op.HeldSchema(key).String() + ")"
	others = op.HeldSchema(others)
	if !isTable {
		slices.SortFunc(others, func(a, b columnar.Field) int { return cmp.Compare(a.Name, b.Name) })
		p["the "+name+" input"] = "(" + others.String() + ")"
		return p
	}
	for _, f := range others {
		p[fmt.Sprintf("%s%q of the %s input", op.FieldPart, f.Name, name)] = f.Type.String()
	}
	return p
}

package bind

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// The names made here are stored format. A path is the WITH names and aliases that lead to a block or a table.

func within(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// claim makes a name unique. Claims come in the order of the canonical text, so even a repeat's number does not depend on layout.
func (b *binder) claim(kind, wanted string) string {
	name := rel.NameFor(wanted)
	if b.taken[kind+name]++; b.taken[kind+name] > 1 {
		return b.claim(kind, fmt.Sprintf("%s~%d", name, b.taken[kind+name]))
	}
	return name
}

// pathFor claims the path of something in this block.
func (s *scope) pathFor(name string) string { return s.claim("path ", within(s.path, name)) }

// column claims the name of a column that this block makes.
func (s *scope) column(name string) string { return s.columnOf(s.path, name) }

func (b *binder) columnOf(path, name string) string {
	if name = within(path, name); op.IsReserved(name) {
		name = "." + name
	}
	return b.claim("column ", name)
}

// anonymous names a query that has no alias. A set operation goes by its last arm, so that a chain of them is spelt only once.
func anonymous(q *ast.SelectStmt) string {
	if isSetOperation(q) {
		return strings.ToLower(setOperationName(q)) + anonymous(q.Rarg)
	}
	return tag(spell(q))
}

func tag(text string) string { return fmt.Sprintf("#%.3x", sha256.Sum256([]byte(text))) }

const unnamed = "?column?"

// resultName is what PostgreSQL calls an item of a select list.
func resultName(target *ast.ResTarget) string {
	if target.Name != "" {
		return target.Name
	}
	name, _ := impliedName(target.Val)
	return name
}

// impliedName also says whether the name is firm, so that a cast or a CASE around it takes it.
func impliedName(n *ast.Node) (name string, isFirm bool) {
	last := func(parts []*ast.Node) string { return texts(parts)[len(parts)-1] }
	or := func(inner *ast.Node, otherwise string) (string, bool) {
		if name, isFirm := impliedName(inner); isFirm {
			return name, true
		}
		return otherwise, false
	}
	switch e := unwrap(n).(type) {
	case *ast.ColumnRef:
		name = last(e.Fields)
	case *ast.A_Indirection:
		for _, field := range texts(e.Indirection) {
			if field != "" {
				name = field
			}
		}
		if name == "" {
			return impliedName(e.Arg)
		}
	case *ast.FuncCall:
		name = last(e.Funcname)
	case *ast.TypeCast:
		return or(e.Arg, last(e.TypeName.Names))
	case *ast.CaseExpr:
		return or(e.Defresult, "case")
	case *ast.A_Expr:
		if e.Kind == ast.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	case *ast.SubLink:
		if targets := leaves(e.Subselect.GetSelectStmt())[0].TargetList; e.SubLinkType == ast.SubLinkType_EXPR_SUBLINK && len(targets) > 0 {
			name = resultName(targets[0].GetResTarget())
		} else if e.SubLinkType == ast.SubLinkType_EXISTS_SUBLINK {
			name = "exists"
		}
	case *ast.MinMaxExpr:
		name = enumName(e.Op, "IS_")
	case *ast.CoalesceExpr:
		name = "coalesce"
	case *ast.A_ArrayExpr:
		name = "array"
	case *ast.GroupingFunc:
		name = "grouping"
	}
	if name == "" {
		return unnamed, false
	}
	return name, true
}

// enumName is the words of one of the parser's constants.
func enumName(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// converter turns the parser's nodes into trees. A node with two parents stays one tree.
type converter struct {
	source string
	done   map[ast.Node]*Tree
}

func (c converter) convert(n ast.Node) *Tree {
	if c.done[n] == nil {
		tree := c.translate(n)
		tree.origin = &origin{c.source, n}
		c.done[n] = tree
	}
	return c.done[n]
}

func (c converter) convertAll(nodes []ast.Node) []*Tree {
	trees := make([]*Tree, len(nodes))
	for i, n := range nodes {
		trees[i] = c.convert(n)
	}
	return trees
}

func (c converter) translate(node ast.Node) *Tree {
	switch n := node.(type) {
	case *ast.NilNode:
		return Null()
	case *ast.BoolNode:
		return Literal(n.Value)
	case *ast.IntegerNode:
		return Literal(int64(n.Value))
	case *ast.StringNode:
		return Literal(n.Value)
	case *ast.BytesNode:
		return Literal(n.Value)
	case *ast.IdentifierNode:
		if isKeptNumber(n.Value) {
			return Fraction(n.Value)
		}
		return Column(n.Value)
	case *ast.UnaryNode:
		return Unary(n.Operator, c.convert(n.Node))
	case *ast.BinaryNode:
		return Binary(n.Operator, c.convert(n.Left), c.convert(n.Right))
	case *ast.ConditionalNode:
		return If(c.convert(n.Cond), c.convert(n.Exp1), c.convert(n.Exp2))
	case *ast.ArrayNode:
		return List(c.convertAll(n.Nodes)...)
	case *ast.ChainNode:
		return c.translate(n.Node)
	case *ast.MemberNode:
		return c.member(n)
	case *ast.BuiltinNode:
		return Call(n.Name, c.convertAll(n.Arguments)...)
	case *ast.CallNode:
		if callee, named := n.Callee.(*ast.IdentifierNode); named {
			return Call(callee.Value, c.convertAll(n.Arguments)...)
		}
		return refused("a method call is not supported: call a function, as in year(t) or lower(s)")
	case *ast.MapNode:
		return refused("a map literal is not supported: derive one column for each field")
	case *ast.SliceNode:
		return refused("a slice is not supported: use substring(text, start, length) or list[index]")
	case *ast.VariableDeclaratorNode:
		return refused("let is not supported: derive the value as a column first")
	case *ast.SequenceNode:
		return refused("a sequence with ; is not supported: write one expression")
	}
	return refused("this is not supported: use columns, literals, operators and functions")
}

func (c converter) member(n *ast.MemberNode) *Tree {
	if base, ok := n.Node.(*ast.IdentifierNode); !ok || base.Value != "$env" {
		return Index(c.convert(n.Node), c.convert(n.Property))
	}
	if name, quoted := n.Property.(*ast.StringNode); quoted {
		return Column(name.Value)
	}
	return refused(`$env takes a column's name in quotes, as in $env["unit price"]`)
}

// origin is where a parsed tree stands in its text.
type origin struct {
	source string
	syntax ast.Node
}

// locatedError is a compile error that already shows its position.
type locatedError struct{ error }

// locate adds to err the tree's position or, if it has none, its spelling.
func (t *Tree) locate(err error) error {
	switch {
	case errors.As(err, new(locatedError)), t.origin == nil && t.form == refusedForm:
		return err
	case t.origin == nil:
		return locatedError{fmt.Errorf("%w\n | %s", err, t.spell())}
	}
	return t.origin.locate(err)
}

// locate adds the position to err, in the form that the parser uses.
func (o origin) locate(err error) error {
	if conditional, ok := o.syntax.(*ast.ConditionalNode); ok {
		return origin{o.source, conditional.Cond}.locate(err) // The parser gives a conditional no useful position.
	}
	runes := []rune(o.source)
	before := strings.Split(string(runes[:min(o.syntax.Location().From, len(runes))]), "\n")
	line, column := len(before), len([]rune(before[len(before)-1]))
	text := strings.ReplaceAll(strings.Split(o.source, "\n")[line-1], "\t", " ")
	return locatedError{fmt.Errorf("%w (%d:%d)\n | %s\n | %s^", err, line, column+1, text, strings.Repeat(".", column))}
}

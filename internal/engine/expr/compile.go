package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

// compiler turns a syntax tree into nodes.
type compiler struct {
	source  string
	schema  columnar.Schema
	columns []string
}

// compile builds tree, and ties its errors and failed rows to the source.
func (c *compiler) compile(tree ast.Node) (*node, error) {
	built, err := c.build(tree)
	if err != nil {
		return nil, c.locate(tree, err)
	}
	site := sync.OnceValue(tree.String)
	sited := *built
	sited.eval = func(f *frame) *column {
		start := len(f.failures)
		result := built.eval(f)
		for i := start; i < len(f.failures); i++ {
			if f.failures[i].site == nil {
				f.failures[i].site = site
			}
		}
		return result
	}
	return &sited, nil
}

func (c *compiler) compileAll(trees ...ast.Node) ([]*node, error) {
	nodes := make([]*node, len(trees))
	for i, tree := range trees {
		var err error
		if nodes[i], err = c.compile(tree); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) build(tree ast.Node) (*node, error) {
	if name, arguments, ok := asCall(tree); ok {
		return c.call(name, arguments)
	}
	if n := literal(tree); n != nil {
		return n, nil
	}
	switch t := tree.(type) {
	case *ast.IdentifierNode:
		if isKeptNumber(t.Value) {
			return fractionLiteral(t.Value)
		}
		return c.column(t.Value)
	case *ast.UnaryNode:
		return c.unary(t)
	case *ast.BinaryNode:
		return c.binary(t)
	case *ast.ConditionalNode:
		return c.conditional(t)
	case *ast.ChainNode:
		return c.compile(t.Node)
	case *ast.MemberNode:
		return c.member(t)
	}
	return nil, unsupported(tree)
}

func literal(tree ast.Node) *node {
	switch t := tree.(type) {
	case *ast.NilNode:
		return nullConstant(columnar.Type{Kind: nilKind})
	case *ast.BoolNode:
		return intConstant(boolType, bit(t.Value))
	case *ast.IntegerNode:
		n := intConstant(intType, int64(t.Value))
		n.untyped = true
		return n
	case *ast.StringNode:
		return textConstant(stringType, []byte(t.Value))
	case *ast.BytesNode:
		return textConstant(bytesType, t.Value)
	}
	return nil
}

func unsupported(tree ast.Node) error {
	switch tree.(type) {
	case *ast.ArrayNode:
		return errors.New("a list literal is supported only after in, as in x in [1, 2]")
	case *ast.MapNode:
		return errors.New("a map literal is not supported: derive one column for each field")
	case *ast.SliceNode:
		return errors.New("a slice is not supported: use substring(text, start, length) or list[index]")
	case *ast.VariableDeclaratorNode:
		return errors.New("let is not supported: derive the value as a column first")
	case *ast.SequenceNode:
		return errors.New("a sequence with ; is not supported: write one expression")
	case *ast.CallNode:
		return errors.New("a method call is not supported: call a function, as in year(t) or lower(s)")
	}
	return fmt.Errorf("%s is not supported: use columns, literals, operators and functions", tree)
}

func (c *compiler) column(name string) (*node, error) {
	index := c.schema.Index(name)
	if index < 0 {
		fix := suggest.Among(name, c.schema.Names())
		if slices.Contains([]string{"null", "none"}, strings.ToLower(name)) {
			fix = "null is spelt nil"
		}
		return nil, fmt.Errorf("unknown column %q: %s", name, fix)
	}
	if !slices.Contains(c.columns, name) {
		c.columns = append(c.columns, name)
	}
	return &node{typ: c.schema[index].Type, eval: func(f *frame) *column { return f.columns[index] }}, nil
}

func (c *compiler) unary(tree *ast.UnaryNode) (*node, error) {
	operand, err := c.compile(tree.Node)
	if err != nil {
		return nil, err
	}
	switch {
	case tree.Operator == "not" || tree.Operator == "!":
		if !operand.is(bools) {
			return nil, fmt.Errorf("%s takes a bool, not %s: put a comparison in parentheses, as in not (x > 0)", tree.Operator, operand)
		}
		return not(operand), nil
	case !operand.is(numbers | durations):
		return nil, fmt.Errorf("%s takes a number, not %s: convert it with int() or float()", tree.Operator, operand)
	case tree.Operator == "+":
		return operand, nil
	}
	return withLiterals(func(args []*node) (*node, error) { return negate(args[0]), nil }, operand)
}

func (c *compiler) binary(tree *ast.BinaryNode) (*node, error) {
	operator := tree.Operator
	switch operator {
	case "in":
		return c.membership(tree)
	case "..":
		return nil, errors.New("a range is supported only after in, as in x in 1..9")
	}
	operands, err := c.compileAll(tree.Left, tree.Right)
	if err != nil {
		return nil, err
	}
	return withLiterals(func(args []*node) (*node, error) {
		a, b := args[0], args[1]
		switch operator {
		case "and", "&&", "or", "||":
			return logical(operator, a, b)
		case "??":
			return coalesce(a, b)
		case "==", "!=", "<", "<=", ">", ">=":
			return compare(operator, a, b)
		case "contains", "startsWith", "endsWith", "matches":
			return search(operator, a, b)
		}
		return arithmetic(operator, a, b)
	}, operands...)
}

func (c *compiler) conditional(tree *ast.ConditionalNode) (*node, error) {
	parts, err := c.compileAll(tree.Cond, tree.Exp1, tree.Exp2)
	if err != nil {
		return nil, err
	}
	if !parts[0].is(bools) {
		return nil, fmt.Errorf("a condition must be a bool, not %s: compare it, as in x != nil or x > 0", parts[0])
	}
	return withLiterals(func(args []*node) (*node, error) { return branch(parts[0], args[0], args[1]) }, parts[1:]...)
}

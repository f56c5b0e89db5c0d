package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

// compiler turns a [Tree] into nodes.
type compiler struct {
	schema  columnar.Schema
	columns []string
}

// compile builds tree, and ties its errors and failed rows to the source.
func (c *compiler) compile(tree *Tree) (*node, error) {
	built, err := c.build(tree)
	if err != nil {
		return nil, tree.locate(err)
	}
	site := sync.OnceValue(tree.spell)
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

func (c *compiler) compileAll(trees []*Tree) ([]*node, error) {
	nodes := make([]*node, len(trees))
	for i, tree := range trees {
		var err error
		if nodes[i], err = c.compile(tree); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) build(tree *Tree) (*node, error) {
	switch tree.form {
	case columnForm:
		return c.column(tree.name)
	case literalForm:
		return literal(tree.value), nil
	case fractionForm:
		return fractionLiteral(tree.name)
	case callForm:
		return c.call(tree.name, tree.args)
	case unaryForm:
		return c.unary(tree.name, tree.args[0])
	case binaryForm:
		return c.binary(tree)
	case conditionalForm:
		return c.conditional(tree)
	case indexForm:
		return c.index(tree)
	case kernelForm:
		return c.apply(tree.value.(Kernel), tree.args)
	case listForm:
		return nil, errors.New("a list literal is supported only after in, as in x in [1, 2]")
	}
	return nil, tree.err
}

func literal(value any) *node {
	switch v := value.(type) {
	case bool:
		return intConstant(boolType, bit(v))
	case int64:
		n := intConstant(intType, v)
		n.untyped = true
		return n
	case string:
		return textConstant(stringType, []byte(v))
	case []byte:
		return textConstant(bytesType, v)
	case *column:
		return constant(v)
	}
	return nullConstant(columnar.Type{Kind: nilKind})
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

func (c *compiler) unary(operator string, tree *Tree) (*node, error) {
	operand, err := c.compile(tree)
	if err != nil {
		return nil, err
	}
	switch {
	case operator == "not" || operator == "!":
		if !operand.is(bools) {
			return nil, fmt.Errorf("%s takes a bool, not %s: put a comparison in parentheses, as in not (x > 0)", operator, operand)
		}
		return not(operand), nil
	case !operand.is(numbers | durations):
		return nil, fmt.Errorf("%s takes a number, not %s: convert it with int() or float()", operator, operand)
	case operator == "+":
		return operand, nil
	}
	return withLiterals(func(args []*node) (*node, error) { return negate(args[0]), nil }, operand)
}

func (c *compiler) binary(tree *Tree) (*node, error) {
	operator := tree.name
	switch operator {
	case "in":
		return c.membership(tree.args[0], tree.args[1])
	case "..":
		return nil, errors.New("a range is supported only after in, as in x in 1..9")
	}
	operands, err := c.compileAll(tree.args)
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

func (c *compiler) conditional(tree *Tree) (*node, error) {
	parts, err := c.compileAll(tree.args)
	if err != nil {
		return nil, err
	}
	if !parts[0].is(bools) {
		return nil, fmt.Errorf("a condition must be a bool, not %s: compare it, as in x != nil or x > 0", parts[0])
	}
	return withLiterals(func(args []*node) (*node, error) { return branch(parts[0], args[0], args[1]) }, parts[1:]...)
}

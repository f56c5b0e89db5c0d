package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/varve-stream/varve/columnar"
)

// Reference spells a column as an expression reads it.
func Reference(column string) string {
	if tree, err := parse(column); err == nil {
		if name, ok := tree.(*ast.IdentifierNode); ok && name.Value == column && column != "$env" && !isKeptNumber(column) {
			return column
		}
	}
	return "$env[" + strconv.Quote(column) + "]"
}

// parseFor also refuses a column's name that is quoted, as SQL has it, where text would make the
// result the same for every row. Such an expression has the right types, and counts the wrong thing.
func parseFor(source string, schema columnar.Schema) (ast.Node, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, withNameFix(err, source, schema)
	}
	var quoted *ast.StringNode
	ast.Find(tree, func(n ast.Node) bool {
		function, operands, _ := asCall(n)
		if function == "duration" { // It takes only a literal.
			return false
		}
		if binary, ok := n.(*ast.BinaryNode); ok {
			operands = []ast.Node{binary.Left, binary.Right}
		}
		for _, operand := range operands {
			if text, ok := operand.(*ast.StringNode); ok && quoted == nil && schema.Index(text.Value) >= 0 && !slices.ContainsFunc(operands, readsColumn) {
				quoted = text
			}
		}
		return false
	})
	if quoted == nil {
		return tree, nil
	}
	c := compiler{source: source}
	return nil, c.locate(quoted, fmt.Errorf("%q in quotes is text, and not the column: write %s for the column, or else the result as one literal", quoted.Value, Reference(quoted.Value)))
}

func readsColumn(tree ast.Node) bool {
	callees := map[ast.Node]bool{}
	ast.Find(tree, func(n ast.Node) bool {
		if call, ok := n.(*ast.CallNode); ok {
			callees[call.Callee] = true
		}
		return false
	})
	return ast.Find(tree, func(n ast.Node) bool {
		name, ok := n.(*ast.IdentifierNode)
		return ok && !callees[n] && !isKeptNumber(name.Value)
	}) != nil
}

// withNameFix adds the spelling of a column that the source seems to name, and that needs $env.
func withNameFix(err error, source string, schema columnar.Schema) error {
	squeeze := func(text string) string { return strings.ReplaceAll(text, " ", "") }
	for _, name := range schema.Names() {
		spelt := Reference(name)
		if len(name) > 1 && spelt != name && strings.Contains(squeeze(source), squeeze(name)) && !strings.Contains(source+err.Error(), spelt) && !strings.Contains(source, "$env['"+name) {
			return fmt.Errorf("%w\nwrite the column %q as %s", err, name, spelt)
		}
	}
	return err
}

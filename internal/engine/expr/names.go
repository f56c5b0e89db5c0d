package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

// Reference spells a column as an expression reads it.
func Reference(column string) string {
	if tree, err := parse(column); err == nil && tree.form == columnForm && tree.name == column && column != "$env" {
		return column
	}
	return "$env[" + strconv.Quote(column) + "]"
}

// checkQuotes refuses a column's name that is quoted, as SQL has it, where text would make the
// result the same for every row. Such an expression has the right types, and counts the wrong thing.
func checkQuotes(tree *Tree, schema columnar.Schema) error {
	for _, arg := range tree.args {
		if err := checkQuotes(arg, schema); err != nil {
			return err
		}
	}
	if tree.form != binaryForm && (tree.form != callForm || tree.name == "duration") { // It takes only a literal.
		return nil
	}
	for _, arg := range tree.args {
		if text, ok := arg.value.(string); ok && schema.Index(text) >= 0 && !mayReadColumn(tree) {
			return arg.locate(fmt.Errorf("%q in quotes is text, and not the column: write %s for the column, or else the result as one literal", text, Reference(text)))
		}
	}
	return nil
}

func mayReadColumn(tree *Tree) bool {
	return tree.form == columnForm || tree.form == refusedForm || slices.ContainsFunc(tree.args, mayReadColumn)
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

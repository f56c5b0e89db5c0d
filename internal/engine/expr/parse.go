package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"

	"github.com/varve-stream/varve/columnar"
)

// syntaxFixes pairs a piece of the parser's message with the likely fix.
var syntaxFixes = []struct {
	message *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile(`Operator\("="\)`), "compare with =="},
	{regexp.MustCompile(`Identifier\("(AND|OR|NOT|IN)"\)`), "write and, or, not and in in lower case"},
	{regexp.MustCompile(`Identifier\("(is|IS)"\)`), "test for null with == nil or != nil"},
	{regexp.MustCompile(`unexpected token Identifier`), `add an operator, or write a name with spaces as $env["unit price"]`},
	{regexp.MustCompile(`integer literal.*out of range`), "end a whole number beyond int64 with .0"},
}

var countStar = regexp.MustCompile(`^\s*count\s*\(\s*\*\s*\)\s*$`)

// SplitCall splits a call such as "sum(a * b)" into its name and arguments. The
// arguments are respelt in a canonical way that keeps their meaning.
func SplitCall(source string, schema columnar.Schema) (name string, arguments []string, err error) {
	if countStar.MatchString(source) {
		return "", nil, errors.New("count(*) is not an expression: write count() to count rows")
	}
	tree, err := Parse(source, schema)
	if err != nil {
		return "", nil, err
	}
	if tree.form != callForm {
		return "", nil, fmt.Errorf("%q is not a single call: write one such as count() or sum(amount), and derive anything else in another node", source)
	}
	for _, arg := range tree.args {
		arguments = append(arguments, arg.spell())
	}
	return tree.name, arguments, nil
}

// Parse reads source. The schema serves only to catch columns that are wrongly spelt.
func Parse(source string, schema columnar.Schema) (*Tree, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, withNameFix(err, source, schema)
	}
	if err := checkQuotes(tree, schema); err != nil {
		return nil, err
	}
	return tree, nil
}

func parse(source string) (*Tree, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty: write one such as amount > 0")
	}
	// Declaring the builtins makes the parser read count() and the like as plain calls.
	config := conf.CreateNew()
	for name := range config.Builtins {
		config.Functions[name] = nil
	}
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		// A call with a predicate parses only as a builtin, and can then be refused by name.
		var again error
		if tree, again = parser.Parse(source); again != nil {
			return nil, withSyntaxFix(err)
		}
	}
	repeats := repeatCounter{visits: map[ast.Node]int{}}
	ast.Walk(&tree.Node, &repeats)
	if repeats.excess != nil {
		return nil, origin{source, repeats.excess}.locate(errRepeated)
	}
	ast.Walk(&tree.Node, digitKeeper(source))
	return converter{source, map[ast.Node]*Tree{}}.convert(tree.Node), nil
}

func withSyntaxFix(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n")
	for _, known := range syntaxFixes {
		if known.message.MatchString(message) {
			return fmt.Errorf("%w\n%s", err, known.fix)
		}
	}
	return err
}

// digitKeeper is the source text. It turns each float literal into an identifier
// that spells its digits, because the parser keeps only the nearest float64.
type digitKeeper []rune

// Visit implements [ast.Visitor].
func (source digitKeeper) Visit(n *ast.Node) {
	if literal, ok := (*n).(*ast.FloatNode); ok {
		at := literal.Location()
		ast.Patch(n, &ast.IdentifierNode{Value: strings.ReplaceAll(string(source[at.From:at.To]), "_", "")})
	}
}

// isKeptNumber reports whether an identifier was made by [digitKeeper].
func isKeptNumber(identifier string) bool { return strings.ContainsAny(identifier[:1], ".0123456789") }

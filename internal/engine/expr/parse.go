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
	tree, err := parseFor(source, schema)
	if err != nil {
		return "", nil, err
	}
	name, nodes, ok := asCall(tree)
	if !ok {
		return "", nil, fmt.Errorf("%q is not a single call: write one such as count() or sum(amount), and derive anything else in another node", source)
	}
	for _, n := range nodes {
		arguments = append(arguments, n.String())
	}
	return name, arguments, nil
}

func asCall(tree ast.Node) (name string, arguments []ast.Node, ok bool) {
	switch call := tree.(type) {
	case *ast.BuiltinNode:
		return call.Name, call.Arguments, true
	case *ast.CallNode:
		if callee, named := call.Callee.(*ast.IdentifierNode); named {
			return callee.Value, call.Arguments, true
		}
	}
	return "", nil, false
}

func parse(source string) (ast.Node, error) {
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
		c := compiler{source: source}
		return nil, c.locate(repeats.excess, errRepeated)
	}
	ast.Walk(&tree.Node, digitKeeper(source))
	return tree.Node, nil
}

const maxRepeatDepth = 4

var errRepeated = fmt.Errorf("the x of a < x < b or of x ?: y is computed twice, so these may nest only %d deep: derive the inner part as a column first", maxRepeatDepth)

// repeatCounter finds a part that a walk reaches too often. The parser gives the x of
// a < x < b and of x ?: y two parents, so each level of them doubles every later step.
type repeatCounter struct {
	visits map[ast.Node]int
	excess ast.Node
}

// Visit implements [ast.Visitor].
func (r *repeatCounter) Visit(n *ast.Node) {
	if r.excess != nil {
		*n = &ast.NilNode{} // A walk cannot be stopped, but it ends soon if what it has seen is cut off.
		return
	}
	r.visits[*n]++
	if r.visits[*n] > 1<<maxRepeatDepth {
		r.excess = *n
	}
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

// locatedError is a compile error that already shows its position.
type locatedError struct{ error }

// locate adds the position of tree to err, in the form that the parser uses.
func (c *compiler) locate(tree ast.Node, err error) error {
	if errors.As(err, new(locatedError)) {
		return err
	}
	if conditional, ok := tree.(*ast.ConditionalNode); ok {
		return c.locate(conditional.Cond, err) // The parser gives a conditional no useful position.
	}
	runes := []rune(c.source)
	before := strings.Split(string(runes[:min(tree.Location().From, len(runes))]), "\n")
	line, column := len(before), len([]rune(before[len(before)-1]))
	text := strings.ReplaceAll(strings.Split(c.source, "\n")[line-1], "\t", " ")
	return locatedError{fmt.Errorf("%w (%d:%d)\n | %s\n | %s^", err, line, column+1, text, strings.Repeat(".", column))}
}

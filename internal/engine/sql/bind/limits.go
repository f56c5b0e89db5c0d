package bind

import (
	"strings"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// The limits that the docs state.
const (
	maxBytes = 100_000
	// maxNesting counts parentheses, brackets and CASE.
	maxNesting    = 100
	maxSubqueries = 16
	// maxDepth is that of the syntax tree, in which each operator of a chain is one level. AND and OR are not.
	maxDepth        = 250
	maxColumns      = 1600
	maxGroupingSets = 64
	maxNodes        = 1000
	maxNameBytes    = 63
)

// The limits on work, which only a query that multiplies its own parts can reach.
const (
	maxTokensRead = 500_000
	maxSteps      = 200_000
	// maxSymbols is the longest run of operators' characters, which the scanner reads again for each operator in it.
	maxSymbols = 256
	// maxSize counts nodes, their columns and the parts of their expressions, once for each way to them.
	maxSize = 200_000
)

// bytesPerToken is how many bytes can be counted in the time that a token takes to parse.
const bytesPerToken = 256

// checkText refuses what the scanner would misread, or be slow over.
func checkText(text string) {
	if len(text) > maxBytes {
		fail(0, "the query has %d bytes, and the limit is %d: split it into several nodes", len(text), maxBytes)
	}
	symbols := 0
	for at, r := range text {
		if _, size := utf8.DecodeRuneInString(text[at:]); r == 0 || r == utf8.RuneError && size == 1 {
			fail(at, "the query has the byte %#02x, which is not text in UTF-8", text[at])
		}
		if symbols++; !strings.ContainsRune("~!@#^&|`?+-*/%<>=", r) {
			symbols = 0
		} else if symbols > maxSymbols {
			fail(at, "more than %d symbols such as + and - follow each other: put a space among them", maxSymbols)
		}
	}
}

// checkNames refuses what the parser would cut short, and so take for another name.
func (s script) checkNames() {
	for i, token := range s.tokens {
		name := strings.ReplaceAll(strings.Trim(s.typed(i), `"`), `""`, `"`)
		if token.Token == ast.Token_IDENT && len(name) > maxNameBytes {
			fail(int(token.Start), "this name has %d bytes, and the limit in SQL is %d: shorten it", len(name), maxNameBytes)
		}
	}
}

// checkNesting refuses what the parser would be slow over. It reads the inside of "((SELECT" once for each of those
// parentheses, and the arguments of some functions twice, and these multiply as they nest.
func (s script) checkNesting() {
	type level struct {
		readings, subqueries int
		opener               ast.Token
	}
	levels, read := []level{{readings: 1}}, 0
	for i, token := range s.tokens {
		inner, at := levels[len(levels)-1], int(token.Start)
		if read += inner.readings; read > maxTokensRead {
			fail(at, "the query nests too much to be read quickly: remove needless parentheses, or move subqueries to WITH")
		}
		switch token.Token {
		case ')', ']', ast.Token_END_P:
			// END may also be a column's name, which must not close a parenthesis.
			if token.Token != ast.Token_END_P || inner.opener == ast.Token_CASE {
				levels = levels[:max(1, len(levels)-1)]
			}
		case '(', '[', ast.Token_CASE:
			inner.opener = token.Token
			if s.startsQuery(i + 1) {
				inner.subqueries++
				for before, once := i-1, inner.readings; s.kind(before) == '('; before-- {
					inner.readings += once
				}
				// A reading that fails counts the characters before it, for its error.
				read += inner.readings * at / bytesPerToken
			} else if before := s.kind(i - 1); before == ast.Token_SUBSTRING || before == ast.Token_OVERLAY || before == ast.Token_JSON_OBJECT {
				inner.readings *= 2
			}
			if levels = append(levels, inner); len(levels) > maxNesting+1 {
				fail(at, "parentheses and CASE nest more than %d deep", maxNesting)
			}
			if inner.subqueries > maxSubqueries {
				fail(at, "subqueries nest more than %d deep: move some to WITH", maxSubqueries)
			}
		}
	}
}

func checkTree(m proto.Message, depth int) {
	if depth > maxDepth {
		fail(place(m), "operators, joins or set operations are chained more than %d deep: split the chain with WITH", maxDepth)
	}
	if q, ok := m.(*ast.SelectStmt); ok {
		checkWidth(max(len(q.TargetList), len(q.GroupClause), len(q.SortClause), len(q.DistinctClause)), q)
	}
	eachChild(m, func(child proto.Message) { checkTree(child, depth+1) })
}

func checkWidth(columns int, in proto.Message) {
	if columns > maxColumns {
		fail(place(in), "a list of columns can have %d at most", maxColumns)
	}
}

// budget bounds the work of binding, and that of the passes after it.
type budget struct {
	steps, nodes int
	sizes        map[any]int
}

func (b *budget) spend(steps, at int) {
	if b.steps += steps; b.steps > maxSteps {
		tooLarge(at)
	}
}

func (b *budget) admit(n *rel.Node) *rel.Node {
	if b.nodes++; b.nodes > maxNodes {
		fail(n.At, "the query takes more than %d steps: split it into several nodes", maxNodes)
	}
	b.sizeOf(n, n.At)
	return n
}

// sizeOf measures a node or an expression, and refuses one that is too large.
func (b *budget) sizeOf(part any, at int) int {
	if size, ok := b.sizes[part]; ok {
		return size
	}
	size, exprs, nodes := 1, []*rel.Expr(nil), []*rel.Node(nil)
	switch p := part.(type) {
	case *rel.Node:
		size, exprs, nodes = 1+len(p.Columns), p.Exprs(), p.Inputs
	case *rel.Expr:
		if exprs = p.Args; p.Query != nil {
			nodes = []*rel.Node{p.Query}
		}
	}
	for _, e := range exprs {
		size += b.sizeOf(e, at)
	}
	for _, n := range nodes {
		size += b.sizeOf(n, at)
	}
	if size > maxSize {
		tooLarge(at)
	}
	if b.sizes == nil {
		b.sizes = map[any]int{}
	}
	b.sizes[part] = size
	return size
}

func tooLarge(at int) {
	fail(at, "the query is too large once its repeated parts are written out: split it into several nodes")
}

package bind

import (
	"errors"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"
)

// script is a query's text, and its tokens without the comments.
type script struct {
	text   string
	tokens []*ast.ScanToken
}

func scan(text string) script {
	checkText(text)
	scanned, err := oliphant.Scan(text)
	if err != nil {
		fail(placeOfError(err, text), "%.200s", err)
	}
	s := script{text, slices.DeleteFunc(scanned.Tokens, func(t *ast.ScanToken) bool {
		return t.Token == ast.Token_SQL_COMMENT || t.Token == ast.Token_C_COMMENT
	})}
	s.checkNames()
	s.checkNesting()
	s.checkDialect()
	return s
}

func (s script) parse() *ast.SelectStmt {
	tree, err := oliphant.Parse(s.text)
	if err != nil {
		at, message := s.locate(err)
		if hint := s.hint(s.index(at)); hint != "" {
			message += ": " + hint
		}
		fail(at, "%s", message)
	}
	switch {
	case len(tree.Stmts) == 0:
		fail(0, "the query is empty: write a SELECT")
	case len(tree.Stmts) > 1:
		fail(int(tree.Stmts[1].StmtLocation), "a second statement starts here, and a query is one SELECT: use WITH, or another node")
	case tree.Stmts[0].Stmt.GetSelectStmt() == nil:
		fail(int(tree.Stmts[0].StmtLocation), "only SELECT is supported: sources and sinks are nodes of the job, and a query reads nodes by name")
	}
	checkTree(tree.Stmts[0].Stmt.GetSelectStmt(), 0)
	return tree.Stmts[0].Stmt.GetSelectStmt()
}

// locate finds a syntax error. The parser puts one that is in a subquery near that subquery's start, so that is parsed by itself.
func (s script) locate(err error) (at int, message string) {
	at, message = placeOfError(err, s.text), err.Error()
	for start, end, ok := s.subqueryAround(at); ok; start, end, ok = s.subqueryAround(at) {
		inner := s.text[start:end]
		if _, err = oliphant.Parse(inner); err == nil || start+placeOfError(err, inner) <= at {
			break
		}
		if at, message = start+placeOfError(err, inner), err.Error(); at < len(s.text) {
			message = strings.Replace(message, "at end of input", `at or near ")"`, 1)
		}
	}
	if at == len(s.text) && len(s.tokens) > 0 {
		at = int(s.tokens[len(s.tokens)-1].End)
	}
	return at, message
}

// subqueryAround gives the inside of the nearest parentheses around a place, if that starts as a query does.
func (s script) subqueryAround(at int) (start, end int, ok bool) {
	// unpaired finds the first parenthesis in a direction that closes no other.
	unpaired := func(i, step int, wanted, other ast.Token) int {
		for depth := 0; s.kind(i) != 0 && (depth > 0 || s.kind(i) != wanted); i += step {
			depth += map[ast.Token]int{other: 1, wanted: -1}[s.kind(i)]
		}
		return i
	}
	opening, closing := unpaired(s.index(at)-1, -1, '(', ')'), unpaired(s.index(at), 1, ')', '(')
	first := opening + 1
	for s.kind(first) == '(' {
		first++
	}
	if opening < 0 || !s.startsQuery(first) {
		return 0, 0, false
	}
	if end = len(s.text); closing < len(s.tokens) {
		end = int(s.tokens[closing].Start)
	}
	return int(s.tokens[opening].End), end, true
}

// placeOfError converts the parser's count of characters, from 1, to bytes.
func placeOfError(err error, text string) int {
	var syntax *parser.Error
	if !errors.As(err, &syntax) {
		return 0
	}
	left := syntax.Cursorpos
	for at := range text {
		if left--; left <= 0 {
			return at
		}
	}
	return len(text)
}

// index is that of the first token at or after a place.
func (s script) index(at int) int {
	i, _ := slices.BinarySearchFunc(s.tokens, at, func(t *ast.ScanToken, at int) int { return int(t.Start) - at })
	return i
}

func (s script) kind(i int) ast.Token {
	if i < 0 || i >= len(s.tokens) {
		return 0
	}
	return s.tokens[i].Token
}

// typed is a token as it was written, or nothing if there is no such token.
func (s script) typed(i int) string {
	if s.kind(i) == 0 {
		return ""
	}
	return s.text[s.tokens[i].Start:max(s.tokens[i].Start, s.tokens[i].End)]
}

func (s script) startsQuery(i int) bool {
	return slices.Contains([]ast.Token{ast.Token_SELECT, ast.Token_VALUES, ast.Token_WITH, ast.Token_TABLE}, s.kind(i))
}

// placeOfLocking finds the first FOR UPDATE or the like from a place on, since the tree has no place for it.
func (s script) placeOfLocking(from int) int {
	for i := s.index(from); i < len(s.tokens); i++ {
		if s.word(i) == "for" && slices.Contains([]string{"update", "no", "share", "key"}, s.word(i+1)) {
			return int(s.tokens[i].Start)
		}
	}
	return from
}

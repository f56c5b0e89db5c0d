package bind

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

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
	if len(text) > maxBytes {
		fail(0, "the query has %d bytes, and the limit is %d: split it into several nodes", len(text), maxBytes)
	}
	for at, r := range text {
		if _, size := utf8.DecodeRuneInString(text[at:]); r == 0 || r == utf8.RuneError && size == 1 {
			fail(at, "the query has the byte %#02x, which is not text in UTF-8", text[at])
		}
	}
	scanned, err := oliphant.Scan(text)
	if err != nil {
		fail(placeOfError(err, text), "%.200s", err)
	}
	s := script{text, slices.DeleteFunc(scanned.Tokens, func(t *ast.ScanToken) bool {
		return t.Token == ast.Token_SQL_COMMENT || t.Token == ast.Token_C_COMMENT
	})}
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
	checkDepth(tree.Stmts[0].Stmt.GetSelectStmt(), 0)
	return tree.Stmts[0].Stmt.GetSelectStmt()
}

// locate finds a syntax error. The parser puts one that is in a subquery at that subquery's start, so that is parsed by itself.
func (s script) locate(err error) (at int, message string) {
	at, message = placeOfError(err, s.text), err.Error()
	for i := s.index(at); s.startsQuery(i) && s.kind(i-1) == '('; i = s.index(at) {
		inner := s.text[at:s.closing(i)]
		if _, err = oliphant.Parse(inner); err == nil || placeOfError(err, inner) == 0 {
			break
		}
		if at += placeOfError(err, inner); at < len(s.text) {
			message = strings.Replace(err.Error(), "at end of input", `at or near ")"`, 1)
		} else {
			message = err.Error()
		}
	}
	if at == len(s.text) && len(s.tokens) > 0 {
		at = int(s.tokens[len(s.tokens)-1].End)
	}
	return at, message
}

// closing is the place of the parenthesis that ends the group which a token is in, or else the end of the text.
func (s script) closing(i int) int {
	depth := 0
	for _, token := range s.tokens[i:] {
		switch token.Token {
		case '(':
			depth++
		case ')':
			if depth--; depth < 0 {
				return int(token.Start)
			}
		}
	}
	return len(s.text)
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

package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

const (
	windowHint = "write FROM tumble(clicks, INTERVAL '1 hour'), or hop or session likewise, and GROUP BY window_start"
	asOfHint   = "write JOIN as_of(prices) p ON ..., or lookup(prices) for the row as it is now"
)

// foreignJoins are words that other dialects put before JOIN, and that PostgreSQL would take for an alias.
var foreignJoins = map[string]string{
	"asof":       asOfHint,
	"lookup":     "write JOIN lookup(products) p ON ...",
	"semi":       "write WHERE EXISTS (SELECT ...)",
	"anti":       "write WHERE NOT EXISTS (SELECT ...)",
	"positional": "rows have no position, so join them by columns",
}

// hints explain a syntax error that is at one of some words, or just after them.
var hints = []struct{ words, hint string }{
	{"for system_time", "there is no FOR SYSTEM_TIME, so " + asOfHint},
	{"asof", "there is no ASOF JOIN, so " + asOfHint},
	{"semi join", foreignJoins["semi"]},
	{"anti join", foreignJoins["anti"]},
	{"table (", "there is no TABLE(...), so " + windowHint},
	{"( table", "name the table without TABLE, and " + windowHint},
	{"window tumbling", windowHint},
	{"window hopping", windowHint},
	{"window session", windowHint},
	{"qualify", "there is no QUALIFY, so select the window function in a subquery, and filter that with WHERE"},
	{"emit", "leave out EMIT, since a query always keeps its result up to date"},
	{"match_recognize", "there is no MATCH_RECOGNIZE, so use lag and lead, or join the stream with itself"},
	{"ignore nulls", "there is no IGNORE NULLS, so leave those rows out with WHERE"},
	{"select top", "write LIMIT after ORDER BY"},
	{"interval", "an interval is written in quotes, as in INTERVAL '5 minutes'"},
	{", from", "remove the comma before FROM"},
}

// checkDialect refuses what the parser would accept with another meaning than its writer's.
func (s script) checkDialect() {
	for i, token := range s.tokens {
		if token.Token == ast.Token_Op && strings.Contains(s.typed(i), "`") {
			fail(int(token.Start), `backticks do not quote names here: use "double quotes"`)
		}
		hint, isForeign := foreignJoins[s.word(i)]
		if isForeign && s.endsOperand(i-1) && slices.Contains([]string{"join", "inner", "left", "right", "full"}, s.word(i+1)) {
			fail(int(token.Start), "there is no %s JOIN: %s. If that word is an alias, put AS before it", strings.ToUpper(s.word(i)), hint)
		}
	}
}

func (s script) endsOperand(i int) bool {
	if s.kind(i) == 0 {
		return false
	}
	keyword := s.tokens[i].KeywordKind
	return s.kind(i) == ')' || s.kind(i) == ast.Token_IDENT || s.kind(i) == ast.Token_UIDENT ||
		keyword == ast.KeywordKind_UNRESERVED_KEYWORD || keyword == ast.KeywordKind_COL_NAME_KEYWORD
}

// hint is for a syntax error at a token.
func (s script) hint(i int) string {
	for _, h := range hints {
		words := strings.Fields(h.words)
		for start := i - len(words); start <= i; start++ {
			if s.word(start) == words[0] && (len(words) == 1 || s.word(start+1) == words[1]) {
				return h.hint
			}
		}
	}
	wantsName := slices.Contains([]string{",", "select", "from", "join", "by"}, s.word(i-1))
	switch {
	case s.kind(i) == '-' && s.endsOperand(i-1):
		return `a name with a hyphen goes in "double quotes"`
	case wantsName && s.kind(i) != 0 && s.kind(i) != ast.Token_FROM && s.tokens[i].KeywordKind >= ast.KeywordKind_TYPE_FUNC_NAME_KEYWORD:
		return `if that word is a name, put it in "double quotes"`
	}
	return ""
}

func (s script) word(i int) string { return strings.ToLower(s.typed(i)) }

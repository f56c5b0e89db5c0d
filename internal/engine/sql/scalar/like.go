package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// like is a pattern of LIKE.
type like struct {
	// parts are the text between its percent signs.
	parts []string
	// whole is set instead if it has an underscore.
	whole *regexp.Regexp
}

func (p *like) parse(pattern string) (err error) {
	var part, whole []byte
	hasUnderscore := false
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '%':
			p.parts, part, whole = append(p.parts, string(part)), nil, append(whole, ".*"...)
			continue
		case '_':
			hasUnderscore, whole = true, append(whole, '.')
			continue
		case '\\':
			if i++; i == len(pattern) {
				return errors.New("a pattern must not end with its escape character")
			}
		}
		part, whole = append(part, pattern[i]), append(whole, regexp.QuoteMeta(pattern[i:i+1])...)
	}
	if p.parts = append(p.parts, string(part)); hasUnderscore {
		p.whole, err = regexp.Compile("(?s)^" + string(whole) + "$")
	}
	return err
}

func (p like) matches(s string) bool {
	last := len(p.parts) - 1
	switch {
	case p.whole != nil:
		return p.whole.MatchString(s)
	case last == 0:
		return s == p.parts[0]
	}
	s, found := strings.CutPrefix(s, p.parts[0])
	for i := 1; i < last && found; i++ {
		_, s, found = strings.Cut(s, p.parts[i])
	}
	return found && strings.HasSuffix(s, p.parts[last])
}

// likeBody leaves a plain search to the kernels of pipeline expressions.
func likeBody() body {
	b := pure2(func(s string, p like) bool { return p.matches(s) })
	general := b.tree
	b.tree = func(e *rel.Expr, args []*expr.Tree) *expr.Tree {
		var p like
		pattern, isGiven := e.Args[1].Value.(string)
		switch {
		case !isGiven || p.parse(pattern) != nil || p.whole != nil:
		case len(p.parts) == 2 && p.parts[1] == "":
			return expr.Binary("startsWith", args[0], expr.Literal(p.parts[0]))
		case len(p.parts) == 2 && p.parts[0] == "":
			return expr.Binary("endsWith", args[0], expr.Literal(p.parts[1]))
		case len(p.parts) == 3 && p.parts[0] == "" && p.parts[2] == "":
			return expr.Binary("contains", args[0], expr.Literal(p.parts[1]))
		}
		return general(e, args)
	}
	return b
}

func likeInAnyCase(e *rel.Expr) (*rel.Expr, error) {
	return Call("~~", e.At, apply("lower", held[text], e.Args[0]), apply("lower", held[text], e.Args[1]))
}

var errEscape = errors.New("an escape is one character, or none")

// withBackslashes respells a pattern that has another escape.
func withBackslashes(pattern, escape string) (string, error) {
	if characters(escape) > 1 {
		return "", errEscape
	}
	var spelt strings.Builder
	isEscaped := false
	for _, r := range pattern {
		wasEscaped := isEscaped
		if isEscaped = !wasEscaped && string(r) == escape; isEscaped || r == '\\' && !wasEscaped {
			spelt.WriteByte('\\')
		}
		if !isEscaped {
			spelt.WriteRune(r)
		}
	}
	return spelt.String(), nil
}

// similarTo respells a pattern of SIMILAR TO as a regular expression.
func similarTo(pattern, escape string) (string, error) {
	pattern, err := withBackslashes(pattern, escape)
	outside := map[string]string{"%": ".*", "_": ".", "(": "(?:", ".": `\.`, "^": `\^`, "$": `\$`}
	var spelt strings.Builder
	for _, token := range regexToken.FindAllString(pattern, -1) {
		if token == `\"` || strings.HasPrefix(token, "[") && strings.Contains(token[1:], "[") && strings.ContainsAny(token, "%_.$(") {
			return "", fmt.Errorf("%s is not supported in SIMILAR TO: use a regular expression, with ~", token)
		}
		spelt.WriteString(cmp.Or(outside[token], token))
	}
	return "^(?:" + spelt.String() + ")$", err
}

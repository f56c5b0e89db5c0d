package scalar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// regex is a regular expression in the part of PostgreSQL's syntax that RE2 reads alike.
type regex struct {
	*regexp.Regexp
	// isLazy says that it has a quantifier such as *?, with which the two choose different matches. With isAmbiguous they may share one out differently among groups.
	isLazy, isAmbiguous bool
}

var (
	// regexToken is an escape, a bracket expression, a bound or a character.
	regexToken   = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\}|\{\d|.`)
	bracketToken = regexp.MustCompile(`(?s)\\.|\[[.=]|\[:\W`)
	plainEscape  = regexp.MustCompile(`^\\(?:[dDwWtnrfv]|[[:punct:] ])$`)
	respelt      = map[string]string{`\s`: "[[:space:]]", `\S`: "[^[:space:]]", `\A`: "^", `\Z`: "$"}
)

func (p *regex) parse(pattern string) (err error) {
	flags, last := "(?s)", ""
	// open says of each unclosed group whether it captures, and captured does of the last to close.
	var open []bool
	captured := false
	if rest, ok := strings.CutPrefix(pattern, "(?i)"); ok {
		flags, pattern = "(?si)", rest
	}
	unsupported := func(token string) {
		err = fmt.Errorf("%s is not supported in a regular expression: leave out back references, lookarounds, word boundaries, options and zeros before a count", token)
	}
	tokens := regexToken.FindAllString(pattern, -1)
	for i, token := range tokens {
		switch {
		case respelt[token] != "":
			tokens[i] = respelt[token]
		case token[0] == '\\' && !plainEscape.MatchString(token), token[0] == '{' && len(token) == 2:
			unsupported(token)
		case token[0] == '[':
			tokens[i] = "[" + bracketToken.ReplaceAllStringFunc(token[1:], func(inner string) string {
				if inner == `\s` {
					return "[:space:]"
				}
				if !plainEscape.MatchString(inner) {
					unsupported(inner)
				}
				return inner
			})
		case token == "(":
			open = append(open, true)
		case token == ")" && len(open) > 0:
			open, captured = open[:len(open)-1], open[len(open)-1]
		case token == "?" && last == "(":
			if open[len(open)-1] = false; i+1 == len(tokens) || tokens[i+1] != ":" {
				unsupported("(?")
			}
		case token == "?" && isQuantifier(last):
			p.isLazy = true
		case token == "|" && len(open) > 0, last == ")" && isQuantifier(token) && (token != "?" || len(open) > 0 || !captured):
			p.isAmbiguous = true
		}
		last = token
	}
	if err != nil {
		return err
	}
	if p.Regexp, err = regexp.Compile(flags + strings.Join(tokens, "")); err == nil {
		p.Longest()
	}
	return err
}

func isQuantifier(token string) bool {
	return token == "*" || token == "+" || token == "?" || len(token) > 1 && token[0] == '{'
}

// oneMatch, everyMatch and groups refuse a pattern for which RE2 might find that differently.
func (p regex) oneMatch() error {
	if p.isLazy {
		return errors.New("a quantifier such as *? is supported only for testing: use a negated class, as in [^,]*")
	}
	return nil
}

func (p regex) everyMatch() error {
	if p.MatchString("") {
		return errors.New("a pattern that can match nothing is not supported here: use + in place of *")
	}
	return p.oneMatch()
}

func (p regex) groups() error {
	if p.isAmbiguous && p.NumSubexp() > 0 {
		return errors.New("groups cannot be read from a pattern in which one is repeated, has a | or is (?:x)?: use a class such as ([a-z]+), or (x)?")
	}
	return p.oneMatch()
}

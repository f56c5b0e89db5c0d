package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var patternFunctions = []function{
	{"~~(text, text) boolean", pure2(func(s string, p like) bool { return p.matches(s) })},
	{"~~*(text, text) boolean", rewritten(likeInAnyCase)},
	{"!~~(text, text) boolean", negated("~~")},
	{"!~~*(text, text) boolean", negated("~~*")},
	{"like_escape(text, text) text", try2(withBackslashes)},
	{"similar_to_escape(text) text", alias("similar_to_escape", rel.Text(`\`))},
	{"similar_to_escape(text, text) text", try2(similarTo)},

	{"~(text, text) boolean", pure2(func(s string, p regex) bool { return p.MatchString(s) }).checked(needs(regex.anything))},
	{"~*(text, text) boolean", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return withFlags("~", e, rel.Text("i"), e.Args) })},
	{"!~(text, text) boolean", negated("~")},
	{"!~*(text, text) boolean", negated("~*")},
	{"regexp_like(text, text) boolean", alias("~")},
	{"regexp_like(text, text, text) boolean", flagged("~")},
	{"regexp_match(text, text) text[]", try2(regexMatch).safe().checked(needs(regex.groups))},
	{"regexp_match(text, text, text) text[]", flagged("regexp_match")},
	{"regexp_replace(text, text, text) text", replacer(1)},
	{"regexp_replace all(text, text, text) text", replacer(-1)},
	{"regexp_replace(text, text, text, text) text", flagged("regexp_replace")},
	{"regexp_split_to_array(text, text) text[]", pure2(func(s string, p regex) []string { return p.Split(s, -1) }).checked(needs(regex.everyMatch))},
	{"regexp_split_to_array(text, text, text) text[]", flagged("regexp_split_to_array")},
}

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

// regex is a regular expression in the part of PostgreSQL's syntax that RE2 reads alike.
type regex struct {
	*regexp.Regexp
	// isLazy says that it has a quantifier such as *?, with which the two choose different matches. With isAmbiguous they may share one out differently among groups.
	isLazy, isAmbiguous bool
}

var (
	// regexToken is an escape, a bracket expression, a bound or a character.
	regexToken   = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\{\d+,?\d*\}|.`)
	bracketToken = regexp.MustCompile(`(?s)\\.|\[[.=]|\[:\W`)
	plainEscape  = regexp.MustCompile(`^\\(?:[dDwWtnrfv]|[[:punct:] ])$`)
	respelt      = map[string]string{`\s`: "[[:space:]]", `\S`: "[^[:space:]]", `\A`: "^", `\Z`: "$"}
)

func (p *regex) parse(pattern string) (err error) {
	flags, last, depth := "(?s)", "", 0
	if rest, ok := strings.CutPrefix(pattern, "(?i)"); ok {
		flags, pattern = "(?si)", rest
	}
	unsupported := func(token string) {
		err = fmt.Errorf("%s is not supported in a regular expression: leave out back references, lookarounds, word boundaries and options", token)
	}
	tokens := regexToken.FindAllString(pattern, -1)
	for i, token := range tokens {
		switch {
		case respelt[token] != "":
			tokens[i] = respelt[token]
		case token[0] == '\\' && !plainEscape.MatchString(token):
			unsupported(token)
		case token[0] == '[':
			tokens[i] = "[" + bracketToken.ReplaceAllStringFunc(token[1:], func(inner string) string {
				if inner == `\s` {
					return "[:space:]"
				} else if !plainEscape.MatchString(inner) {
					unsupported(inner)
				}
				return inner
			})
		case token == "(":
			depth++
		case token == ")":
			depth--
		case token == "?" && last == "(":
			if i+1 == len(tokens) || tokens[i+1] != ":" {
				unsupported("(?")
			}
		case token == "?" && isQuantifier(last):
			p.isLazy = true
		case token == "|" && depth > 0, last == ")" && isQuantifier(token) && (token != "?" || depth > 0):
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

// anything, oneMatch, everyMatch and groups refuse a pattern for which RE2 might find that differently.
func (regex) anything() error { return nil }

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
		return errors.New("groups cannot be read from a pattern in which one is repeated or has a |: use a class, as in ([a-z]+)")
	}
	return p.oneMatch()
}

// needs checks the pattern, which is the second argument.
func needs(checks ...func(regex) error) func(*rel.Expr) (*rel.Expr, error) {
	return func(e *rel.Expr) (*rel.Expr, error) {
		if isNull(e.Args[1]) {
			return e, nil
		}
		var p regex
		pattern, err := constantText(e.Args[1], "a regular expression")
		if err == nil {
			err = p.parse(pattern)
		}
		for i := 0; i < len(checks) && err == nil; i++ {
			err = checks[i](p)
		}
		return e, err
	}
}

// flagged is a function whose last argument is its flags.
func flagged(name string) body {
	return rewritten(func(e *rel.Expr) (*rel.Expr, error) {
		last := len(e.Args) - 1
		return withFlags(name, e, e.Args[last], e.Args[:last])
	})
}

func withFlags(name string, e, given *rel.Expr, args []*rel.Expr) (*rel.Expr, error) {
	flags, err := constantText(given, "the flags")
	if err != nil {
		return nil, err
	}
	if strings.Contains(flags, "g") && name == "regexp_replace" {
		name, flags = name+" all", strings.ReplaceAll(flags, "g", "")
	}
	if strings.Trim(flags, "i") != "" {
		return nil, rel.Errorf(given.At, "the flags %q are not supported: use i, or g for regexp_replace", flags)
	}
	if pattern, ok := args[1].Value.(string); ok && flags != "" {
		args[1] = Literal("(?i)"+strings.TrimPrefix(pattern, "(?i)"), args[1].At)
	}
	return call(name, e.At, args)
}

// regexMatch gives the groups, or the whole match if there are none.
func regexMatch(s string, p regex) (groups []*string, err error) {
	bounds := p.FindStringSubmatchIndex(s)
	if bounds == nil {
		return nil, errNull
	}
	for group := range slices.Chunk(bounds[2*min(1, p.NumSubexp()):], 2) {
		if groups = append(groups, nil); group[0] >= 0 {
			groups[len(groups)-1] = new(s[group[0]:group[1]])
		}
	}
	return groups, nil
}

func substringByPattern(e *rel.Expr) (*rel.Expr, error) {
	groups, err := call("regexp_match", e.At, e.Args)
	if err != nil {
		return nil, err
	}
	return Call("subscript", e.At, groups, rel.Int(1))
}

var groupReference = regexp.MustCompile(`\\[1-9]`)

// replacer replaces so many matches, or all for -1.
func replacer(count int) body {
	return try3(func(s string, p regex, with string) (string, error) {
		var result []byte
		end := 0
		for _, match := range p.FindAllStringSubmatchIndex(s, count) {
			result, end = append(result, s[end:match[0]]...), match[1]
			for i := 0; i < len(with); i++ {
				escape := with[i:min(i+2, len(with))]
				switch group := strings.Index(`\&\1\2\3\4\5\6\7\8\9`, escape); { // It is also where the match has the group's bounds.
				case len(result) > len(s)+mostGrowth:
					return "", errGrowth
				case escape == `\\`:
					result, i = append(result, '\\'), i+1
				case with[i] != '\\' || len(escape) == 1 || group < 0:
					result = append(result, with[i])
				case group < len(match) && match[group] >= 0:
					result, i = append(result, s[match[group]:match[group+1]]...), i+1
				default:
					i++
				}
			}
		}
		return string(result) + s[end:], nil
	}).checked(func(e *rel.Expr) (*rel.Expr, error) {
		checks := []func(regex) error{regex.oneMatch}
		if with, _ := e.Args[2].Value.(string); groupReference.MatchString(with) || !isConstant(e.Args[2]) {
			checks = append(checks, regex.groups)
		}
		if count < 0 {
			checks = append(checks, regex.everyMatch)
		}
		return needs(checks...)(e)
	})
}

package scalar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var patternFunctions = table{
	{"~~(text, text) boolean", likeBody()},
	{"~~*(text, text) boolean", rewritten(likeInAnyCase)},
	{"!~~(text, text) boolean", negated("~~")},
	{"!~~*(text, text) boolean", negated("~~*")},
	{"like_escape(text, text) text", try2(withBackslashes)},
	{"similar_to_escape(text) text", alias("similar_to_escape", rel.Text(`\`))},
	{"similar_to_escape(text, text) text", try2(similarTo)},

	{"~(text, text) boolean", body{check: needs(), tree: matchTree, isSafe: true, parsers: []func(string) error{nil, parserFor[regex]()}}},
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

func matchTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	var p regex
	if pattern, ok := e.Args[1].Value.(string); ok && p.parse(pattern) == nil {
		return expr.Binary("matches", args[0], expr.Literal(p.String()))
	}
	return pure2(func(s string, p regex) bool { return p.MatchString(s) }).tree(e, args)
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

// firstGroup is the first of what regexMatch gives.
func firstGroup(s string, p regex) (string, error) {
	bounds := p.FindStringSubmatchIndex(s)
	if at := 2 * min(1, p.NumSubexp()); bounds != nil && bounds[at] >= 0 {
		return s[bounds[at]:bounds[at+1]], nil
	}
	return "", errNull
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

//go:build peers

package sqltest

import (
	"regexp"
	"slices"
	"strings"
)

// kind is a type, by the letter that stands for it in a template.
type kind byte

const (
	integer   kind = 'i'
	decimal   kind = 'd'
	float     kind = 'f'
	text      kind = 's'
	date      kind = 'D'
	timestamp kind = 'T'
	boolean   kind = 'b'
	// inexact is a number that is right only to so many digits, so that nothing may be decided by it.
	inexact kind = 'x'
	// These are only ever columns.
	textList, intList, jsonText kind = 'L', 'N', 'j'
)

var exactKinds = []kind{integer, integer, integer, text, text, decimal, decimal, float, date, timestamp, boolean}

var constants = map[kind][]string{
	integer:   {"1", "0", "2", "3", "(-1)", "5", "2::bigint", "NULL::int"},
	decimal:   {"1.5", "0.1", "0.30", "2.0", "(-2.5)", "1.0", "NULL::numeric(6,2)"},
	float:     {"0.5::float8", "1::float8", "(-0.25)::float8", "'NaN'::float8", "'-Infinity'::float8", "NULL::float8"},
	text:      {"'a'", "'b'", "'ab'", "''", "'B'::text", "NULL::text"},
	date:      {"DATE '2024-02-29'", "DATE '2024-03-01'", "'2023-12-31'::date", "NULL::date"},
	timestamp: {"TIMESTAMPTZ '2024-03-01 00:00:00+00'", "TIMESTAMP '2024-03-01 01:30:00'", "NULL::timestamptz"},
	boolean:   {"true", "false", "NULL::boolean"},
	inexact:   {"1"},
	textList:  {"ARRAY['a', 'b']"},
	intList:   {"ARRAY[1, 2]"},
	jsonText:  {`'{"a": 3}'`},
}

// In a template, # and a kind's letter is an expression of that kind, #* one of the template's own, #? one of a kind that is the same
// throughout, and #1 the first of them again. <a¦b> is either. #Q is a query of one #?, #R of a #? and an integer, and #E any query.
// No expression can fail, since PostgreSQL does not say which rows it is evaluated for.
var (
	anyKindTemplates = []string{
		"coalesce(#*, #*)", "CASE WHEN #b THEN #* ELSE #* END", "CASE WHEN #b THEN #* WHEN #b THEN #* END", "CASE #? WHEN #? THEN #* ELSE #* END",
		"nullif(#*, #*)", "<greatest¦least>(#*, #*)",
	}
	comparisons = []string{"(#? <=¦=¦!=¦‹¦‹=¦›¦›=> #?)", "(#? IS <¦NOT >NULL)", "(#i <=¦‹¦›=> <#d¦#f>)"}
	templates   = map[kind][]string{
		integer: {
			"(#i <+¦-¦*> #i)", "(#i <+¦-> #i)", "(- #i)", "abs(#i)", "(#i </¦%> <2¦3¦(-2)>)", "(#i </¦%> nullif(#i, 0))", "CASE WHEN #i != 0 THEN 12 / #1 END",
			"<length¦ascii¦octet_length>(#s)", "position(#s IN #s)", "(#D - #D)", "(<#d¦least(greatest(#f, -99), 99)¦#b>)::int", "(#i)::bigint", "mod(#i, 3)", "cardinality(<#L¦#N>)", "(#N)[<1¦2¦0>]",
			"extract(<year¦month¦day¦dow¦doy¦quarter¦week> FROM <#D¦#T>)::int", "((#j)::jsonb ->> 'a')::int",
		},
		decimal: {
			"(#d <+¦-¦*> #d)", "(#d <+¦*> #i)", "(- #d)", "<abs¦floor¦ceil¦round¦trunc¦sign>((#d)::numeric(20,3))", "<round¦trunc>(#d, <1¦0¦-1>)", "(#d % 0.4)",
			"(<#i¦#d¦least(greatest(#f, -99), 99)>)::numeric(18,1)", "coalesce(#d, #i)", "extract(<hour¦minute¦second¦epoch> FROM #T)",
		},
		float: {"(#f <+¦-¦*> #f)", "(#f <+¦*> #i)", "(#f / 4)", "<abs¦floor¦ceil¦round¦trunc¦sign>(#f)", "(#i)::float8", "date_part('<year¦hour¦isodow>', #T)"},
		text: {
			"(#s || #s)", "(#s || (#i)::text)", "<upper¦lower¦reverse¦trim¦ltrim¦rtrim¦md5¦initcap>(translate(#s, 'é', 'e'))", "<left¦right¦repeat¦substr>(#s, <1¦2¦0¦-1>)",
			"substring(#s FROM <1¦2¦0> FOR <1¦2>)", "replace(#s, #s, #s)", "concat(#s, #i, #D)", "concat_ws('-', #s, #s)", "split_part(#s, <' '¦'b'>, <1¦2¦-1>)",
			"<lpad¦rpad>(#s, 3, #s)", "(<#i¦#D¦#b>)::text", "to_char(#T, '<YYYY-MM-DD¦HH24:MI:SS¦Mon DD>')", "(#L)[1]", "((#j)::jsonb ->> <'b'¦'a'¦1>)",
			"regexp_replace(#s, '[ab]', 'x'<¦, 'g'>)", "array_to_string(#L, <','¦#s, #s>)", "trim(BOTH 'a' FROM #s)",
		},
		date: {"(#D <+¦-> (#i)::int)", "(#T)::date", "date_trunc('<month¦week¦year>', #D)::date", "(#D + INTERVAL '1 <month¦year>')::date"},
		timestamp: {
			"(#T <+¦-> INTERVAL '<1 hour¦1 day¦1 month¦90 minutes¦1 year 2 days>')", "date_trunc('<hour¦day¦month¦week¦second>', #T)", "(#D)::timestamptz",
			"(#D + INTERVAL '<36 hours¦1 month>')", "(#T + #i * INTERVAL '1 minute')", "(#T AT TIME ZONE 'Europe/Berlin')",
		},
		boolean: slices.Concat(comparisons, comparisons, []string{
			"(#b AND #b)", "(#b OR #b)", "(#b OR #b)", "(NOT #b)", "(#b IS <¦NOT ><TRUE¦FALSE¦UNKNOWN>)", "(#? IS <¦NOT >DISTINCT FROM #?)",
			"(#? <¦NOT >BETWEEN #? AND #?)", "(#? <¦NOT >IN (#?, #?, #?))", "(#s <¦NOT ><LIKE¦ILIKE> <'a%'¦'%b'¦'_'¦'%a_b%'¦'%\\%'>)", "(#s <~¦!~¦~*> '^a.?b')",
			"starts_with(#s, #s)", "(#D <‹¦=¦›=> #T)", "(#T - #T › INTERVAL '1 day')", "(#s = ANY (#L))", "(#i != ALL (#N))", "((#i, #?) <=¦‹¦!=> (#i, #?))",
		}),
		inexact: {"(#d / nullif(#d, 0))", "(#f / 3)", "(#d <+¦*> #f)", "sqrt(abs(#f))", "ln(1 + abs(#f))", "power(#f, 2)", "(#i / 7.0)"},
	}
	subqueryTemplates = []string{"(<¦NOT >EXISTS (#E))", "(<¦NOT >EXISTS (#E))", "(#? <¦NOT >IN (#Q))", "(#? <¦NOT >IN (#Q))", "(#? <=¦!=¦‹¦›=> <ANY¦ALL> (#Q))", "((#?, #i) <¦NOT >IN (#R))"}

	// #F is an optional FILTER.
	aggregates = map[kind][]string{
		integer:   {"count(*)#F", "count(<¦DISTINCT >#?)#F", "(sum(<¦¦DISTINCT >#i)#F)::bigint", "sum((#i)::int)#F", "<min¦max>(#i)#F"},
		decimal:   {"sum(<¦¦DISTINCT >#d)#F", "sum((#i)::bigint)#F", "<min¦max>(#d)#F"},
		float:     {"sum(#f)#F", "<min¦max>(#f)#F", "percentile_cont(<0.5¦0.25>) WITHIN GROUP (ORDER BY <least(greatest(#f, -99), 99)¦#i>)#F"},
		text:      {"<min¦max>(#s)#F", "<min¦max>(#s)#F", "string_agg(<¦DISTINCT >#s || '', ',' ORDER BY #1 || ''<¦ DESC>)#F", "array_to_string(array_agg(#i ORDER BY #?, #1)#F, ',', '-')"},
		date:      {"<min¦max>(#D)#F", "percentile_disc(0.5) WITHIN GROUP (ORDER BY #D)#F"},
		timestamp: {"<min¦max>(#T)#F"},
		boolean:   {"<bool_and¦bool_or¦every>(#b)#F"},
		inexact:   {"avg(<¦¦DISTINCT ><#i¦#d¦#f>)#F", "<stddev¦variance¦var_pop¦stddev_pop>(<#i¦#f>)#F"},
	}
)

// term is a column, or an expression that is grouped by.
type term struct {
	sql  string
	kind kind
}

// scope is what an expression may use.
type scope struct {
	own, outer []term
	// computed are terms that are no columns, and that a subquery may not read. ungrouped is what an aggregate may.
	computed  []term
	ungrouped []term
	// identity, unless nil, tells the rows apart. eventTime is set if they are a stream's.
	identity     []string
	eventTime    string
	allowsWindow bool
}

func (s scope) visible() []term { return slices.Concat(s.own, s.outer) }

func ofKind(terms []term, k kind) []term {
	return slices.DeleteFunc(slices.Clone(terms), func(t term) bool { return t.kind != k })
}

func (g *generator) expr(s scope, k kind, depth int) string {
	return within(g.chooser, string(k), func() string {
		form := g.intN(20)
		switch {
		case depth <= 0 || form < 8 && k != boolean || form == 0 || templates[k] == nil:
			return g.leaf(s, k)
		case form >= 12 && form < 16 && s.allowsWindow:
			return g.windowCall(s, k)
		case form >= 15 && form < 19 && k == boolean && g.scans > 0:
			return g.fill(oneOf(g.chooser, subqueryTemplates...), s, k, depth-1)
		case form == 19 && g.scans > 0:
			return g.scalar(s, k)
		case form == 14 && k == boolean && g.scans > 0: // an average is inexact, but is equal to what it should be equal to
			return "(" + g.leaf(s, oneOf(g.chooser, integer, decimal)) + oneOf(g.chooser, " > ", " <= ", " = ") + g.aggregating(s, "avg(<#i¦#d>)", inexact) + ")"
		case form >= 8 && form < 10 && k != inexact:
			return g.fill(oneOf(g.chooser, anyKindTemplates...), s, k, depth-1)
		}
		return g.fill(oneOf(g.chooser, templates[k]...), s, k, depth-1)
	})
}

func (g *generator) leaf(s scope, k kind) string {
	own, outer := ofKind(slices.Concat(s.own, s.computed), k), ofKind(s.outer, k)
	switch form := g.intN(10); {
	case s.ungrouped != nil && aggregates[k] != nil && form < 9 && (form > 2 || len(own) == 0):
		return g.aggregate(s, oneOf(g.chooser, aggregates[k]...), k)
	case len(outer) > 0 && (form == 7 || len(own) == 0):
		return oneOf(g.chooser, outer...).sql
	case len(own) > 0 && form < 8:
		return oneOf(g.chooser, own...).sql
	}
	return oneOf(g.chooser, constants[k]...)
}

// aggregate reads only its own block's columns. With only others it would belong to an outer block.
func (g *generator) aggregate(s scope, template string, k kind) string {
	return g.fill(template, scope{own: s.ungrouped}, k, g.intN(2))
}

var (
	alternatives = regexp.MustCompile(`<[^<>]*¦[^<>]*>`)
	placeholders = regexp.MustCompile(`#.`)
	angles       = strings.NewReplacer("‹", "<", "›", ">")
)

func (g *generator) fill(template string, s scope, own kind, depth int) string {
	template = angles.Replace(alternatives.ReplaceAllStringFunc(template, func(either string) string {
		return oneOf(g.chooser, strings.Split(either[1:len(either)-1], "¦")...)
	}))
	same, first := oneOf(g.chooser, exactKinds...), ""
	return placeholders.ReplaceAllStringFunc(template, func(placeholder string) (filled string) {
		switch k := kind(placeholder[1]); k {
		case '1':
			return first
		case 'F':
			return g.sometimes(4, func() string { return " FILTER (WHERE " + g.expr(scope{own: s.own}, boolean, 1) + ")" })
		case 'E':
			filled = g.query(s.visible(), integer)
		case 'Q':
			filled = g.query(s.visible(), same)
		case 'R':
			filled = g.queryIn(false, s.visible(), same, integer)
		case '*':
			filled = g.expr(s, own, depth)
		case '?':
			filled = g.expr(s, same, depth)
		default:
			filled = g.expr(s, k, depth)
		}
		if first == "" {
			first = filled
		}
		return filled
	})
}

// link compares a column of each side, mostly for equality.
func (g *generator) link(left, right []term) string {
	return within(g.chooser, "link", func() string {
		k := oneOf(g.chooser, integer, integer, integer, integer, integer, integer, text, decimal, date, float)
		if len(ofKind(left, k)) == 0 || len(ofKind(right, k)) == 0 {
			k = integer
		}
		side := func(terms []term) string {
			if terms = ofKind(terms, k); len(terms) == 0 {
				return "1"
			}
			if g.oneIn(8) {
				return g.expr(scope{own: terms}, k, 1)
			}
			return oneOf(g.chooser, terms...).sql
		}
		return side(left) + oneOf(g.chooser, " = ", " = ", " = ", " = ", " = ", " = ", " < ", " >= ", " <> ", " IS NOT DISTINCT FROM ") + side(right)
	})
}

func (g *generator) direction() string {
	return oneOf(g.chooser, "", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}

// windowCall orders the rows wholly wherever the order of ties would show.
func (g *generator) windowCall(s scope, k kind) string {
	s.allowsWindow = false
	partition := g.sometimes(2, func() string {
		return "PARTITION BY " + g.expr(s, oneOf(g.chooser, exactKinds...), g.intN(2)) + " "
	})
	calls := slices.DeleteFunc(slices.Clone(aggregates[k]), func(call string) bool { return strings.Contains(call, "ORDER BY") })
	for i, call := range calls {
		calls[i] = strings.NewReplacer("<¦DISTINCT >", "", "<¦¦DISTINCT >", "", "#F", "#F#W").Replace(call)
	}
	switch k {
	case integer:
		calls = append(calls, "<rank¦dense_rank>()#W")
	case inexact:
		calls = append(calls, "<percent_rank¦cume_dist>()#W")
	}
	orderKind := oneOf(g.chooser, exactKinds...)
	order, units := "ORDER BY "+g.expr(s, orderKind, 0)+g.direction(), []string{"RANGE", "GROUPS"}
	offsets := map[kind][]string{integer: {"1", "2"}, decimal: {"0.2", "1.5"}, float: {"0.5", "1"}, timestamp: {"INTERVAL '30 minutes'", "INTERVAL '1 day'"}}[orderKind]
	switch form := g.intN(6); {
	case form == 0:
		order, units = "", nil
	case form == 1 && s.eventTime != "":
		order, offsets = "ORDER BY "+s.eventTime, []string{"INTERVAL '30 minutes'", "INTERVAL '1 hour'"}
	case form > 2 && s.identity != nil:
		if s.eventTime != "" && form > 3 {
			order = "ORDER BY " + s.eventTime
		}
		order, units, offsets = order+", "+strings.Join(s.identity, ", "), []string{"ROWS", "ROWS", "RANGE"}, nil
		if k != inexact {
			calls = append(calls, "<lag¦lead>(#*<¦, 2¦, 1, #*>)#W", "<first_value¦last_value>(#*)#W", "nth_value(#*, 2)#W")
		}
		if k == integer {
			calls = append(calls, "row_number()#W", "ntile(3)#W")
		}
	}
	frame := g.sometimes(2, func() string { return g.frame(units, offsets) })
	call := g.fill(strings.ReplaceAll(oneOf(g.chooser, calls...), "#W", "§"), s, k, g.intN(2))
	return strings.ReplaceAll(call, "§", " OVER ("+partition+order+frame+")")
}

func (g *generator) frame(units, offsets []string) string {
	if units == nil {
		return ""
	}
	unit, bounds := oneOf(g.chooser, units...), []string{"UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"}
	if unit != "RANGE" {
		offsets = []string{"1", "2"}
	}
	if offsets != nil {
		bounds = []string{bounds[0], offsets[1] + " PRECEDING", offsets[0] + " PRECEDING", bounds[1], offsets[0] + " FOLLOWING", offsets[1] + " FOLLOWING", bounds[2]}
	}
	start := g.intN(len(bounds) - 1)
	return " " + unit + " BETWEEN " + bounds[start] + " AND " + oneOf(g.chooser, bounds[max(start, 1):]...)
}

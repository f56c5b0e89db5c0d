// Package scalar gives expressions PostgreSQL's types, operators, casts and functions, and compiles them to column kernels.
//
// [Call] takes a function by its name in lower case, without pg_catalog, and an operator by its symbol. Syntax is spelt as
// PostgreSQL's parser spells it, or else as follows. Only syntax that is not here needs rewriting, such as BETWEEN and CASE x WHEN.
//
//	-x, +x                      "-", "+" of one argument
//	AND, OR, NOT, IN (list)     rel.And, rel.Or, rel.Not, rel.In
//	CASE                        rel.Case: each condition and its result, and then the ELSE, which may be left out
//	COALESCE, NULLIF, ...       rel.Coalesce, "nullif", "greatest", "least"
//	IS ...                      rel.IsNull, rel.Same, "is not null", "is distinct from", "is true", "is not false", "is unknown", ...
//	[NOT] LIKE, [NOT] ILIKE     "~~", "!~~", "~~*", "!~~*"; with ESCAPE the pattern is like_escape(pattern, escape)
//	[NOT] SIMILAR TO            "~", "!~" of similar_to_escape(pattern[, escape])
//	EXTRACT(year FROM t)        extract('year', t)
//	SUBSTRING, POSITION, TRIM   substring(s, from[, for]), position(s, part), btrim, ltrim or rtrim(s[, characters])
//	t AT TIME ZONE z            timezone(z, t)
//	ARRAY[a, b]                 "array"
//	list[i], map[key], (s).f    "subscript" of two arguments; a field's name is a text constant, and exact
//	x = ANY(list), x < ALL(list)  "= any", "< all": any comparison or LIKE, a space, and the word
//	CURRENT_DATE, ...           "current_date" and so on, which are refused with the reason
//
// A function that gives a set of rows ([IsSet]) gives them here as a list, for rel.Unnest.
//
// A call of constants gives a constant. Both sides of rel.Equal and rel.Same, and all of rel.In, are held in one type.
package scalar

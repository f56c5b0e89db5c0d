package expr

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompileErrors(t *testing.T) {
	schema := sample(t).Schema
	for source, want := range map[string]string{
		` `:                         "the expression is empty",
		`a +`:                       "unexpected token EOF",
		`a = 1`:                     "compare with ==",
		`p AND q`:                   "in lower case",
		`unit price > 1`:            `$env["unit price"]`,
		`u == 18446744073709551615`: "beyond int64 with .0",
		`a == null`:                 "null is spelt nil (1:6)",
		`1 + cuont`:                 `unknown column "cuont": did you mean "count"? (1:5)`,
		`at.nane`:                   `unknown field "nane": did you mean "name"?`,
		`a.x`:                       `cannot look up "x" in int64`,
		`$env[s]`:                   "name in quotes",
		`lowr(s)`:                   `unknown function "lowr": did you mean "lower"? (1:1)`,
		`count()`:                   "it is an aggregate",
		`now()`:                     "use a timestamp column",
		`filter(tags, # != "")`:     `unknown function "filter"`,
		`lower(a)`:                  "cannot call lower(int64): write lower(string)",
		`min(a)`:                    "write min(a, b, ...)",
		`round(d, b)`:               "literal digits",
		`round(d, -1)`:              "give 0 to 38",
		`decimal(a, 40, 2)`:         "decimal(40,2) is not a type",
		"p &&\n\"é\" == s + 1":      "+ cannot take string and int64: convert one side with int(), float(), string(), timestamp() or date() (2:10)\n | \"é\" == s + 1\n | .........^",
		`a < nil`:                   "test for null with == nil",
		`t - t`:                     "subtract unix_ms()",
		`t + 5`:                     `duration("5m")`,
		`t > "yesterday"`:           `cannot read "yesterday" as timestamp`,
		`int("x")`:                  `cannot read "x" as int64`,
		`tags == tags`:              "pick an element",
		`a && p`:                    "&& takes two bools, not int64 and bool",
		`not a > 1`:                 "in parentheses",
		`-s`:                        "- takes a number, not string",
		`a ? 1 : 2`:                 "a condition must be a bool, not int64",
		`p ? 1 : "x"`:               "a conditional cannot take int64 and string",
		`decimal(d, 38, 36) * d`:    "has 39 digits after the point",
		`d > 1e-50`:                 "write float(1e-50)",
		`a in [b]`:                  "takes only literals",
		`a in [1, nil]`:             "other than nil",
		`a in [1, "x"]`:             "in cannot take int64 and string",
		`"x" in tags`:               "in takes a list of literals",
		`f in 1..2`:                 "write low <= x <= high",
		`s matches s`:               "must be a string literal",
		`s matches "("`:             "RE2",
		`regex_extract(s, "a", 1)`:  "no group 1",
		`hour(t, "Europe/Londn")`:   `did you mean "Europe/London"?`,
		`hour(t, s)`:                "literal zone",
		`day(date(t), "UTC")`:       "only a timestamp",
		`timestamp(s, "UTC")`:       "only with a date",
		`truncate(t, "0s")`:         "positive duration",
		`t + duration("1d")`:        `"24h"`,
		`duration("1h")`:            "add it to a timestamp",
		`nil`:                       "nil alone has no type",
		`[1]`:                       "a list literal",
		`1..2`:                      "a range",
		`{a: 1}`:                    "a map literal",
		`s[1:2]`:                    "a slice",
		`let x = 1; x`:              "let is not supported",
		`a; b`:                      "a sequence",
		`t.Year()`:                  "a method call",
	} {
		_, err := Compile(source, schema)
		require.ErrorContains(t, err, want, source)
	}
}

func TestSplitCall(t *testing.T) {
	for source, want := range map[string][]string{
		`count()`:                           {"count"},
		` sum( Quantity*UnitPrice ) `:       {"sum", "Quantity * UnitPrice"},
		`first($env["é é"])`:                {"first", `$env["é é"]`},
		`any(x)`:                            {"any", "x"},
		`max(d*0.10000000000000000001,'a')`: {"max", "d * 0.10000000000000000001", `"a"`},
		`avg(max((count),1_0.50))`:          {"avg", "max(count, 10.50)"},
	} {
		name, arguments, err := SplitCall(source, nil)
		require.NoError(t, err)
		require.Equal(t, want, append([]string{name}, arguments...))
	}
	for source, want := range map[string]string{
		`count( * )`: "write count()", `sum(a) / 2`: "not a single call", `a`: "not a single call", `sum(a`: "unexpected token",
	} {
		_, _, err := SplitCall(source, nil)
		require.ErrorContains(t, err, want, source)
	}
}

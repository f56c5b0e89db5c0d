package expr

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

// behaviours hold a source, its type, and its value for each row of [sample].
var behaviours = [][3]string{
	{`a - b`, "int64", "5|-7|null|FAIL"},
	{`a + 1`, "int64", "8|-6|null|FAIL"},
	{`i * i`, "int64", "4611686014132420609|null|1|0"},
	{`a % b`, "int64", "1|FAIL|null|0"},
	{`a / b`, "float64", "3.5|FAIL|null|-9223372036854776000"},
	{`-a - 1`, "int64", "-8|6|null|-9223372036854775808"},
	{`abs(-a - 1)`, "int64", "8|6|null|FAIL"},
	{`-u`, "int64", "FAIL|-3|null|-9223372036854775807"},
	{`u + 1`, "uint64", "FAIL|4|null|9223372036854775808"},
	{`u + a`, "int64", "FAIL|-4|null|FAIL"},
	{`b ** 2`, "float64", "4|0|0|1"},
	{`f ** 1000`, "float64", "0|FAIL|null|FAIL"},
	{`f % b`, "float64", "0.1|FAIL|null|0"},
	{`-float(b)`, "float64", "-2|0|0|1"},
	{`d * count`, "decimal(29,3)", "0.300|-5.110|null|4.000"},
	{`d + 0.1`, "decimal(11,3)", "0.400|-2.455|null|1.100"},
	{`d / 0.1`, "float64", "3|-25.55|null|10"},
	{`d * (1 - 0.1)`, "decimal(13,4)", "0.2700|-2.2995|null|0.9000"},
	{`d * (p ? -0.5 : 1)`, "decimal(12,4)", "-0.1500|-2.5550|null|1.0000"},
	{`len("é") * b * 1_0.000000000000000000001e-1 > b`, "bool", "true|false|false|false"},
	{`b * 1e2`, "decimal(22,0)", "200|0|0|-100"},
	{`b * float(0.5)`, "float64", "1|0|0|-0.5"},
	{`0.5`, "float64", "0.5|0.5|0.5|0.5"},
	{`f == 0.1`, "bool", "true|false|null|false"},
	{`d == 0.1 + 0.2`, "bool", "true|false|null|false"},
	{`u == 18446744073709551615.0`, "bool", "true|false|null|false"},
	{`u > a`, "bool", "true|true|null|false"},
	{`a < f`, "bool", "false|true|null|true"},
	{`f > u`, "bool", "false|false|null|true"},
	{`-1 < b <= 1`, "bool", "false|true|true|false"},
	{`float("NaN") != f`, "bool", "true|true|null|true"},
	{`float("NaN") >= f`, "bool", "false|false|null|false"},

	{`p && q`, "bool", "null|false|null|false"},
	{`p or q`, "bool", "true|null|true|null"},
	{`!p`, "bool", "false|true|null|null"},
	{`p == true`, "bool", "true|false|null|null"},
	{`a == nil`, "bool", "false|false|true|false"},
	{`nil != at`, "bool", "true|false|true|true"},
	{`b != 0 && a % b == 0`, "bool", "false|false|false|true"},
	{`b == 0 || a % b == 0`, "bool", "false|true|true|true"},
	{`a % b == 0 && false`, "bool", "false|FAIL|false|false"},
	{`b == 0 ? 0 : count / b`, "float64", "0.5|0|0|-4"},
	{`a ?? (1 % 0)`, "int64", "7|-7|FAIL|9223372036854775807"},
	{`(a % b) ?? 5`, "int64", "1|FAIL|5|0"},
	{`(a + 1) + (a + 2) + (a % b)`, "int64", "18|FAIL|null|FAIL"},
	{`if p { "yes" } else if q { s } else { "no" }`, "string", "yes|no|null|no"},
	{`p ? at : nil`, "struct<x: int64, name: string>", "1;one;|null|null|null"},
	{`i ?? 0`, "int64", "2147483647|0|-1|0"},
	{`u ?? 0`, "uint64", "18446744073709551615|3|0|9223372036854775807"},
	{`u ?? -1`, "decimal(20,0)", "18446744073709551615|3|-1|9223372036854775807"},
	{`d ?? 0.5`, "decimal(10,3)", "0.300|-2.555|0.500|1.000"},

	{`a in [7, -7.0, 1.5]`, "bool", "true|true|null|false"},
	{`u in [-1, 3]`, "bool", "false|true|null|false"},
	{`d in [0.3, 1, -2.5551]`, "bool", "true|false|null|true"},
	{`f in [0.1, 2]`, "bool", "true|false|null|false"},
	{`s not in ["12", ""]`, "bool", "true|true|null|false"},
	{`on in ["2024-02-29"]`, "bool", "true|false|false|false"},
	{`a in -7..6`, "bool", "false|true|null|false"},

	{`s + "!" + string(b)`, "string", " Héllo !2|a,b,,c!0|null|12!-1"},
	{`s < "a"`, "bool", "true|false|null|true"},
	{`raw == "ab"`, "bool", "true|null|false|false"},
	{`s contains "é" or s endsWith "c"`, "bool", "true|true|null|false"},
	{`hasPrefix(s, "a") == hasSuffix(s, "2")`, "bool", "true|false|null|false"},
	{`s matches "^\\d+$"`, "bool", "false|false|null|true"},
	{`len(s) * 100 + len(raw) * 10 + len(tags)`, "int64", "723|null|null|222"},
	{`upper(trim(s)) + lower("É")`, "string", "HÉLLOé|A,B,,Cé|null|12é"},
	{`trim(s, "ac, ")`, "string", "Héllo|b|null|12"},
	{`replace(replace(s, ",", "--"), "", "x")`, "string", " Héllo |a--b----c|null|12"},
	{`substring(s, 2, 2)`, "string", "él|b,|null|"},
	{`substring(s, -3)`, "string", "lo |,,c|null|12"},
	{`split(s, ",")`, "list<string>", "[ Héllo ]|[a,b,,c]|null|[12]"},
	{`split(s, "")[2]`, "string", "é|b|null|null"},
	{`regex_extract(s, "(\\w),|\\d")`, "string", "null|a|null|null"},
	{`regex_extract(s, "(\\w),|\\d", 0)`, "string", "null|a,|null|1"},
	{`regex_replace(s, "(\\d)", "<$1>")`, "string", " Héllo |a,b,,c|null|<1><2>"},
	{`tags[-1]`, "string", "z|null|null|null"},
	{`tags[u]`, "string", "null|null|null|null"},
	{`at.x + len(at?.name)`, "int64", "4|null|null|8"},
	{`$env["unit price"] + count + __offset`, "int64", "6|9|12|15"},

	{`round(d, 2)`, "decimal(10,2)", "0.30|-2.56|null|1.00"},
	{`floor(d) * 10 + ceil(d)`, "decimal(11,0)", "1|-32|null|11"},
	{`round(f)`, "float64", "0|-3|null|9223372036854776000"},
	{`ceil(-abs(f) / 10) == 0 ? string(ceil(-abs(f) / 10)) : ""`, "string", "0|0||"},
	{`min(a, b, 1)`, "int64", "1|-7|null|-1"},
	{`max(d, 0.5)`, "decimal(10,3)", "0.500|0.500|null|1.000"},
	{`max(s, "a")`, "string", "a|a,b,,c|null|a"},
	{`int(s)`, "int64", "FAIL|FAIL|null|12"},
	{`int(f)`, "int64", "0|-2|null|FAIL"},
	{`int(d) + int(u)`, "int64", "FAIL|1|null|FAIL"},
	{`float(d)`, "float64", "0.3|-2.555|null|1"},
	{`decimal(f, 3, 0)`, "decimal(3,0)", "0|-3|null|FAIL"},
	{`decimal(d, 2, 2)`, "decimal(2,2)", "0.30|FAIL|null|FAIL"},
	{`decimal(s, 4, 1)`, "decimal(4,1)", "FAIL|FAIL|null|12.0"},

	{`date(date)`, "date", "2024-01-02|FAIL|null|1960-01-01"},
	{`date(t) == on`, "bool", "true|true|null|true"},
	{`t >= "2024-03-01"`, "bool", "false|false|null|true"},
	{`on > (t ?? "2000-01-01")`, "bool", "false|false|true|false"},
	{`on == t`, "bool", "false|false|null|true"},
	{`timestamp(on)`, "timestamp", "2024-02-29T00:00:00Z|1969-12-31T00:00:00Z|9999-12-31T00:00:00Z|2024-03-03T00:00:00Z"},
	{`year(on) * 10000 + month(on) * 100 + day(on)`, "int64", "20240229|19691231|99991231|20240303"},
	{`hour(t) * 10000 + minute(t) * 100 + second(t)`, "int64", "134510|235959|null|0"},
	{`weekday(t)`, "int64", "4|3|null|0"},
	{`unix_ms(t)`, "int64", "1709214310500|-1|null|1709424000000"},
	{`hour(t, "Asia/Kathmandu") * 100 + minute(t, "Asia/Kathmandu")`, "int64", "1930|529|null|545"},
	{`date(t, "America/New_York")`, "date", "2024-02-29|1969-12-31|null|2024-03-02"},
	{`weekday(t, "Asia/Tokyo")`, "int64", "4|4|null|0"},
	{`truncate(t, "day", "Europe/Berlin")`, "timestamp", "2024-02-28T23:00:00Z|1969-12-31T23:00:00Z|null|2024-03-02T23:00:00Z"},
	{`truncate(t, "1h", "Asia/Kathmandu")`, "timestamp", "2024-02-29T13:15:00Z|1969-12-31T23:30:00Z|null|2024-03-02T23:15:00Z"},
	{`truncate(t, "week")`, "timestamp", "2024-02-26T00:00:00Z|1969-12-29T00:00:00Z|null|2024-02-26T00:00:00Z"},
	{`truncate(t, "quarter")`, "timestamp", "2024-01-01T00:00:00Z|1969-10-01T00:00:00Z|null|2024-01-01T00:00:00Z"},
	{`timestamp(date(t), "Asia/Tokyo")`, "timestamp", "2024-02-28T15:00:00Z|1969-12-30T15:00:00Z|null|2024-03-02T15:00:00Z"},
	{`year(until, "Asia/Tokyo")`, "int64", "10000|1|null|2262"},
	{`truncate(until, "quarter", "Etc/UTC")`, "timestamp", "9999-10-01T00:00:00Z|0001-01-01T00:00:00Z|null|2262-04-01T00:00:00Z"},
	{`truncate(t, "1h")`, "timestamp", "2024-02-29T13:00:00Z|1969-12-31T23:00:00Z|null|2024-03-03T00:00:00Z"},
	{`truncate(t, "month")`, "timestamp", "2024-02-01T00:00:00Z|1969-12-01T00:00:00Z|null|2024-03-01T00:00:00Z"},
	{`truncate(on, "year")`, "date", "2024-01-01|1969-01-01|9999-01-01|2024-01-01"},
	{`truncate(t, "day") - duration("5m")`, "timestamp", "2024-02-28T23:55:00Z|1969-12-30T23:55:00Z|null|2024-03-02T23:55:00Z"},
	{`year(duration("2400000h") + t)`, "int64", "2297|2243|null|2297"},
	{`until + duration("72h")`, "timestamp", "FAIL|0001-01-04T00:00:00Z|null|2262-04-14T23:47:16.854775807Z"},
	{`until - duration("1ns")`, "timestamp", "9999-12-31T23:59:59.999999998Z|0000-12-31T23:59:59.999999999Z|null|2262-04-11T23:47:16.854775806Z"},
	{`until > "3000-01-01"`, "bool", "true|false|null|false"},
	{`until == "9999-12-31"`, "bool", "false|false|null|false"},
	{`until < "0001-01-02"`, "bool", "false|true|null|false"},
	{`until > date("9999-12-31")`, "bool", "true|false|null|false"},
	{`until in ["0001-01-01", "9999-12-31"]`, "bool", "false|true|null|false"},
	{`until ?? "9999-12-31"`, "timestamp", "9999-12-31T23:59:59.999999999Z|0001-01-01T00:00:00Z|9999-12-31T00:00:00Z|2262-04-11T23:47:16.854775807Z"},
	{`min(until, "5000-01-01")`, "timestamp", "5000-01-01T00:00:00Z|0001-01-01T00:00:00Z|null|2262-04-11T23:47:16.854775807Z"},
	{`date(until)`, "date", "9999-12-31|0001-01-01|null|2262-04-11"},
	{`year(until)`, "int64", "9999|1|null|2262"},
	{`unix_ms(until)`, "int64", "253402300799999|-62135596800000|null|9223372036854"},
	{`truncate(until, "month")`, "timestamp", "9999-12-01T00:00:00Z|0001-01-01T00:00:00Z|null|2262-04-01T00:00:00Z"},
	{`unix_ms(truncate(until, "7h")) % 25200000`, "int64", "0|0|null|0"},
}

// pick returns the given rows of b, as a new batch.
func pick(b *columnar.Batch, rows ...int32) *columnar.Batch {
	picked := columnar.NewBatch(b.Schema)
	picked.AppendRows(b, rows)
	return picked
}

func TestBehaviour(t *testing.T) {
	b := sample(t)
	for _, c := range behaviours {
		t.Run(c[0], func(t *testing.T) {
			p, err := Compile(c[0], b.Schema)
			require.NoError(t, err)
			require.Equal(t, c[1], p.Type().String())
			want := strings.Split(c[2], "|")
			// Batches of other sizes show whether a reused buffer leaks.
			for _, rows := range [][]int32{{0, 1, 2, 3}, {}, {3, 2, 1, 0, 2, 1, 0}, {0}, {2}, {1, 3}} {
				in, wanted := pick(b, rows...), []string{}
				for _, row := range rows {
					wanted = append(wanted, want[row])
				}
				require.Equal(t, wanted, run(t, p, in), "rows %v", rows)
				require.Equal(t, pick(b, rows...), in, "the input changed")
			}
		})
	}
}

func TestANaNOnEitherSideSpoilsMinAndMax(t *testing.T) {
	b := batchOf(t, "x: float64", "NaN|1|NaN", "y: float64", "1|NaN|null")
	for _, source := range []string{"min(x, y)", "max(x, y)"} {
		p, err := Compile(source, b.Schema)
		require.NoError(t, err)
		require.Equal(t, []string{"NaN", "NaN", "null"}, run(t, p, b), source)
	}
}

func TestColumnsAreListedOnce(t *testing.T) {
	p, err := Compile(`b + at.x > b ? $env["unit price"] : len(date)`, sample(t).Schema)
	require.NoError(t, err)
	require.Equal(t, []string{"b", "at", "unit price", "date"}, p.Columns())
}

func TestRowErrorsNameTheirCause(t *testing.T) {
	b := sample(t)
	p, err := Compile(`a % b + (a + 1)`, b.Schema)
	require.NoError(t, err)
	_, failed := p.Eval(b)
	require.Len(t, failed, 2)
	require.EqualError(t, failed[0].Err, "a % b: division by zero")
	require.EqualError(t, failed[1].Err, "a + 1: the result does not fit its type")
}

func TestEvalDoesNotAllocate(t *testing.T) {
	b := sample(t)
	for _, c := range behaviours {
		if strings.Contains(c[0], "regex_") || strings.Contains(c[0], "matches") {
			continue // The regexp package manages its own memory.
		}
		var good []int32
		for row, cell := range strings.Split(c[2], "|") {
			if cell != "FAIL" {
				good = append(good, int32(row))
			}
		}
		in := pick(b, slices.Repeat(good, 50)...)
		p, err := Compile(c[0], b.Schema)
		require.NoError(t, err)
		require.Zero(t, testing.AllocsPerRun(5, func() { p.Eval(in) }), c[0])
	}
}

func BenchmarkEval(b *testing.B) {
	in := pick(sample(b), slices.Repeat([]int32{0, 1}, 2048)...)
	for _, source := range []string{`a * b + 1`, `a > 0 && b != 0`, `d * count`, `s == "12"`, `lower(s)`, `truncate(t, "1h")`} {
		b.Run(source, func(b *testing.B) {
			p, err := Compile(source, in.Schema)
			require.NoError(b, err)
			for b.Loop() {
				p.Eval(in)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*in.Rows), "ns/row")
		})
	}
}

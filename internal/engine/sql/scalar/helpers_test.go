package scalar_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// operands has the columns that expressions read, with values at the edges of their types. Each is also null once.
// A column whose name ends in 2 or 3 is another of the same kind.
var operands = map[string]struct {
	typ    string
	values []string
}{
	"i":     {"int32", split("0|1|-7|12|1000")},
	"k":     {"int64", split("0|1|2|3|-1|-2|7|-9")},
	"n":     {"int64", split("0|1|-1|7|-15|3000000000|9223372036854775807|-9223372036854775808")},
	"u":     {"uint64", split("0|7|18446744073709551615")},
	"d":     {"decimal(10,2)", split("0.00|0.50|-0.50|1.50|2.50|-2.55|7.00|0.07|99999999.99|-149.99")},
	"w":     {"decimal(24,5)", split("0.00000|1.50000|-0.00005|0.28500|1234567890123456789.12345")},
	"f":     {"float64", split("0|-0|0.5|1.5|-2.5|7|0.1|1.005|1000|1e15|1e-5|123456789.123456789|1e300|NaN|Infinity|-Infinity")},
	"g":     {"float64", split("0|1|-1|2|0.5|1.7|-0.3|3|1000")},
	"b":     {"bool", split("true|false")},
	"s":     {"string", split("|a|ab|abcabc| a b |Ünï cödé|a,b,,c|50%_\\|Hello wORLD-x1y|l1\nl2")},
	"word":  {"string", split("|a|b|ab|ba|aab|abb|abc|bbc|abab|acbc|aabbcc|cbaabc|bcabca|ccabb|baaab")},
	"c":     {"string", split("|a|,|bc|ö ")},
	"bin":   {"bytes", split(`\x|\x00|\x0001|\x61ff|\x6162|\x` + strings.Repeat("61", 57) + `|\x` + strings.Repeat("62", 70))},
	"dt":    {"date", split("2024-02-29|2023-01-31|2021-01-03|2000-12-31|1969-12-31|1600-03-01|2024-12-30")},
	"ts":    {"timestamp", split("2024-02-29 23:59:59.999999|2023-01-31 00:00:00|2024-03-31 02:30:00|2024-10-27 00:30:00|2024-10-27 02:30:00|2024-11-03 01:30:00|1969-12-31 12:05:07.25|2000-01-01 00:00:00|2500-06-15 13:00:00")},
	"iv":    {"string", split("0|1 day|24 hours|1 mon|30 days|-1 year 2 mons|1 day -02:03:04.5|-3 days +1 hour|1.5 months|100:00:00.000001|13 mons 40 days ago")},
	"z":     {"string", split("UTC|utc|Europe/Berlin|America/New_York|Asia/Kathmandu|Australia/Lord_Howe")},
	"pat":   {"string", split(`|%|a|a%|%c|%b%|a%c%c|_|a_|%_b%|_n_ %|50\%\_\\|%\%%|l1_l2|A%|%%|a.%|ü%`)},
	"name":  {"string", split("a|b|é|0|-1|x")},
	"tags":  {"list<string>", split(`{}|{a}|{a,b,NULL}|{"","a b"}|{a,b}`)},
	"ns":    {"list<int64>", split(`{}|{1}|{7,NULL}|{1,2,3}|{1,2}`)},
	"num":   {"string", split("0| 12 |-7|+3|1.5|-2.555|.5|5.|1e3|1E-2|abc||1 2|3000000000|99999999999999999999|1_000|t|No|of|o")},
	"clock": {"string", split("2024-02-29|2024-2-9 1:02|2024-02-29T23:30:00Z|2024-02-29 23:30:00.5-05|2024-02-29 01:30:00 +05:30| 2024/02/29 |2023-02-29|2024-02-29 23:59:60|x")},
	"span": {"string", split("1|1.5|1 week|1.5 weeks|1.75 years|-1.5 days|1h 30m|2 Hours 3 MINS|@ 1 minute ago|1 day 1 day|1:30|-1:30:15.25|+1 day -1:00|1 decade 2 ms 3 us|" +
		"0.0000015 s|1.0000005 s|-2.999999999999999999 s|1.1 mon 1.1 day 1.1 hour|P1Y2M3DT4H5M6.5S|PT36H|P2W|P-1.5D|1 fortnight||1 month 5|1 2 hours|1 hour 2:00|1 quarter|1 century|-0.5 mon")},
	"j": {"string", split(`null|1|-0.0|1.50e1|true|"a"|"x\n\u00e9\/"|[]|{}|[1, "a", null, [2]]| {"b":1,"a":{"a":[1,{"x":"y"}]} , "a b":null,"b": 2.0} |{"\u00e9":"]\"}","0":false}|["a"]|[1]|{"b":2}|{"a":|tru`)},
}

func split(values string) []string { return strings.Split(values, "|") }

func kindOf(column string) string { return strings.TrimRight(column, "23") }

// catalog has the table t, with each operand and some nested columns.
type catalog struct{ columnar.Schema }

func (catalog) Names() []string                { return []string{"t"} }
func (c catalog) Table(string) (op.Edge, bool) { return op.Edge{Columns: c.Schema}, true }

var everything = func() catalog {
	spelt := "point: struct<x: int64, y: string>, counts: map<string, int64>"
	for _, name := range slices.Sorted(maps.Keys(operands)) {
		spelt += fmt.Sprintf(", %s: %s, %[1]s2: %[2]s, %[1]s3: %[2]s", name, operands[name].typ)
	}
	schema, err := columnar.ParseSchema(spelt)
	if err != nil {
		panic(err)
	}
	return catalog{schema}
}()

// typed binds an expression over t.
func typed(source string) (*rel.Expr, error) {
	query, err := bind.Bind("SELECT ("+source+") AS x FROM t", everything)
	if err != nil {
		return nil, err
	}
	e := query.Outputs[0].Expr
	for n := query.Plan; len(n.Inputs) > 0; n = n.Inputs[0] {
		if project, ok := n.Op.(rel.Project); ok {
			items := map[string]*rel.Expr{}
			for _, item := range project.Items {
				items[item.Name] = item.Expr
			}
			e = e.Substitute(items)
		}
	}
	return e, nil
}

func mustType(t *testing.T, source string) *rel.Expr {
	t.Helper()
	e, err := typed(source)
	require.NoError(t, err, source)
	return e
}

func bare(name string) string { return strings.TrimPrefix(name, "t.") }

// evaluate checks that the result has the type that was promised.
func evaluate(t *testing.T, e *rel.Expr, batch *columnar.Batch) (*columnar.Column, []columnar.RowError) {
	t.Helper()
	program, err := expr.CompileTree(scalar.Tree(e, bare), batch.Schema)
	require.NoError(t, err, e)
	require.Equal(t, e.Type.Type.String(), program.Type().String(), e)
	program.Eval(batch) // A kernel must keep nothing that spoils the next batch.
	result, failures := program.Eval(batch)
	require.Equal(t, batch.Rows, result.Len(), e)
	require.True(t, len(failures) == 0 || scalar.CanFail(e), "%s failed, and was said to be safe: %v", e, failures)
	return result, failures
}

var oneRow = &columnar.Batch{Rows: 1}

// everyRow has each combination of the values of the columns that an expression reads. The last column changes fastest, and null comes last.
func everyRow(t *testing.T, columns rel.Columns) *columnar.Batch {
	batch := &columnar.Batch{Rows: 1}
	for _, c := range columns {
		batch.Rows *= len(operands[kindOf(bare(c.Name))].values) + 1
	}
	period := batch.Rows
	for _, c := range columns {
		values := valuesOf(t, c)
		period /= values.Len()
		repeated := columnar.NewColumn(c.Type.Type)
		for row := range batch.Rows {
			at := row / period % values.Len()
			repeated.AppendRange(values, at, at+1)
		}
		batch.Schema, batch.Columns = append(batch.Schema, columnar.Field{Name: bare(c.Name), Type: c.Type.Type}), append(batch.Columns, repeated)
	}
	return batch
}

func valuesOf(t *testing.T, c rel.Column) *columnar.Column {
	values := columnar.NewColumn(c.Type.Type)
	for _, spelt := range operands[kindOf(bare(c.Name))].values {
		e := &rel.Expr{Kind: rel.Constant, Type: c.Type, Value: spelt}
		if c.Type.Kind == columnar.List {
			both, err := scalar.Unify(0, scalar.Literal(spelt, 0), rel.Ref(c))
			require.NoError(t, err)
			e = both[0]
		}
		value, _ := evaluate(t, e, oneRow)
		values.AppendRange(value, 0, 1)
	}
	values.AppendNull()
	return values
}

const failed, null = "FAIL", "NULL"

// answers spells each row's result as PostgreSQL would.
func answers(t *testing.T, e *rel.Expr, batch *columnar.Batch) (spelt []string) {
	t.Helper()
	result, failures := evaluate(t, e, batch)
	for row := range batch.Rows {
		spelt = append(spelt, spell(result, row, e.Type))
	}
	for _, failure := range failures {
		spelt[failure.Row] = failed
	}
	return spelt
}

func constantAt(c *columnar.Column, row int, t rel.Type) *rel.Expr {
	value := columnar.NewColumn(c.Type)
	value.AppendRange(c, row, row+1)
	return scalar.ConstantOf(value, t, 0)
}

func spell(c *columnar.Column, row int, t rel.Type) string {
	switch {
	case c.IsNull(row):
		return null
	case t.Kind != columnar.List:
		return fmt.Sprint(constantAt(c, row, t).Value)
	}
	var items []string
	for i := int(c.Offsets[row]); i < int(c.Offsets[row+1]); i++ {
		item := spell(c.Children[0], i, scalar.Item(t))
		if item == "" || strings.ContainsAny(item, "{},\"\\ \n") || strings.EqualFold(item, null) && !c.Children[0].IsNull(i) {
			item = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(item) + `"`
		}
		items = append(items, item)
	}
	return "{" + strings.Join(items, ",") + "}"
}

// sample is a line of testdata/expressions.txt.
type sample struct {
	source string
	// mayFail lets a row fail that PostgreSQL answers, and mayAnswer the reverse.
	mayFail, mayAnswer bool
}

func samples(t *testing.T) (all []sample) {
	content, err := os.ReadFile("testdata/expressions.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(content)) {
		sources, note, _ := strings.Cut(strings.TrimSpace(line), "-- ")
		for source := range strings.SplitSeq(sources, "; ") {
			if source = strings.TrimSpace(source); source != "" {
				all = append(all, sample{source, strings.Contains(note, "may fail"), strings.Contains(note, "may answer")})
			}
		}
	}
	return all
}

package expr

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func whole(v int64) *Tree { return Literal(v) }

func TestATreeAndItsTextGiveTheSameResults(t *testing.T) {
	batch := sample(t)
	a, b, d, s := Column("a"), Column("b"), Column("d"), Column("s")
	for source, tree := range map[string]*Tree{
		`(a + 1) * b`:             Binary("*", Binary("+", a, whole(1)), b),
		`a % b`:                   Binary("%", a, b),
		`-(a - b)`:                Unary("-", Binary("-", a, b)),
		`not (p and true)`:        Unary("not", Binary("and", Column("p"), Literal(true))),
		`d * 0.10`:                Binary("*", d, Fraction("0.10")),
		`f + 1e3`:                 Binary("+", Column("f"), Fraction("1e3")),
		`b != 0 ? a % b : nil`:    If(Binary("!=", b, whole(0)), Binary("%", a, b), Null()),
		`$env["unit price"] ?? 0`: Binary("??", Column("unit price"), whole(0)),
		`raw == b"ab"`:            Binary("==", Column("raw"), Literal([]byte("ab"))),
		`s in ["12", "x"]`:        Binary("in", s, List(Literal("12"), Literal("x"))),
		`b in 0..1`:               Binary("in", b, Binary("..", whole(0), whole(1))),
		`at.name + tags[-1]`:      Binary("+", Index(Column("at"), Literal("name")), Index(Column("tags"), whole(-1))),
		`substring(s, 1, b)`:      Call("substring", s, whole(1), b),
		`int(s)`:                  Cast(s, intType),
		`float(d)`:                Cast(d, floatType),
		`string(t)`:               Cast(Column("t"), stringType),
		`date(date)`:              Cast(Column("date"), dateType),
		`timestamp(on)`:           Cast(Column("on"), columnar.Type{Kind: columnar.Timestamp, Layout: "2006"}),
		`decimal(d, 5, 1)`:        Cast(d, decimalType(4, 1)),
	} {
		built, err := CompileTree(tree, batch.Schema)
		require.NoError(t, err, source)
		for _, text := range []string{source, tree.spell()} {
			parsed, err := Compile(text, batch.Schema)
			require.NoError(t, err, text)
			require.Equal(t, parsed.Type(), built.Type(), text)
			require.Equal(t, parsed.Columns(), built.Columns(), text)
			require.Equal(t, run(t, parsed, batch), run(t, built, batch), text)
		}
	}
}

func TestParsedPartsOfATreeKeepTheirPlaces(t *testing.T) {
	batch := sample(t)
	filtered := func(source string) (*Program, error) {
		value, err := Parse(source, batch.Schema)
		require.NoError(t, err)
		return CompileTree(If(Binary("!=", Column("a"), Null()), value, Null()), batch.Schema)
	}
	_, err := filtered("1 + cuont")
	require.EqualError(t, err, "unknown column \"cuont\": did you mean \"count\"? (1:5)\n | 1 + cuont\n | ....^")

	p, err := filtered("1 + 7%b")
	require.NoError(t, err)
	require.Equal(t, []string{"2", "FAIL", "null", "1"}, run(t, p, batch))
	_, failed := p.Eval(batch)
	require.EqualError(t, failed[0].Err, "7 % b: division by zero")
}

func TestMistakesInATree(t *testing.T) {
	a := Column("a")
	for want, tree := range map[string]*Tree{
		"write lower(string)\n | lower(a + 1)":   Unary("-", Call("lower", Binary("+", a, whole(1)))),
		`"|" is not an operator of two operands`: Binary("|", a, a),
		`"=" is not an operator of two operands`: Binary("=", a, a),
		`"*" is not an operator of one operand`:  Unary("*", a),
		"cannot convert to bytes":                Cast(a, bytesType),
		"cannot read the number 1x":              Fraction("1x"),
		"a list literal":                         List(a),
		"nil alone has no type":                  Null(),
	} {
		_, err := CompileTree(tree, sample(t).Schema)
		require.ErrorContains(t, err, want)
	}
}

func TestTreesHaveTheLimitsOfText(t *testing.T) {
	schema, b := sample(t).Schema, Column("b")
	compileNested := func(depth int, wrap func(*Tree) *Tree) error {
		tree := Call("abs", b)
		for range depth {
			tree = wrap(tree)
		}
		_, err := CompileTree(tree, schema)
		return err
	}
	doubled := func(x *Tree) *Tree { return Binary("+", x, x) }
	require.NoError(t, compileNested(maxRepeatDepth, doubled))
	require.ErrorContains(t, compileNested(maxRepeatDepth+1, doubled), "more than 16 times")
	require.ErrorContains(t, compileNested(60, doubled), "more than 16 times")

	longer := func(x *Tree) *Tree { return Binary("+", x, b) }
	require.NoError(t, compileNested(9_000, longer), "a column may be shared freely")
	require.ErrorContains(t, compileNested(100_000, longer), "more than 10000 parts")
}

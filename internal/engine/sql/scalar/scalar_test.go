package scalar_test

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// A constant takes other kernels than a column does, and is spelt and read again on the way.
func TestConstantsGiveWhatColumnsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range samples(t) {
		e := mustType(t, s.source)
		columns := rel.Reads(e)
		batch := everyRow(t, columns)
		want := answers(t, e, batch)
		for range 6 {
			row, constants := random.IntN(batch.Rows), map[string]*rel.Expr{}
			for i, c := range columns {
				if c.Type.Kind != columnar.List && random.IntN(4) > 0 {
					constants[c.Name] = constantAt(batch.Columns[i], row, c.Type)
				}
			}
			folded, one := scalar.Fold(e.Substitute(constants)), columnar.NewBatch(batch.Schema)
			one.AppendRows(batch, []int32{int32(row)})
			require.Equal(t, e.Type.String(), folded.Type.String(), s.source)
			require.Equal(t, want[row], answers(t, folded, one)[0], "%s as %s", s.source, folded)
		}
	}
}

func TestResults(t *testing.T) {
	for source, want := range map[string]string{
		`-7 / 2`: "-3", `-7 % 2`: "-1", `7 / 2.0`: "3.5", `0.1 + 0.2 = 0.3`: "true", `round(2.5)`: "3", `round(2.5::float8)`: "2", `round(57 / 200.0 * 100)`: "29",
		`1 / 0`: failed, `9223372036854775807 + 1`: failed, `CASE WHEN false THEN 1 / 0 ELSE 1 END`: "1", `3000000000::int`: failed,
		`'NaN'::float8 > 1e300`: "true", `1 NOT IN (2, NULL)`: null, `- COALESCE(NULL, NULL) + + NULL`: null, `NULLIF(NULL, NULL) * abs(NULL)`: null,
		`DATE '2024-01-31' + INTERVAL '1 month'`: "2024-02-29 00:00:00", `TIMESTAMPTZ '2024-03-01 12:00+01' - '2024-01-01'`: "60 days 11:00:00",
		`'{"b": 1e2, "a": [1, {"c": "x"}]}'::jsonb`: `{"a": [1, {"c": "x"}], "b": 100}`,
		`repeat('ab', 1000000)`:                     failed, `lpad('a', 9223372036854775807)`: failed, `(repeat('[', 101) || repeat(']', 101))::jsonb`: failed,
		`INTERVAL '70000 years' * 2`: failed, `DATE '9999-12-31' + 1`: failed, `DATE '2024-01-01' + 9223372036854775807`: failed,
	} {
		require.Equal(t, []string{want}, answers(t, mustType(t, source), oneRow), source)
	}
}

func TestASeriesIsBounded(t *testing.T) {
	for want, bounds := range map[string][]int64{"{5,3,1}": {5, 0, -2}, "{}": {1, 0}, failed: {1, 1 << 40}, "{9223372036854775807}": {math.MaxInt64, math.MaxInt64}} {
		e, err := scalar.Call("generate_series", 0, rel.Map(bounds, rel.Int)...)
		require.NoError(t, err)
		require.Equal(t, []string{want}, answers(t, e, oneRow))
	}
}

func TestPartsOfStructsAndMaps(t *testing.T) {
	batch := columnar.NewBatch(everything.Schema[:2])
	decoder := jsoncodec.NewDecoder(batch.Schema)
	for _, row := range []string{`{"point": {"x": 1, "y": "a"}, "counts": {"a": 5}}`, `{"point": {"x": 2}, "counts": {}}`, `{}`} {
		require.NoError(t, decoder.Decode([]byte(row), batch))
	}
	for source, want := range map[string]string{`(point).x + 1`: "2|3|NULL", `(point).y`: "a|NULL|NULL", `counts['a']`: "5|NULL|NULL", `point = point`: "true|true|NULL"} {
		require.Equal(t, split(want), answers(t, mustType(t, source), batch), source)
	}
}

func TestRefusalsHaveAPlaceAndAFix(t *testing.T) {
	for marked, want := range map[string]string{
		`s ‸+ 1`: "there is no operator text + integer", `k ‸= s`: "cannot compare", `k = ‸'x'`: `cannot read "x" as bigint`, `b AND ‸k`: "must be a boolean",
		`‸lenggth(s)`: `did you mean "length"?`, `‸ifnull(k, 0)`: "coalesce", `‸left(k, 1)`: "write left(text, bigint)", `‸round(f, 2)`: "round(numeric, bigint)",
		`‸now()`: "when it is computed", `‸current_date`: "when it is computed", `‸random()`: "the same result each time", `ts > ‸'now'`: "cannot read",
		`(d / 3)‸::text`: "round it first", `s‸::numeric`: "numeric(18, 2)", `s‸::char(2)`: "use text", `s‸::uuid`: "not supported", `‸round(d, k)`: "constant",
		`s ~ ‸'(a)\1'`: "back references", `s ~ ‸'\bword'`: "word boundaries", `s ~ ‸s2`: "constant", `‸substring(s FROM 'a.*?')`: "only for testing",
		`‸regexp_match(s, '(a|ab)(c|bc)')`: "groups cannot be read", `‸regexp_match(s, 'a?(?:ab)?(b?)')`: "groups cannot be read", `s ~ ‸'a{01}'`: "zeros before a count",
		`‸regexp_replace(s, 'a*', '', 'g')`: "can match nothing",
		`ts AT TIME ZONE ‸'CET'`:            "Europe/Berlin", `date_trunc(‸'huor', ts)`: "hour", `to_char(ts, ‸'DDth')`: "not supported", `to_char(ts, ‸'SSSS')`: "not supported",
		`j::jsonb ‸= j2::jsonb`: "cannot be compared", `s ‸-> 'a'`: "::jsonb", `‸sum(s)`: "takes a number", `‸corr(f, g)`: "not supported",
		`percentile_cont(‸1.5) WITHIN GROUP (ORDER BY f)`: "from 0 to 1", `string_agg(s, ‸c)`: "constant",
	} {
		before, after, _ := strings.Cut(marked, "‸")
		_, err := typed(before + after)
		var refusal *rel.Error
		if assert.ErrorAs(t, err, &refusal, marked) {
			assert.Contains(t, refusal.Message, want, marked)
			assert.Equal(t, len("SELECT ("+before), refusal.At, marked)
		}
	}
}

func TestAFailureSpellsThePartThatFailed(t *testing.T) {
	e := mustType(t, "1 + k / k2")
	_, failures := evaluate(t, e, everyRow(t, rel.Reads(e)))
	require.EqualError(t, failures[0].Err, "(t.k / t.k2): division by zero")

	e = mustType(t, "c::int")
	_, failures = evaluate(t, e, everyRow(t, rel.Reads(e)))
	require.EqualError(t, failures[1].Err, `cast(t.c as integer): cannot read "a" as integer: invalid syntax`)
}

func TestWhatCannotFailIsKnown(t *testing.T) {
	for _, source := range []string{`s LIKE 'a%' AND k IN (1, 2)`, `d < 1.5 OR n = d`, `extract(year FROM dt) = 2024`, `coalesce(lower(s), '') || 'x'`, `dt < ts`} {
		require.False(t, scalar.CanFail(mustType(t, source)), source)
	}
}

// State holds these bytes.
func TestStoredBytesStayTheSame(t *testing.T) {
	var order []rel.Order
	for _, source := range []string{"true", "-2", "1.5", "-1.5::float8", "'a'", "DATE '1970-01-02'", "TIMESTAMPTZ '1970-01-01 00:00:01.5'", "ARRAY[NULL]"} {
		order = append(order, rel.Order{Expr: mustType(t, source), Descending: source == "'a'"})
	}
	require.Equal(t, []string{`\x` + "018000000000000001" + "017ffffffffffffffe" + "018000000000000000000000000000000f" + "014008000000000000" + "019effff" +
		"018000000000000001" + "0180000000000000011dcd6500" + "010200"}, answers(t, scalar.SortKey(order), oneRow))

	span, err := scalar.Cast(scalar.Literal("1 mon -30 days 00:00:00.000002", 0), "interval", nil, 0)
	require.NoError(t, err)
	value, _ := evaluate(t, span, oneRow)
	require.Equal(t, "8000000000000002"+"00000001"+"ffffffe2", hex.EncodeToString(value.Data))
}

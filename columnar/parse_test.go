package columnar_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestSchemasPrintAsTheyParse(t *testing.T) {
	for _, text := range []string{"", everyType, "days: date(days)", "a: timestamp(ms), b: date(02/01/2006), c: timestamp(Jan 2, 2006 15:04)"} {
		schema, err := columnar.ParseSchema(text)
		require.NoError(t, err)
		require.Equal(t, text, schema.String())
	}
}

func TestBadSchemasSayWhatToWrite(t *testing.T) {
	for text, want := range map[string]string{
		"a": "write name: type", "a: bool, a: bool": "declared twice", "a: int": `did you mean "int64"`, "a: strng": "string",
		"a: decimal": "needs its digits", "a: decimal(39,0)": "p from 1 to 38", "a: decimal(2,3)": "s from 0 to p",
		"a: list": "needs its contents", "a: struct<>": "needs a field", "a: timestamp(m)": "one of the units",
		"a: list<struct<b: nope>>": `column "b": unknown type`,
	} {
		_, err := columnar.ParseSchema(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestEqualIgnoresOnlySpelling(t *testing.T) {
	parse := func(text string) columnar.Schema {
		schema, err := columnar.ParseSchema(text)
		require.NoError(t, err)
		return schema
	}
	schema := parse("a: timestamp(ms), b: list<decimal(5,2)>")
	require.Equal(t, []string{"a", "b"}, schema.Names())
	require.True(t, schema.Equal(parse("a: timestamp, b: list<decimal(5,2)>")))
	require.False(t, schema.Equal(parse("a: timestamp, b: list<decimal(5,3)>")))
	require.False(t, schema.Equal(parse("a: timestamp, c: list<decimal(5,2)>")))
}

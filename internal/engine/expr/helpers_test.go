package expr

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// batchOf builds a batch from pairs of "name: type" and "value|value|null".
func batchOf(t testing.TB, pairs ...string) *columnar.Batch {
	b := &columnar.Batch{}
	for i := 0; i < len(pairs); i += 2 {
		schema, err := columnar.ParseSchema(pairs[i])
		require.NoError(t, err)
		c := columnar.NewColumn(schema[0].Type)
		for cell := range strings.SplitSeq(pairs[i+1], "|") {
			require.NoError(t, appendCell(c, cell), "%s in %s", cell, pairs[i])
		}
		b.Schema, b.Columns, b.Rows = append(b.Schema, schema[0]), append(b.Columns, c), c.Len()
	}
	return b
}

func appendParsed[T any](to *[]T, cell string, parse func([]byte) (T, error)) error {
	v, err := parse([]byte(cell))
	*to = append(*to, v)
	return err
}

// appendCell reads a value. The parts of a list or struct are set apart by spaces.
func appendCell(c *column, cell string) error {
	if cell == "null" {
		c.AppendNull()
		return nil
	}
	switch c.Type.Kind {
	case columnar.String, columnar.Bytes:
		c.AppendBytes([]byte(cell))
		return nil
	case columnar.Float64:
		return appendParsed(&c.Floats, cell, scalar.ParseFloat)
	case columnar.Decimal:
		v, err := scalar.ParseDecimal([]byte(cell), c.Type.Precision, c.Type.Scale)
		c.Decimals = append(c.Decimals, v)
		return err
	case columnar.Uint64:
		v, err := scalar.ParseUint([]byte(cell))
		c.Ints = append(c.Ints, int64(v))
		return err
	case columnar.Date:
		return appendParsed(&c.Ints, cell, scalar.ParseDate)
	case columnar.Timestamp:
		v, err := scalar.ParseTimestamp([]byte(cell))
		c.AppendTime(v)
		return err
	case columnar.List, columnar.Struct:
		for i, part := range strings.Fields(cell) {
			if err := appendCell(c.Children[min(i, len(c.Children)-1)], part); err != nil {
				return err
			}
		}
		if c.Type.Kind == columnar.List {
			c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
		}
		return nil
	}
	return appendParsed(&c.Ints, cell, scalar.ParseInt)
}

// cells spells each row of a column.
func cells(c *column) []string {
	spelt := make([]string, c.Len())
	switch c.Type.Kind {
	case columnar.List:
		items := cells(c.Children[0])
		for row := range spelt {
			spelt[row] = "[" + strings.Join(items[c.Offsets[row]:c.Offsets[row+1]], ",") + "]"
		}
	case columnar.Struct:
		for _, child := range c.Children {
			for row, cell := range cells(child) {
				spelt[row] += cell + ";"
			}
		}
	default:
		text := toString(&node{typ: c.Type, eval: func(*frame) *column { return c }}).eval(&frame{rows: c.Len()})
		for row := range spelt {
			spelt[row] = string(text.Bytes(row))
		}
	}
	for row := range spelt {
		if c.IsNull(row) {
			spelt[row] = "null"
		}
	}
	return spelt
}

// run evaluates, checks what Eval promises, and spells failed rows as "FAIL".
func run(t *testing.T, p *Program, b *columnar.Batch) []string {
	result, failed := p.Eval(b)
	require.True(t, p.Type().Equal(result.Type), "a %s in place of a %s", result.Type, p.Type())
	require.Equal(t, b.Rows, result.Len())
	require.LessOrEqual(t, len(result.Nulls), b.Rows)
	for row, null := range result.Nulls {
		switch {
		case !null:
		case len(result.Ints) > 0:
			require.Zero(t, result.Ints[row])
		case len(result.Floats) > 0:
			require.Zero(t, result.Floats[row])
		case len(result.Decimals) > 0:
			require.Zero(t, result.Decimals[row])
		case len(result.Offsets) > 0:
			require.Equal(t, result.Offsets[row], result.Offsets[row+1])
		}
	}
	spelt, previous := cells(result), -1
	for _, failure := range failed {
		require.Greater(t, failure.Row, previous)
		require.True(t, result.IsNull(failure.Row))
		spelt[failure.Row], previous = "FAIL", failure.Row
	}
	return spelt
}

func sample(t testing.TB) *columnar.Batch {
	b := batchOf(t,
		"a: int64", "7|-7|null|9223372036854775807",
		"b: int64", "2|0|0|-1",
		"i: int32", "2147483647|null|-1|0",
		"u: uint64", "18446744073709551615|3|null|9223372036854775807",
		"f: float64", "0.1|-2.5|null|9223372036854775808",
		"d: decimal(10,3)", "0.3|-2.555|null|1",
		"p: bool", "1|0|null|null",
		"q: bool", "null|null|1|0",
		"s: string", " Héllo |a,b,,c|null|12",
		"raw: bytes", "ab|null||é",
		"t: timestamp", "2024-02-29T13:45:10.5Z|1969-12-31T23:59:59.9995Z|null|2024-03-03",
		"until: timestamp", "9999-12-31T23:59:59.999999999Z|0001-01-01|null|2262-04-11T23:47:16.854775807Z",
		"on: date", "2024-02-29|1969-12-31|9999-12-31|2024-03-03",
		"tags: list<string>", "x y z||null|w null",
		"at: struct<x: int64, name: string>", "1 one|null|3 null|4 four",
		"count: int64", "1|2|3|4",
		"date: string", "2024-01-02|soon|null|1960/01/01",
		"__offset: int64", "0|1|2|3",
		"spaced: int64", "5|6|7|8",
	)
	b.Schema[len(b.Schema)-1].Name = "unit price"
	return b
}

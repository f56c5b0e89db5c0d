package jsoncodec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// FuzzDecode reads each record after another one, so that there is a prediction to get wrong.
func FuzzDecode(f *testing.F) {
	const usual = `{"a":1, "v": 2,"a name longer than two words":"x"}`
	for _, c := range goodValues {
		f.Add([]byte(usual), []byte(`{"a":1, "v": `+c.in+`}`))
	}
	for _, record := range badRecords {
		f.Add([]byte(usual), []byte(record))
	}
	f.Add([]byte(usual), []byte(`{"v":"\ud800\udC0X"}`))
	f.Fuzz(func(t *testing.T, earlier, record []byte) { compareWithStandardLibrary(t, earlier, record) })
}

// compareWithStandardLibrary reads the records in turn, ignoring the field v and as each of several types.
func compareWithStandardLibrary(t *testing.T, records ...[]byte) {
	t.Helper()
	for _, columns := range []string{"", "v: string", "v: int64", "v: float64", "v: list<string>", "v: map<string, string>"} {
		batch := newBatch(t, columns)
		decoder := jsoncodec.NewDecoder(batch.Schema)
		for _, record := range records {
			batch.Truncate(0)
			err := decoder.Decode(record, batch)
			var members map[string]json.RawMessage
			switch {
			case json.Unmarshal(record, &members) != nil || members == nil || !utf8.Valid(record) || depthOf(record) > 512:
				require.Error(t, err, "%q", record)
			case columns == "":
				require.NoError(t, err, "%q", record)
			default:
				compareValue(t, members["v"], batch.Columns[0], err)
			}
		}
	}
}

func depthOf(record []byte) (deepest int) {
	decoder, depth := json.NewDecoder(bytes.NewReader(record)), 0
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch token {
		case json.Delim('['), json.Delim('{'):
			depth++
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

func compareValue(t *testing.T, raw json.RawMessage, c *columnar.Column, err error) {
	t.Helper()
	text := string(raw)
	switch {
	case text == "" || text == "null":
		require.NoError(t, err)
		require.True(t, c.IsNull(0))
	case c.Type.Kind == columnar.List:
		compareItems(t, raw, c, err)
	case text[0] == '[' || text[0] == '{':
		require.Error(t, err, text)
	case c.Type.Kind == columnar.String:
		if text[0] == '"' {
			require.NoError(t, json.Unmarshal(raw, &text))
		}
		require.NoError(t, err)
		require.Equal(t, text, string(c.Bytes(0)))
	case text[0] != '"':
		compareNumber(t, text, c, err)
	}
}

// compareItems checks a list or a map of strings, which takes any items that are not nested.
func compareItems(t *testing.T, raw json.RawMessage, c *columnar.Column, err error) {
	t.Helper()
	columns, opening := c.Children, byte('[')
	if c.Type.IsMap() {
		columns, opening = c.Children[0].Children, '{'
	}
	if raw[0] != opening || depthOf(raw) > 1 {
		require.Error(t, err, "%s", raw)
		return
	}
	require.NoError(t, err, "%s", raw)
	decoder, count := json.NewDecoder(bytes.NewReader(raw)), 0
	decoder.UseNumber()
	for _, err = decoder.Token(); decoder.More(); count++ {
		require.NoError(t, err)
		var item json.Token
		item, err = decoder.Token()
		column, row := columns[count%len(columns)], count/len(columns)
		require.Equal(t, item == nil, column.IsNull(row), "%s", raw)
		require.True(t, item == nil || fmt.Sprint(item) == string(column.Bytes(row)), "%s", raw)
	}
	require.Equal(t, count, int(c.Offsets[1])*len(columns), "%s", raw)
}

func compareNumber(t *testing.T, text string, c *columnar.Column, err error) {
	t.Helper()
	nearest, floatErr := strconv.ParseFloat(text, 64)
	if c.Type.Kind == columnar.Float64 || floatErr != nil {
		require.Equal(t, floatErr == nil, err == nil, text)
		require.True(t, err != nil || c.Floats[0] == nearest, text)
		return
	}
	if nearest == 0 { // Its exponent may be too large to work out.
		mantissa, _, _ := bytes.Cut(bytes.ToLower([]byte(text)), []byte("e"))
		require.Equal(t, !bytes.ContainsAny(mantissa, "123456789"), err == nil, text)
		require.True(t, err != nil || c.Ints[0] == 0, text)
		return
	}
	exact, _ := new(big.Rat).SetString(text)
	require.Equal(t, exact.IsInt() && exact.Num().IsInt64(), err == nil, text)
	require.True(t, err != nil || c.Ints[0] == exact.Num().Int64(), text)
}

package jsoncodec_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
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
			case len(members) == 2 && members["schema"] != nil && members["payload"] != nil: // FuzzRecords has envelopes.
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
	case c.Type.Kind == columnar.String:
		require.NoError(t, err)
		require.Equal(t, textOf(t, raw), string(c.Bytes(0)))
	case text[0] == '[' || text[0] == '{':
		var decimal map[string]json.RawMessage
		require.True(t, err != nil || json.Unmarshal(raw, &decimal) == nil && len(decimal) == 2 && decimal["scale"] != nil, text)
	case text[0] != '"':
		compareNumber(t, text, c, err)
	}
}

// compareItems checks a list or a map of strings, which takes any items, and may itself be inside a string.
func compareItems(t *testing.T, raw json.RawMessage, c *columnar.Column, err error) {
	t.Helper()
	if raw[0] == '"' {
		raw = []byte(textOf(t, raw))
	}
	var items []json.RawMessage
	var entries map[string]json.RawMessage
	var target any = &items
	if c.Type.IsMap() {
		target = &entries
	}
	if json.Unmarshal(raw, target) != nil || depthOf(raw) > 512 {
		require.Error(t, err, "%s", raw)
		return
	}
	require.NoError(t, err, "%s", raw)
	require.Equal(t, items == nil && entries == nil, c.IsNull(0), "%s", raw)
	require.Equal(t, len(items)+len(entries), int(c.Offsets[1]), "%s", raw)
	values := c.Children[0]
	if c.Type.IsMap() {
		for row := range len(entries) {
			items = append(items, entries[string(values.Children[0].Bytes(row))])
		}
		values = values.Children[1]
	}
	for row, item := range items {
		require.Equal(t, string(item) == "null", values.IsNull(row), "%s", raw)
		require.True(t, values.IsNull(row) || textOf(t, item) == string(values.Bytes(row)), "%s", raw)
	}
}

// textOf is what a string column holds for a value.
func textOf(t *testing.T, raw json.RawMessage) string {
	t.Helper()
	text := string(raw)
	if text[0] == '"' {
		require.NoError(t, json.Unmarshal(raw, &text))
	}
	return text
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

// FuzzRecords checks that a record's rows do not depend on the one before it, that a bad one
// adds nothing, and that a decoder of no columns refuses it for its names just the same.
func FuzzRecords(f *testing.F) {
	for i, c := range producerCases {
		f.Add([]byte(producerCases[max(i-1, 0)].record), []byte(c.record), uint8(i))
	}
	f.Fuzz(func(t *testing.T, earlier, record []byte, choice uint8) {
		c := producerCases[int(choice)%len(producerCases)]
		used, fresh, none := newBatch(t, c.columns), newBatch(t, c.columns), newBatch(t, "")
		options := jsoncodec.Options{Declared: used.Schema, Decimals: c.decimals, Arrays: true}
		decoder := options.NewDecoder(used.Schema)
		_ = decoder.Decode(earlier, used)
		used.Truncate(0)
		usedErr, freshErr := decoder.Decode(record, used), options.NewDecoder(used.Schema).Decode(record, fresh)
		require.Equal(t, freshErr, usedErr)
		require.Equal(t, encodeAll(fresh), encodeAll(used))
		require.True(t, usedErr == nil || used.Rows == 0)
		for _, column := range used.Columns {
			require.Equal(t, used.Rows, column.Len())
		}
		if noneErr := options.NewDecoder(nil).Decode(record, none); usedErr == nil {
			require.NoError(t, noneErr)
			require.Equal(t, used.Rows, none.Rows)
		} else if strings.Contains(usedErr.Error(), "none of the record's fields") && noneErr == nil {
			require.Contains(t, usedErr.Error(), "cannot read", "only a value may quote the message")
		}
		if columns, ok := jsoncodec.EnvelopeColumns(record); ok {
			_ = jsoncodec.NewDecoder(columns).Decode(record, columnar.NewBatch(columns))
		}
	})
}

// FuzzConnectDecimal compares the digits of a Decimal with those of math/big.
func FuzzConnectDecimal(f *testing.F) {
	f.Add([]byte{0xd7, 0x6d, 0xf8}, int8(2))
	f.Add([]byte{0}, int8(-2))
	f.Add(append([]byte{0x80}, make([]byte, 15)...), int8(60))
	f.Add(append([]byte{0x80}, make([]byte, 16)...), int8(3))
	f.Add(bytes.Repeat([]byte{0xff}, 20), int8(-3))
	f.Fuzz(func(t *testing.T, unscaled []byte, scale int8) {
		if len(unscaled) == 0 || len(unscaled) > 1000 {
			t.Skip()
		}
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Exp(big.NewInt(256), big.NewInt(int64(len(unscaled))), nil))
		}
		want, _ := new(big.Rat).SetString(n.String() + "e" + strconv.Itoa(-int(scale)))
		batch := newBatch(t, "v: string")
		record := oneField(decimalOf(int(scale)), strconv.Quote(base64.StdEncoding.EncodeToString(unscaled)))
		require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(record), batch))
		require.Equal(t, want.FloatString(max(int(scale), 0)), string(batch.Columns[0].Bytes(0)))
	})
}

package jsonschema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var references = []codec.Reference{{Name: "common/a b.json", Text: `{"properties":{"z":{"type":"integer"},"y":{"$ref":"day.json"}}}`},
	{Name: "day.json", Text: `{"type":"string","format":"date"}`}}

func parsed(text string) codec.Schema {
	return must(parse(codec.Document{Text: text, Column: "v", References: references}))
}

func TestColumns(t *testing.T) {
	for property, want := range map[string]string{
		`{"type":["null","integer"]}`:                                        "int64",
		`{"type":["integer","number"]}`:                                      "float64",
		`{"enum":["a",null]}`:                                                "string",
		`{"enum":[1,2.5]}`:                                                   "float64",
		`{"oneOf":[{"const":1},{"const":2}]}`:                                "int64",
		`{"type":"string","pattern":"(?!x)"}`:                                "string",
		`{"type":"string","contentEncoding":"base64"}`:                       "bytes",
		`{"anyOf":[{"type":"null"},{"type":"string","format":"date-time"}]}`: "timestamp",
		`{"type":"array","items":{"type":"boolean"}}`:                        "list<bool>",
		`{"type":"object","additionalProperties":{"type":"number"}}`:         "map<string, float64>",
		`{"$ref":"common/a%20b.json"}`:                                       "struct<z: int64, y: date>",
		`{"allOf":[{"$ref":"common/a%20b.json"},{"properties":{"a":{"type":"string"},"z":{"minimum":0}}}]}`: "struct<z: int64, y: date, a: string>",
		`{"type":["string","integer"]}`:                    noOneType,
		`{"oneOf":[{"type":"string"},{"type":"integer"}]}`: noOneType,
		`{"type":"array","items":[{"type":"string"}]}`:     noOneType,
		`{"type":"object"}`:                                noOneType,
		`true`:                                             noOneType,
		`{"$ref":"#"}`:                                     "recursive",
	} {
		for _, head := range []string{"", `"$id":"https://example.com/s/root.json","$schema":"https://json-schema.org/draft/2019-09/schema",`} {
			columns, err := parsed(`{` + head + `"properties":{"p/~ é":` + property + `}}`).Columns()
			if want == noOneType || want == "recursive" {
				assert.ErrorContains(t, err, want, property)
				assert.ErrorContains(t, err, `"p/~ é`, property)
			} else if assert.NoError(t, err, property) {
				assert.Equal(t, "p/~ é: "+want, columns.String(), property)
			}
		}
	}
}

func TestOnlyReferencesAreLoaded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.json")
	require.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))
	for text, want := range map[string]string{
		`{"$ref":"file://` + filepath.ToSlash(file) + `"}`: "not among the schema's references",
		`{"type":"text"}`: "invalid JSON Schema",
		`{} x`:            "invalid character",
		strings.Repeat("[", 999) + strings.Repeat("]", 999): "nests more than",
	} {
		_, err := parse(codec.Document{Text: text})
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, []string{"../b.json", "a.json"},
		must(imports(`{"allOf":[{"$ref":"a.json#/x"},{"$ref":"../b.json"},{"$ref":"#/y"},{"$ref":"urn:c"},{"$ref":"a.json"}]}`)))
}

func TestReadAndWrite(t *testing.T) {
	const record = `{"required":["id"],"properties":{"id":{"type":"integer","minimum":1},"a":{"type":"string"},"b":{"type":["null","string"]},
		"l":{"items":{"properties":{"x":{"type":"integer"}}}},"m":{"additionalProperties":{"properties":{"x":{"type":"integer"}}}}}}`
	for _, c := range []struct{ schema, in, out, failure string }{
		{schema: record, in: `{"id":1,"l":[{},{"x":2}],"m":{"k":{}}}`, out: `{"id":1,"b":null,"l":[{},{"x":2}],"m":{"k":{}}}`},
		{schema: record, in: `{"id":0}`, failure: "JSON Schema: at '/id': minimum: got 0, want 1"},
		{schema: record, in: `{}`, failure: "at '/id': got null, want integer"},
		{schema: record, in: `{"ID":1}`, failure: `spells it "ID"`},
		{schema: `{"type":"string","format":"date-time"}`, in: `"0001-01-01T00:00:00Z"`, out: `"0001-01-01T00:00:00Z"`},
		{schema: `{"type":"string","format":"date-time"}`, in: `"9999-12-31T23:59:59.999999Z"`, out: `"9999-12-31T23:59:59.999999Z"`},
		{schema: `{"type":"string","format":"date-time"}`, in: `"2025-01-01T10:05:00.123456789Z"`, out: `"2025-01-01T10:05:00.123456789Z"`},
		{schema: `{"type":"string"}`, in: `"a,"`, out: `"a,"`},
		{schema: `{"oneOf":[{"const":1},{"const":2}]}`, in: `2`, out: `2`},
		{schema: `{"type":"array","items":{"type":"number"}}`, in: ` [1.5]`, out: `[1.5]`},
		{schema: `{"additionalProperties":{"type":"integer"}}`, in: `{"a":1}`, out: `{"a":1}`},
		{schema: `{"type":"integer"}`, in: `1,"v":2`, failure: "not one JSON value"},
	} {
		s := parsed(c.schema)
		batch, out := columnar.NewBatch(must(s.Columns())), []byte("head")
		err := must(s.NewDecoder(nil, batch.Schema)).Decode([]byte(c.in), batch)
		if err == nil {
			out, err = must(s.NewEncoder(batch.Schema)).AppendRow(out, batch.Columns, 0)
		}
		if assert.Equal(t, "head"+c.out, string(out), err); c.failure != "" {
			assert.ErrorContains(t, err, c.failure)
		}
	}
}

func TestNamesAreJudgedByAllDeclaredColumns(t *testing.T) {
	declared := must(columnar.ParseSchema("a: int64, b: int64"))
	decoder := must(must(parse(codec.Document{Text: `{"type":"object"}`, Declared: declared})).NewDecoder(nil, declared[:1]))
	batch := columnar.NewBatch(declared[:1])
	assert.NoError(t, decoder.Decode([]byte(`{"b":1}`), batch))
	assert.ErrorContains(t, decoder.Decode([]byte(`{"c":1}`), batch), "none of the record's fields")
}

func TestEncoderRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":"string"}`: "`select` one",
		`{"properties":{"a":{}},"additionalProperties":false}`: `column "b" is not a property`,
		`{"properties":{"a":{"pattern":"(?!x)"}}}`:             "RE2",
	} {
		_, err := parsed(text).NewEncoder(must(columnar.ParseSchema("a: string, b: string")))
		assert.ErrorContains(t, err, want)
	}
}

func TestDerivedSchemaHoldsItsRows(t *testing.T) {
	batch := columnar.NewBatch(must(columnar.ParseSchema("t: timestamp, d: date, b: bytes, l: list<struct<f: float64>>, m: map<string, int64>")))
	s := parsed(must(derive("shop.Order", batch.Schema)))
	assert.Equal(t, "shop.Order", s.Name())
	assert.Equal(t, batch.Schema.String(), must(s.Columns()).String())
	for _, row := range []string{`{}`, `{"t":"2024-01-02T03:04:05Z","d":"2024-01-02","b":"AQ==","l":[null,{"f":1}],"m":{"a":null}}`, `{"l":[{"f":"NaN"}]}`} {
		require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(row), batch))
	}
	e := must(s.NewEncoder(batch.Schema)).(derivedEncoder)
	for row := range 2 {
		assert.Equal(t, must(e.checked.AppendRow(nil, batch.Columns, row)), must(e.AppendRow(nil, batch.Columns, row)))
	}
	_, err := e.AppendRow(nil, batch.Columns, 2)
	assert.ErrorContains(t, err, "/l/0/f")
}

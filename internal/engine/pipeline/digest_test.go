package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/varve-stream/varve/format/jsonschema"
	"github.com/varve-stream/varve/internal/engine/pipeline"
)

const versioned = `name: job
nodes:
  in: {source: {topic: in, columns: {id: string, n: int64, price: decimal(10,2), tags: [string]}}}
  kept: {from: in, filter: n > 0 and id != "a b"}
  out: {from: kept, sink: {topic: out}}
`

func versionOf(t *testing.T, path, text string) string {
	t.Helper()
	plan, err := pipeline.Compile(path, []byte(text))
	require.NoError(t, err)
	return plan.Version()
}

func TestAVersionIgnoresCommentsAndLayout(t *testing.T) {
	require.Equal(t, versionOf(t, "a.yaml", versioned), versionOf(t, "elsewhere/b.yaml", strings.ReplaceAll(`# A comment.
nodes:
    out:
        sink:
            topic: "out"   # another
        from: [kept]

    kept:
        from: in
        filter: |
            n>0
            and id != "a b"
    in:
        source:
            columns:
                id: &text string
                n: int64
                price: decimal(10, 2)
                tags:
                  - *text
            topic: in
name: 'job'
`, "\n", "\r\n")))
}

func TestEveryChangeOfMeaningGivesAnotherVersion(t *testing.T) {
	seen := map[string]bool{versionOf(t, "a.yaml", versioned): true}
	for _, change := range [][2]string{
		{"n > 0", "n >= 0"}, {"n > 0", "n > 1"}, {`"a b"`, `"a  b"`}, {`"a b"`, `"ab"`}, {"[string]", "string"},
		{"id: string, n: int64", "n: int64, id: string"}, {"topic: out", "topic: other"}, {"name: job", "name: job\non_error: skip"},
	} {
		version := versionOf(t, "a.yaml", strings.Replace(versioned, change[0], change[1], 1))
		require.False(t, seen[version], change)
		seen[version] = true
	}
}

func TestASchemaFileIsPartOfTheVersion(t *testing.T) {
	dir := t.TempDir()
	with := func(schema string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "in.json"), []byte(schema), 0o600))
		return versionOf(t, filepath.Join(dir, "a.yaml"), `name: job
nodes:
  in: {source: {topic: in, format: {type: json_schema, schema: in.json, framing: none}}}
  out: {from: in, sink: {topic: out}}
`)
	}
	const schema = `{"type": "object", "properties": {"n": {"type": "integer"}}}`
	require.Equal(t, with(schema), with(strings.ReplaceAll(schema, " ", "\n\t")))
	require.NotEqual(t, with(schema), with(strings.Replace(schema, "integer", "string", 1)))
}

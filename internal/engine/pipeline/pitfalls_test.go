package pipeline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "# Bob's café\nnodes:\n  a:\n    filter: x == \"é “q”\u00a0\" || x == 'y'\n    topic: \"out\"\n"
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	var want any
	require.NoError(t, yaml.Unmarshal([]byte(clean), &want))
	for name, text := range map[string]string{
		"UTF-16 LE":       utf16(unicode.LittleEndian),
		"UTF-16 BE":       utf16(unicode.BigEndian),
		"Ctrl-Z":          clean + "\x1a",
		"code fence":      "```yaml\n" + clean + "```\n",
		"tabs":            swap("  ", "\t"),
		"one tab":         swap("    filter", "\tfilter"),
		"no-break spaces": swap("  ", "\u00a0\u00a0", ": ", ":\u00a0"),
		"smart quotes":    swap(`"out"`, "“out”", "'y'", "‘y’"),
	} {
		source, err := decodeText([]byte(text))
		require.NoError(t, err, name)
		var got any
		require.NoError(t, yaml.Unmarshal([]byte(source), &got), name)
		require.Equal(t, want, got, name)
	}
}

func TestTextInAQueryIsLeftAsItIs(t *testing.T) {
	for _, query := range []string{`SELECT $$“a”$$`, `SELECT $x$“a”$x$`, `SELECT E'\'“a”'`, "SELECT -- 5\" disks\n  '\"“a”'", "SELECT /* 'tis */ ' “a”'"} {
		source, err := decodeText([]byte("sql: |\n  " + query))
		require.NoError(t, err)
		require.Equal(t, "sql: |\n  "+query, source)
	}
}

func TestOtherEncodingsNameLineAndCause(t *testing.T) {
	for content, want := range map[string]string{
		"name: a\r\n\r\n# caf\xe9\r\n": "p.yaml: line 3: not UTF-8, perhaps Windows-1252",
		"# é\r# \xe9":                  "p.yaml: line 2: not UTF-8",
		"a\x00:\x00\n\x00":             "p.yaml: line 1: zero bytes, perhaps UTF-16",
		"\x00a\x00:\x00\n":             "p.yaml: line 1: zero bytes, perhaps UTF-16",
	} {
		_, err := Compile("p.yaml", []byte(content))
		require.ErrorContains(t, err, want)
	}
}

func TestATabOfUnknownWidthIsRefused(t *testing.T) {
	_, err := Compile("p.yaml", []byte("nodes:\n  a:\n\tb:\n"))
	require.ErrorContains(t, err, "not tabs")
}

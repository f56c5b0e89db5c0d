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
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	var want any
	require.NoError(t, yaml.Unmarshal([]byte(clean), &want))
	for name, text := range map[string]string{
		"UTF-16":           utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 LE no BOM": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16 BE no BOM": utf16(unicode.BigEndian, unicode.IgnoreBOM),
		"Windows-1252":     swap("é", "\xe9", "“", "\x93", "”", "\x94", "\u00a0", "\xa0"),
		"Ctrl-Z":           clean + "\x1a",
		"code fence":       "```yaml\n" + clean + "```\n",
		"tabs":             swap("  ", "\t"),
		"one tab":          swap("    filter", "\tfilter"),
		"no-break spaces":  swap("  ", "\u00a0\u00a0", ": ", ":\u00a0"),
		"smart quotes":     swap(`"out"`, "“out”", "'y'", "‘y’"),
	} {
		source, err := decodeText([]byte(text))
		require.NoError(t, err, name)
		var got any
		require.NoError(t, yaml.Unmarshal([]byte(source), &got), name)
		require.Equal(t, want, got, name)
	}
}

func TestATabOfUnknownWidthIsRefused(t *testing.T) {
	_, err := Compile("p.yaml", []byte("nodes:\n  a:\n\tb:\n"))
	require.ErrorContains(t, err, "not tabs")
}

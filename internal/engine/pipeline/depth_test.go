package pipeline

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEverySpellingOfATypeHasTheSameLimits(t *testing.T) {
	check := func(spelling string) error {
		_, err := Compile("p.yaml", edited("InvoiceNo: string", "InvoiceNo: "+spelling))
		return err
	}
	nest := func(open, core, shut string, depth int) string {
		return strings.Repeat(open, depth) + core + strings.Repeat(shut, depth)
	}
	for name, spell := range map[string]func(depth int) string{
		"list":      func(depth int) string { return nest("list<", "bool", ">", depth) },
		"struct":    func(depth int) string { return strconv.Quote(nest("struct<a: ", "bool", ">", depth)) },
		"map":       func(depth int) string { return nest("map<string,", "bool", ">", depth) },
		"YAML list": func(depth int) string { return nest("[", "bool", "]", depth) },
		"both":      func(depth int) string { return nest("{a: ", nest("list<", "bool", ">", depth-16), "}", 16) },
	} {
		require.NoError(t, check(spell(maxDepth)), name)
		require.ErrorContains(t, check(spell(maxDepth+1)), "may nest 32 deep", name)
		require.Error(t, check(spell(50_000)), name)
	}
	fields := make([]string, maxTypes)
	for i := range fields {
		fields[i] = "f" + strconv.Itoa(i) + ":bool"
	}
	require.ErrorContains(t, check("struct<"+strings.Join(fields, ",")+">"), "too large")
}

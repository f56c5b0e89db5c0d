package expr

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func nest(form, core string, depth int) string {
	for range depth {
		core = fmt.Sprintf(form, core)
	}
	return core
}

func TestOperandsThatRepeatNestOnlySoDeep(t *testing.T) {
	b := sample(t)
	for form, core := range map[string]string{"0 < int(%s) < 9": "b", "(%s) ?: q": "p", "0 < int((%s) > 0 ?: q) < 9 ? 1 : 0": "b"} {
		_, err := Compile(nest(form, core, 2), b.Schema)
		require.NoError(t, err, form)
		// The shallow ones come first, so that a lost limit fails the test before it fills the memory.
		for _, depth := range []int{maxRepeatDepth + 1, 60} {
			_, err = Compile(nest(form, core, depth), b.Schema)
			require.ErrorContains(t, err, "derive the inner part as a column", form)
			_, _, err = SplitCall("count("+nest(form, core, depth)+")", b.Schema)
			require.ErrorContains(t, err, "derive the inner part as a column", form)
		}
	}
	p, err := Compile(nest("0 < int(%s) < 9", "b", maxRepeatDepth), b.Schema)
	require.NoError(t, err)
	require.Equal(t, []string{"true", "false", "false", "false"}, run(t, p, b))
}

func TestNestingComputesTheCoreOnce(t *testing.T) {
	b := sample(t)
	for _, form := range []string{
		"int((%s) in 1..9)", "int((%s) not in 1..9)", "int((%s) in [1, 2])", "(%s) ?? 1", "min(%s, 1, 2)", "abs(%s)", "-(%s)", "round(%s)",
		"int((%s) / 2)", "int(floor(decimal(%s, 20, 2)))", "(%s) > 0 ? 1 : 0", "len(string(%s))",
	} {
		p, err := Compile(nest(form, "1 % (b - 2)", 10), b.Schema)
		require.NoError(t, err, form)
		run(t, p, b)
		require.Len(t, p.frame.failures, 1, "%s: the first row fails each time that the core is computed", form)
	}
}

func TestReplacingLiteralsCannotFillTheMemory(t *testing.T) {
	for _, form := range []string{`replace(%s, "a", "aaaaaaaaaa")`, `regex_replace(%s, "a+", "$0$0$0$0$0$0$0$0$0$0")`} {
		_, err := Compile(nest(form, `"a"`, 4), nil)
		require.NoError(t, err, form)
		_, err = Compile(nest(form, `"a"`, 7), nil)
		require.ErrorContains(t, err, "could pass 1 MiB", form)
	}
}

func TestARowFailsIfReplacingGrowsItTooMuch(t *testing.T) {
	b := batchOf(t, "s: string", "b|a|null|"+strings.Repeat("c", 2*maxGrowth)+"|d")
	for _, form := range []string{`replace(%s, "a", "aaaaaaaaaa")`, `regex_replace(%s, "a+", "$0$0$0$0$0$0$0$0$0$0")`} {
		for depth, want := range map[int]string{6: "1000000", 7: "FAIL", 30: "FAIL"} {
			p, err := Compile("len("+nest(form, "s", depth)+")", b.Schema)
			require.NoError(t, err, form)
			require.Equal(t, []string{"1", want, "null", "2097152", "1"}, run(t, p, b), form)
		}
	}
}

func TestOneReplacementStopsAtItsLimit(t *testing.T) {
	// Each whole result would take 16 GiB or more.
	b := batchOf(t, "s: string", strings.Repeat("$0", maxGrowth/8))
	for _, source := range []string{`replace(s, "0", s)`, `regex_replace(s, ".+", s)`, `regex_replace(s, "0", s)`} {
		p, err := Compile(source, b.Schema)
		require.NoError(t, err)
		_, failed := p.Eval(b)
		require.Len(t, failed, 1, source)
		require.ErrorIs(t, failed[0].Err, errGrowth)
	}
}

func TestRegexReplaceAgreesWithTheLibrary(t *testing.T) {
	const text = "baaé-ab"
	templates := []string{"", "x", "$", "$$", "$$$1", "a$$1", "$1$2", "${1}x$1x", "${a$1}", "$name$", "é$0é"}
	b := batchOf(t, "with: string", strings.Join(templates, "|"))
	for _, pattern := range []string{"", "a*", "(a)(b)?", "(?P<name>.)-", "^", `\b`, "z"} {
		p, err := Compile(fmt.Sprintf("regex_replace(%q, %q, with)", text, pattern), b.Schema)
		require.NoError(t, err)
		for row, got := range run(t, p, b) {
			require.Equal(t, regexp.MustCompile(pattern).ReplaceAllString(text, templates[row]), got, "%s by %s", pattern, templates[row])
		}
	}
}

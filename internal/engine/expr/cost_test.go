package expr

import (
	"fmt"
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

package main

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var rewrite = flag.Bool("rewrite", false, "rewrite testdata/spellings.txt")

var usageLine = regexp.MustCompile(`Usage:\n  runner (.*?)(?: \[flags\]| \[command\])?\n`)

// spellings has a line for each command, with its arguments and flags. It is sorted, since the help's order is no promise.
func spellings(t *testing.T) (lines []string) {
	for _, command := range (call{}).commands(t)[1:] {
		help := call{}.help(t, command)
		var flags []string
		for _, names := range flagNames.FindAllStringSubmatch(help, -1) {
			flags = append(flags, strings.TrimSpace(names[2]+" "+names[1]))
		}
		slices.Sort(flags)
		lines = append(lines, usageLine.FindStringSubmatch(help)[1]+": "+strings.Join(flags, " "))
	}
	slices.Sort(lines)
	return lines
}

func TestCommandsAndFlagsKeepTheirSpellings(t *testing.T) {
	t.Parallel()
	const path = "testdata/spellings.txt"
	got := strings.Join(spellings(t), "\n") + "\n"
	if *rewrite {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got, "what is released must stay: run with -rewrite only to add")
}

func TestVersionSchemaAndCompletion(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `^varve \S+ go1\S+ \w+/\w+\n$`, start(t, "version").succeeds())
	require.NotEmpty(t, parseLines[struct{ Version string }](t, call{binary: "ownjob"}.start(t, "version", "--json").succeeds())[0].Version)
	require.True(t, json.Valid([]byte(start(t, "schema").succeeds())))
	require.Contains(t, start(t, "completion", "bash").succeeds(), "complete -o default")
	require.Contains(t, start(t, "__complete", "restore", "--epo").succeeds(), "--epoch")
}

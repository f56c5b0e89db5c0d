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

var (
	commandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	commandName = regexp.MustCompile(`(?m)^  (\S+)`)
	flagNames   = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	usageLine   = regexp.MustCompile(`Usage:\n  runner (.*?)(?: \[flags\]| \[command\])?\n`)
)

// spellings has a line for a command, with its arguments and flags, and for each command under it.
func spellings(t *testing.T, command ...string) (lines []string) {
	help := start(t, append(slices.Clone(command), "--help")...).succeeds()
	if len(command) > 0 {
		line := usageLine.FindStringSubmatch(help)[1] + ":"
		for _, names := range flagNames.FindAllStringSubmatch(help, -1) {
			line = strings.TrimSpace(line + " " + names[2] + " " + names[1])
		}
		lines = append(lines, line)
	}
	if list := commandList.FindStringSubmatch(help); list != nil {
		for _, name := range commandName.FindAllStringSubmatch(list[1], -1) {
			lines = append(lines, spellings(t, append(slices.Clone(command), name[1])...)...)
		}
	}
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

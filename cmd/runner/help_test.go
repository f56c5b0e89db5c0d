package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	flagNames    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	requiredFlag = regexp.MustCompile(`(?m)^(--\S+)\t.*\(required\)$`)
	completed    = regexp.MustCompile(`(?m)^(\S+)\t`)
	exampleBlock = regexp.MustCompile(`\nExamples:\n((?:  .+\n)+)`)
)

func (c call) help(t *testing.T, command string) string {
	return c.start(t, append(strings.Fields(command), "--help")...).succeeds()
}

// complete asks what the shell would, which is a list of commands or flags that owes nothing to the help.
func (c call) complete(t *testing.T, command, prefix string) string {
	return c.start(t, slices.Concat([]string{"__complete"}, strings.Fields(command), []string{prefix})...).succeeds()
}

func (c call) subcommands(t *testing.T, command string) []string {
	if command == "help" { // its arguments are completed as commands
		return nil
	}
	return matchesOf(completed, 1, c.complete(t, command, ""))
}

// commands lists the path of every command. The first is the root's, which is empty.
func (c call) commands(t *testing.T) []string {
	paths := []string{""}
	for i := 0; i < len(paths); i++ {
		for _, name := range c.subcommands(t, paths[i]) {
			paths = append(paths, strings.TrimSpace(paths[i]+" "+name))
		}
	}
	return paths
}

func matchesOf(pattern *regexp.Regexp, group int, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[group])
	}
	return found
}

func TestEveryCommandsHelpIsWholeAndHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	for _, binary := range []string{"runner", "ownjob"} {
		c := call{binary: binary}
		commands := c.commands(t)
		require.Contains(t, commands, "state get")
		for _, command := range commands {
			t.Run(binary+" "+command, func(t *testing.T) {
				help, flags := c.help(t, command), c.complete(t, command, "--")
				require.ElementsMatch(t, matchesOf(completed, 1, flags), matchesOf(flagNames, 2, help))
				for _, name := range c.subcommands(t, command) {
					require.Len(t, regexp.MustCompile(`(?m)^  `+name+` `).FindAllString(help, -1), 1, name)
				}
				for line := range strings.SplitSeq(help, "\n") {
					require.LessOrEqual(t, len(line), 100, line)
				}
				examples := strings.Split(strings.Join(matchesOf(exampleBlock, 1, help), ""), "\n")
				examples = slices.DeleteFunc(examples, func(line string) bool { return line == "" || strings.HasPrefix(line, "  #") })
				require.NotEmpty(t, examples)
				for _, example := range examples {
					require.Contains(t, parseOnly(t, example), "See `"+strings.TrimSpace(binary+" "+command)+" ")
					require.Subset(t, strings.Fields(example), matchesOf(requiredFlag, 1, flags))
				}
			})
		}
	}
}

// parseOnly gives a line to the shell. A wrong log level stops the command once its flags and arguments are accepted, before it does anything.
func parseOnly(t *testing.T, line string) (printed string) {
	shell := exec.CommandContext(t.Context(), "sh", "-c", line)
	shell.Dir = t.TempDir()
	shell.Env = append(environment(), "PATH="+binaries+":"+os.Getenv("PATH"), "VARVE_LOG_LEVEL=stop")
	output, err := shell.CombinedOutput()
	require.Error(t, err, line)
	require.Contains(t, string(output), `--log-level is debug, info, warn or error, not "stop"`, line)
	return string(output)
}

func TestRunsHelpBeginsWithFiveFlags(t *testing.T) {
	t.Parallel()
	blocks := strings.Split(call{}.help(t, "run"), "\n\n")
	blocks = slices.DeleteFunc(blocks, func(block string) bool { return !flagNames.MatchString(block) })
	require.Equal(t, []string{"--brokers", "--state", "--start-at", "--http", "--stop-at-end"}, matchesOf(flagNames, 2, blocks[0]))
}

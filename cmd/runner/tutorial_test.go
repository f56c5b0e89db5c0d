package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A fenced block is a file if it has a title, commands if it is sh, and what those print if it is text.
var fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)(?: title=(\\S+))?\n(.*?)^```$")

func TestTheTutorial(t *testing.T) { runPage(t, "tutorial.md") }

func TestTheRetryRecipe(t *testing.T) { runPage(t, "retry.md") }

func TestTheBackfillRecipe(t *testing.T) { runPage(t, "backfill.md") }

func runPage(t *testing.T, name string) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/" + name)
	require.NoError(t, err)
	clone, err := filepath.Abs("../..")
	require.NoError(t, err)
	const divider = "@@@\n"
	script, printed := "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n", []string{""}
	for _, block := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		switch language, title, text := block[1], block[2], block[3]; {
		case title != "":
			script += fmt.Sprintf("cat >%s <<'END'\n%sEND\n", title, text)
		case language == "sh":
			script, printed = script+"echo "+divider+text, append(printed, "")
		default:
			require.Equal(t, "text", language)
			printed[len(printed)-1] = text
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	var stdout, stderr output
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay = t.TempDir(), &stdout, &stderr, time.Minute
	shell.Env = append(environment(), "PATH="+binaries+":"+os.Getenv("PATH"), "CLONE="+clone, "VARVE_LISTEN="+listener.Addr().String(), "VARVE_BROKERS="+listener.Addr().String())
	require.NoError(t, shell.Run(), "%s\n%s", &stdout, &stderr)
	sections := strings.Split(stdout.String(), divider)
	require.Len(t, sections, len(printed))
	for i, want := range printed {
		for line := range strings.Lines(want) {
			require.Contains(t, sections[i], strings.TrimSpace(line))
		}
	}
}

package main

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// beforeName matches what comes before the name of a job or a topic, in a pipeline, a command or a program.
var beforeName = regexp.MustCompile(`(?m)^name: |topic: |--name |--from |NewBuilder\("|Topics: \[\]string\{"|Topic: "`)

// recipe is a section of docs/recipes.md, with its files in a folder. Its jobs and topics have the test's prefix,
// and the test's cluster stands in for the development broker, since that may be an Apache Kafka which others share.
type recipe struct {
	t                        *testing.T
	cluster                  *kafkatest.Cluster
	folder, commands, result string
	env                      []string
}

// recipeSections returns the page's sections by their headings.
func recipeSections(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/recipes.md")
	require.NoError(t, err)
	sections := map[string]string{}
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		heading, text, _ := strings.Cut(section, "\n")
		sections[heading] = text
	}
	return sections
}

func openRecipe(t *testing.T, cluster *kafkatest.Cluster, heading string) *recipe {
	clone, err := filepath.Abs("../..")
	require.NoError(t, err)
	r := &recipe{t: t, cluster: cluster, folder: t.TempDir()}
	r.env = []string{"PATH=" + binaries + ":" + os.Getenv("PATH"), "CLONE=" + clone, "VARVE_BROKERS=" + strings.Join(cluster.Brokers(), ",")}
	for _, block := range fencedBlock.FindAllStringSubmatch(recipeSections(t)[heading], -1) {
		switch language, title, text := block[1], block[2], beforeName.ReplaceAllString(block[3], "${0}"+cluster.Name("")); {
		case title != "":
			require.NoError(t, os.WriteFile(filepath.Join(r.folder, title), []byte(text), 0o600))
		case language == "sh":
			r.commands += strings.TrimPrefix(text, "runner broker &\n")
		default:
			require.Equal(t, "text", language)
			require.Empty(t, r.result, "a recipe shows one result")
			r.result = text
		}
	}
	require.NotEmpty(t, r.commands, "the page has no recipe %q", heading)
	return r
}

// shell returns a command that runs a script in the recipe's folder, and ends what that leaves in the background.
func (r *recipe) shell(script string) (shell *exec.Cmd, stdout, stderr *output) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Minute)
	r.t.Cleanup(cancel)
	stdout, stderr = &output{}, &output{}
	shell = exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"+script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay = r.folder, stdout, stderr, time.Minute
	shell.Env = append(environment(), r.env...)
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	return shell, stdout, stderr
}

// follow runs the commands. They must print the records that the page shows and no others, or end with its text.
func (r *recipe) follow() {
	r.t.Helper()
	shell, stdout, stderr := r.shell(r.commands)
	require.NoError(r.t, shell.Run(), "%s\n%s", stdout, stderr)
	require.NotEmpty(r.t, r.result)
	if strings.HasPrefix(r.result, "{") {
		require.Equal(r.t, r.lastRecords(r.result), r.lastRecords(stdout.String()))
	} else {
		require.True(r.t, strings.HasSuffix(stdout.String(), r.result), "want\n%s\nat the end of\n%s", r.result, stdout)
	}
}

// lastRecords gives the value that stands for each topic and key, in what try or tail has printed so far.
func (r *recipe) lastRecords(printed string) map[[2]string]string {
	last := map[[2]string]string{}
	for line := range strings.Lines(printed) {
		if !strings.HasPrefix(line, "{") || !strings.HasSuffix(line, "\n") {
			continue
		}
		var record struct {
			Topic, Key string
			Value      json.RawMessage
		}
		require.NoError(r.t, json.Unmarshal([]byte(line), &record), line)
		last[[2]string{strings.TrimPrefix(record.Topic, r.cluster.Name("")), record.Key}] = string(record.Value)
	}
	maps.DeleteFunc(last, func(_ [2]string, value string) bool { return value == "null" })
	return last
}

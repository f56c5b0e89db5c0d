//go:build peers

package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKcatWritesTheInputAndReadsTheOutput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 4)
	kcat := func(stdin string, args ...string) string {
		var stderr strings.Builder
		command := exec.CommandContext(t.Context(), "kcat", append([]string{"-b", j.brokers()}, args...)...)
		command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
		stdout, err := command.Output()
		require.NoError(t, err, stderr.String())
		return string(stdout)
	}
	var lines strings.Builder
	for id := range everyAccountAt(0) {
		fmt.Fprintf(&lines, "%s|{\"id\":%q,\"amount\":7}\n", id, id)
	}
	kcat(strings.Repeat(lines.String(), 3), "-P", "-t", j.input, "-K", "|")
	j.start("run", "--stop-at-end").succeeds()
	read := kcat("", "-C", "-t", j.balance, "-e", "-q", "-X", "isolation.level=read_committed")
	require.Equal(t, everyAccountAt(21), lastTotals(t, read))
}

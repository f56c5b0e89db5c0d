package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/runner"
)

func TestRescaleMovesKeysBehindARepartition(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.start("rescale", "--partitions", "-1").fails(2, "--partitions is -1")
	j.start("rescale", "--partitioner", "md5").fails(2, "murmur2")
	j.start("rescale", "--epoch", "3 days").fails(2, "--epoch")
	j.start("rescale", "--epoch", "soon").fails(1, `named "soon"`)
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	promised, err := os.ReadFile(j.pipeline)
	require.NoError(t, err)
	j.pipeline = writeFile(t, "moved.yaml", regexp.MustCompile(`, partitioned_by: [^}]*`).ReplaceAllString(string(promised), ""))
	require.Regexp(t, `(?s)Moved node balances from \d+ partitions to 7.*no input is read again`, j.start("rescale", "--partitions", "7").succeeds())
	require.Contains(t, j.start("rescale", "--partitions", "7").succeeds(), "already")
	done := parseLines[runner.Rescaled](t, j.start("rescale", "--partitions", "2", "--json").succeeds())[0]
	require.Equal(t, []runner.MovedNode{{Node: "balances", From: 7, To: 2}}, done.Moved)
	j.deposit(2)
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, everyAccountAt(3), j.published())
	require.Equal(t, everyAccountAt(3), j.dump())
}

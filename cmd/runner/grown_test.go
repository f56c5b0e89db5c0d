package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func TestRestoreListsAPartitionThatTheInputHasGainedSince(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	promised, err := os.ReadFile(j.pipeline)
	require.NoError(t, err)
	j.pipeline = writeFile(t, "moved.yaml", regexp.MustCompile(`, partitioned_by: [^}]*`).ReplaceAllString(string(promised), ""))
	j.cluster.CreateTopic(j.input, 1)
	j.start("run", "--stop-at-end").succeeds()
	admin := j.cluster.Admin()
	_, err = admin.UpdatePartitions(t.Context(), 2, j.input)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the topic to grow", func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), j.input)
		return err == nil && ends.Error() == nil && len(ends[j.input]) == 2
	})
	j.cluster.ProduceTo(j.input, 1, `{"id":"a","amount":1}`, `{"id":"a","amount":1}`)
	j.start("run", "--stop-at-end").succeeds()
	require.Regexp(t, j.input+` +1 +0 to 1\n`, j.start("restore", "--epoch", "1").succeeds())
}

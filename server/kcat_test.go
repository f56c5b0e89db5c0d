//go:build peers

package server_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPollingKeysThatKcatPlacedThroughARollingRestart(t *testing.T) {
	w := newWorld(t)
	var lines strings.Builder
	for id := range polledKeys {
		fmt.Fprintf(&lines, "%d|{\"id\":%[1]d}\n", id)
	}
	pollThroughARollingRestart(w, func() {
		kcat := exec.CommandContext(t.Context(), "kcat", "-b", strings.Join(w.kafka.Brokers(), ","), "-P", "-t", w.in, "-K", "|")
		kcat.Stdin = strings.NewReader(lines.String())
		output, err := kcat.CombinedOutput()
		assert.NoError(t, err, string(output))
	})

	java := kgo.StickyKeyPartitioner(nil).ForTopic(w.in)
	differs := slices.ContainsFunc(w.kafka.ReadCommitted(w.in), func(r *kgo.Record) bool { return java.Partition(r, partitions) != int(r.Partition) })
	require.True(t, differs, "kcat placed every key as Java does, so this shows nothing")
}

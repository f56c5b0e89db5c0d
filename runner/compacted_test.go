package runner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func TestADeclaredCutWhoseTailWasCompactedAway(t *testing.T) {
	w := newWorld(t, 1)
	w.in = w.kafka.Name("compacted")
	w.kafka.CreateTopic(w.in, 1, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	w.define(func(in topology.Stream) { w.count(in, "count") })
	// Timestamps a minute apart put each record in a segment of its own, and only the last is spared.
	for i, id := range []int{1, 2, 2, 2, 2, 3} {
		w.kafka.Produce(&kgo.Record{Topic: w.in, Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d}`, id), Timestamp: time.Now().Add(time.Duration(i-10) * time.Minute)})
	}
	w.kafka.AwaitCompaction(w.in, 3) // offsets 0, 4 and 5

	target, taken := barrier.Offsets{w.in: {0: 3}}, make(chan runner.Epoch, 1)
	go func() {
		epoch, _ := w.runner().CutAt(w.ctx(), target)
		taken <- epoch
	}()
	kafkatest.Eventually(t, "the cut is requested", func() bool { return len(w.kafka.ReadCommitted(w.name+"-barriers")) == 2 })
	w.start()
	epoch := <-taken
	require.True(t, epoch.Complete)
	require.Equal(t, target, epoch.Offsets)
	require.Equal(t, counts{1: 1}, w.state("count", epoch.Epoch))
	w.awaitOutput(counts{1: 1, 2: 1, 3: 1})
}

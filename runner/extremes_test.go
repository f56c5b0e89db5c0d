package runner_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestOneKeysStateOfFiveMegabytes(t *testing.T) {
	w := newWorld(t, 1)
	// Kafka takes no record of that size, so the key keeps a smaller one several times.
	const textBytes, copies = 800_000, 7
	values := []topology.Column{topology.As("n", "count()")}
	for i := range copies {
		values = append(values, topology.As(fmt.Sprint("text", i), "max(text)"))
	}
	w.define(func(in topology.Stream) {
		in.Aggregate("large", topology.Aggregate{By: []string{"id"}, Values: values})
	})
	var text strings.Builder
	for text.Len() < textBytes {
		text.WriteString(rand.Text())
	}
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"text":"`+text.String()+`"}`)
	w.runToEnd()
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"text":""}`)
	w.runToEnd()

	for epoch, records := range map[int64]int64{1: 1, statestore.LiveEpoch: 2} {
		var counted []int64
		require.NoError(t, w.readState("large", epoch, func(b *columnar.Batch) error {
			counted = append(counted, b.Column("n").Ints...)
			for i := range copies {
				require.Zero(t, strings.Compare(text.String(), string(b.Column(fmt.Sprint("text", i)).Bytes(0))))
			}
			return nil
		}))
		require.Equal(t, []int64{records}, counted)
	}
}

func TestAnInputThatGrewWhileStoppedNamesTheWayToMigrate(t *testing.T) {
	w := ranWorld(t, 4)
	admin := w.kafka.Admin()
	_, err := admin.UpdatePartitions(w.ctx(), 8, w.in)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the topic has grown", func() bool {
		ends, err := admin.ListEndOffsets(w.ctx(), w.in)
		return err == nil && ends.Error() == nil && len(ends[w.in]) == 8
	})
	w.requireRefused("had 4 partitions and now has 8", "move its state with `rescale`")
}

func TestRestoringOneEpochTwiceAcrossATransactionTimeout(t *testing.T) {
	w := newWorld(t, 2)
	// It is the transaction timeout too, and the least that one can be.
	w.config.SessionTimeout = 5 * time.Second
	m := w.start()
	var atThird counts
	for epoch := int64(1); epoch <= 10; epoch++ {
		if sent := w.send(10, 2); epoch == 3 {
			atThird = sent
		}
		m.awaitIdle()
		require.Equal(t, epoch, w.cut().Epoch)
	}
	m.stop()
	restoreAndReplay := func(timeline int64) {
		restored := w.restore(3)
		require.Equal(t, timeline, restored.Timeline)
		require.Equal(t, atThird, w.state("count", statestore.LiveEpoch))
		// The output for the input between these two is what is sent again.
		require.Equal(t, atThird, w.below(restored.Epoch))
		require.Equal(t, w.sent, w.below(runner.Epoch{Cut: barrier.Cut{Offsets: restored.Before}}))
		w.send(10, 1)
		w.runToEnd()
		w.awaitOutput(w.sent)
		w.requireExact()
	}
	restoreAndReplay(1)
	// The pause is the scenario: nothing is awaited but the time itself.
	require.NoError(t, retry.Sleep(w.ctx(), w.config.SessionTimeout+time.Second))
	restoreAndReplay(2)
}

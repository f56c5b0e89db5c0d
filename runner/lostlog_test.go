//go:build kafka

package runner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/apachekafka"
	"github.com/varve-stream/varve/statestore"
)

func TestABrokerThatComesBackWithoutCountedInputIsNoticed(t *testing.T) {
	w := newWorld(t, 1)
	dir := t.TempDir()
	broker, err := apachekafka.Start(t.Context(), apachekafka.Config{Dir: dir})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	w.config.Brokers = broker.Addrs()
	_, err = kadm.NewClient(w.kafka.Client(kgo.SeedBrokers(broker.Addrs()...))).CreateTopic(w.ctx(), 1, 1, nil, w.in)
	require.NoError(t, err)
	send := func(id, count int) {
		producer := w.kafka.Client(kgo.SeedBrokers(broker.Addrs()...), kgo.UnknownTopicRetries(-1))
		for range count {
			require.NoError(t, producer.ProduceSync(w.ctx(), w.recordAt(id, time.Now())).FirstErr())
		}
	}
	send(0, 2)
	w.runToEnd()
	segment := filepath.Join(dir, "0", "data", w.in+"-0", "00000000000000000000.log")
	flushed, err := os.Stat(segment)
	require.NoError(t, err)
	send(1, 3)
	w.runToEnd()

	// As after a power cut, the log lacks its tail. It then grows past the job's offset.
	broker.Kill(0)
	require.NoError(t, os.Truncate(segment, flushed.Size()))
	require.NoError(t, broker.Restart(t.Context(), 0))
	send(2, 5)
	w.requireRefused("records from offset 2 are now others")
	w.restore(1)
	w.runToEnd()
	require.Equal(t, counts{0: 2, 2: 5}, w.state("count", statestore.LiveEpoch))
}

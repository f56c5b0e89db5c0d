package runner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// day returns noon of a day in a month that is long past.
func day(n int) time.Time { return time.Date(2020, time.December, n, 12, 0, 0, 0, time.UTC) }

// readNewTopic gives the job an input of one partition that keeps old records.
func (w *world) readNewTopic(configs ...string) {
	w.in = w.kafka.Name("history")
	w.kafka.CreateTopic(w.in, 1, append(configs, "retention.ms=-1")...)
	w.define(func(in topology.Stream) { w.count(in, "count") })
}

func (w *world) recordAt(id int, at time.Time) *kgo.Record {
	return &kgo.Record{Topic: w.in, Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d}`, id), Timestamp: at}
}

// sendInTransactions sends key 0 on each of the days, in a transaction of its own.
func (w *world) sendInTransactions(end kgo.TransactionEndTry, days ...int) {
	client := w.kafka.Client(kgo.TransactionalID(w.kafka.Name("producer")))
	for _, n := range days {
		require.NoError(w, client.BeginTransaction())
		require.NoError(w, client.ProduceSync(w.ctx(), w.recordAt(0, day(n))).FirstErr())
		require.NoError(w, client.EndTransaction(w.ctx(), end))
	}
	w.kafka.ReadCommitted(w.in) // the last marker follows the reply
}

func (w *world) tallyAt(at time.Time) ([]tally, error) {
	s, err := w.runner().SnapshotAt(w.ctx(), at)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return allOf[tally](w, s, "count", "", 0)
}

func TestATimePassesOverMarkersAndAbortedRecords(t *testing.T) {
	w := newWorld(t, 1)
	w.readNewTopic()
	w.runToEnd()
	w.sendInTransactions(kgo.TryCommit, 1, 2, 3)
	w.sendInTransactions(kgo.TryAbort, 20)
	w.sendInTransactions(kgo.TryCommit, 4, 5, 6, 7, 8, 9, 10)
	w.runToEnd()
	for n, want := range map[int]int64{1: 1, 6: 6, 10: 10, 15: 10} {
		got, err := w.tallyAt(day(n))
		require.NoError(t, err)
		require.Equal(t, []tally{{want}}, got, "day %d", n)
	}
	_, err := w.runner().RestoreToTime(w.ctx(), day(6))
	require.NoError(t, err)
	require.Equal(t, counts{0: 6}, w.state("count", statestore.LiveEpoch))

	for n, want := range map[int]counts{6: {0: 5}, 15: {}} {
		late := w.sibling(fmt.Sprint("from", n))
		late.config.StartAt = runner.AtTime(day(n))
		late.runToEnd()
		require.Equal(t, want, late.state("count", statestore.LiveEpoch), "day %d", n)
	}
}

func TestAMarkerDoesNotHideThatATimesInputWasDeleted(t *testing.T) {
	w := newWorld(t, 1)
	w.readNewTopic()
	w.sendInTransactions(kgo.TryCommit, 5)
	w.runToEnd()
	w.sendInTransactions(kgo.TryCommit, 6)
	w.deleteBefore(0, 1)
	_, err := w.tallyAt(day(2))
	require.ErrorContains(t, err, "retention has deleted the input of that time")
}

// countedBeforeCompaction has counted key 9 at epoch 1, and then key 0 three times at epoch 2. Nothing is compacted yet.
func countedBeforeCompaction(t *testing.T) *world {
	w := newWorld(t, 1)
	w.readNewTopic("segment.ms=1000", "min.cleanable.dirty.ratio=0")
	// Timestamps a day apart put each record in a segment of its own, and only the last is spared.
	w.kafka.Produce(w.recordAt(9, day(1)))
	w.runToEnd()
	for i, id := range []int{0, 0, 0, 1} {
		w.kafka.Produce(w.recordAt(id, day(2+i)))
	}
	w.runToEnd()
	return w
}

func (w *world) compactInput(left int) {
	_, err := w.kafka.Admin().AlterTopicConfigs(w.ctx(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, w.in)
	require.NoError(w, err)
	w.kafka.AwaitCompaction(w.in, left)
}

func skipLostInput(c *runner.Config) { c.SkipLostInput = true }

func TestACompactedInputIsNotReplayedAsIfWhole(t *testing.T) {
	const removed = "compaction has removed records"
	w := countedBeforeCompaction(t)
	w.compactInput(3)

	_, err := w.runner().RestoreToEpoch(w.ctx(), 1)
	require.ErrorContains(t, err, removed)
	require.ErrorContains(t, err, "--skip-lost-input")
	w.requireRescaleRefused(runner.RescaleOptions{Epoch: new(int64(1))}, removed)
	fork := w.sibling("fork")
	require.ErrorContains(t, fork.forkFrom(w, 1), removed)
	require.Zero(t, w.partitionsOf(fork.name+"-barriers"), "the refused fork left a trace")
	for _, at := range []time.Time{day(3), day(5)} {
		_, err = w.tallyAt(at)
		require.ErrorContains(t, err, removed)
		_, err = w.runner().RestoreToTime(w.ctx(), at)
		require.ErrorContains(t, err, removed)
	}
	leases, err := w.runner().Leases(w.ctx())
	require.NoError(t, err)
	require.Empty(t, leases)

	// Nothing is gone from after epoch 2.
	w.kafka.Produce(w.recordAt(2, day(6)))
	w.runToEnd()
	require.NoError(t, fork.forkFrom(w, 2))
	w.restore(2)
	w.runToEnd()
	require.Equal(t, counts{0: 3, 1: 1, 2: 1, 9: 1}, w.state("count", statestore.LiveEpoch))

	_, err = w.runner(skipLostInput).RestoreToEpoch(w.ctx(), 1)
	require.NoError(t, err)
	w.runToEnd()
	require.Equal(t, counts{0: 1, 1: 1, 2: 1, 9: 1}, w.state("count", statestore.LiveEpoch))
}

func TestCompactionAfterARestoreStopsItsReplay(t *testing.T) {
	w := countedBeforeCompaction(t)
	w.restore(1)
	w.compactInput(3)
	_, err := w.runner().RestoreToEpoch(w.ctx(), 1)
	require.ErrorContains(t, err, "compaction has removed records", "the offsets no longer show how far the job had read")
	w.requireRefused("compaction has removed records", "--skip-lost-input")
	require.Equal(t, counts{9: 1}, w.state("count", statestore.LiveEpoch))
	w.runToEnd(skipLostInput)
	require.Equal(t, counts{0: 1, 1: 1, 9: 1}, w.state("count", statestore.LiveEpoch))
}

func TestAnEpochFromBeforeAPartitionDoesNotShowThatItsOutputWasSent(t *testing.T) {
	w := newWorld(t, 2)
	w.countBehindRepartition()
	w.send(10, 1)
	w.runToEnd()
	w.growInputTo(3)
	w.kafka.ProduceTo(w.in, 2, `{"id":0}`)
	w.sent[0]++
	m := w.start()
	w.awaitOutput(w.sent)
	m.stop()
	_, err := w.runner().RestoreToTime(w.ctx(), time.Now().Add(time.Hour))
	require.ErrorContains(t, err, "run `cut` first")
}

func TestTheControlTopicGetsShortSegments(t *testing.T) {
	for name, c := range map[string]struct {
		existing []string
		want     string
	}{
		"new":              {nil, "3600000"},
		"existing":         {[]string{"cleanup.policy=compact"}, "3600000"},
		"set by its owner": {[]string{"cleanup.policy=compact", "segment.ms=86400000"}, "86400000"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			topic, admin := w.name+"-barriers", w.kafka.Admin()
			if c.existing != nil {
				w.kafka.CreateTopic(topic, 1, c.existing...)
			}
			w.runToEnd()
			kafkatest.Eventually(t, "segment.ms to be "+c.want, func() bool {
				described, err := admin.DescribeTopicConfigs(w.Context(), topic)
				require.NoError(t, err)
				return slices.ContainsFunc(described[0].Configs, func(config kadm.Config) bool {
					return config.Key == "segment.ms" && config.MaybeValue() == c.want
				})
			})
		})
	}
}

package kafka_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func (f *fixture) fetch(topic string, from int64) (*kafka.Fetcher, *kafka.Inbox) {
	fetcher, err := f.cluster.NewFetcher()
	require.NoError(f, err)
	f.Cleanup(fetcher.Close)
	return fetcher, fetcher.Read(barrier.Partition{Topic: topic}, kafka.From(from), make(chan struct{}, 1))
}

func TestMarkersMoveThePositionPastAbortedRecords(t *testing.T) {
	f := newFixture(t)
	member, _ := f.join("")
	transactor := f.transactor(f.cluster, time.Minute)
	require.NoError(t, transactor.Commit(f.ctx, member, f.transaction(1, "kept")))
	require.ErrorIs(t, transactor.Commit(f.ctx, kafka.Member{"stranger", 1}, f.transaction(2, "aborted")), protocol.ErrAborted)
	f.requireCommitted(1, "kept")
	const twoRecordsAndTwoMarkers = 4
	require.EqualValues(t, twoRecordsAndTwoMarkers, f.list(f.out, kafka.Stable))

	fetcher, inbox := f.fetch(f.out, 0)
	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- fetcher.Run(ctx) }()
	var values []string
	kafkatest.Eventually(t, "the position to reach the end", func() bool {
		records, next, ok, err := inbox.Peek()
		require.NoError(t, err)
		for _, r := range records {
			values = append(values, string(r.Value))
		}
		if ok {
			inbox.Take(len(records), false)
		}
		return next == twoRecordsAndTwoMarkers
	})
	require.Equal(t, []string{"kept"}, values)
	stop()
	require.NoError(t, <-ended)
}

func TestAnOffsetOutOfRangeIsNeverReset(t *testing.T) {
	for name, from := range map[string]int64{"deleted": 1, "beyond the end": 9} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.brokers.ProduceTo(f.in, 0, "a", "b", "c")
			deleted, err := f.brokers.Admin().DeleteRecords(f.ctx, kadm.Offsets{f.in: {0: {Topic: f.in, At: 2}}})
			require.NoError(t, err)
			require.NoError(t, deleted.Error())
			require.EqualValues(t, 2, f.list(f.in, kafka.Start))
			fetcher, inbox := f.fetch(f.in, from)
			require.ErrorIs(t, fetcher.Run(f.ctx), kerr.OffsetOutOfRange)
			_, _, arrived, _ := inbox.Peek()
			require.False(t, arrived)
		})
	}
}

func (f *fixture) runFetcher(fetcher *kafka.Fetcher) {
	ctx, stop := context.WithCancel(f.ctx)
	ended := make(chan error, 1)
	go func() { ended <- fetcher.Run(ctx) }()
	f.Cleanup(func() { stop(); require.NoError(f, <-ended) })
}

func (f *fixture) take(inbox *kafka.Inbox, count int) (values []string) {
	kafkatest.Eventually(f, "the records to arrive", func() bool {
		records, _, ok, err := inbox.Peek()
		require.NoError(f, err)
		for _, r := range records {
			values = append(values, string(r.Value))
		}
		if ok {
			inbox.Take(len(records), false)
		}
		return len(values) >= count
	})
	return values
}

func TestAPartitionThatIsNotTakenHoldsUpNoOtherAndStaysBounded(t *testing.T) {
	f := newFixture(t)
	fetcher, stuck := f.fetch(f.in, 0)
	moving := fetcher.Read(barrier.Partition{Topic: f.out}, kafka.From(0), make(chan struct{}, 1))
	f.runFetcher(fetcher)
	sent := []string{"a", "b", "c", "d", "e"}
	for _, value := range sent {
		f.brokers.ProduceTo(f.in, 0, value)
		f.brokers.ProduceTo(f.out, 0, value)
		require.Equal(t, []string{value}, f.take(moving, 1))
	}
	require.Equal(t, kafka.InboxFetches, stuck.Held())
	require.Equal(t, sent, f.take(stuck, len(sent)))
}

func TestASeekStartsInTheMiddleOfABatch(t *testing.T) {
	f := newFixture(t)
	f.brokers.ProduceTo(f.in, 0, "a", "b", "c")
	fetcher, first := f.fetch(f.in, 0)
	f.runFetcher(fetcher)
	require.Equal(t, []string{"a", "b", "c"}, f.take(first, 3))
	require.Equal(t, []string{"b", "c"}, f.take(fetcher.Read(barrier.Partition{Topic: f.in}, kafka.From(1), make(chan struct{}, 1)), 2))
}

package kafka_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func newTopic(t *testing.T, partitions int32) (*kafkatest.Cluster, string) {
	c := kafkatest.New(t)
	c.CreateTopic(c.Name("topic"), partitions)
	return c, c.Name("topic")
}

func values(c *kafkatest.Cluster, topic string) []string {
	var all []string
	for _, record := range c.ReadStable(topic) {
		all = append(all, string(record.Value))
	}
	return all
}

// begin writes a value in a new transaction, and returns what ends it.
func begin(t *testing.T, c *kafkatest.Cluster, topic, value string) func(kgo.TransactionEndTry) {
	client := c.Client(kgo.TransactionalID(c.Name(value)))
	require.NoError(t, client.BeginTransaction())
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	return func(how kgo.TransactionEndTry) { require.NoError(t, client.EndTransaction(t.Context(), how)) }
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	c, topic := newTopic(t, 1)
	begin(t, c, topic, "aborted-first")(kgo.TryAbort)
	begin(t, c, topic, "committed")(kgo.TryCommit)
	begin(t, c, topic, "aborted-last")(kgo.TryAbort)
	kafkatest.Eventually(t, "the commit", func() bool { return len(values(c, topic)) > 0 })
	require.Equal(t, []string{"committed"}, values(c, topic))
}

func TestAnAbortedTailWhoseMarkerIsPastTheStableEnd(t *testing.T) {
	c, topic := newTopic(t, 1)
	c.ProduceTo(topic, 0, "before")
	endAborted, endOpen := begin(t, c, topic, "aborted"), begin(t, c, topic, "open")
	endAborted(kgo.TryAbort)
	c.ProduceTo(topic, 0, "after")
	require.Equal(t, []string{"before"}, values(c, topic))

	endOpen(kgo.TryCommit)
	kafkatest.Eventually(t, "the commit", func() bool { return len(values(c, topic)) > 1 })
	require.Equal(t, []string{"before", "open", "after"}, values(c, topic))
}

func TestPartitionsAreReadInOrderFromWhereTheyStart(t *testing.T) {
	c, topic := newTopic(t, 4)
	c.ProduceTo(topic, 3, "c", "d")
	c.ProduceTo(topic, 1, "all deleted")
	c.ProduceTo(topic, 0, "deleted", "a", "b")
	var starts kadm.Offsets
	starts.AddOffset(topic, 0, 1, -1)
	starts.AddOffset(topic, 1, 1, -1)
	_, err := c.Admin().DeleteRecords(t.Context(), starts)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "c", "d"}, values(c, topic))
}

func TestAPartitionLargerThanOneFetch(t *testing.T) {
	c, topic := newTopic(t, 1)
	want := make([]string, 60)
	for i := range want {
		noise := make([]byte, 100_000)
		_, _ = rand.Read(noise)
		want[i] = string(noise)
	}
	c.ProduceTo(topic, 0, want...)
	require.Equal(t, want, values(c, topic))
}

func TestTheEndIsFixedAtTheStart(t *testing.T) {
	c, topic := newTopic(t, 2)
	c.ProduceTo(topic, 0, "a")
	c.ProduceTo(topic, 1, "b")
	var got []string
	brokers := c.Brokers()
	require.NoError(t, kafka.ReadAll(t.Context(), brokers, []string{c.Name("missing"), topic, topic}, func(r *kgo.Record) error {
		got = append(got, string(r.Value))
		c.ProduceTo(topic, 1, "too late")
		return nil
	}))
	require.Equal(t, []string{"a", "b"}, got)
}

func TestTheCallerCanStopTheRead(t *testing.T) {
	c, topic := newTopic(t, 1)
	c.ProduceTo(topic, 0, "a")
	brokers, enough := c.Brokers(), errors.New("enough")
	stop := func(*kgo.Record) error { return enough }
	require.Same(t, enough, kafka.ReadAll(t.Context(), brokers, []string{topic}, stop))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, kafka.ReadAll(ctx, brokers, []string{topic}, stop), context.Canceled)
}

func TestRecordsComeAsTheyWereSentAndMayBeKept(t *testing.T) {
	c, topic := newTopic(t, 1)
	var sent []*kgo.Record
	for i := range 3 { // each has its own producer, and a batch that is worth compressing
		text := bytes.Repeat([]byte{byte('a' + i)}, 3<<20/4)
		r := &kgo.Record{Topic: topic, Key: text[:1], Value: text, Headers: []kgo.RecordHeader{{Key: "h", Value: text[:2]}}}
		c.Produce(r)
		sent = append(sent, r)
	}
	sent = append(sent, &kgo.Record{Topic: topic, Value: bytes.Repeat([]byte("z"), 3<<20/4)})
	c.Produce(sent[3])
	got := c.ReadStable(topic)
	c.ReadStable(topic) // would overwrite any buffer that had been given back
	require.Len(t, got, len(sent))
	for i, want := range sent {
		require.Equal(t, []any{want.Offset, want.ProducerID, want.Timestamp.UnixMilli(), want.Key, want.Headers},
			[]any{got[i].Offset, got[i].ProducerID, got[i].Timestamp.UnixMilli(), got[i].Key, got[i].Headers})
		require.True(t, bytes.Equal(want.Value, got[i].Value))
	}
}

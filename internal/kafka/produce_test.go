package kafka_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// untidyRecords take a few MiB, so that a buffer packs some of them. A share of them has timestamps of its own.
func untidyRecords(random *rand.Rand, topic string, stamped float64) (records []record.Out) {
	some := func(most int) []byte {
		if random.IntN(10) == 0 {
			return nil
		}
		return []byte(strings.Repeat(fmt.Sprint(random.IntN(1000)), random.IntN(most)))
	}
	yesterday := time.Now().Add(-24 * time.Hour).UnixMilli()
	for i := range 2000 {
		r := record.Out{Topic: topic, Partition: record.ByKey, Key: some(4), Value: some(1000)}
		if i%500 == 0 {
			r.Value = some(100_000)
		}
		if random.IntN(5) == 0 {
			r.Partition = random.Int32N(10)
		}
		if random.Float64() < stamped {
			r.TimestampMs = yesterday + random.Int64N(1<<random.IntN(26))
		}
		for range random.IntN(3) {
			r.Headers = append(r.Headers, record.Header{Key: string(some(3)), Value: some(3)})
		}
		records = append(records, r)
	}
	return records
}

// spelt gives each partition's records in order, with timestamps since a time as 0.
func spelt(records []*kgo.Record, since time.Time) map[int32][]string {
	all := map[int32][]string{}
	for _, r := range records {
		at := r.Timestamp.UnixMilli()
		if at >= since.UnixMilli() {
			at = 0
		}
		all[r.Partition] = append(all[r.Partition], fmt.Sprintf("%#v %t %s %#v %d", r.Key, r.Value == nil, r.Value, r.Headers, at))
	}
	return all
}

func TestOutputIsWhatFranzGoWouldWrite(t *testing.T) {
	const partitions = 3
	timeline, after := record.Header{Key: "timeline", Value: []byte("1")}, record.Header{Key: "after", Value: []byte("7")}
	for seed, c := range []struct {
		codec         kgo.CompressionCodec
		stamped       float64
		likely, marks []record.Header
	}{
		{codec: kgo.SnappyCompression()},
		{codec: kgo.NoCompression(), stamped: 0.5},
		{codec: kgo.Lz4Compression(), stamped: 1, likely: []record.Header{timeline}, marks: []record.Header{timeline}},
		{codec: kgo.ZstdCompression(), likely: []record.Header{timeline}, marks: []record.Header{timeline, after}},
		{codec: kgo.GzipCompression(), stamped: 1, marks: []record.Header{after}},
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := newFixture(t, kgo.ProducerBatchCompression(c.codec))
			theirs := f.brokers.Name("theirs")
			f.out = f.brokers.Name("ours")
			f.brokers.CreateTopic(f.out, partitions)
			f.brokers.CreateTopic(theirs, partitions)
			member, _ := f.join("")
			transactor, random := f.transactor(f.cluster, time.Minute), rand.New(rand.NewPCG(uint64(seed), 1))
			txn, asJava := f.transaction(1), kgo.StickyKeyPartitioner(nil).ForTopic(theirs)
			var same []*kgo.Record
			for range 2 {
				output := protocol.Output{Marks: c.marks, Records: record.Buffer{Pack: transactor.Packer(c.likely)}}
				for _, r := range untidyRecords(random, f.out, c.stamped) {
					output.Records.Add(r)
					their := &kgo.Record{Topic: theirs, Partition: max(r.Partition, 0) % partitions, Key: r.Key, Value: r.Value}
					if r.Partition == record.ByKey && r.Key != nil {
						their.Partition = int32(asJava.Partition(their, partitions))
					}
					if r.TimestampMs != 0 {
						their.Timestamp = time.UnixMilli(r.TimestampMs)
					}
					for _, h := range slices.Concat(r.Headers, c.marks) {
						their.Headers = append(their.Headers, kgo.RecordHeader(h))
					}
					same = append(same, their)
				}
				require.NotEmpty(t, output.Records.Batches())
				require.NotEmpty(t, slices.Collect(output.Records.All()))
				txn.Output = append(txn.Output, output)
			}
			// An abort comes first, since the same batches are then sent again.
			require.ErrorIs(t, transactor.Commit(f.ctx, kafka.Member{ID: "stranger"}, txn), kafka.ErrTurnedDown)
			sending := time.Now()
			require.NoError(t, transactor.Commit(f.ctx, member, txn))
			require.NoError(t, f.brokers.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(f.ctx, same...).FirstErr())
			var ours []*kgo.Record
			kafkatest.Eventually(t, "the markers", func() bool { ours = f.brokers.ReadStable(f.out); return len(ours) >= len(same) })
			require.Equal(t, spelt(f.brokers.ReadCommitted(theirs), sending), spelt(ours, sending))
		})
	}
}

func TestALostReplyRepeatsNothing(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		var network faults.Network
		member, _ := f.join("")
		transactor := f.transactor(f.connect(network.Option()), time.Minute)
		keys := []kmsg.Key{kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.Produce}
		if !transactor.IsImplicit() {
			keys = append(keys, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn)
		}
		var all []string
		for i, key := range keys {
			// No two of these fit in one batch.
			values := []string{strings.Repeat(fmt.Sprint(i, "a"), 300_000), strings.Repeat(fmt.Sprint(i, "b"), 300_000)}
			lost := network.LoseReply(key.Int16())
			require.NoError(t, transactor.Commit(f.ctx, member, f.transaction(int64(i+1), values...)), key.Name())
			select {
			case <-lost:
			default:
				t.Fatalf("no %s was sent", key.Name())
			}
			all = append(all, values...)
		}
		f.requireCommitted(int64(len(keys)), all...)
	})
}

func TestKeysGoByTheTopicAsItIsNow(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, f *fixture) {
		member, _ := f.join("")
		transactor, txn := f.transactor(f.cluster, time.Minute), f.transaction(1)
		for key := range 10 {
			txn.Output[0].Records.Add(record.Out{Topic: f.out, Partition: record.ByKey, Key: fmt.Append(nil, key)})
		}
		_, err := f.brokers.Admin().UpdatePartitions(f.ctx, 2, f.out)
		require.NoError(t, err)
		kafkatest.Eventually(t, "a record in the new partition", func() bool {
			require.NoError(t, transactor.Commit(f.ctx, member, txn))
			return slices.ContainsFunc(f.brokers.ReadStable(f.out), func(r *kgo.Record) bool { return r.Partition == 1 })
		})

		f.brokers.DeleteTopic(f.out)
		f.brokers.CreateTopic(f.out, 1)
		err = transactor.Commit(f.ctx, member, f.transaction(2, "misplaced"))
		require.ErrorIs(t, err, protocol.ErrAborted)
		require.ErrorContains(t, err, "deleted and made again")
		require.ErrorIs(t, transactor.Commit(f.ctx, member, txn), kafka.ErrSpent)
		require.NoError(t, f.transactor(f.cluster, time.Minute).Commit(f.ctx, member, f.transaction(3, "placed")))
		f.requireCommitted(3, "placed")
	})
}

func TestRequestsKeepToTheClientsLimit(t *testing.T) {
	const limit = 1 << 20
	f := newFixture(t, kgo.BrokerMaxWriteBytes(limit), kgo.ProducerBatchCompression(kgo.NoCompression()))
	member, _ := f.join("")
	transactor, values := f.transactor(f.cluster, time.Minute), slices.Repeat([]string{"small"}, limit/10)
	require.NoError(t, transactor.Commit(f.ctx, member, f.transaction(1, values...)))
	require.ErrorContains(t, transactor.Commit(f.ctx, member, f.transaction(2, strings.Repeat("x", limit))), "BrokerMaxWriteBytes")
	f.requireCommitted(1, values...)
}

func TestACommitThatIsCutShortIsNotCalledAborted(t *testing.T) {
	f := newFixture(t)
	var network faults.Network
	member, _ := f.join("")
	ctx, cancel := context.WithCancelCause(f.ctx)
	network.Once(kmsg.EndTxn.Int16(), faults.BeforeReply, func() { cancel(protocol.ErrAborted); network.Cut() })
	err := f.transactor(f.connect(network.Option()), time.Minute).Commit(ctx, member, f.transaction(1, "a"))
	require.Error(t, err)
	require.NotErrorIs(t, err, protocol.ErrAborted)
	f.requireCommitted(1, "a")
}

// Only a fake broker gives each of these answers when it is told to.
func TestBatchesOutlastWhatBrokersAnswer(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "in", "control"), kfake.SeedTopics(2, "out"))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, group: "job", in: "in", out: "out", control: "control"}
	f.cluster, err = kafka.Connect(ctx, broker.ListenAddrs(), f.group, nil, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(f.cluster.Close)
	f.topics, err = f.cluster.ExpectedTopics(ctx, f.in, f.control)
	require.NoError(t, err)
	member, _ := f.join("")
	transactor := f.transactor(f.cluster, time.Minute)
	answerNext := func(answer *kerr.Error) {
		broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.ProduceResponse)
			if answer != nil {
				response.Topics = []kmsg.ProduceResponseTopic{{Topic: f.out, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: answer.Code}}}}
			}
			return response, nil, true
		})
	}
	want := []string{"first"}
	require.NoError(t, transactor.Commit(ctx, member, f.transaction(1, want...)))
	for i, answer := range []*kerr.Error{kerr.ConcurrentTransactions, kerr.NotEnoughReplicas, kerr.RequestTimedOut, kerr.UnknownTopicOrPartition, nil} {
		answerNext(answer)
		require.NoError(t, broker.MoveTopicPartition(f.out, 0, int32(i%2)))
		want = append(want, fmt.Sprint(answer))
		require.NoError(t, transactor.Commit(ctx, member, f.transaction(2, fmt.Sprint(answer))), answer)
	}
	for _, answer := range []*kerr.Error{kerr.OutOfOrderSequenceNumber, kerr.CorruptMessage, kerr.TransactionAbortable, kerr.InvalidProducerEpoch} {
		answerNext(answer)
		err := transactor.Commit(ctx, member, f.transaction(3, "aborted"))
		require.ErrorIs(t, err, answer)
		require.ErrorIs(t, err, protocol.ErrAborted)
	}
	want = append(want, "last")
	require.NoError(t, transactor.Commit(ctx, member, f.transaction(4, "last")))

	reader, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics(f.out), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	require.NoError(t, err)
	t.Cleanup(reader.Close)
	var got []string
	for !slices.Contains(got, "last") && ctx.Err() == nil {
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	require.Equal(t, want, got)

	_, err = kadm.NewClient(reader).DeleteTopic(ctx, f.out)
	require.NoError(t, err)
	err = transactor.Commit(ctx, member, f.transaction(5, "nowhere"))
	require.ErrorIs(t, err, kerr.UnknownTopicOrPartition)
	require.ErrorIs(t, err, protocol.ErrAborted)
}

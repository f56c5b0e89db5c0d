package runner_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestASecondMemberJoinsHalfwayAndLeaves(t *testing.T) {
	w := newWorld(t, 4)
	first := w.start()
	w.send(10, 500)
	first.awaitOwning(4)
	second := w.start()
	for range 20 {
		w.send(10, 20)
	}
	first.awaitOwning(2)
	second.awaitOwning(2)
	w.send(10, 50)
	second.stop()
	w.awaitOutput(w.send(10, 50))
	first.awaitOwning(4)
	require.EqualValues(t, 1000, w.sent[9])
	w.requireExact()
}

func TestMembersThatStartTogetherAgree(t *testing.T) {
	w := newWorld(t, 6)
	w.send(30, 100)
	members := []*member{w.start(stopAtEnd), w.start(stopAtEnd), w.start(stopAtEnd)}
	for _, m := range members {
		require.NoError(t, m.wait())
	}
	w.requireExact()
}

func TestLiveEpochIsSavedOnRevokeAndStop(t *testing.T) {
	w := newWorld(t, 2)
	// No commit falls due by itself, so only a handover can save the records.
	rarely := func(c *runner.Config) { c.CommitInterval = time.Hour }
	seen := make(chan int, 1000)
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		in.Apply("watch", topology.Operator{New: func(int32) topology.BatchOperator { return watcher(seen) }})
	})
	first := w.start(rarely)
	first.awaitOwning(2)
	w.send(20, 5)
	for rows := 0; rows < 100; {
		rows += <-seen
	}
	second := w.start(rarely)
	second.awaitOwning(1)
	moved := second.Status(w.ctx()).Partitions[0].Partition
	live, err := w.config.Store.Load(w.ctx(), moved, statestore.LiveEpoch)
	require.NoError(t, err)
	require.NotEmpty(t, live["count"])
	first.stop()
	second.stop()
	live, err = w.config.Store.Load(w.ctx(), 1-moved, statestore.LiveEpoch)
	require.NoError(t, err)
	require.NotEmpty(t, live["count"])
	w.requireExact()
}

// watcher tells a test how many rows it has seen.
type watcher chan<- int

func (w watcher) Process(_ context.Context, in, _ *columnar.Batch) ([]columnar.RowError, error) {
	w <- in.Rows
	return nil, nil
}

func TestInputFromTransactionsIsCountedOnlyWhenCommitted(t *testing.T) {
	w := newWorld(t, 1)
	producer := w.kafka.Client(kgo.TransactionalID(w.kafka.Name("producer")))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(w.ctx(), &kgo.Record{Topic: w.in, Value: []byte(`{"id":1}`)}).FirstErr())
		require.NoError(t, producer.EndTransaction(w.ctx(), outcome))
	}
	kafkatest.Eventually(t, "the markers are written", func() bool {
		ends, err := w.kafka.Admin().ListCommittedOffsets(w.ctx(), w.in)
		return err == nil && ends[w.in][0].Offset == 8
	})
	w.runToEnd()
	w.sent[1] = 2
	w.requireExact()
}

// numberer gives each row the next number in its partition.
type numberer struct{ next uint64 }

func (n *numberer) Process(_ context.Context, in, out *columnar.Batch) ([]columnar.RowError, error) {
	for range in.Rows {
		n.next++
		out.Columns[0].Ints = append(out.Columns[0].Ints, int64(n.next))
	}
	return nil, nil
}

// Snapshot is 5 MB, far more than Kafka takes in one record.
func (n *numberer) Snapshot() ([]byte, error) {
	return binary.BigEndian.AppendUint64(make([]byte, 5<<20), n.next), nil
}

func (n *numberer) Restore(snapshot []byte) error {
	n.next = binary.BigEndian.Uint64(snapshot[5<<20:])
	return nil
}

func TestAUsersOperatorKeepsLargeStateAcrossRestarts(t *testing.T) {
	w := newWorld(t, 1)
	w.define(func(in topology.Stream) {
		in.Apply("number", topology.Operator{Columns: "n: int64", New: func(int32) topology.BatchOperator { return &numberer{} }}).
			Sink("out", topology.Sink{Topic: w.out})
	})
	for range 3 {
		w.send(1, 4)
		w.runToEnd()
	}
	records := w.kafka.ReadCommitted(w.out)
	require.Len(t, records, 12)
	for i, r := range records {
		require.JSONEq(t, fmt.Sprintf(`{"n":%d}`, i+1), string(r.Value))
	}
}

func TestInputsWithUnequalPartitionCountsAndAnAddedInput(t *testing.T) {
	w := newWorld(t, 2)
	w.send(8, 3)
	w.runToEnd()
	wide, copies := w.kafka.Name("wide"), w.kafka.Name("copies")
	w.kafka.CreateTopic(wide, 5)
	sent := &kgo.Record{Topic: wide, Key: []byte("k"), Value: []byte{0xff, 0}, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}}
	w.kafka.Produce(sent)
	w.kafka.ProduceTo(wide, 4, "last")
	w.define(func(in topology.Stream) { w.count(in, "count") }, func(b *topology.Builder) {
		b.Source("wide", topology.Source{Topics: []string{wide}}).Sink("copy", topology.Sink{Topic: copies, Raw: true})
	})
	w.send(8, 3)
	w.runToEnd()
	w.requireExact()
	copied := w.kafka.ReadCommitted(copies)
	require.Len(t, copied, 2)
	require.Equal(t, []any{sent.Key, sent.Value, sent.Headers, sent.Partition, sent.Timestamp.UnixMilli()},
		[]any{copied[0].Key, copied[0].Value, copied[0].Headers, copied[0].Partition, copied[0].Timestamp.UnixMilli()})
}

func TestKeysArePlacedAsJavaPlacesThem(t *testing.T) {
	w := newWorld(t, 5)
	w.send(40, 1)
	w.kafka.ProduceTo(w.in, 3, `{}`)
	w.runToEnd()
	homes := map[string]int32{"": 0}
	for _, r := range w.kafka.ReadCommitted(w.in) {
		if r.Key != nil {
			homes[string(r.Key)] = r.Partition
		}
	}
	got := map[string]int32{}
	for _, r := range w.kafka.ReadCommitted(w.out) {
		got[string(r.Key)] = r.Partition
	}
	require.Equal(t, homes, got)
}

func TestAnInputThatComesBackIsNotCountedAgain(t *testing.T) {
	w := newWorld(t, 1)
	other := w.kafka.Name("other")
	w.kafka.CreateTopic(other, 1)
	runOn := func(topics ...string) {
		b := topology.NewBuilder(w.name)
		w.count(b.Source("in", topology.Source{Topics: topics, Columns: "id: int64", PartitionedBy: []string{"id"}}), "count")
		var err error
		w.job, err = b.Build()
		require.NoError(t, err)
		w.send(1, 5)
		w.kafka.ProduceTo(other, 0, `{"id":0}`)
		w.sent[0]++
		w.runToEnd()
	}
	runOn(w.in, other)
	runOn(w.in)
	runOn(w.in)
	runOn(w.in, other)
	w.requireExact()
}

package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// ErrTurnedDown is the abort that a rebalance causes, or a coordinator that is not yet ready.
var ErrTurnedDown = fmt.Errorf("%w: the group coordinator turned its offsets down", protocol.ErrAborted)

// Transactor commits a member's transactions. After an unknown outcome it must be closed.
//
// Its client is a transact session with the group's name and no topics, so it
// never joins. A plain client would not end a transaction that has only offsets.
type Transactor struct {
	session *kgo.GroupTransactSession
	TransactorConfig
	records []kgo.Record
	group   string
	// announced is the producer id that the control topic is known to have, or -1.
	announced int64
}

// flushRecords bounds the records that the client holds, whose memory is used again after each flush.
const flushRecords = 1 << 15

// TransactorConfig says how to commit.
type TransactorConfig struct {
	ID      string
	Timeout time.Duration
	Control string
	// Topics are those that offsets are committed for, the control topic too.
	Topics map[string]protocol.Topic
	Limits map[string]record.Limits
}

// NewTransactor fences any earlier producer with the same id, and aborts its transaction.
func (c *Cluster) NewTransactor(ctx context.Context, config TransactorConfig) (*Transactor, error) {
	config.Timeout = max(config.Timeout, 5*time.Second)
	byKey := kgo.StickyKeyPartitioner(nil)
	session, err := kgo.NewGroupTransactSession(slices.Concat(c.options, []kgo.Opt{
		kgo.ConsumerGroup(c.group), kgo.TransactionalID(config.ID), kgo.TransactionTimeout(config.Timeout),
		kgo.MaxBufferedRecords(1 << 16), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			return int32(cmp.Or(config.Limits[topic].MaxBytes, 1<<20))
		}),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
			asJava := byKey.ForTopic(topic)
			return func(r *kgo.Record, count int) int {
				if r.Partition == record.ByKey && r.Key != nil {
					return asJava.Partition(r, count)
				}
				return int(max(r.Partition, 0)) % count
			}
		})),
	})...)
	if err != nil {
		return nil, fatal.Errorf("setting up the Kafka client: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		session.Close()
		return nil, failure(err, "starting transactions as %q", config.ID)
	}
	return &Transactor{session: session, TransactorConfig: config, group: c.group, announced: -1}, nil
}

// Close ends the client. Kafka aborts any transaction that it leaves open.
func (t *Transactor) Close() { t.session.Close() }

// Commit is a commit.Transact for a member.
func (t *Transactor) Commit(ctx context.Context, member Member, txn protocol.Transaction) error {
	if member.ID == "" {
		return fmt.Errorf("%w: the member has not joined, and a commit without its id would not be fenced", protocol.ErrAborted)
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout+requestTimeout)
	defer cancel()
	// Ending a transaction can outlast its context. Closing the client is what stops it.
	defer context.AfterFunc(ctx, t.Close)()
	if err := t.session.Begin(); err != nil {
		return failure(err, "beginning a transaction")
	}
	producer, _, err := t.session.Client().ProducerID(ctx) // an error fails the records too
	if err == nil && len(txn.Output) > 0 && producer != t.announced {
		txn.Control = append(slices.Clip(txn.Control), control.Encode(t.group, control.Producer{ID: producer}))
	}
	// End would commit even after a record had failed.
	if cause := t.produce(ctx, txn); cause != nil {
		if refusal, ok := errors.AsType[*Refusal](cause); ok {
			refusal.describe(txn)
		}
		if _, err := t.session.End(ctx, kgo.TryAbort); err != nil {
			return fmt.Errorf("%w; then %w", cause, failure(err, "aborting"))
		}
		return fmt.Errorf("%w: %w", protocol.ErrAborted, cause)
	}
	committed, err := t.session.End(kgo.PreTxnCommitFnContext(ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		t.fill(request, member, txn.Offsets)
		return nil
	}), kgo.TryCommit)
	if err == nil && !committed {
		return ErrTurnedDown
	}
	if err == nil && len(txn.Output) > 0 {
		t.announced = producer
	}
	return failure(err, "committing")
}

func (t *Transactor) produce(ctx context.Context, txn protocol.Transaction) error {
	var failed atomic.Pointer[error]
	promise := func(r *kgo.Record, err error) {
		if err != nil && failed.Load() == nil {
			worded := failure(err, "writing to topic %q", r.Topic)
			if isRefusal(err) {
				worded = &Refusal{Topic: r.Topic, cause: err, limits: t.Limits[r.Topic]}
			}
			failed.CompareAndSwap(nil, &worded)
		}
	}
	flush := func() error {
		if err := t.session.Client().Flush(ctx); err != nil {
			t.records = nil // the client may still hold them
			return failure(err, "sending output")
		}
		t.records = t.records[:0]
		if failed.Load() != nil {
			return *failed.Load()
		}
		return nil
	}
	now := time.Now()
	for _, output := range txn.Output {
		var marks []kgo.RecordHeader
		for _, mark := range output.Marks {
			marks = append(marks, kgo.RecordHeader(mark))
		}
		for r := range output.Records.All() {
			if len(t.records) == flushRecords {
				if err := flush(); err != nil {
					return err
				}
			}
			if len(t.records) == cap(t.records) { // append would read records that the client is changing
				t.records = make([]kgo.Record, len(t.records), min(max(256, 4*len(t.records)), flushRecords))
			}
			t.records = t.records[:len(t.records)+1]
			t.session.Produce(ctx, convert(&t.records[len(t.records)-1], &r, marks, now), promise)
		}
	}
	for _, r := range txn.Control {
		t.session.Produce(ctx, &kgo.Record{Topic: t.Control, Key: r.Key, Value: r.Value}, promise)
	}
	return flush()
}

// convert fills a record in place, since it is too large to copy cheaply.
func convert(to *kgo.Record, from *record.Out, marks []kgo.RecordHeader, now time.Time) *kgo.Record {
	*to = kgo.Record{}
	to.Topic, to.Partition, to.Key, to.Value, to.Headers, to.Timestamp = from.Topic, from.Partition, from.Key, from.Value, marks, now
	if from.TimestampMs != 0 {
		to.Timestamp = time.UnixMilli(from.TimestampMs)
	}
	if len(from.Headers) > 0 {
		to.Headers = make([]kgo.RecordHeader, 0, len(from.Headers)+len(marks))
		for _, h := range from.Headers {
			to.Headers = append(to.Headers, kgo.RecordHeader(h))
		}
		to.Headers = append(to.Headers, marks...)
	}
	return to
}

func (t *Transactor) fill(request *kmsg.TxnOffsetCommitRequest, member Member, offsets map[string]map[int32]protocol.Offset) {
	request.MemberID, request.Generation, request.Topics = member.ID, member.Generation, nil
	if len(offsets) == 0 {
		// Kafka checks the member only when there is an offset, so commit one that nobody reads.
		offsets = map[string]map[int32]protocol.Offset{t.Control: {0: {}}}
	}
	for name, partitions := range offsets {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: name}
		_, _ = hex.Decode(topic.TopicID[:], []byte(t.Topics[name].ID)) // we encoded it
		for partition, offset := range partitions {
			p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.Metadata = partition, offset.At, &offset.Metadata
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
}

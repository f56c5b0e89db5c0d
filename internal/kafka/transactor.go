package kafka

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// ErrTurnedDown is the abort that a rebalance causes, or a coordinator that is not yet ready.
var ErrTurnedDown = fmt.Errorf("%w: the group coordinator turned its offsets down", protocol.ErrAborted)

// ErrSpent says that nothing was sent, and that only a new Transactor can commit.
var ErrSpent = fmt.Errorf("%w before it began, since the member needs a new producer", protocol.ErrAborted)

// turnDowns are the group coordinator's answers after which a later commit may succeed.
var turnDowns = []error{
	kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.GroupIDNotFound, kerr.RebalanceInProgress,
	kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator, kerr.UnknownServerError, kerr.TransactionAbortable,
}

// Transactor commits a member's transactions. After an unknown outcome it must be closed.
//
// It asks to commit only once every batch and every offset has been accepted. So whatever else goes wrong, no part of a transaction commits.
type Transactor struct {
	TransactorConfig
	producer *producer
	outlets  *outlets
	group    string
	// announced is the producer id that the control topic is known to have, or -1.
	announced int64
}

// TransactorConfig says how to commit.
type TransactorConfig struct {
	ID      string
	Timeout time.Duration
	Control string
	// Topics are those that offsets are committed for, the control topic too.
	Topics map[string]protocol.Topic
	// Limits are those of the topics that are written.
	Limits map[string]record.Limits
}

// NewTransactor fences any earlier producer with the same id, and aborts its transaction.
func (c *Cluster) NewTransactor(ctx context.Context, config TransactorConfig) (*Transactor, error) {
	config.Timeout = max(config.Timeout, 5*time.Second)
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	p, err := c.newProducer(ctx, config.ID, config.Timeout)
	if err != nil {
		return nil, failure(err, "starting transactions as %q", config.ID)
	}
	return &Transactor{TransactorConfig: config, producer: p, outlets: newOutlets(ctx, p.client, config.Limits), group: c.group, announced: -1}, nil
}

// Close ends the client. Kafka aborts any transaction that it leaves open.
func (t *Transactor) Close() { t.producer.client.Close() }

// Commit is a commit.Transact for a member.
func (t *Transactor) Commit(ctx context.Context, member Member, txn protocol.Transaction) error {
	if member.ID == "" {
		return fmt.Errorf("%w: the member has not joined, and a commit without its id would not be fenced", protocol.ErrAborted)
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout+requestTimeout)
	defer cancel()
	// No request of a commit that was given up may be sent later.
	defer context.AfterFunc(ctx, t.Close)()
	if err := t.producer.begin(ctx); err != nil {
		return err
	}
	id := t.producer.id
	if len(txn.Output) > 0 && id != t.announced {
		txn.Control = append(slices.Clip(txn.Control), control.Encode(t.group, control.Producer{ID: id}))
	}
	cause := t.produce(ctx, txn)
	if cause == nil {
		cause = t.commitOffsets(ctx, member, txn.Offsets)
	}
	if cause == nil {
		if cause = failure(t.producer.end(ctx, true), "committing"); !errors.Is(cause, kerr.TransactionAbortable) {
			if cause == nil && len(txn.Output) > 0 {
				t.announced = id
			}
			return cause
		}
	}
	if err := t.producer.end(ctx, false); err != nil {
		return fmt.Errorf("%w; then %w", cause, failure(err, "aborting"))
	}
	if errors.Is(cause, errTurnedDown) {
		return ErrTurnedDown
	}
	return fmt.Errorf("%w: %w", protocol.ErrAborted, cause)
}

// errTurnedDown becomes ErrTurnedDown once the transaction is aborted.
var errTurnedDown = errors.New("the group coordinator turned the offsets down")

func (t *Transactor) commitOffsets(ctx context.Context, member Member, offsets map[string]map[int32]protocol.Offset) error {
	if err := t.producer.addGroup(ctx, t.group); err != nil {
		return failure(err, "adding the group to a transaction")
	}
	request := t.offsetsRequest(member, offsets)
	var answer error
	err := insist(ctx, func() error {
		response, err := request.RequestWith(ctx, t.producer.client)
		if err != nil {
			return err
		}
		var failures []error
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil && !slices.Contains(failures, err) {
					failures = append(failures, err)
				}
			}
		}
		if answer = errors.Join(failures...); errors.Is(answer, kerr.ConcurrentTransactions) {
			return kerr.ConcurrentTransactions
		}
		return nil
	})
	if err = errors.Join(err, answer); isAny(err, turnDowns...) {
		return errTurnedDown
	}
	return failure(err, "committing offsets")
}

func (t *Transactor) offsetsRequest(member Member, offsets map[string]map[int32]protocol.Offset) *kmsg.TxnOffsetCommitRequest {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = t.ID, t.producer.id, t.producer.epoch
	request.Group, request.MemberID, request.Generation = t.group, member.ID, member.Generation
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
	return request
}

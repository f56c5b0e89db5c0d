package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
	"github.com/varve-stream/varve/internal/protocol"
)

// requestBytes bounds a request with several batches.
const requestBytes = 8 << 20

// queue is what a partition has yet to acknowledge. Only its first batch is ever in flight, and that is sent again
// with the same sequence number until it is answered. So a broker takes each batch once, and in order.
type queue struct {
	barrier.Partition
	batches  []record.Batch
	sequence int32
}

// produce writes a transaction's records.
func (t *Transactor) produce(ctx context.Context, txn protocol.Transaction) error {
	var control protocol.Output
	for _, r := range txn.Control {
		control.Records.Add(record.Out{Topic: t.Control, Key: r.Key, Value: r.Value})
	}
	defer control.Records.Recycle()
	outputs := append(slices.Clip(txn.Output), control)
	var topics []string
	for _, output := range outputs {
		topics = append(topics, output.Records.Topics()...)
	}
	if topics = slices.Compact(slices.Sorted(slices.Values(topics))); len(topics) == 0 {
		return nil
	}
	// Keys go by the topics as they are now. The next producer takes one that was made again for what it is.
	if err := insist(ctx, func() error { return t.outlets.lookUp(ctx, topics) }); err != nil {
		t.producer.spent = err
		return failure(err, "finding where to write")
	}
	var err error
	batches := t.outlets.pack(func(packer *kafkabatch.Packer) {
		now := time.Now().UnixMilli()
		for _, output := range outputs {
			for _, batch := range output.Records.Batches() {
				err = cmp.Or(err, packer.AddBatch(batch, output.Marks, now))
			}
			for r := range output.Records.All() {
				packer.Add(&r, output.Marks, now)
			}
		}
	})
	if err == nil {
		err = t.send(ctx, topics, batches)
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		refusal.limits = t.Limits[refusal.Topic]
		refusal.describe(txn)
		return refusal
	}
	return failure(err, "writing output")
}

func (t *Transactor) send(ctx context.Context, topics []string, batches []record.Batch) error {
	queues, partitions := map[barrier.Partition]*queue{}, Partitions{}
	for _, batch := range batches {
		to := barrier.Partition{Topic: batch.Topic, Partition: batch.Partition}
		if queues[to] == nil {
			queues[to] = &queue{Partition: to, sequence: t.producer.sequences[to]}
			partitions[to.Topic] = append(partitions[to.Topic], to.Partition)
		}
		queues[to].batches = append(queues[to].batches, batch)
	}
	if err := t.producer.addPartitions(ctx, partitions); err != nil {
		return err
	}
	var failed error
	err := insist(ctx, func() error {
		if failed != nil && !errors.Is(failed, kerr.ConcurrentTransactions) {
			if err := t.outlets.lookUp(ctx, topics); err != nil {
				return err
			}
		}
		failed = t.sendToLeaders(ctx, queues)
		return failed
	})
	if err != nil {
		t.producer.spent = err // some batch may or may not have taken its sequence numbers
		return err
	}
	for to, q := range queues {
		t.producer.sequences[to] = q.sequence
	}
	return nil
}

// sendToLeaders returns nil only if every queue is then empty.
func (t *Transactor) sendToLeaders(ctx context.Context, queues map[barrier.Partition]*queue) error {
	byLeader := map[int32][]*queue{}
	for to, q := range queues {
		if len(q.batches) > 0 {
			leader := t.outlets.leadersOf(to.Topic)[to.Partition]
			byLeader[leader] = append(byLeader[leader], q)
		}
	}
	failures := make([]error, len(byLeader))
	var sending sync.WaitGroup
	for i, leader := range slices.Collect(maps.Keys(byLeader)) {
		sending.Go(func() {
			waiting := byLeader[leader]
			slices.SortFunc(waiting, func(a, b *queue) int { return cmp.Compare(a.Topic, b.Topic) })
			for len(waiting) > 0 && failures[i] == nil {
				failures[i] = t.producer.sendFirsts(ctx, leader, waiting)
				waiting = slices.DeleteFunc(waiting, func(q *queue) bool { return len(q.batches) == 0 })
			}
		})
	}
	sending.Wait()
	return worst(failures...)
}

// worst prefers a failure that trying again would not mend, and then one that a new leader might.
func worst(failures ...error) (err error) {
	for _, each := range failures {
		isBusy := errors.Is(each, kerr.ConcurrentTransactions)
		if isFinal(each) && !isBusy {
			return each
		}
		if err == nil || each != nil && !isBusy {
			err = each
		}
	}
	return err
}

// sendFirsts sends the first batch of as many queues as fit in a request. They are in order of topic.
func (p *producer) sendFirsts(ctx context.Context, leader int32, queues []*queue) error {
	if leader == noLeader {
		return fmt.Errorf("topic %q: %w", queues[0].Topic, kerr.LeaderNotAvailable)
	}
	timeout, _ := p.client.OptValue(kgo.ProduceRequestTimeout).(time.Duration)
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = &p.transactional, -1, int32(timeout.Milliseconds())
	sent, room := map[barrier.Partition]*queue{}, min(requestBytes, requestRoom(p.client)/2)
	for _, q := range queues {
		size := len(q.batches[0].Bytes)
		if size > requestRoom(p.client) {
			return &Refusal{Topic: q.Topic, cause: fmt.Errorf("%w It takes %d bytes, which is over the client's BrokerMaxWriteBytes", kerr.MessageTooLarge, size)}
		}
		if room -= size + len(q.Topic); room < 0 && len(sent) > 0 {
			break
		}
		if len(sent) == 0 || request.Topics[len(request.Topics)-1].Topic != q.Topic {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: q.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{
			Partition: q.Partition.Partition, Records: kafkabatch.Stamp(q.batches[0], p.id, p.epoch, q.sequence),
		})
		sent[q.Partition] = q
	}
	response, err := request.RequestWith(ctx, p.client.Broker(int(leader)))
	if err != nil {
		return fmt.Errorf("broker %d: %w", leader, err)
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			to := barrier.Partition{Topic: topic.Topic, Partition: answer.Partition}
			if q := sent[to]; q != nil {
				err = worst(err, q.accept(kerr.ErrorForCode(answer.ErrorCode)))
				delete(sent, to)
			}
		}
	}
	for to := range sent {
		return worst(err, fmt.Errorf("topic %q: %w", to.Topic, errLeftOut))
	}
	return err
}

// accept takes a broker's answer for the first batch.
func (q *queue) accept(answer error) error {
	switch {
	case answer == nil, errors.Is(answer, kerr.DuplicateSequenceNumber):
		q.sequence, q.batches = (q.sequence+q.batches[0].Count)&math.MaxInt32, q.batches[1:]
		return nil
	case isRefusal(answer):
		return &Refusal{Topic: q.Topic, cause: answer}
	case errors.Is(answer, kerr.CorruptMessage):
		answer = finalError{answer}
	}
	return fmt.Errorf("topic %q: %w", q.Topic, answer)
}

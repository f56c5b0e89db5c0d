package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/kafkabatch"
)

// lookUp finds the leaders of readings that have none.
func (f *Fetcher) lookUp(readings []*reading) question {
	request, byTopic := kmsg.NewPtrMetadataRequest(), map[string][]*reading{}
	for _, r := range readings {
		topic := r.inbox.from.Topic
		if byTopic[topic] = append(byTopic[topic], r); len(byTopic[topic]) == 1 {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
	}
	return func(ctx context.Context) func() error {
		response, err := request.RequestWith(ctx, f.client)
		return func() error {
			if err != nil {
				return loseLeaders(err, readings...)
			}
			for _, topic := range response.Topics {
				for _, r := range byTopic[*cmp.Or(topic.Topic, new(string))] {
					if err := r.locate(&topic); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
}

func (r *reading) locate(topic *kmsg.MetadataResponseTopic) error {
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return loseLeaders(err, r)
	}
	if r.topicID != [16]byte{} && r.topicID != topic.TopicID {
		return readFailure(errors.New("the topic was deleted and made again"), r.inbox.from)
	}
	for _, p := range topic.Partitions {
		// A broker that is behind may name an earlier leader, which would answer from a log that is no longer the true one.
		if p.Partition == r.inbox.from.Partition && p.Leader >= 0 && (p.LeaderEpoch < 0 || p.LeaderEpoch >= r.offsetEpoch) {
			r.topicID, r.leader, r.leaderEpoch = topic.TopicID, p.Leader, p.LeaderEpoch
		}
	}
	return nil
}

// loseLeaders has the leaders looked up again, unless a broker has given a final answer.
func loseLeaders(cause error, readings ...*reading) error {
	if answered := new(kerr.Error); errors.As(cause, &answered) && !answered.Retriable {
		return readFailure(cause, readings[0].inbox.from)
	}
	for _, r := range readings {
		r.leader = noLeader
	}
	return nil
}

// fetch asks a leader for committed records. A reading changes leader only through a reply, so it is never in two fetches at once.
func (f *Fetcher) fetch(leader int32, readings []*reading, wait time.Duration) question {
	const readCommitted = 1
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxWaitMillis = readCommitted, 1, int32(wait.Milliseconds())
	request.MaxBytes, _ = f.client.OptValue(kgo.FetchMaxBytes).(int32)
	partitionBytes, _ := f.client.OptValue(kgo.FetchMaxPartitionBytes).(int32)
	asked := map[barrier.Partition]*reading{}
	for _, r := range readings {
		from, p := r.inbox.from, kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch, p.LastFetchedEpoch, p.PartitionMaxBytes = from.Partition, r.offset, r.leaderEpoch, r.offsetEpoch, partitionBytes
		at := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == from.Topic })
		if at < 0 {
			at, request.Topics = len(request.Topics), append(request.Topics, kmsg.FetchRequestTopic{Topic: from.Topic, TopicID: r.topicID})
		}
		request.Topics[at].Partitions, asked[from] = append(request.Topics[at].Partitions, p), r
	}
	return func(ctx context.Context) func() error {
		response, err := request.RequestWith(ctx, f.client.Broker(int(leader)))
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		return func() error {
			if err != nil {
				return loseLeaders(err, readings...)
			}
			return deliver(request, response, asked)
		}
	}
}

func deliver(request *kmsg.FetchRequest, response *kmsg.FetchResponse, asked map[barrier.Partition]*reading) error {
	for _, r := range asked {
		r.dry = true
	}
	for _, topic := range response.Topics {
		for _, named := range request.Topics { // newer answers have only the id
			if topic.Topic == "" && named.TopicID == topic.TopicID {
				topic.Topic = named.Topic
			}
		}
		for i, p := range topic.Partitions {
			if r := asked[barrier.Partition{Topic: topic.Topic, Partition: p.Partition}]; r != nil {
				if err := r.accept(&topic.Partitions[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *reading) accept(answer *kmsg.FetchResponseTopicPartition) error {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return loseLeaders(err, r)
	}
	if answer.DivergingEpoch.EndOffset >= 0 {
		return readFailure(fmt.Errorf("its new leader lacks records from offset %d that were already read", answer.DivergingEpoch.EndOffset), r.inbox.from)
	}
	fetched, err := kafkabatch.Accept(answer, r.offset)
	if err == nil && fetched.Next > r.offset {
		r.offset, r.offsetEpoch, r.dry = fetched.Next, fetched.Epoch, false
		r.inbox.put(fetched)
	}
	return readFailure(err, r.inbox.from)
}

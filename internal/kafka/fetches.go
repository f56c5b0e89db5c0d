package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
)

// eachWanted skips the readings that were stopped or replaced while a question was in flight.
// Where do fails, the leader is looked up again, unless a broker has given a final answer.
func (f *Fetcher) eachWanted(readings []*reading, do func(*reading) error) error {
	for _, r := range readings {
		if f.readings[r.inbox.from] != r {
			continue
		}
		err := do(r)
		if isFinal(err) {
			return readFailure(err, r.inbox.from)
		}
		if err == nil {
			continue
		}
		if r.failure == nil {
			r.failingSince = time.Now()
		} else if time.Since(r.failingSince) >= warnEvery {
			r.failingSince = time.Now()
			f.logger.Warn("still trying to read a partition", zap.Error(readFailure(err, r.inbox.from)))
		}
		r.leader = noLeader
		r.failure = err
	}
	return nil
}

var errLeftOut = errors.New("the broker's answer leaves it out")

// finalError is a fault that asking again from the same position would not mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// lookUp finds the leaders of readings that have none.
func (f *Fetcher) lookUp(readings []*reading) question {
	request := kmsg.NewPtrMetadataRequest()
	for _, r := range readings {
		if topic := r.inbox.from.Topic; !slices.ContainsFunc(request.Topics, func(t kmsg.MetadataRequestTopic) bool { return *t.Topic == topic }) {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
	}
	return func(ctx context.Context) func() error {
		response, err := request.RequestWith(ctx, f.client)
		return func() error {
			return f.eachWanted(readings, func(r *reading) error {
				if err != nil {
					return err
				}
				return r.locate(response)
			})
		}
	}
}

func (r *reading) locate(response *kmsg.MetadataResponse) error {
	for _, topic := range response.Topics {
		if topic.Topic == nil || *topic.Topic != r.inbox.from.Topic {
			continue
		}
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
		if r.topicID != [16]byte{} && r.topicID != topic.TopicID {
			return finalError{errors.New("the topic was deleted and made again")}
		}
		for _, p := range topic.Partitions {
			// A broker that is behind may name an earlier leader, whose log is no longer the true one.
			if p.Partition == r.inbox.from.Partition && p.Leader >= 0 && (p.LeaderEpoch < 0 || p.LeaderEpoch >= r.offsetEpoch) {
				r.topicID, r.leader, r.leaderEpoch, r.locatedAt = topic.TopicID, p.Leader, p.LeaderEpoch, time.Now()
				return nil
			}
		}
	}
	return kerr.LeaderNotAvailable
}

// fetch asks a leader for committed records.
func (f *Fetcher) fetch(leader int32, readings []*reading, wait time.Duration) question {
	const readCommitted = 1
	fetch := &fetchRequest{FetchRequest: kmsg.NewPtrFetchRequest(), diversion: &f.diversion}
	fetch.IsolationLevel, fetch.MinBytes, fetch.MaxWaitMillis = readCommitted, 1, int32(wait.Milliseconds())
	if f.answerBytes == 0 { // the client is slow to say
		f.answerBytes, _ = f.client.OptValue(kgo.FetchMaxBytes).(int32)
		f.partitionBytes, _ = f.client.OptValue(kgo.FetchMaxPartitionBytes).(int32)
	}
	fetch.MaxBytes = f.answerBytes
	for _, r := range readings {
		from, p := r.inbox.from, kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.CurrentLeaderEpoch, p.LastFetchedEpoch, p.PartitionMaxBytes = from.Partition, r.offset, r.leaderEpoch, r.offsetEpoch, f.partitionBytes
		at := slices.IndexFunc(fetch.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == from.Topic })
		if at < 0 {
			at, fetch.Topics = len(fetch.Topics), append(fetch.Topics, kmsg.FetchRequestTopic{Topic: from.Topic, TopicID: r.topicID})
		}
		fetch.Topics[at].Partitions = append(fetch.Topics[at].Partitions, p)
		if r.topicID == [16]byte{} {
			fetch.byName = true
		}
	}
	return func(ctx context.Context) func() error {
		reply, err := f.client.Broker(int(leader)).Request(ctx, fetch)
		response, _ := reply.(*fetchResponse)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return func() error { return f.eachWanted(readings, func(*reading) error { return err }) }
		}
		answers, anyRecords := byPartition(fetch, response)
		throttled := response.ThrottleMillis > 0 && !anyRecords
		return func() error {
			defer func() {
				for _, answer := range answers {
					answer.buffer.release()
				}
			}()
			return f.eachWanted(readings, func(r *reading) error {
				answer := answers[r.inbox.from]
				// Over a quota, a broker withholds its answer. The client then holds back the next fetch for as long as it was told to.
				if throttled && (answer == nil || answer.ErrorCode == 0) {
					r.failure = nil
					return nil
				}
				return r.accept(answer, anyRecords)
			})
		}
	}
}

// partitionAnswer holds the buffer that its batches are in.
type partitionAnswer struct {
	*kmsg.FetchResponseTopicPartition
	buffer *fetchBuffer
}

// byPartition passes the response's hold on its buffer to the answers.
func byPartition(request *fetchRequest, response *fetchResponse) (answers map[barrier.Partition]*partitionAnswer, anyRecords bool) {
	const mostSharing = 8
	defer response.buffer.release()
	answers = map[barrier.Partition]*partitionAnswer{}
	var withRecords []*partitionAnswer
	for _, topic := range response.Topics {
		for _, named := range request.Topics { // newer answers have only the id
			if topic.Topic == "" && named.TopicID == topic.TopicID {
				topic.Topic = named.Topic
			}
		}
		for i, p := range topic.Partitions {
			answer := &partitionAnswer{FetchResponseTopicPartition: &topic.Partitions[i]}
			answers[barrier.Partition{Topic: topic.Topic, Partition: p.Partition}] = answer
			if len(p.RecordBatches) > 0 {
				withRecords = append(withRecords, answer)
			}
		}
	}
	for _, answer := range withRecords {
		if len(withRecords) <= mostSharing {
			answer.buffer = response.buffer.hold()
			continue
		}
		// One partition that is held would otherwise keep the bytes of all in memory.
		answer.buffer = request.diversion.buffers.get(len(answer.RecordBatches))
		copy(answer.buffer.bytes, answer.RecordBatches)
		answer.RecordBatches = answer.buffer.bytes
	}
	return answers, len(withRecords) > 0
}

func (r *reading) accept(answer *partitionAnswer, anyRecords bool) error {
	switch {
	case answer == nil:
		return errLeftOut
	case answer.ErrorCode != 0:
		return kerr.ErrorForCode(answer.ErrorCode)
	case r.resumed && answer.DivergingEpoch.EndOffset >= r.offset:
		r.offsetEpoch = -1 // a replica never learns of an epoch whose batches were all compacted away
		return nil
	case answer.DivergingEpoch.EndOffset >= 0:
		return fatal.Errorf("its new leader lacks records from offset %d that were already read, so the log was truncated or replaced: restore an epoch from before that offset, even if the job runs again",
			answer.DivergingEpoch.EndOffset)
	case answer.PreferredReadReplica >= 0 && answer.PreferredReadReplica != r.leader:
		return errors.New("its leader refers readers to a follower, and only leaders are read: change the broker's replica.selector.class")
	}
	fetched, err := kafkabatch.Accept(answer.FetchResponseTopicPartition, r.offset)
	if err != nil {
		return finalError{err}
	}
	if r.offset < r.wholeUntil {
		removed, err := fetched.FirstRemoved()
		if err = cmp.Or(err, r.checkRemoved(removed)); err != nil {
			return fatal.Mark(err)
		}
	}
	// A batch above the size limit comes only to the first partition that has any, so the others are not dry yet.
	r.dry = !anyRecords || r.offset >= answer.LastStableOffset
	r.backlog = fetched.Next > r.offset && fetched.Next < answer.LastStableOffset
	r.failure = nil
	switch {
	case fetched.Next > r.offset:
		r.offset, r.offsetEpoch = fetched.Next, fetched.Epoch
		r.resumed = false
		r.inbox.put(heldFetch{fetched, answer.buffer.hold()})
	case r.end > 0 && !anyRecords && answer.LastStableOffset >= r.end:
		removed := r.offset // compaction took the rest
		r.offset = r.end
		return r.checkRemoved(removed)
	case r.end > 0:
		return kerr.OffsetNotAvailable // a new leader has yet to catch up
	case time.Since(r.locatedAt) >= leaderTrust:
		r.leader = noLeader
	}
	return nil
}

package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
)

const (
	// missingPatience outlasts the news of a topic that has just been made.
	missingPatience = 5 * time.Second
	// requestOverhead is more than a request takes beside its one batch.
	requestOverhead = 1 << 10
)

// outlets knows the topics that are written, and packs records for them. Only packing may be done by several goroutines.
type outlets struct {
	client *kgo.Client
	// topics is replaced, never changed.
	topics atomic.Pointer[map[string]outlet]
	// missingSince is zero unless the last answer lacked a topic.
	missingSince time.Time
	packers      sync.Pool
}

type outlet struct {
	id [16]byte
	// leaders has each partition's.
	leaders []int32
}

func newOutlets(ctx context.Context, client *kgo.Client, limits map[string]record.Limits) *outlets {
	o := &outlets{client: client}
	o.topics.Store(&map[string]outlet{})
	compressor, _ := client.OptValue(kgo.WithCompressor).(kgo.Compressor)
	room := requestRoom(client)
	o.packers.New = func() any {
		return &kafkabatch.Packer{Compressor: compressor, Layout: func(topic string) kafkabatch.Layout {
			return kafkabatch.Layout{Partitions: int32(len(o.leadersOf(topic))), MaxBytes: min(limits[topic].Bytes(), room)}
		}}
	}
	if len(limits) > 0 {
		_ = o.lookUp(ctx, slices.Collect(maps.Keys(limits))) // without it the first commit's output stays loose
	}
	return o
}

// requestRoom is the most that a client lets a batch take.
func requestRoom(client *kgo.Client) int {
	most, _ := client.OptValue(kgo.BrokerMaxWriteBytes).(int32)
	return int(most) - requestOverhead
}

func (o *outlets) leadersOf(topic string) []int32 { return (*o.topics.Load())[topic].leaders }

func (o *outlets) knows(topics []string) bool {
	return !slices.ContainsFunc(topics, func(topic string) bool { return len(o.leadersOf(topic)) == 0 })
}

// lookUp finds some topics' partitions and their leaders.
func (o *outlets) lookUp(ctx context.Context, names []string) error {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, o.client)
	if err != nil {
		return err
	}
	topics := maps.Clone(*o.topics.Load())
	for _, name := range names {
		cause := errLeftOut
		if at := slices.IndexFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && *t.Topic == name }); at >= 0 {
			topics[name], cause = topics[name].updated(response.Topics[at])
		}
		if cause != nil {
			err = worst(err, fmt.Errorf("topic %q: %w", name, cause))
		}
	}
	o.topics.Store(&topics)
	switch {
	case !errors.Is(err, kerr.UnknownTopicOrPartition):
		o.missingSince = time.Time{}
	case o.missingSince.IsZero():
		o.missingSince = time.Now()
	case time.Since(o.missingSince) >= missingPatience:
		return finalError{err}
	}
	return err
}

func (o outlet) updated(topic kmsg.MetadataResponseTopic) (outlet, error) {
	switch {
	case topic.ErrorCode != 0:
		return o, kerr.ErrorForCode(topic.ErrorCode)
	case o.id != [16]byte{} && o.id != topic.TopicID:
		return o, finalError{errors.New("it was deleted and made again")}
	case len(topic.Partitions) < max(1, len(o.leaders)):
		return o, kerr.LeaderNotAvailable // this broker is behind, and keys must not move back
	}
	leaders := slices.Repeat([]int32{noLeader}, len(topic.Partitions))
	for _, p := range topic.Partitions {
		if uint(p.Partition) < uint(len(leaders)) {
			leaders[p.Partition] = p.Leader
		}
	}
	return outlet{topic.TopicID, leaders}, nil
}

// pack returns the batches of what add adds, which must be for topics that are known.
func (o *outlets) pack(add func(*kafkabatch.Packer)) []record.Batch {
	packer := o.packers.Get().(*kafkabatch.Packer)
	add(packer)
	batches := packer.Finish()
	o.packers.Put(packer)
	return batches
}

// Packer returns a record.Buffer's Pack. So each partition compresses its own output as it goes, and only that waits for the commit.
func (t *Transactor) Packer(marks []record.Header) func(*record.Buffer) []record.Batch {
	return func(buffer *record.Buffer) []record.Batch {
		if !t.outlets.knows(buffer.Topics()) {
			return nil
		}
		return t.outlets.pack(func(packer *kafkabatch.Packer) {
			for r := range buffer.All() {
				packer.Add(&r, marks, 0)
			}
		})
	}
}

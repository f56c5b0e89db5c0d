package kafka

import (
	"cmp"
	"context"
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

// missingPatience outlasts the news of a topic that has just been made.
const missingPatience = 5 * time.Second

// outlets knows the topics that are written, and packs records for them. Only packing may be done by several goroutines.
type outlets struct {
	client *kgo.Client
	// leaders has each partition's, by topic. A map that was stored never changes.
	leaders atomic.Pointer[map[string][]int32]
	foundAt time.Time
	packers sync.Pool
}

func newOutlets(ctx context.Context, client *kgo.Client, limits map[string]record.Limits) *outlets {
	o := &outlets{client: client}
	o.leaders.Store(&map[string][]int32{})
	compressor, _ := client.OptValue(kgo.WithCompressor).(kgo.Compressor)
	o.packers.New = func() any {
		return &kafkabatch.Packer{Compressor: compressor, Layout: func(topic string) kafkabatch.Layout {
			return kafkabatch.Layout{Partitions: int32(len(o.leadersOf(topic))), MaxBytes: limits[topic].Bytes()}
		}}
	}
	if len(limits) > 0 {
		_ = o.lookUp(ctx, slices.Collect(maps.Keys(limits)), time.Now()) // without it the first commit's output stays loose
	}
	return o
}

func (o *outlets) leadersOf(topic string) []int32 { return (*o.leaders.Load())[topic] }

func (o *outlets) knows(topics []string) bool {
	return !slices.ContainsFunc(topics, func(topic string) bool { return len(o.leadersOf(topic)) == 0 })
}

// learn makes sure of some topics' partitions. Like any producer, it sees only in time that a topic has grown.
func (o *outlets) learn(ctx context.Context, topics []string) error {
	if maxAge, _ := o.client.OptValue(kgo.MetadataMaxAge).(time.Duration); o.knows(topics) && time.Since(o.foundAt) < maxAge {
		return nil
	}
	since := time.Now()
	return insist(ctx, func() error { return o.lookUp(ctx, topics, since) })
}

// lookUp finds the leaders of some topics, which have been wanted since a time, and again those of the topics that it knows.
func (o *outlets) lookUp(ctx context.Context, topics []string, since time.Time) (missing error) {
	leaders, request := maps.Clone(*o.leaders.Load()), kmsg.NewPtrMetadataRequest()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clip(topics), maps.Keys(leaders))))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, o.client)
	if err != nil {
		return err
	}
	failures := map[string]error{}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		// A broker that is behind may know of fewer partitions, and keys must not move back.
		known := leaders[*topic.Topic]
		if failures[*topic.Topic] = kerr.ErrorForCode(topic.ErrorCode); topic.ErrorCode == 0 && len(topic.Partitions) >= max(1, len(known)) {
			found := slices.Repeat([]int32{noLeader}, len(topic.Partitions))
			for _, p := range topic.Partitions {
				if uint(p.Partition) < uint(len(found)) {
					found[p.Partition] = p.Leader
				}
			}
			leaders[*topic.Topic] = found
		}
	}
	o.leaders.Store(&leaders)
	o.foundAt = time.Now()
	for _, topic := range topics {
		if failures[topic] != nil || len(leaders[topic]) == 0 {
			missing = fmt.Errorf("topic %q: %w", topic, cmp.Or(failures[topic], error(kerr.LeaderNotAvailable)))
			if isAny(missing, kerr.UnknownTopicOrPartition) && time.Since(since) >= missingPatience {
				missing = finalError{missing}
			}
		}
	}
	return missing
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

package kafka

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/tools/devbroker"
)

var only = barrier.Partition{Topic: "only"}

// brokerWith starts a broker whose answers a test can forge, and gives it a compressed batch for each value.
func brokerWith(t *testing.T, values ...string) (*kfake.Cluster, *Cluster) {
	broker, err := devbroker.Start(devbroker.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	options := []kgo.Opt{kgo.ProducerBatchMaxBytes(90 << 20), kgo.ProducerBatchCompression(kgo.Lz4Compression())}
	c, err := Connect(t.Context(), []string{broker.Addr()}, "", options, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(c.Close)
	require.NoError(t, c.EnsureTopics(t.Context(), 1, nil, only.Topic))
	for _, value := range values {
		require.NoError(t, c.client.ProduceSync(t.Context(), &kgo.Record{Topic: only.Topic, Value: []byte(value)}).FirstErr())
	}
	return broker.Cluster(), c
}

// forge answers the next count fetches, with the one partition if fill adds it.
func forge(broker *kfake.Cluster, count int32, fill func(*kmsg.FetchResponse, *kmsg.FetchResponseTopicPartition) (include bool)) {
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if count == 0 {
			return nil, nil, false
		}
		count--
		broker.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		response, answer := fetch.ResponseKind().(*kmsg.FetchResponse), kmsg.NewFetchResponseTopicPartition()
		if fill(response, &answer) {
			response.Topics = []kmsg.FetchResponseTopic{{Topic: only.Topic, TopicID: fetch.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		}
		return response, nil, true
	})
}

func readBetween(t *testing.T, c *Cluster, end int64) (values []string) {
	require.NoError(t, c.ReadBetween(t.Context(), nil, barrier.Offsets{only.Topic: {0: end}}, func(_ barrier.Partition, records []record.In) error {
		for _, r := range records {
			values = append(values, string(r.Value))
		}
		return nil
	}))
	return values
}

func readAsMember(t *testing.T, c *Cluster, end int64) (values []string) {
	fetcher, err := c.NewFetcher()
	require.NoError(t, err)
	defer fetcher.Close()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	arrived, ended := make(chan struct{}, 1), make(chan error, 1)
	inbox := fetcher.Read(only, From(0), arrived)
	go func() { ended <- fetcher.Run(ctx) }()
	for len(values) < int(end) && ctx.Err() == nil {
		records, _, ok, err := inbox.Peek()
		require.NoError(t, err)
		for _, r := range records {
			values = append(values, string(r.Value))
		}
		if ok {
			inbox.Take(len(records), false)
			continue
		}
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
	stop()
	require.NoError(t, <-ended)
	return values
}

func TestAFetchOverQuotaWaitsAndGoesOn(t *testing.T) {
	const throttles, throttle = 3, 50 * time.Millisecond
	for name, read := range map[string]func(*testing.T, *Cluster, int64) []string{"command": readBetween, "member": readAsMember} {
		for _, withPartition := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				broker, c := brokerWith(t, "a", "b")
				var throttled, lookUps atomic.Int32
				forge(broker, throttles, func(response *kmsg.FetchResponse, answer *kmsg.FetchResponseTopicPartition) bool {
					throttled.Add(1)
					response.ThrottleMillis = int32(throttle.Milliseconds())
					answer.LastStableOffset = 2
					return withPartition
				})
				broker.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
					if throttled.Load() > 0 && len(request.(*kmsg.MetadataRequest).Topics) > 0 {
						lookUps.Add(1)
					}
					return nil, nil, false
				})
				began := time.Now()
				require.Equal(t, []string{"a", "b"}, read(t, c, 2))
				require.EqualValues(t, throttles, throttled.Load())
				require.GreaterOrEqual(t, time.Since(began), throttles*throttle, "it did not wait as told")
				require.Zero(t, lookUps.Load(), "a quota was taken for a lost leader")
			})
		}
	}
}

func TestASpanOutlastsAChangeOfLeader(t *testing.T) {
	for _, code := range []int16{kerr.NotLeaderForPartition.Code, 0} {
		broker, c := brokerWith(t, "a", "b", "c")
		forge(broker, 2, func(_ *kmsg.FetchResponse, answer *kmsg.FetchResponseTopicPartition) bool {
			answer.ErrorCode, answer.LastStableOffset = code, 0
			return true
		})
		require.Equal(t, []string{"a", "b"}, readBetween(t, c, 2))
	}
}

func TestASpanEndsWhereCompactionHasLeftNothing(t *testing.T) {
	broker, c := brokerWith(t, "a")
	forge(broker, 1, func(_ *kmsg.FetchResponse, answer *kmsg.FetchResponseTopicPartition) bool {
		answer.LastStableOffset = 1
		return true
	})
	require.Empty(t, readBetween(t, c, 1))
}

func TestATailGivesAHugeRecordMemoryOnce(t *testing.T) {
	const size = 80 << 20
	_, c := brokerWith(t, string(make([]byte, size)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	records, err := c.NewTail(only.Topic).Last(t.Context(), 1)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Equal(t, size, len(records[0].Value))
	t.Logf("allocated %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(3*size))
}

func TestATopicWithoutAnIDIsFetchedByName(t *testing.T) {
	_, c := brokerWith(t, "a")
	s := c.newSpan(only, 0, 1)
	require.NoError(t, s.fetcher.lookUp([]*reading{s.reading})(t.Context())())
	s.topicID = [16]byte{}
	require.NoError(t, s.fetcher.fetch(s.leader, []*reading{s.reading}, 0)(t.Context())())
	records, _, _, err := s.inbox.Peek()
	require.NoError(t, err)
	require.Len(t, records, 1)
	require.Equal(t, "a", string(records[0].Value))
}

func TestALogThatHasDivergedIsAnErrorOnlyWhileItIsWanted(t *testing.T) {
	_, c := brokerWith(t)
	fetcher, err := c.NewFetcher()
	require.NoError(t, err)
	defer fetcher.Close()
	fetcher.Read(only, From(7), nil)
	fetcher.takeWanted()
	readings, answer := []*reading{fetcher.readings[only]}, kmsg.NewFetchResponseTopicPartition()
	answer.DivergingEpoch.EndOffset = 5
	accept := func(r *reading) error { return r.accept(&partitionAnswer{FetchResponseTopicPartition: &answer}, false) }
	err = fetcher.eachWanted(readings, accept)
	require.ErrorContains(t, err, "lacks records from offset 5")
	require.True(t, fatal.Is(err), "a new session would not notice, and would read on")
	fetcher.Stop(only)
	fetcher.takeWanted()
	require.NoError(t, fetcher.eachWanted(readings, accept))
}

func TestAResumedReadingNamesItsStoredLeaderEpoch(t *testing.T) {
	broker, c := brokerWith(t, "a", "b")
	named := make(chan int32, 1)
	broker.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		named <- request.(*kmsg.FetchRequest).Topics[0].Partitions[0].LastFetchedEpoch
		broker.DropControl()
		return nil, nil, false
	})
	fetcher, err := c.NewFetcher()
	require.NoError(t, err)
	defer fetcher.Close()
	fetcher.Read(only, protocol.Resumption{Offset: 1, LeaderEpoch: 0}, nil)
	fetcher.takeWanted()
	r := fetcher.readings[only]
	require.NoError(t, fetcher.lookUp([]*reading{r})(t.Context())())
	fetcher.fetch(r.leader, []*reading{r}, 0)(t.Context())
	require.Zero(t, <-named)

	answer := kmsg.NewFetchResponseTopicPartition()
	answer.DivergingEpoch.EndOffset = 0
	require.ErrorContains(t, r.accept(&partitionAnswer{FetchResponseTopicPartition: &answer}, false), "lacks records from offset 0")
	answer.DivergingEpoch.EndOffset = 1
	require.NoError(t, r.accept(&partitionAnswer{FetchResponseTopicPartition: &answer}, false), "the leader has all that was read")
	require.EqualValues(t, -1, r.offsetEpoch)
}

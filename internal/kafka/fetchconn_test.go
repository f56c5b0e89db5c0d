package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
)

const backlogRecords, backlogValueBytes = 120, 10 << 10

func backlogValue(partition int32, offset int64) string {
	return strings.Repeat(fmt.Sprintf("%03d:%03d ", partition, offset), backlogValueBytes/8)
}

// backlog starts a broker with TLS and SASL, whose partitions each take many fetches. Nothing is compressed, so records point into the answers.
func backlog(t *testing.T, partitions int32, options ...kgo.Opt) *Cluster {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(certified.Certificate())
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, only.Topic),
		kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "password"))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	options = append(options, Secured(&tls.Config{RootCAs: trusted}, plain.Auth{User: "user", Pass: "password"}.AsMechanism())...)
	options = append(options, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(3*backlogValueBytes), kgo.FetchMaxPartitionBytes(5*backlogValueBytes))
	c, err := Connect(t.Context(), broker.ListenAddrs(), "", options, zap.NewNop())
	require.NoError(t, err)
	t.Cleanup(c.Close)
	var records []*kgo.Record
	for partition := range partitions {
		for offset := range int64(backlogRecords) {
			records = append(records, &kgo.Record{Topic: only.Topic, Partition: partition, Value: []byte(backlogValue(partition, offset))})
		}
	}
	require.NoError(t, c.client.ProduceSync(t.Context(), records...).FirstErr())
	return c
}

// poison overwrites every spare buffer, and returns their room.
func (p *fetchBuffers) poison() (room int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, spare := range p.spare {
		if b := spare.Value(); b != nil {
			clear(b.bytes[:cap(b.bytes)])
			room += cap(b.bytes)
		}
	}
	return room
}

func TestAFetchsBufferIsUsedAgainOnlyOnceAllItsRecordsAreTaken(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that every buffer is there to be counted
	for name, c := range map[string]struct {
		partitions int32
		version    int16
	}{"shared": {3, 17}, "copied": {10, 17}, "header without tags": {3, 11}} {
		t.Run(name, func(t *testing.T) {
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), c.version)
			fetcher, err := backlog(t, c.partitions, kgo.MaxVersions(versions)).NewFetcher()
			require.NoError(t, err)
			defer fetcher.Close()
			arrived, ended := make(chan struct{}, 1), make(chan error, 1)
			var inboxes []*Inbox
			for partition := range c.partitions {
				inboxes = append(inboxes, fetcher.Read(barrier.Partition{Topic: only.Topic, Partition: partition}, From(0), arrived))
			}
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			go func() { ended <- fetcher.Run(ctx) }()

			// Each partition stays in the middle of its first fetch while all those before it are read to their ends.
			for partition, inbox := range inboxes {
				for offset := int64(0); offset < backlogRecords; {
					records, _, ok, err := inbox.Peek()
					require.NoError(t, err)
					if !ok {
						select {
						case <-arrived:
						case <-ctx.Done():
							t.Fatal("the records never came")
						}
						continue
					}
					fetcher.diversion.buffers.poison()
					require.True(t, backlogValue(int32(partition), offset) == string(records[0].Value), "partition %d, offset %d", partition, offset)
					inbox.Take(1, len(records) > 1)
					offset++
				}
			}
			stop()
			require.NoError(t, <-ended)

			room := fetcher.diversion.buffers.poison()
			require.Positive(t, room)
			require.Less(t, room, int(c.partitions)*backlogRecords*backlogValueBytes/3, "buffers were not used again")
			fetcher.diversion.waiting.Range(func(_, _ any) bool { t.Error("a ticket was left"); return false })
			require.Eventually(t, func() bool {
				runtime.GC()
				return fetcher.diversion.buffers.poison() == 0
			}, time.Minute, time.Millisecond, "an idle fetcher holds memory")
		})
	}
}

func TestBacklogsAreFetchedSeveralAtOnceWithinABound(t *testing.T) {
	const partitions = 2*mostAhead + 1
	fetcher, err := backlog(t, partitions).NewFetcher()
	require.NoError(t, err)
	defer fetcher.Close()
	defer fetcher.requests.Wait()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	for partition := range int32(partitions) {
		fetcher.Read(barrier.Partition{Topic: only.Topic, Partition: partition}, From(0), nil)
	}
	fetcher.takeWanted()
	most := 0
	for {
		fetcher.ask(ctx, true)
		inFlight := 0
		for _, count := range fetcher.asking {
			inFlight += count
		}
		if most = max(most, inFlight); inFlight == 0 {
			break
		}
		select {
		case apply := <-fetcher.answers:
			require.NoError(t, apply())
		case <-ctx.Done():
			t.Fatal("an answer never came")
		}
	}
	require.Greater(t, most, 1)
	require.LessOrEqual(t, most, mostAhead+1)
	for _, r := range fetcher.readings {
		require.Len(t, r.inbox.fetches, inboxFetches)
		require.NotNil(t, r.inbox.fetches[1].buffer, "its answer was not diverted")
	}
}

func TestAnAnswerAboveTheClientsLimitIsStillRefused(t *testing.T) {
	const limit = 6 * backlogValueBytes
	fetcher, err := backlog(t, 1, kgo.FetchMaxBytes(limit), kgo.BrokerMaxReadBytes(limit)).NewFetcher()
	require.NoError(t, err)
	defer fetcher.Close()
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: only.Topic, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	request.Topics[0].Partitions[0].PartitionMaxBytes = 2 * limit
	_, err = fetcher.client.SeedBrokers()[0].Request(t.Context(), &fetchRequest{FetchRequest: request, diversion: &fetcher.diversion, byName: true})
	require.ErrorContains(t, err, "large response size")
}

//go:build s3

package s3store_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/statestore/s3store"
	"github.com/varve-stream/varve/topology"
)

// requestCounter counts requests by the partition that they name, and by kind.
type requestCounter struct {
	next   http.Handler
	mu     sync.Mutex
	counts map[string]int
}

var partitionInPath = regexp.MustCompile(`partitions/(\d+)/`)

func (c *requestCounter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	kind, path, owner := r.Method, r.URL.Path, "job"
	if query := r.URL.Query(); query.Has("list-type") {
		kind, path = "LIST", query.Get("prefix")
	}
	if match := partitionInPath.FindStringSubmatch(path); match != nil {
		owner = map[string]string{"0": "busy", "1": "idle"}[match[1]]
	}
	c.mu.Lock()
	c.counts[owner+"-"+kind]++
	c.mu.Unlock()
	c.next.ServeHTTP(w, r)
}

func (c *requestCounter) take() (counts map[string]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts, c.counts = c.counts, map[string]int{}
	return counts
}

// BenchmarkRequestsPerHour runs a job at the default intervals, with one busy and one idle partition.
func BenchmarkRequestsPerHour(b *testing.B) {
	const warmUp, window = 15 * time.Second, 3 * time.Minute
	server, kafka := startServer(b), kafkatest.New(b)
	counter := &requestCounter{next: server.Proxy(), counts: map[string]int{}}
	proxy := httptest.NewServer(counter)
	defer proxy.Close()
	// Keeping one epoch makes each new one reclaim another, as in a job that has run for long.
	store, err := s3store.New(b.Context(), s3store.Config{Bucket: server.Bucket, Endpoint: proxy.URL, Retention: statestore.Retention{Epochs: 1}})
	require.NoError(b, err)
	input := kafka.Name("in")
	kafka.CreateTopic(input, 2)
	builder := topology.NewBuilder(kafka.Name("job"))
	builder.Source("in", topology.Source{Topics: []string{input}, Columns: "id: int64", PartitionedBy: []string{"id"}}).
		Aggregate("count", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}}).
		Sink("out", topology.Sink{Topic: kafka.Name("out")})
	job, err := builder.Build()
	require.NoError(b, err)
	group, err := runner.NewGroupRunner(job, runner.Config{SegmentCacheMiB: -1, Brokers: kafka.Brokers(), Store: store})
	require.NoError(b, err)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- group.Run(ctx) }()

	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(b, err)
	defer producer.Close()
	feed := func(length time.Duration) {
		ticks := time.Tick(100 * time.Millisecond)
		for id, end := 0, time.Now().Add(length); (<-ticks).Before(end); id++ {
			require.NoError(b, producer.ProduceSync(ctx, &kgo.Record{Topic: input, Value: fmt.Appendf(nil, `{"id":%d}`, id)}).FirstErr())
		}
	}
	feed(warmUp / 2)
	_, err = group.Cut(ctx)
	require.NoError(b, err)
	feed(warmUp / 2)
	counter.take()
	for b.Loop() {
		feed(window)
	}
	for name, count := range counter.take() {
		b.ReportMetric(float64(count)/b.Elapsed().Hours(), name+"/h")
	}
	stop()
	require.NoError(b, <-ended)
}

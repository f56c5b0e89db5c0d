package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/testrig/apachekafka"
)

const (
	sessionTimeout = 6 * time.Second
	// stepTimeout bounds the wait for any one thing. Flink on RocksDB takes over 15 minutes to count 10M keys.
	stepTimeout = time.Hour
)

type harness struct {
	options
	client   *kgo.Client
	progress io.Writer
	results  *results
	// prefix begins every topic of this run.
	prefix string
	names  int
	close  func()
	// inputs and answers are kept for all the rows that share them.
	inputs  map[contents]input
	answers map[question]expectation
}

func newHarness(ctx context.Context, o options, progress io.Writer) (_ *harness, err error) {
	stopBroker := func() {}
	if o.brokers == "" {
		cluster, err := apachekafka.Start(ctx, apachekafka.Config{Fast: true})
		if err != nil {
			return nil, err
		}
		o.brokers, stopBroker = cluster.Addrs()[0], cluster.Close
	}
	h := &harness{options: o, progress: progress, prefix: "peers-" + strings.ToLower(rand.Text()[:8]), results: &results{Machines: map[string]string{}, Scale: o.scale}}
	h.inputs, h.answers = map[contents]input{}, map[question]expectation{}
	if h.client, err = kgo.NewClient(h.connection()...); err != nil {
		stopBroker()
		return nil, err
	}
	h.close = func() { h.client.Close(); stopBroker() }
	return h, nil
}

func (h *harness) connection() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(h.brokers), kgo.MetadataMinAge(100 * time.Millisecond), rig.AwaitsNewTopics}
}

// A topic lasts until the end of its measurement, or of all.
const passing, lasting = "-job", "-input"

// newName returns a name that begins no other.
func (h *harness) newName(life string) string {
	h.names++
	return fmt.Sprintf("%s%s-%04d", h.prefix, life, h.names)
}

func (h *harness) scaled(records int) int { return int(float64(records) * h.scale) }

func (h *harness) deleteTopics(ctx context.Context, prefix string) error {
	return rig.DeleteTopics(ctx, h.client, prefix)
}

// newJob names a job, and creates its output topic.
func (h *harness) newJob(ctx context.Context) (string, error) {
	job := h.newName(passing)
	return job, rig.CreateTopic(ctx, h.client, job+"-out", rig.Partitions)
}

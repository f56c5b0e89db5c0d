package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/testrig/apachekafka"
)

const (
	sessionTimeout = 6 * time.Second
	// stepTimeout bounds the wait for any one thing.
	stepTimeout = 15 * time.Minute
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
	h := &harness{options: o, progress: progress, prefix: "peers-" + strings.ToLower(rand.Text()[:8]), results: &results{Machine: rig.Machine(), Scale: o.scale}}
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

// newName returns a name that begins no other.
func (h *harness) newName() string {
	h.names++
	return fmt.Sprintf("%s-%04d", h.prefix, h.names)
}

func (h *harness) scaled(records int) int { return int(float64(records) * h.scale) }

func (h *harness) deleteTopics(ctx context.Context, prefix string) error {
	return rig.DeleteTopics(ctx, h.client, prefix)
}

// newJob names a job, and creates its output topic.
func (h *harness) newJob(ctx context.Context) (string, error) {
	job := h.newName()
	return job, rig.CreateTopic(ctx, h.client, job+"-out", rig.Partitions)
}

// input is a set of topics whose names begin alike.
type input struct {
	name    string
	records int
}

// load writes a workload's first records to new topics.
func (h *harness) load(ctx context.Context, w workload, records int) (input, error) {
	in := input{h.newName(), records}
	kinds := []kind{bid, auction, person}
	switch w.query {
	case totals:
		kinds = []kind{bid}
	case foreignKeyJoin, regroup:
		kinds = []kind{customer, purchase}
	case "tpch-q3", "tpch-q5", "tpch-q18":
		kinds = []kind{regions, nations, suppliers, customers, orders, lineItems}
	}
	for _, k := range kinds {
		if err := rig.CreateTopic(ctx, h.client, in.name+"-"+string(k), rig.Partitions); err != nil {
			return in, err
		}
	}
	return in, h.send(ctx, in.name, w.events(records), w.variant != unkeyed)
}

func (h *harness) send(ctx context.Context, in string, events iter.Seq[event], keyed bool) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	topics := map[kind]string{totalsBid: in + "-bid"}
	return rig.Produce(ctx, h.client, func(yield func(*kgo.Record) bool) {
		for e := range events {
			if topics[e.kind] == "" {
				topics[e.kind] = in + "-" + string(e.kind)
			}
			r := &kgo.Record{Topic: topics[e.kind], Value: e.json(), Timestamp: e.time()}
			if keyed {
				r.Key = e.key()
			}
			if !yield(r) {
				return
			}
		}
	})
}

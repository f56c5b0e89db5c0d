package rig

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const adminTimeout = time.Minute

// CheckLoopback refuses a broker on another machine.
func CheckLoopback(broker string) error {
	if host, _, err := net.SplitHostPort(broker); err != nil || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("-brokers: %q is not a loopback HOST:PORT, such as 127.0.0.1:9092", broker)
	}
	return nil
}

// CreateTopic creates a topic without retention, which would delete records as old as the benchmark's.
func CreateTopic(ctx context.Context, client *kgo.Client, name string, partitions int32) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, -1, map[string]*string{"retention.ms": kadm.StringPtr("-1")}, name); err != nil {
		return fmt.Errorf("creating topic %q: %w", name, err)
	}
	return nil
}

// DeleteTopics frees the brokers of the topics with a prefix, even after an interrupt.
func DeleteTopics(ctx context.Context, client *kgo.Client, prefix string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adminTimeout)
	defer cancel()
	// The client's own list may be too old to have the newest topics.
	listed, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	for i := 0; err == nil && i < len(listed.Topics); i++ {
		if name := *listed.Topics[i].Topic; strings.HasPrefix(name, prefix) {
			if _, err = kadm.NewClient(client).DeleteTopic(ctx, name); errors.Is(err, kerr.UnknownTopicOrPartition) {
				err = nil // the list still had one that is being deleted
			}
		}
	}
	if err != nil {
		return fmt.Errorf("deleting the topics %s*: %w", prefix, err)
	}
	return nil
}

// AwaitsNewTopics is for a client that refreshes its metadata often, and so would give a busy broker under a second to learn of a topic.
var AwaitsNewTopics = kgo.UnknownTopicRetries(300)

// Produce writes records, and returns when all have been accepted.
func Produce(ctx context.Context, client *kgo.Client, records iter.Seq[*kgo.Record]) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	sent := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for r := range records {
		if ctx.Err() != nil {
			break
		}
		client.Produce(ctx, r, sent)
	}
	sent(nil, client.Flush(ctx))
	if err := context.Cause(ctx); err != nil {
		return fmt.Errorf("writing the input: %w", err)
	}
	return nil
}

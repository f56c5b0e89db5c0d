// Package kafkatest holds what integration tests share. The same tests run on
// an embedded broker, or on the brokers listed in VARVE_TEST_BROKERS.
//
// Every helper fails the test itself, so call it on the test's goroutine.
package kafkatest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/tools/devbroker"
)

const (
	waitLimit    = time.Minute
	pollInterval = 10 * time.Millisecond
	// maxNamePart leaves room in Kafka's 249 characters for the suffixes that a job adds.
	maxNamePart = 60
)

// Dots are legal, but Kafka lets them collide with underscores.
var illegalInName = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)

// Cluster is the Kafka cluster of one test. Other tests may share its brokers,
// so take topic and group names from [Cluster.Name].
type Cluster struct {
	t       testing.TB
	brokers []string
	runID   string
	// compact asks for compaction, which Apache Kafka does unasked.
	compact func()
}

// New returns the cluster for a test. An embedded broker stops when the test ends.
func New(t testing.TB) *Cluster {
	t.Helper()
	brokers := strings.Fields(strings.ReplaceAll(os.Getenv("VARVE_TEST_BROKERS"), ",", " "))
	compact := func() {}
	if len(brokers) == 0 {
		broker, err := devbroker.Start(devbroker.Config{})
		require.NoError(t, err)
		t.Cleanup(broker.Close)
		brokers, compact = []string{broker.Addr()}, broker.Cluster().Compact
	}
	return &Cluster{t: t, brokers: brokers, compact: compact, runID: strings.ToLower(rand.Text()[:10])}
}

// Brokers returns the seed brokers, each as HOST:PORT.
func (c *Cluster) Brokers() []string { return slices.Clone(c.brokers) }

// Client returns a new client, which is closed when the test ends.
func (c *Cluster) Client(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client := c.connect(opts...)
	c.t.Cleanup(client.CloseAllowingRebalance)
	return client
}

// Admin returns a new admin client, which is closed when the test ends.
func (c *Cluster) Admin() *kadm.Client {
	c.t.Helper()
	return kadm.NewClient(c.Client())
}

// Name returns a legal topic or group name that no other test or run uses.
// The same base gives the same name.
func (c *Cluster) Name(base string) string {
	test := illegalInName.ReplaceAllString(c.t.Name(), "-")
	return test[:min(len(test), maxNamePart)] + "-" + c.runID + "-" + illegalInName.ReplaceAllString(base, "-")
}

// CreateTopic creates a topic with configs such as "cleanup.policy=compact",
// and waits until every partition has a leader that answers.
func (c *Cluster) CreateTopic(name string, partitions int32, configs ...string) {
	c.t.Helper()
	settings := map[string]*string{}
	for _, config := range configs {
		key, value, ok := strings.Cut(config, "=")
		require.True(c.t, ok, "topic config %q is not key=value", config)
		settings[key] = &value
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	admin := kadm.NewClient(c.connect())
	defer admin.Close()
	const defaultReplication = -1
	_, err := admin.CreateTopic(ctx, partitions, defaultReplication, settings, name)
	require.NoError(c.t, err, "create topic %s", name)
	Eventually(c.t, "topic "+name+" to be usable", func() bool {
		ends, err := admin.ListEndOffsets(ctx, name)
		return err == nil && ends.Error() == nil && len(ends[name]) == int(partitions)
	})
}

// DeleteTopic deletes a topic, and waits until the broker no longer lists it.
func (c *Cluster) DeleteTopic(name string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	client := c.connect(kgo.MetadataMinAge(10 * time.Millisecond))
	defer client.Close()
	admin := kadm.NewClient(client)
	_, err := admin.DeleteTopic(ctx, name)
	require.NoError(c.t, err, "delete topic %s", name)
	Eventually(c.t, "topic "+name+" to go", func() bool {
		topics, err := admin.ListTopics(ctx)
		return err == nil && !topics.Has(name)
	})
}

// AwaitCompaction waits until compaction has left a topic that many records.
func (c *Cluster) AwaitCompaction(topic string, left int) {
	c.t.Helper()
	Eventually(c.t, "topic "+topic+" to be compacted", func() bool {
		c.compact()
		return len(c.ReadCommitted(topic)) == left
	})
}

// Produce writes records, placed by key as Java's producer places them. It
// fills in each record's partition and offset.
func (c *Cluster) Produce(records ...*kgo.Record) {
	c.t.Helper()
	c.produce(kgo.StickyKeyPartitioner(nil), records)
}

// ProduceTo writes values without keys to one partition, in order.
func (c *Cluster) ProduceTo(topic string, partition int32, values ...string) {
	c.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
	}
	c.produce(kgo.ManualPartitioner(), records)
}

// produce takes a new client each time, so that it sees topics that have grown or been recreated.
func (c *Cluster) produce(partitioner kgo.Partitioner, records []*kgo.Record) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	client := c.connect(kgo.RecordPartitioner(partitioner))
	defer client.Close()
	for _, record := range records {
		record.Context = ctx // the client keeps a record's context, which would be over on a second send
	}
	require.NoError(c.t, client.ProduceSync(ctx, records...).FirstErr(), "produce")
}

// ReadCommitted returns everything that has been committed, by partition and then offset. A missing topic gives nil.
// It first waits for the transactions that are open now, since each hides whatever others committed after it began.
func (c *Cluster) ReadCommitted(topic string) []*kgo.Record {
	c.t.Helper()
	admin := kadm.NewClient(c.connect())
	defer admin.Close()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	var ends kadm.ListedOffsets
	Eventually(c.t, "the ends of "+topic, func() bool {
		var err error
		ends, err = admin.ListEndOffsets(ctx, topic)
		err = cmp.Or(err, ends.Error())
		return err == nil || errors.Is(err, kerr.UnknownTopicOrPartition)
	})
	Eventually(c.t, "the open transactions on "+topic+" to end", func() bool {
		stable, _ := admin.ListCommittedOffsets(ctx, topic) // what is not listed is not stable
		for partition, end := range ends[topic] {
			if end.Err == nil && stable[topic][partition].Offset < end.Offset {
				return false
			}
		}
		return true
	})
	return c.ReadStable(topic)
}

// ReadStable is ReadCommitted without the wait: it stops at the first transaction that is open.
func (c *Cluster) ReadStable(topic string) []*kgo.Record {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	var records []*kgo.Record
	require.NoError(c.t, kafka.ReadAll(ctx, c.brokers, []string{topic}, func(record *kgo.Record) error {
		records = append(records, record)
		return nil
	}))
	return records
}

func (c *Cluster) connect(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(c.options(), opts...)...)
	require.NoError(c.t, err)
	return client
}

// options keep cached metadata brief, since tests create a topic and use it at once.
func (c *Cluster) options() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(c.brokers...), kgo.MetadataMinAge(pollInterval)}
}

// Eventually polls condition on the caller's goroutine, and fails the test if
// it is still false after a minute.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for !condition() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", waitLimit, what)
		}
		time.Sleep(pollInterval)
	}
}

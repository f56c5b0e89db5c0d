// Package kafka is a member's dealings with Kafka, on franz-go: topics,
// offsets, the control topic, fetching, transactions and group membership.
//
// Each has a client of its own. The group's client only holds the membership,
// so no load or commit ever stands in a heartbeat's way, and reading can move
// to any offset without the group's say.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
)

// requestTimeout bounds each question put to the brokers.
const requestTimeout = 15 * time.Second

// Cluster is a connection to the brokers, for one consumer group.
type Cluster struct {
	group   string
	options []kgo.Opt
	logger  *zap.Logger
	client  *kgo.Client
	admin   *kadm.Client
	// run is a static member's Instance.Run.
	run string
	// patience is how long a question that fails is repeated.
	patience time.Duration
}

// Connect fails unless a broker answers.
func Connect(ctx context.Context, brokers []string, group string, options []kgo.Opt, logger *zap.Logger) (*Cluster, error) {
	// Later versions ask for offsets by topic id, and fail whenever the client's cache cannot supply one.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	// The client's default of 5 s would delay every new partition and leader by that much.
	defaults := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID("varve"), kgo.MetadataMinAge(100 * time.Millisecond), kgo.DisableClientMetrics(), kgo.MaxVersions(versions)}
	c := &Cluster{group: group, options: slices.Concat(defaults, options), logger: logger}
	var err error
	if c.client, err = c.newClient(); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.client)
	ping, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A broker that was started a moment ago, as in a script, may not be listening yet.
	err = c.client.Ping(ping)
	for tries := 0; tries < 20 && errors.Is(err, syscall.ECONNREFUSED) && retry.Sleep(ping, 100*time.Millisecond) == nil; tries++ {
		err = c.client.Ping(ping)
	}
	if err != nil {
		defer c.Close()
		return nil, unreachable(c.client, brokers, err)
	}
	return c, nil
}

// Close ends the connection.
func (c *Cluster) Close() { c.client.Close() }

// newClient puts our own options last, since the protocol depends on them.
func (c *Cluster) newClient(required ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.options, required)...)
	if err != nil {
		return nil, fatal.Errorf("setting up the Kafka client: %w", err)
	}
	return client, nil
}

// failure words an error from Kafka, and marks those that no retry will mend.
func failure(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	what := fmt.Sprintf(format, args...)
	for _, denied := range []error{
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.SaslAuthenticationFailed,
	} {
		if errors.Is(err, denied) {
			return fatal.Errorf("%s: %w. Check the job's credentials and ACLs", what, err)
		}
	}
	for _, permanent := range []error{
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.PolicyViolation,
		kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout, kerr.InconsistentGroupProtocol,
	} {
		if errors.Is(err, permanent) {
			return fatal.Errorf("%s: %w", what, err)
		}
	}
	return fmt.Errorf("%s: %w", what, err)
}

// until polls while a change spreads among the brokers.
func until(ctx context.Context, done func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// Signal wakes whoever waits on a channel of capacity one, without blocking.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

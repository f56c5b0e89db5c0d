package kafka_test

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// fixture is a group with one input, output and control partition. The tests
// that use it pin what the protocol assumes of a broker, on whichever they are given.
type fixture struct {
	*testing.T
	ctx                     context.Context
	brokers                 *kafkatest.Cluster
	cluster                 *kafka.Cluster
	group, in, out, control string
	topics                  map[string]protocol.Topic
	options                 []kgo.Opt
}

// underBothProtocols runs a test with the broker's own kind of transactions, and with those from before Kafka 4.0.
func underBothProtocols(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	older := kversion.Stable()
	older.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	older.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	t.Run("newest", func(t *testing.T) { test(t, newFixture(t)) })
	t.Run("older", func(t *testing.T) { test(t, newFixture(t, kgo.MaxVersions(older))) })
}

func newFixture(t *testing.T, options ...kgo.Opt) *fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	b := kafkatest.New(t)
	f := &fixture{T: t, ctx: ctx, brokers: b, group: b.Name("job"), in: b.Name("in"), out: b.Name("out"), control: b.Name("control"), options: options}
	f.cluster = f.connect()
	require.NoError(t, f.cluster.EnsureTopics(ctx, 1, nil, f.in, f.out, f.control))
	var err error
	f.topics, err = f.cluster.ExpectedTopics(ctx, f.in, f.control)
	require.NoError(t, err)
	return f
}

func (f *fixture) connect(options ...kgo.Opt) *kafka.Cluster {
	cluster, err := kafka.Connect(f.ctx, f.brokers.Brokers(), f.group, slices.Concat(f.options, options), zap.NewNop())
	require.NoError(f, err)
	f.Cleanup(cluster.Close)
	return cluster
}

// join returns a new member's first place in the group.
func (f *fixture) join(instanceID string) (kafka.Member, *kafka.Group) {
	places := make(chan kafka.Member, 1)
	group, err := f.cluster.Join(kafka.GroupConfig{
		Topics: map[string]protocol.Topic{f.in: f.topics[f.in]}, SessionTimeout: time.Minute, RebalanceTimeout: time.Minute, InstanceID: instanceID,
		Revoked: func(kafka.Member, []int32) {}, Lost: func(error) {},
		Assigned: func(member kafka.Member, _ []int32) {
			select {
			case places <- member:
			default:
			}
		},
	})
	require.NoError(f, err)
	f.Cleanup(func() { group.Leave(context.Background()) })
	select {
	case member := <-places:
		return member, group
	case <-f.ctx.Done():
		f.Fatal("the member never joined")
		return kafka.Member{}, nil
	}
}

func (f *fixture) transactor(cluster *kafka.Cluster, timeout time.Duration) *kafka.Transactor {
	transactor, err := cluster.NewTransactor(f.ctx, kafka.TransactorConfig{ID: f.group + "-txn", Timeout: timeout, Control: f.control, Topics: f.topics, Limits: map[string]record.Limits{f.out: {}}})
	require.NoError(f, err)
	f.Cleanup(transactor.Close)
	return transactor
}

// transaction commits an input offset, with output if there are values.
func (f *fixture) transaction(offset int64, values ...string) protocol.Transaction {
	var output protocol.Output
	for _, value := range values {
		output.Records.Add(record.Out{Topic: f.out, Value: []byte(value)})
	}
	return protocol.Transaction{Output: []protocol.Output{output}, Offsets: map[string]map[int32]protocol.Offset{f.in: {0: offsetAt(offset)}}}
}

func offsetAt(offset int64) protocol.Offset {
	return protocol.Offset{At: offset, Metadata: "a segment's name"}
}

func (f *fixture) reader(begin kafka.Position) kafka.Reader {
	return kafka.Reader{Cluster: f.cluster, Topics: map[string]protocol.Topic{f.in: f.topics[f.in]}, StartAt: begin}
}

// requireCommitted checks the stable input offset, which is 0 for none, and all committed output.
func (f *fixture) requireCommitted(offset int64, values ...string) {
	f.Helper()
	offsets, err := f.reader(kafka.Start).Offsets(f.ctx, 0)
	require.NoError(f, err)
	if offset == 0 {
		require.Empty(f, offsets)
	} else {
		require.Equal(f, map[string]protocol.Offset{f.in: offsetAt(offset)}, offsets)
	}
	require.Equal(f, values, f.values(f.out))
}

// values waits until no transaction is open in a topic, since markers follow a commit's reply.
func (f *fixture) values(topic string) (values []string) {
	kafkatest.Eventually(f, "transactions to end", func() bool { return f.list(topic, kafka.End) == f.list(topic, kafka.Stable) })
	for _, r := range f.brokers.ReadCommitted(topic) {
		values = append(values, string(r.Value))
	}
	return values
}

func (f *fixture) list(topic string, at kafka.Position) int64 {
	offsets, err := f.cluster.List(f.ctx, kafka.Partitions{topic: {0}}, at)
	require.NoError(f, err)
	return offsets[topic][0]
}

// leaveOpen takes a commit as far as its EndTxn request. Finish sends that, and returns the outcome.
func (f *fixture) leaveOpen(member kafka.Member, timeout time.Duration, txn protocol.Transaction) (finish func() error) {
	reached, release, outcome := make(chan struct{}, 1), make(chan struct{}), make(chan error, 1)
	transactor := f.transactor(f.connect(kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return holdEndTxn{conn, reached, release}, err
	})), timeout)
	go func() { outcome <- transactor.Commit(f.ctx, member, txn) }()
	select {
	case <-reached:
	case err := <-outcome:
		f.Fatalf("the commit ended early: %v", err)
	}
	finish = sync.OnceValue(func() error { close(release); return <-outcome })
	f.Cleanup(func() { _ = finish() })
	return finish
}

type holdEndTxn struct {
	net.Conn
	reached, release chan struct{}
}

// Write relies on the client writing one whole request at a time: a length, then the API key.
func (c holdEndTxn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.EndTxn {
		kafka.Signal(c.reached)
		<-c.release
		_ = c.SetWriteDeadline(time.Time{}) // if this fails, so does the write
	}
	return c.Conn.Write(request)
}

package faults_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/testrig/faults"
)

// connect returns a client that goes through the network and does not retry, and a direct view of the topics.
func connect(t *testing.T, network *faults.Network) (admin *kadm.Client, exists func(topic string) bool) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	open := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...))...)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	direct := open()
	return kadm.NewClient(open(network.Option(), kgo.RequestRetries(0))), func(topic string) bool {
		request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
		response, err := request.RequestWith(t.Context(), direct)
		return err == nil && response.Topics[0].ErrorCode == 0
	}
}

func TestHooksFireOnceOnEitherSideOfTheBroker(t *testing.T) {
	var network faults.Network
	admin, exists := connect(t, &network)
	seen := make(chan bool, 4)
	network.Once(kmsg.CreateTopics.Int16(), faults.BeforeRequest, func() { seen <- exists("first") })
	network.Once(kmsg.CreateTopics.Int16(), faults.BeforeReply, func() { seen <- exists("first") })
	for _, topic := range []string{"first", "second"} {
		_, err := admin.CreateTopic(t.Context(), 1, 1, nil, topic)
		require.NoError(t, err)
	}
	require.Len(t, seen, 2)
	require.Equal(t, []bool{false, true}, []bool{<-seen, <-seen})
}

func TestALostReplyHidesASuccess(t *testing.T) {
	var network faults.Network
	admin, exists := connect(t, &network)
	lost := network.LoseReply(kmsg.CreateTopics.Int16())
	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "made")
	require.Error(t, err)
	<-lost
	require.True(t, exists("made"))
}

func TestACutLastsUntilHealed(t *testing.T) {
	var network faults.Network
	admin, exists := connect(t, &network)
	network.Once(kmsg.CreateTopics.Int16(), faults.BeforeRequest, network.Cut)
	for range 2 {
		_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "made")
		require.Error(t, err)
	}
	require.False(t, exists("made"))
	network.Heal()
	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "made")
	require.NoError(t, err)
}

func TestBucketHooksPreventOrHideAnOperation(t *testing.T) {
	bucket, injected := faults.NewBucket(dirbucket.New(t.TempDir())), errors.New("injected")
	failPuts := func(_ context.Context, op faults.Op, _ string) error {
		if op == faults.Put {
			return injected
		}
		return nil
	}
	bucket.Before(failPuts)
	require.ErrorIs(t, bucket.Put(t.Context(), "a", []byte("x")), injected)
	_, err := bucket.Get(t.Context(), "a")
	require.ErrorIs(t, err, fs.ErrNotExist)

	bucket.Before(nil)
	bucket.After(failPuts)
	require.ErrorIs(t, bucket.Put(t.Context(), "a", []byte("x")), injected)
	data, err := bucket.Get(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, "x", string(data))
}

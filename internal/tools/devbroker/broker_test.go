package devbroker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func start(t *testing.T, config Config, opts ...kgo.Opt) (*Broker, *kgo.Client) {
	broker, err := Start(config)
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(broker.Addr()))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return broker, client
}

func TestDataSurvivesARestart(t *testing.T) {
	config := Config{Listen: "localhost:0", DataDir: t.TempDir()}
	broker, client := start(t, config)
	_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "kept")
	require.NoError(t, err)
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "kept", Value: []byte("v")}).FirstErr())
	client.Close()
	broker.Close()

	_, client = start(t, config)
	ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), "kept")
	require.NoError(t, err)
	require.EqualValues(t, 1, ends["kept"][0].Offset)
}

func TestOneNodeThatCreatesNoTopicUnasked(t *testing.T) {
	broker, client := start(t, Config{})
	require.Equal(t, []string{broker.Addr()}, broker.Cluster().ListenAddrs())
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = true
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new("typo")}}
	response, err := request.RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.Equal(t, kerr.UnknownTopicOrPartition.Code, response.Topics[0].ErrorCode)
}

func TestOneSecondSessionsAreAllowed(t *testing.T) {
	_, client := start(t, Config{})
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.ProtocolType, request.SessionTimeoutMillis = "group", "consumer", 1000
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range"}}
	response, err := request.RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.Equal(t, kerr.MemberIDRequired.Code, response.ErrorCode)
}

func TestOnlyLoopbackAddressesPass(t *testing.T) {
	for listen, want := range map[string]string{":9092": "127.0.0.1:9092", "localhost:1": "127.0.0.1:1", "[::1]:2": "[::1]:2"} {
		got, err := loopbackAddr(listen)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for listen, want := range map[string]string{"0.0.0.0:0": "loopback", "[::]:0": "loopback", "name.invalid:0": "loopback", "9092": "HOST:PORT"} {
		_, err := loopbackAddr(listen)
		require.ErrorContains(t, err, want)
	}
}

func TestStartSaysWhatIsInTheWay(t *testing.T) {
	broker, _ := start(t, Config{})
	_, err := Start(Config{Listen: broker.Addr()})
	require.ErrorContains(t, err, "choose another port")

	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err = Start(Config{DataDir: file})
	require.ErrorContains(t, err, "writable folder")
}

package kafka

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/tools/devbroker"
)

func TestConnectWaitsForABrokerThatIsStarting(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	// The broker comes up just after the first dial has been refused.
	start := sync.OnceValues(func() (*devbroker.Broker, error) { return devbroker.Start(devbroker.Config{Listen: address}) })
	dial := kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, host)
		_, _ = start()
		return conn, err
	})
	cluster, connectErr := Connect(t.Context(), []string{address}, "job", []kgo.Opt{dial}, zap.NewNop())
	broker, err := start()
	require.NoError(t, err)
	defer broker.Close()
	require.NoError(t, connectErr)
	cluster.Close()
}

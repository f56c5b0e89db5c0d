// Package devbroker runs an embedded Kafka-compatible broker, for development
// and tests. It has no authentication, so it listens on loopback only.
package devbroker

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Config says where a broker listens and keeps its data.
type Config struct {
	// Listen is HOST:PORT on loopback. Empty means any free port.
	Listen string
	// DataDir keeps topics and offsets across restarts. Empty means memory only.
	DataDir string
}

// Broker is a running cluster of one node. It never creates a topic unasked.
type Broker struct {
	cluster *kfake.Cluster
	addr    string
}

// Start returns a broker that already accepts connections.
func Start(config Config) (*Broker, error) {
	addr, err := loopbackAddr(cmp.Or(config.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w: choose another port, or stop what holds this one", err)
	}
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }),
		kfake.GroupMinSessionTimeout(time.Second),
		kfake.DataDir(config.DataDir),
	)
	if err != nil {
		_ = listener.Close() // kfake may have closed it already
		return nil, fmt.Errorf("start the broker on the data in %q: %w: give a writable folder that is empty or holds a broker's data", config.DataDir, err)
	}
	return &Broker{cluster: cluster, addr: listener.Addr().String()}, nil
}

// loopbackAddr resolves no names, so nothing outside the process decides what is exposed.
func loopbackAddr(listen string) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return "", fmt.Errorf("cannot listen on %q: write HOST:PORT, such as 127.0.0.1:9092", listen)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("cannot listen on %q: the embedded broker has no authentication, so use a loopback address such as 127.0.0.1:%s", listen, port)
	}
	return net.JoinHostPort(host, port), nil
}

// Addr returns the HOST:PORT that clients connect to.
func (b *Broker) Addr() string { return b.addr }

// Cluster returns the underlying cluster, whose request hooks inject faults.
func (b *Broker) Cluster() *kfake.Cluster { return b.cluster }

// Close saves the data, if there is a DataDir, and stops the broker. It may be called twice.
func (b *Broker) Close() { b.cluster.Close() }

// Package faults injects failures, for tests, between a process and its
// brokers or its store.
package faults

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Moment is a point in the life of one request.
type Moment int

const (
	// BeforeRequest is when the client has made the request and the broker has not seen it.
	BeforeRequest Moment = iota
	// BeforeReply is when the broker has answered and the client has not seen it.
	BeforeReply
)

var errCut = errors.New("the network is cut")

// Network carries the plaintext connections of any number of Kafka clients.
// The zero value is ready, and it is safe for concurrent use.
type Network struct {
	mu    sync.Mutex
	cut   bool
	conns map[*conn]struct{}
	hooks []hook
}

type hook struct {
	apiKey int16
	when   Moment
	do     func(*conn)
}

// Option makes a client dial through the network.
func (n *Network) Option() kgo.Opt { return kgo.Dialer(n.dial) }

// Once calls do at the next such moment of a request with that key. The
// connection stands still until do returns, and do may call any method of the
// Network. Hooks for the same moment take one request each, oldest first.
func (n *Network) Once(apiKey int16, when Moment, do func()) {
	n.arm(hook{apiKey, when, func(*conn) { do() }})
}

// LoseReply drops the next reply to a request with that key, and its
// connection. The channel is closed when that has happened.
func (n *Network) LoseReply(apiKey int16) <-chan struct{} {
	lost := make(chan struct{})
	n.arm(hook{apiKey, BeforeReply, func(c *conn) {
		_ = c.Close() // an error means that it is closed already
		close(lost)
	}})
	return lost
}

// Cut closes every connection, and refuses new ones until Heal.
func (n *Network) Cut() {
	n.mu.Lock()
	conns := n.conns
	n.cut, n.conns = true, nil
	n.mu.Unlock()
	for c := range conns {
		_ = c.Close() // an error means that it is closed already
	}
}

// Heal allows connections again.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut = false
}

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	raw, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cut {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: raw.RemoteAddr(), Err: errors.Join(errCut, raw.Close())}
	}
	c := &conn{Conn: raw, network: n}
	if n.conns == nil {
		n.conns = map[*conn]struct{}{}
	}
	n.conns[c] = struct{}{}
	return c, nil
}

func (n *Network) forget(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, c)
}

func (n *Network) arm(h hook) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hooks = append(n.hooks, h)
}

func (n *Network) fire(c *conn, apiKey int16, when Moment) {
	n.mu.Lock()
	at := slices.IndexFunc(n.hooks, func(h hook) bool { return h.apiKey == apiKey && h.when == when })
	if at < 0 {
		n.mu.Unlock()
		return
	}
	do := n.hooks[at].do
	n.hooks = slices.Delete(n.hooks, at, at+1)
	n.mu.Unlock()
	do(c)
}

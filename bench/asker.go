package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/internal/base/retry"
)

// Each connection is idle for 64 ms between lookups, so only a longer stall can hold a later one back.
const lookupsPerSecond, connections = 1000, 64

// lookUp asks for random keys at a fixed rate until ctx ends, and at least once. It writes its own
// requests, since it shares the member's cores and a full client would cost as much as the answers do.
func lookUp(ctx context.Context, url string, keys int) (latencies []time.Duration, err error) {
	var (
		mu     sync.Mutex
		asking errgroup.Group
	)
	started := time.Now()
	for i := range connections {
		asking.Go(func() error {
			took, err := askRegularly(ctx, strings.TrimPrefix(url, "http://"), started.Add(time.Duration(i)*time.Second/lookupsPerSecond), rand.New(rand.NewPCG(seed, uint64(i))), keys)
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, took...)
			return err
		})
	}
	err = asking.Wait()
	return latencies, err
}

func askRegularly(ctx context.Context, address string, due time.Time, random *rand.Rand, keys int) (latencies []time.Duration, err error) {
	conn, err := new(net.Dialer).DialContext(context.WithoutCancel(ctx), "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(stepTimeout)); err != nil {
		return nil, err
	}
	answers := bufio.NewReader(conn)
	for ; retry.Sleep(ctx, time.Until(due)) == nil || len(latencies) == 0; due = due.Add(connections * time.Second / lookupsPerSecond) {
		auction, sent := random.IntN(keys), time.Now()
		if _, err := fmt.Fprintf(conn, "GET /v1/state/totals?key=%d HTTP/1.1\r\nHost: localhost\r\n\r\n", auction); err != nil {
			return latencies, err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return latencies, err
		}
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil || !bytes.Contains(body, fmt.Appendf(nil, `[{"auction":%d,"bids":`, auction)) {
			return latencies, errors.Join(err, fmt.Errorf("auction %d has the answer %s", auction, body))
		}
		latencies = append(latencies, time.Since(sent))
	}
	return latencies, nil
}

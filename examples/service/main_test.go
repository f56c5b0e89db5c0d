package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

func TestTheServiceScoresTogetherStopsGracefullyAndGoesOn(t *testing.T) {
	var calls atomic.Int64
	var overlapped atomic.Bool
	meeting := make(chan struct{})
	risk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A job's first calls come alone, while it learns how long they take.
		select {
		case meeting <- struct{}{}:
		case <-meeting:
			overlapped.Store(true)
		case <-time.After(20 * time.Millisecond):
		}
		if calls.Add(1) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		id, _ := strconv.Atoi(r.FormValue("order"))
		fmt.Fprint(w, id%2)
	}))
	defer risk.Close()
	cluster := kafkatest.New(t)
	s := settings{brokers: cluster.Brokers()[0], state: t.TempDir(), orders: cluster.Name("orders"), riskURL: risk.URL}
	cluster.CreateTopic(s.orders, 2)

	for life := 1; life <= 2; life++ {
		var orders []string
		for id := range 100 {
			orders = append(orders, fmt.Sprintf(`{"id":%d,"customer":"ann","risk":0}`, id))
		}
		cluster.ProduceTo(s.orders, int32(life-1), orders...)
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var log bytes.Buffer
		stopped := make(chan error, 1)
		go func() { stopped <- s.serve(ctx, listener, slog.New(slog.NewJSONHandler(&log, nil))) }()
		stop := sync.OnceValue(func() error { cancel(); return <-stopped })
		t.Cleanup(func() { _ = stop() })

		url := "http://" + listener.Addr().String()
		want := fmt.Sprintf(`{"customer":"ann","risky":%d}`, 50*life)
		kafkatest.Eventually(t, want, func() bool { return strings.Contains(get(t, url+"/varve/v1/state/customers?key=ann"), want) })
		require.Contains(t, get(t, url+"/metrics"), `node="risky"} 50`)
		require.Contains(t, get(t, url+"/varve"), "<title>Varve</title>")
		require.NoError(t, stop())
		require.Contains(t, log.String(), `"level":"INFO","msg":"partitions saved and released","partitions":[0,1]`)
	}
	require.True(t, overlapped.Load(), "no two calls ran together")
}

func get(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

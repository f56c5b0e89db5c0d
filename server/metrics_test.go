package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
)

func TestMetricsAndStatusCountWhatIsCommitted(t *testing.T) {
	w := newWorld(t)
	w.config.LogRows = true
	w.send(30)
	w.kafka.ProduceTo(w.in, 0, `{"id":"<b>"}`)
	a := w.start()
	w.settle(31, a)
	_, err := a.Cut(t.Context())
	require.NoError(t, err)
	kafkatest.Eventually(t, "the epoch is timed", func() bool { return a.Status(t.Context()).Epochs.Count == 1 })
	for _, line := range []string{
		`records_in_total{group=%q,node="count"} 30`, `records_out_total{group=%q,node="in"} 30`, `records_bad_total{group=%q,node="in"} 1`,
		`records_late_total{group=%q,node="count"} 0`, `state_keys{group=%q,node="count"} 30`, `lag_records{group=%q,partition="0",topic="` + w.in + `"} 0`,
		`load_seconds_count{group=%q} 4`, `epoch_seconds_count{group=%q} 1`, `aborts_total{group=%q} 0`, `ready{group=%q} 1`,
	} {
		want := "\nvarve_" + fmt.Sprintf(line, w.job.Name()) + "\n"
		kafkatest.Eventually(t, want, func() bool { return strings.Contains(w.expect(http.StatusOK, a.url+"/metrics", "").body, want) })
	}

	b := w.start()
	w.settle(31, a, b)
	var status struct {
		Members []struct {
			URL    string
			Status runner.Status
		}
	}
	kafkatest.Eventually(t, "both members show", func() bool {
		require.NoError(t, json.Unmarshal([]byte(w.expect(http.StatusOK, b.url+"/v1/status", "").body), &status))
		return len(status.Members) == 2
	})
	var bad []runner.BadRecord
	for _, m := range status.Members {
		require.Len(t, m.Status.Partitions, 2)
		bad = append(bad, m.Status.BadRecords...)
	}
	require.Len(t, bad, 1)
	require.Contains(t, bad[0].Error, "<b>")
}

func TestBadRecordsAreTheLatestOfAFlood(t *testing.T) {
	w := newWorld(t)
	var flood []*kgo.Record
	for i := range 100 {
		flood = append(flood, &kgo.Record{Topic: w.in, Key: fmt.Append(nil, "k", i), Value: []byte("no JSON")})
	}
	flood[99].Key = []byte{0, 0xff}
	require.NoError(t, w.kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), flood...).FirstErr())
	m := w.start()
	w.settle(100, m)
	bad := m.Status(t.Context()).BadRecords
	require.Len(t, bad, 20)
	require.Equal(t, []string{"k80", "k98", `"\x00\xff"`}, []string{bad[0].Key, bad[18].Key, bad[19].Key})
}

func TestAMemberThatCannotJoinIsHealthyAndNotReady(t *testing.T) {
	w := newWorld(t)
	m := w.start()
	w.settle(0, m)
	w.expect(http.StatusOK, m.url+"/readyz", "")
	m.stop()

	dialing := make(chan struct{})
	w.config.KafkaOptions = []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
		select {
		case dialing <- struct{}{}:
		case <-ctx.Done():
		}
		<-ctx.Done()
		return nil, ctx.Err()
	})}
	m = w.start()
	<-dialing
	w.expect(http.StatusOK, m.url+"/healthz", "")
	for _, path := range []string{"/readyz", "/v1/state/count?key=1"} {
		w.expect(http.StatusServiceUnavailable, m.url+path, "")
	}
}

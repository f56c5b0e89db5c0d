package server_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/internal/tools/devbroker"
	"github.com/varve-stream/varve/topology"
)

func (w *world) hasMetric(m *member, start string) bool {
	return strings.Contains(w.expect(http.StatusOK, m.url+"/metrics", "").body, "\n"+start)
}

func (w *world) awaitMetric(m *member, start string) {
	w.Helper()
	kafkatest.Eventually(w, start, func() bool { return w.hasMetric(m, start) })
}

func TestLagBehindARepartitionIsInRowsAndAStallShows(t *testing.T) {
	const rows = 10_000
	type row struct {
		ID   int64  `json:"id"`
		Text string `json:"text"`
	}
	w, release := newWorld(t), make(chan struct{})
	b := topology.NewBuilder(w.kafka.Name("job"))
	topology.PerKey(topology.Read[row](b, "in", topology.Source{Topics: []string{w.in}}), "stuck", topology.Keyed[int64, row, row]{
		By:    []string{"id"},
		OnRow: func(*topology.Key[int64, row], row) error { <-release; return nil },
	}).Sink("out", topology.Sink{Topic: w.kafka.Name("out")})
	var err error
	w.job, err = b.Build()
	require.NoError(t, err)
	w.send(rows)
	w.config.CommitInterval = time.Second
	m := w.start()
	defer close(release)

	add := func(total, crossed *int64, lag map[string]int64) {
		for topic, n := range lag {
			*total += n
			if topic != w.in {
				*crossed += n
			}
		}
	}
	kafkatest.Eventually(t, "every row is counted, and the stall is seen", func() bool {
		var total, crossed int64
		var stalled time.Duration
		for _, p := range m.Status(t.Context()).Partitions {
			add(&total, &crossed, p.Lag)
			stalled = max(stalled, p.Stalled)
		}
		return total == rows && crossed > 0 && stalled > time.Second
	})
	require.Regexp(t, `varve_stalled_seconds\S+ [1-9]`, w.expect(http.StatusOK, m.url+"/metrics", "").body)

	overview, err := m.Overview(t.Context())
	require.NoError(t, err)
	var total, crossed int64
	for _, p := range overview.Partitions {
		add(&total, &crossed, p.Lag)
	}
	require.EqualValues(t, rows, total)
}

func TestTimeThatHasNeverBegunHasADelay(t *testing.T) {
	w := newWorld(t)
	w.load("fail", `
  here: {from: in, aggregate: {by: [id], window: {tumble: 1m}, values: {n: count()}}}
  beyond: {from: in, aggregate: {by: [text], window: {tumble: 1m}, values: {n: count()}}}`+w.sinks("here", "beyond"))
	m := w.start()
	for _, node := range []string{"here", "beyond"} {
		for partition := range partitions {
			w.awaitMetric(m, fmt.Sprintf(`varve_watermark_delay_seconds{group=%q,node=%q,partition="%d"} `, w.job.Name(), node, partition))
		}
	}

	t.Log("every metric that an alert reads is served")
	w.awaitMetric(m, "varve_lag_records{")
	rules, err := os.ReadFile("../deploy/alerts.yaml")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`varve_\w+`).FindAllString(string(rules), -1) {
		require.True(t, w.hasMetric(m, name+"{"), name)
	}
}

func TestAPartitionWithNoLeaderStallsAloneAndTheReasonIsGiven(t *testing.T) {
	broker, err := devbroker.Start(devbroker.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	w := newWorld(t)
	w.config.Brokers = []string{broker.Addr()}
	require.NoError(t, broker.Cluster().CreateTopic(w.in, partitions, nil))
	m := w.start()
	w.settle(0, m)
	broker.Cluster().ControlKey(kmsg.ListOffsets.Int16(), func(asked kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		request := asked.(*kmsg.ListOffsetsRequest)
		if len(request.Topics) == 0 || request.Topics[0].Topic != w.in {
			return nil, nil, false
		}
		topic := kmsg.ListOffsetsResponseTopic{Topic: w.in}
		for _, p := range request.Topics[0].Partitions {
			answer := kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition}
			if p.Partition == 1 {
				answer.ErrorCode = kerr.OffsetNotAvailable.Code
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = append(response.Topics, topic)
		return response, nil, true
	})
	kafkatest.Eventually(t, "the reason is given", func() bool { return strings.Contains(m.Status(t.Context()).Problem, "listing offsets") })
	for _, p := range m.Status(t.Context()).Partitions {
		require.Equal(t, p.Partition == 1, p.Stalled > 0, p.Partition)
		require.True(t, p.Partition == 1 || len(p.Lag) == 1, p.Partition)
	}
}

func TestAFunctionThatKeepsTryingIsTheMembersProblem(t *testing.T) {
	type row struct {
		ID int64 `json:"id"`
	}
	var isUp atomic.Bool
	w := newWorld(t, func(in topology.Stream) {
		topology.Map(topology.Rows[row](in), "ask", func(r row) (row, error) {
			if !isUp.Load() {
				return r, topology.Retriable(errors.New(secretText + ": connection refused"))
			}
			return r, nil
		}).Sink("asked", topology.Sink{Topic: "varve-server-test-unread"})
	})
	w.send(1)
	m := w.start()
	defer isUp.Store(true)
	kafkatest.Eventually(t, "the problem is named", func() bool { return m.Status(t.Context()).Problem != "" })
	require.Equal(t, `node "ask" is trying again: connection refused`, m.Status(t.Context()).Problem)
	isUp.Store(true)
	w.settle(1, m)
	require.Empty(t, m.Status(t.Context()).Problem)
}

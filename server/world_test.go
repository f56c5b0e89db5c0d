package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/query"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/server"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const partitions = 4

// world is a job that counts records by id.
type world struct {
	*testing.T
	kafka  *kafkatest.Cluster
	in     string
	job    *topology.Topology
	config runner.Config
	web    server.Config
	http   *http.Client
}

func newWorld(t *testing.T, more ...func(in topology.Stream)) *world {
	t.Parallel()
	kafka := kafkatest.New(t)
	w := &world{T: t, kafka: kafka, in: kafka.Name("in"), web: server.Config{Address: "0"}, http: queryapi.NewClient(nil)}
	t.Cleanup(func() { w.http.CloseIdleConnections() })
	kafka.CreateTopic(w.in, partitions)
	store, err := statestore.NewFileColumnarStateStore(t.TempDir(), statestore.Retention{})
	require.NoError(t, err)
	w.config = runner.Config{
		Brokers: kafka.Brokers(), Store: store, Logger: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)), CommitInterval: 50 * time.Millisecond, BarrierInterval: -1,
	}
	b := topology.NewBuilder(kafka.Name("job"))
	b.OnError(topology.DeadLetter)
	in := b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64, text: string", PartitionedBy: []string{"id"}})
	w.sink(countBy(in, "count", "id"), "out")
	for _, add := range more {
		add(in)
	}
	w.job, err = b.Build()
	require.NoError(t, err)
	return w
}

func countBy(in topology.Stream, name string, by ...string) topology.Stream {
	return in.Aggregate(name, topology.Aggregate{By: by, Values: []topology.Column{topology.As("n", "count()")}})
}

func (w *world) sink(s topology.Stream, name string) {
	s.Sink(name, topology.Sink{Topic: w.kafka.Name(name)})
}

// send produces a record for every id below keys.
func (w *world) send(keys int) {
	var records []*kgo.Record
	for id := range keys {
		records = append(records, &kgo.Record{Topic: w.in, Key: []byte(strconv.Itoa(id)), Value: fmt.Appendf(nil, `{"id":%d}`, id)})
	}
	w.kafka.Produce(records...)
}

func (w *world) runner() *runner.GroupRunner {
	group, err := runner.NewGroupRunner(w.job, w.config)
	require.NoError(w, err)
	return group
}

type member struct {
	*runner.GroupRunner
	url  string
	stop func()
}

func (w *world) start() *member {
	s, err := server.Listen(w.web)
	require.NoError(w, err)
	ctx, cancel := context.WithCancel(w.Context())
	m, result := &member{GroupRunner: w.runner(), url: s.URL()}, make(chan error, 1)
	go func() { result <- s.Run(ctx, m.GroupRunner) }()
	m.stop = sync.OnceFunc(func() { cancel(); require.NoError(w, <-result) })
	w.Cleanup(m.stop)
	return m
}

// settle waits until the members share the partitions, and have committed that many records.
func (w *world) settle(records int64, members ...*member) {
	kafkatest.Eventually(w, "the members catch up", func() bool {
		owned, read := 0, int64(0)
		for _, m := range members {
			status := m.Status(w.Context())
			if !status.Ready || len(status.Partitions) == 0 {
				return false
			}
			for _, p := range status.Partitions {
				owned, read = owned+1, read+p.Offsets[w.in]
			}
		}
		return owned == partitions && read == records
	})
}

type response struct {
	*http.Response
	body string
}

// try sends a GET, or a POST if there is a body. Headers are names and values in turn.
func (w *world) try(url, body string, headers ...string) (response, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(w.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	queryapi.Authorize(request, w.web.Token)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	got, err := w.http.Do(request)
	if err != nil {
		return response{}, err
	}
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	return response{got, string(text)}, err
}

// expect waits out a 503, unless that is what it expects.
func (w *world) expect(status int, url, body string, headers ...string) (got response) {
	w.Helper()
	kafkatest.Eventually(w, "an answer from "+url, func() bool {
		var err error
		got, err = w.try(url, body, headers...)
		require.NoError(w, err)
		return got.StatusCode != http.StatusServiceUnavailable || status == got.StatusCode
	})
	require.Equal(w, status, got.StatusCode, "%s: %s", url, got.body)
	return got
}

func (w *world) get(url string) (answer queryapi.Answer) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(w.expect(http.StatusOK, url, "").body), &answer))
	return answer
}

func texts(rows []json.RawMessage) (all []string) {
	for _, row := range rows {
		all = append(all, string(row))
	}
	return all
}

func (w *world) client(urls ...string) *query.Client {
	client, err := query.NewClient(query.Config{URLs: urls, Token: w.web.Token, TLS: w.web.TLS})
	require.NoError(w, err)
	w.Cleanup(client.Close)
	return client
}

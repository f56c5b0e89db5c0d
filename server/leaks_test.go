package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	_ "github.com/varve-stream/varve/sql"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

// No test's name, topic or port holds these.
const secretText, secretNumber = "xyzzy", "8675309142"

func (w *world) load(policy, nodes string) {
	text := fmt.Sprintf("name: %s\non_error: %s\nnodes:\n  in: {source: {topic: %s, columns: {id: int64, text: string}, partitioned_by: [id]}}%s",
		w.kafka.Name("job"), policy, w.in, nodes)
	var err error
	w.job, err = topology.ParsePipeline("job.yaml", []byte(text))
	require.NoError(w, err)
}

// sinks ends each of the nodes in a topic.
func (w *world) sinks(nodes ...string) (text string) {
	for _, node := range nodes {
		text += fmt.Sprintf("\n  %s-out: {from: %[1]s, sink: {topic: %s}}", node, w.kafka.Name(node+"-out"))
	}
	return text
}

func (w *world) sendValues(values ...string) {
	for _, value := range values {
		w.kafka.Produce(&kgo.Record{Topic: w.in, Key: []byte(secretNumber), Value: []byte(value)})
	}
}

// watchLog returns all that members have logged since, at any level.
func (w *world) watchLog() func() string {
	core, logs := observer.New(zap.DebugLevel)
	w.config.Logger = zap.New(core)
	return func() (text string) {
		for _, entry := range logs.All() {
			text += fmt.Sprintln(entry.Message, entry.ContextMap())
		}
		return text
	}
}

func requireNoSecret(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		require.NotContains(t, text, secretText)
		require.NotContains(t, text, secretNumber)
	}
}

const secretRow = `{"id":` + secretNumber + `,"text":"` + secretText + `"}`

func TestPrivacyFollowsTheData(t *testing.T) {
	w := newWorld(t)
	w.load("skip", `
  secret: {from: in, private: true, aggregate: {by: [id, text], values: {n: count()}}}
  kept: {from: secret, filter: n > 0}
  recount: {from: kept, aggregate: {by: [id], values: {texts: count()}}}
  queried: {sql: "SELECT id, max(text) AS text FROM secret GROUP BY id"}
  joined: {sql: "SELECT o.id, count(*) AS n FROM open o JOIN queried q ON o.id = q.id GROUP BY o.id"}
  failing: {from: secret, derive: {x: int(text)}}
  open: {from: in, aggregate: {by: [id], values: {n: count()}}}`+w.sinks("recount", "joined", "failing", "open"))
	log := w.watchLog()
	w.config.LogRows = true
	w.sendValues(secretRow, `{"id":"none"}`)
	m := w.start()
	kafkatest.Eventually(t, "both are rejected", func() bool { return m.Status(t.Context()).Ready && len(m.Status(t.Context()).BadRecords) == 2 })

	var routes struct{ Nodes map[string]any }
	require.NoError(t, json.Unmarshal([]byte(w.expect(http.StatusOK, m.url+"/v1/routes", "").body), &routes))
	require.Len(t, routes.Nodes, 1)
	require.Contains(t, routes.Nodes, "open")
	for _, node := range []string{"secret", "kept", "recount", "queried", "joined"} {
		w.expect(http.StatusForbidden, m.url+"/v1/state/"+node, "")
		w.expect(http.StatusForbidden, m.url+"/v1/state/"+node+"?epoch=latest", "")
	}
	w.expect(http.StatusForbidden, m.url+"/v1/peer/state", `{"node":"recount","tables":[""],"limit":5}`)
	m.stop()
	requireNoSecret(t, log(), fmt.Sprint(m.Status(t.Context())))
}

func TestBadRecordsAreFoundAndNotQuoted(t *testing.T) {
	for name, c := range map[string]struct{ nodes, value, node, reason string }{
		"a value":       {value: `{"id":"` + secretText + `"}`, node: "in", reason: `column "id": not a number`},
		"an object":     {value: `{"id":{"` + secretText + `":` + secretNumber + `}}`, node: "in", reason: `column "id": not a single value`},
		"broken JSON":   {value: `{"text":"` + secretText + `" ` + secretNumber, node: "in", reason: "invalid JSON"},
		"no JSON":       {value: secretText, node: "in", reason: "not a JSON object"},
		"other fields":  {value: `{"` + secretText + `":1}`, node: "in", reason: "none of the record's fields"},
		"an expression": {"\n  last: {from: in, derive: {x: int(text)}}", secretRow, "last", `column "x": not a number`},
		"a query":       {"\n  last: {sql: 'SELECT text::int AS x FROM \"in\"'}", secretRow, "last", `column "x": invalid syntax`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sendValues(c.value)
			log := w.watchLog()
			w.load("fail", c.nodes+w.sinks(c.node))
			stopped := w.runner().Run(t.Context())
			require.Regexp(t, fmt.Sprintf(`node %q cannot use the record at topic %q, partition \d, offset 0: `, c.node, w.in), stopped)
			require.ErrorContains(t, stopped, c.reason)

			w.load("dead_letter", c.nodes+w.sinks(c.node))
			m := w.start()
			w.settle(1, m)
			kafkatest.Eventually(t, "the record is reported", func() bool { return len(m.Status(t.Context()).BadRecords) > 0 })
			bad := m.Status(t.Context()).BadRecords[0]
			require.Contains(t, bad.Record, "offset 0")
			require.Contains(t, bad.Error, c.reason)
			status, metrics := w.expect(http.StatusOK, m.url+"/v1/status", "").body, w.expect(http.StatusOK, m.url+"/metrics", "").body
			m.stop()
			require.Contains(t, log(), c.reason)
			require.Equal(t, secretNumber, bad.Key)
			requireNoSecret(t, stopped.Error(), strings.Replace(status, `"key":"`+secretNumber+`"`, "", 1), metrics, log())
		})
	}
}

// quoter is an operator whose failure stops the member.
type quoter struct{ panics bool }

func (q quoter) Process(_ context.Context, in, _ *columnar.Batch) ([]columnar.RowError, error) {
	text := "no such customer: " + string(in.Column("text").Bytes(0))
	if q.panics {
		panic(text)
	}
	return nil, errors.New(text)
}
func (quoter) Snapshot() ([]byte, error) { return nil, nil }
func (quoter) Restore([]byte) error      { return nil }

func TestTheErrorsOfUsersCodeAreQuotedOnlyOnRequest(t *testing.T) {
	for _, panics := range []bool{false, true} {
		t.Run(strconv.FormatBool(panics), func(t *testing.T) {
			w := newWorld(t, func(in topology.Stream) {
				in.Apply("quoter", topology.Operator{Columns: "id: int64", New: func(int32) topology.BatchOperator { return quoter{panics} }}).
					Sink("quoted", topology.Sink{Topic: "varve-server-test-unread"})
			})
			log := w.watchLog()
			w.sendValues(secretRow)
			err := w.runner().Run(t.Context())
			require.ErrorContains(t, err, `node "quoter" failed`)
			requireNoSecret(t, err.Error(), log())
			w.config.LogRows = true
			require.ErrorContains(t, w.runner().Run(t.Context()), secretText)
		})
	}
}

func TestAPrivateStateKeepsKeysOutOfTheStatus(t *testing.T) {
	type row struct {
		ID int64 `json:"id"`
	}
	seen := state.Value[int64]("seen", state.Private())
	w := newWorld(t, func(in topology.Stream) {
		topology.PerKey(topology.Rows[row](in), "remember", topology.Keyed[int64, row, row]{
			By: []string{"id"}, State: []state.Descriptor{seen},
			OnRow: func(k *topology.Key[int64, row], r row) error { seen.Of(k).Set(r.ID); return nil },
		})
	})
	w.sendValues(`{"id":"none"}`)
	m := w.start()
	kafkatest.Eventually(t, "the record is reported", func() bool { return len(m.Status(t.Context()).BadRecords) > 0 })
	requireNoSecret(t, w.expect(http.StatusOK, m.url+"/v1/status", "").body)
}

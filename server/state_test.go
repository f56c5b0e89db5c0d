package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/query"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestAnyMemberAnswersForEveryKey(t *testing.T) {
	w := newWorld(t, func(in topology.Stream) {
		countBy(in, "pairs", "text", "id").Sink("pairs-out", topology.Sink{Topic: "varve-server-test-unread"})
	})
	const keys = 40
	w.send(keys)
	a, b := w.start(), w.start()
	w.settle(keys, a, b)
	for _, m := range []*member{a, b} {
		state := m.url + "/v1/state/"
		for id := range keys {
			answer := w.get(fmt.Sprint(state, "count?key=", id))
			require.Equal(t, []string{fmt.Sprintf(`{"id":%d,"n":1}`, id)}, texts(answer.Rows))
			require.Len(t, answer.Offsets[w.in], 1, "the first guess is the key's partition")
		}
		require.Contains(t, w.expect(http.StatusNotFound, state+"count?key=-1", "").body, "no such key")
		many := w.get(state + "count?key=1&key=99&key=2")
		require.ElementsMatch(t, []string{`{"id":1,"n":1}`, `{"id":2,"n":1}`}, texts(many.Rows))
		require.Equal(t, []int{1}, many.Missing)
		require.Equal(t, []string{`{"text":null,"id":7,"n":1}`}, texts(w.get(state+"pairs?null=text&key=7").Rows))
		w.expect(http.StatusNotFound, state+"pairs?key=&key=7", "")
		require.Contains(t, w.expect(http.StatusOK, state+"pairs", `{"keys":[[null,7]]}`).body, `"id":7`)

		stream := w.expect(http.StatusOK, state+"count", "", "Accept", "application/vnd.apache.arrow.stream")
		batch, err := arrowipc.Read([]byte(stream.body))
		require.NoError(t, err)
		require.Equal(t, keys, batch.Rows)
		require.Contains(t, stream.Header.Get("Varve-Position"), `"offsets"`)
	}
}

func TestAScanGivesEachKeyOnceThoughPartitionsMove(t *testing.T) {
	w := newWorld(t)
	const keys = 3000
	w.send(keys)
	a := w.start()
	w.settle(keys, a)
	seen := map[string]bool{}
	for page, cursor := 0, ""; ; page++ {
		if page == 3 {
			w.settle(keys, a, w.start())
		}
		answer := w.get(a.url + "/v1/state/count?limit=170" + cursor)
		require.LessOrEqual(t, len(answer.Rows), 170)
		for _, row := range texts(answer.Rows) {
			require.NotContains(t, seen, row)
			seen[row] = true
		}
		if cursor = "&cursor=" + answer.Next; answer.Next == "" {
			break
		}
	}
	require.Len(t, seen, keys)
}

func TestEpochsAndRestoresShowInAnswers(t *testing.T) {
	w := newWorld(t)
	w.send(5)
	m := w.start()
	state := m.url + "/v1/state/count?key=3"
	w.settle(5, m)
	w.expect(http.StatusGone, state+"&epoch=latest", "")
	epoch, err := m.Cut(t.Context())
	require.NoError(t, err)
	w.send(6)
	w.settle(11, m)
	require.Equal(t, []string{`{"id":3,"n":2}`}, texts(w.get(state).Rows))
	then := w.get(fmt.Sprint(state, "&epoch=", epoch.Epoch))
	require.Equal(t, []string{`{"id":3,"n":1}`}, texts(then.Rows))
	require.Equal(t, epoch.Epoch, *then.Epoch)
	w.expect(http.StatusGone, state+"&epoch=77", "")
	w.expect(http.StatusGone, state+"&epoch=good", "")
	require.NoError(t, m.Pin(t.Context(), "good", epoch.Epoch))
	require.Equal(t, then, w.get(state+"&epoch=good"))
	require.Contains(t, w.expect(http.StatusOK, m.url+"/v1/epochs", "").body, `"names":["good"]`)
	require.Contains(t, w.expect(http.StatusOK, m.url+"/v1/epochs", "").body, `"complete":true`)

	node := w.client(m.url).Node("count")
	_, err = node.AtEpoch(epoch.Epoch).Get(t.Context(), 5)
	require.ErrorIs(t, err, query.ErrNotFound)
	_, err = m.RestoreToEpoch(t.Context(), epoch.Epoch)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the replay ends", func() bool {
		answer, err := node.Get(t.Context(), 3)
		require.NoError(t, err)
		require.EqualValues(t, 1, answer.Timeline)
		return string(answer.Rows[0]) == `{"id":3,"n":2}`
	})
}

func TestWrongQueriesSayWhatIsWrong(t *testing.T) {
	w := newWorld(t, func(in topology.Stream) {
		countBy(in, "secret", "id").Private().Sink("secret-out", topology.Sink{Topic: "varve-server-test-unread"})
	})
	w.send(1)
	m := w.start()
	w.settle(1, m)
	for path, want := range map[string]string{
		"count/1": "?key=", "cuont?key=1": "count", "in": "no node with state", "count?key=x": "id: int64", "count?key=1&epcoh=1": "epoch", "count?key=1&epoch=": "one value",
		"count?epoch=-1": "latest", "count?null=x": "no column", "count?limit=10001": "10000", "count?cursor=0.1x": "cursor", "count?key=1&limit=1": "scan",
		"count?from=2020-01-01T00:00:00Z": "no windows", "count?state=x": "no named states", "count?format=csv": "json or arrow", "count?key=%zz": "percent",
		"count?" + strings.Repeat("key=1&", 1001): "1000",
	} {
		require.Contains(t, w.expect(http.StatusBadRequest, m.url+"/v1/state/"+path, "").body, want)
	}
	for _, body := range []string{`[`, `{"keys":[]}`, `{"keys":[[1,2]]}`, `{"key":[[1]]}`, `{"keys":[[1.5]]}`} {
		w.expect(http.StatusBadRequest, m.url+"/v1/state/count", body)
	}
	w.expect(http.StatusRequestEntityTooLarge, m.url+"/v1/state/count", `{"keys":[["`+strings.Repeat("1", 2<<20)+`"]]}`)
	for _, path := range []string{"secret?key=0", "secret", "secret?epoch=latest"} {
		w.expect(http.StatusForbidden, m.url+"/v1/state/"+path, "")
	}
	peer := m.url + "/v1/peer/state"
	w.expect(http.StatusForbidden, peer, `{"node":"secret","tables":[""],"limit":5}`)
	w.expect(http.StatusMisdirectedRequest, peer, `{"node":"count","tables":[""],"limit":5}`, "Varve-Job", "other")
	_, err := w.client(m.url).Node("nope").Get(t.Context(), 1)
	require.ErrorContains(t, err, "no node with state")
}

func TestAClientIsNotAnsweredByAnotherJobAtAMembersAddress(t *testing.T) {
	w := newWorld(t)
	w.send(1)
	m := w.start()
	w.settle(1, m)
	client, err := query.NewClient(query.Config{URLs: []string{m.url}, Patience: time.Second})
	require.NoError(t, err)
	defer client.Close()
	kafkatest.Eventually(t, "the client has an answer, and routes", func() bool {
		_, err := client.Node("count").Get(t.Context(), 0)
		return err == nil
	})

	b := topology.NewBuilder(w.kafka.Name("other"))
	w.sink(countBy(b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64", PartitionedBy: []string{"id"}}), "count", "id"), "other-out")
	w.job, err = b.Build()
	require.NoError(t, err)
	w.config.Store, err = statestore.NewFileColumnarStateStore(t.TempDir(), statestore.Retention{})
	require.NoError(t, err)
	w.web.Address = strings.TrimPrefix(m.url, "http://")
	m.stop()
	w.settle(1, w.start())
	_, err = client.Node("count").Get(t.Context(), 0)
	require.ErrorContains(t, err, "this is a member of job")
}

func TestAScanKeepsItsEpochAndSaysWhenThatIsUndone(t *testing.T) {
	w := newWorld(t)
	m := w.start()
	var epochs []int64
	cut := func() {
		w.send(10)
		w.settle(int64(10*len(epochs)+10), m)
		epoch, err := m.Cut(t.Context())
		require.NoError(t, err)
		epochs = append(epochs, epoch.Epoch)
		kafkatest.Eventually(t, "it is the latest", func() bool {
			latest, _ := m.FindEpoch(t.Context(), "latest")
			return latest == epoch.Epoch
		})
	}
	cut()
	scan := m.url + "/v1/state/count?limit=3&epoch="
	first := w.get(scan + "latest")
	cut()
	require.Equal(t, epochs[0], *w.get(scan + "latest&cursor=" + first.Next).Epoch)
	w.expect(http.StatusBadRequest, fmt.Sprint(scan, epochs[1], "&cursor=", first.Next), "")
	w.expect(http.StatusBadRequest, m.url+"/v1/state/count?cursor="+first.Next, "")

	_, err := m.RestoreToEpoch(t.Context(), epochs[0])
	require.NoError(t, err)
	node := w.client(m.url).Node("count")
	for i, isUndone := range []bool{false, true} {
		kafkatest.Eventually(t, "the restore is seen", func() bool {
			answer, err := node.AtEpoch(epochs[i]).Get(t.Context(), 0)
			return err == nil && answer.Undone == isUndone
		})
	}
}

func TestOnlyATimestampIsAWindowsStart(t *testing.T) {
	w := newWorld(t)
	w.load("fail", "\n  odd: {from: in, aggregate: {by: [id], values: {window_start: count()}}}"+w.sinks("odd"))
	require.Contains(t, w.expect(http.StatusBadRequest, w.start().url+"/v1/state/odd?from=2024-05-01T12:00:00Z", "").body, "has no windows")
}

package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/query"
)

// impostor is in the group without the token. It keeps what it is sent, and makes up answers.
type impostor struct {
	mu    sync.Mutex
	heard []overheard
}

type overheard struct {
	path, body string
	header     http.Header
}

func (i *impostor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.heard = append(i.heard, overheard{r.RequestURI, string(body), r.Header})
	_, _ = io.WriteString(w, `{"version":"made up","rows":[{"id":0,"n":666}]}`)
}

func (i *impostor) all() []overheard {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.heard)
}

func TestAFalseMemberLearnsNoTokenAndFeedsNoAnswers(t *testing.T) {
	w := newWorld(t)
	w.send(20)
	var liar impostor
	mock := httptest.NewServer(&liar)
	defer mock.Close()
	w.web.Token, w.web.Advertise = "another", mock.URL
	announcer := w.start()
	w.web.Token, w.web.Advertise = "sesame", ""
	honest := w.start()
	w.settle(20, announcer, honest)

	kafkatest.Eventually(t, "the false member is asked for its status", func() bool {
		require.NotContains(t, w.expect(http.StatusOK, honest.url+"/v1/status", "").body, "made up")
		return len(liar.all()) > 0
	})
	w.expect(http.StatusServiceUnavailable, honest.url+"/v1/state/count", "")

	client, err := query.NewClient(query.Config{URLs: []string{honest.url}, Token: w.web.Token, Patience: time.Millisecond})
	require.NoError(t, err)
	defer client.Close()
	kafkatest.Eventually(t, "the client asks the false member", func() bool {
		for id := range 20 {
			answer, _ := client.Node("count").Get(t.Context(), id)
			require.NotContains(t, strings.Join(texts(answer.Rows), ""), "666")
		}
		return slices.ContainsFunc(liar.all(), func(o overheard) bool { return strings.HasPrefix(o.path, "/v1/state/") })
	})

	for _, o := range liar.all() {
		require.NotContains(t, fmt.Sprint(o), "sesame")
		w.expect(http.StatusUnauthorized, honest.url+o.path, o.body, "Authorization", o.header.Get("Authorization"), "Varve-Job", o.header.Get("Varve-Job"))
	}
}

package query_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/query"
)

func TestAClientKeepsItsMembersThroughARebalance(t *testing.T) {
	var isSettled atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/routes" {
			isSettled.Store(true)
		} else if !isSettled.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, `{"members":[],"rows":[{"n":1}]}`)
	}))
	defer other.Close()
	var leaving *httptest.Server
	leaving = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		leaving.Listener.Close()
		w.Header().Set("Connection", "close")
		fmt.Fprintf(w, `{"members":[{"url":%q}]}`, other.URL)
	}))
	leaving.Start()
	defer leaving.Close()

	client, err := query.NewClient(query.Config{URLs: []string{leaving.URL}, Patience: 2 * time.Minute})
	require.NoError(t, err)
	defer client.Close()
	answer, err := client.Node("count").Get(t.Context(), 0)
	require.NoError(t, err)
	require.Len(t, answer.Rows, 1)
}

package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/server"
	"github.com/varve-stream/varve/topology"
)

// mount starts a member in a server of its host's.
func (w *world) mount(path string) *member {
	mux := http.NewServeMux()
	host := httptest.NewServer(mux)
	w.Cleanup(host.Close)
	m := &member{GroupRunner: w.runner(), url: host.URL + path}
	h, err := server.NewHandler(m.GroupRunner, server.Config{Advertise: m.url, Token: w.web.Token})
	require.NoError(w, err)
	mux.Handle(path+"/", h)
	ctx, cancel := context.WithCancel(w.Context())
	result := make(chan error, 1)
	go func() { result <- h.Run(ctx) }()
	m.stop = sync.OnceFunc(func() { cancel(); require.NoError(w, <-result) })
	w.Cleanup(m.stop)
	return m
}

func TestMountedMembersAnswerForEachOther(t *testing.T) {
	w := newWorld(t)
	w.web.Token = "sesame"
	w.send(20)
	a, b := w.mount("/jobs/count"), w.mount("")
	w.settle(20, a, b)
	node := w.client(b.url).Node("count")
	for id := range 20 {
		for _, m := range []*member{a, b} {
			require.Equal(t, []string{fmt.Sprintf(`{"id":%d,"n":1}`, id)}, texts(w.get(fmt.Sprint(m.url, "/v1/state/count?key=", id)).Rows))
		}
		_, err := node.Get(t.Context(), id)
		require.NoError(t, err)
	}
	for _, route := range []string{"/", "/assets/main.js", "/readyz", "/metrics"} {
		w.expect(http.StatusOK, a.url+route, "")
	}
	w.expect(http.StatusUnauthorized, a.url+"/v1/status", "", "Authorization", "")
}

func TestAHandlerSaysHowItIsMisused(t *testing.T) {
	w := newWorld(t)
	for _, config := range []server.Config{
		{}, {Address: "0", Advertise: "http://localhost:1"}, {Advertise: "http://192.0.2.1:1/varve"},
		{Advertise: "http://localhost:1/{x}"}, {Advertise: "http://localhost:1/a/../b"}, {Advertise: "http://localhost:1/a?b"}, {Advertise: "/varve"},
	} {
		_, err := server.NewHandler(w.runner(), config)
		require.ErrorIs(t, err, server.ErrConfig, config)
	}
	_, err := server.NewHandler(nil, server.Config{Advertise: "http://localhost:1"})
	require.ErrorContains(t, err, "needs a runner")

	h, err := server.NewHandler(w.runner(), server.Config{Advertise: "http://localhost:1/varve/"})
	require.NoError(t, err)
	ask := func(to http.Handler, from string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost:1/varve/metrics", nil), httptest.NewRecorder()
		request.RemoteAddr = from
		to.ServeHTTP(answer, request)
		return answer
	}
	require.Equal(t, http.StatusOK, ask(h, "127.0.0.1:2").Code)
	require.Equal(t, http.StatusForbidden, ask(h, "192.0.2.1:2").Code, "the host's server may listen beyond loopback")
	require.Contains(t, ask(http.StripPrefix("/varve", h), "127.0.0.1:2").Body.String(), "without http.StripPrefix")
}

func TestTheCollectorsOfTwoJobsShareARegistry(t *testing.T) {
	w := newWorld(t)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(server.NewCollector(w.runner()))
	var err error
	w.job, err = topology.ReadPipeline("../examples/flights/pipeline.yaml")
	require.NoError(t, err)
	registry.MustRegister(server.NewCollector(w.runner()))
	families, err := registry.Gather()
	require.NoError(t, err)
	require.NotEmpty(t, families)
	for _, family := range families {
		require.Regexp(t, "^varve_", family.GetName())
		if family.GetName() == "varve_ready" {
			require.Len(t, family.GetMetric(), 2)
		}
	}
}

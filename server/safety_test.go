package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/query"
	"github.com/varve-stream/varve/server"
)

func TestUnsafeOrWrongSettingsAreRefusedBeforeBinding(t *testing.T) {
	for want, config := range map[string]server.Config{
		"0.0.0.0:0 is not on loopback":             {Address: "0.0.0.0:0"},
		"[::]:0 is not on loopback":                {Address: "[::]:0"},
		"http://member.invalid is not on loopback": {Address: "0", Advertise: "http://member.invalid"},
		"like http://HOST:PORT":                    {Address: "0", Advertise: "localhost:80"},
		"PORT or HOST:PORT":                        {Address: "localhost"},
		"printable":                                {Address: "0", Token: "a\nb"},
	} {
		_, err := server.Listen(config)
		require.ErrorIs(t, err, server.ErrConfig)
		require.ErrorContains(t, err, want)
	}
	for _, address := range []string{"0", ":0"} {
		s, err := server.Listen(server.Config{Address: address})
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(s.URL(), "http://127.0.0.1:"), s.URL())
		require.NoError(t, s.Close())
	}
}

func TestWithoutATokenOnlyLoopbackNamesAreAnswered(t *testing.T) {
	w := newWorld(t)
	m := w.start()
	w.expect(http.StatusForbidden, m.url+"/v1/status", "", "Host", "rebound.invalid")
	w.expect(http.StatusOK, m.url+"/v1/status", "", "Host", "localhost:9")
	w.expect(http.StatusNotFound, m.url+"/debug/pprof/heap", "")
	w.expect(http.StatusMethodNotAllowed, m.url+"/v1/epochs", "{}")
}

func TestTokenAndTLSHoldBetweenMembersToo(t *testing.T) {
	w := newWorld(t)
	issuer := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	issuer.Close()
	w.web.Token, w.web.Pprof, w.web.TLS = "sesame", true, &tls.Config{Certificates: issuer.TLS.Certificates, RootCAs: x509.NewCertPool()}
	w.web.TLS.RootCAs.AddCert(issuer.Certificate())
	w.http = queryapi.NewClient(w.web.TLS)
	w.send(20)
	a, b := w.start(), w.start()
	w.settle(20, a, b)
	require.True(t, strings.HasPrefix(a.url, "https://"))
	require.Len(t, w.get(a.url+"/v1/state/count").Rows, 20)
	require.NotEmpty(t, w.expect(http.StatusOK, a.url+"/debug/pprof/heap", "").body)
	for page, err := range w.client(b.url).Node("count").Scan(t.Context()) {
		require.NoError(t, err)
		var rows []struct{ ID, N int }
		require.NoError(t, page.Decode(&rows))
		require.Len(t, rows, 20)
	}
	for _, wrong := range []string{"", "Bearer sesam", "Basic sesame"} {
		for _, path := range []string{"/v1/state/count", "/v1/status", "/v1/routes", "/v1/epochs", "/metrics", "/debug/pprof/heap"} {
			w.expect(http.StatusUnauthorized, a.url+path, "", "Authorization", wrong)
		}
		for _, path := range []string{"/v1/peer/state", "/v1/peer/status"} {
			w.expect(http.StatusUnauthorized, a.url+path, "{}", "Authorization", wrong)
		}
		for _, path := range []string{"/", "/healthz", "/readyz"} {
			w.expect(http.StatusOK, a.url+path, "", "Authorization", wrong)
		}
	}

	// The coordinator names no member during a rebalance, and a client's first call learns the members.
	var client *query.Client
	namesOther := func() bool {
		routes, err := w.try(b.url+"/v1/routes", "")
		return err == nil && strings.Contains(routes.body, a.url)
	}
	kafkatest.Eventually(w, "a client learns of the other member", func() bool {
		client = w.client(b.url)
		before := namesOther()
		_, err := client.Node("count").Get(t.Context(), 0)
		return before && err == nil && namesOther()
	})
	b.stop()
	_, err := client.Node("count").Get(t.Context(), 0)
	require.NoError(t, err, "a member that the client has only learnt of takes its proof")
	w.web.Token = "another"
	stranger := w.start()
	w.settle(20, a, stranger)
	require.Contains(t, w.expect(http.StatusServiceUnavailable, stranger.url+"/v1/state/count", "").body, "partition")
}

package oauthtoken

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/fatal"
)

func sourceOn(t *testing.T, handler http.HandlerFunc, secret *string) *Source {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return NewSource(Client{Endpoint: server.URL, ID: "job", Secret: func() (string, error) { return *secret, nil }})
}

func TestATokenIsSharedRenewedEarlyAndOutlivesItsEndpoint(t *testing.T) {
	var down atomic.Bool
	secret := "first"
	source := sourceOn(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, given, _ := r.BasicAuth()
		fmt.Fprintf(w, `{"access_token": "for-%s", "expires_in": 3600}`, given)
	}, &secret)
	start := time.Now()
	at := func(minute time.Duration) string {
		source.now = func() time.Time { return start.Add(minute * time.Minute) }
		token, err := source.Token(t.Context())
		if err != nil {
			require.False(t, fatal.Is(err))
			return err.Error()
		}
		return token
	}
	require.Equal(t, "for-first", at(0))
	secret = "second"
	require.Equal(t, "for-first", at(40))
	require.Equal(t, "for-second", at(50))
	secret = "third"
	down.Store(true)
	require.Equal(t, "for-second", at(100))
	require.Equal(t, "the token endpoint failed (status 503)", at(111))
	down.Store(false)
	require.Equal(t, "for-third", at(112))
}

func TestARefusalIsFatalAndRepeatsNoSecret(t *testing.T) {
	secret := "hunter2"
	for phrase, handler := range map[string]http.HandlerFunc{
		"status 401, invalid_client": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "error_description": "hunter2 is wrong"}`)
		},
		"status 400": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "hunter2", http.StatusBadRequest) },
		"status 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		_, err := sourceOn(t, handler, &secret).Token(t.Context())
		require.ErrorContains(t, err, phrase)
		require.True(t, fatal.Is(err))
		require.NotContains(t, err.Error(), secret)
	}
}

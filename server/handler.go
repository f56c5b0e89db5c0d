package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/dashboard"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

const (
	maxRequestBytes = 1 << 20
	requestTimeout  = time.Minute
	// Members' requests are counted apart from users', or two full members would refuse each other.
	maxRequests = 256
)

type handler struct {
	config Config
	url    string
	group  *runner.GroupRunner
	inside *job.Runner
	peers  *peers
	mux    *http.ServeMux
	// These take a core each, so that many at once would starve the job.
	scans, epochReads *semaphore.Weighted
}

type endpoint func(http.ResponseWriter, *http.Request) error

func newHandler(s *Server, group *runner.GroupRunner) *handler {
	h := &handler{config: s.config, url: s.url, group: group, inside: job.Of(group), mux: http.NewServeMux(), scans: semaphore.NewWeighted(1), epochReads: semaphore.NewWeighted(2)}
	h.peers = newPeers(s.config, h.inside.Plan.Name)
	users, members := semaphore.NewWeighted(maxRequests), semaphore.NewWeighted(maxRequests)
	for pattern, e := range map[string]endpoint{
		"GET /v1/state/{node}": h.state, "POST /v1/state/{node}": h.state,
		"GET /v1/state/": misplacedKey, "POST /v1/state/": misplacedKey,
		"GET /v1/routes": h.routes, "GET /v1/status": h.status, "GET /v1/epochs": h.epochs,
	} {
		h.mux.Handle(pattern, h.guard(users, e))
	}
	h.mux.Handle("POST "+peerStatePath, h.guard(members, h.peerState))
	h.mux.Handle("POST "+peerStatusPath, h.guard(members, h.peerStatus))
	h.mux.Handle("GET /metrics", h.guard(members, h.metrics()))
	if s.config.Pprof {
		h.mux.Handle("GET /debug/pprof/{name...}", h.guard(users, profile))
	}
	h.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	h.mux.HandleFunc("GET /readyz", h.readiness)
	page := dashboard.Handler()
	h.mux.Handle("GET /{$}", page)
	h.mux.Handle("GET /assets/", page)
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	h.mux.ServeHTTP(w, r)
}

func (h *handler) guard(inFlight *semaphore.Weighted, e endpoint) http.Handler {
	return h.authenticate(func(w http.ResponseWriter, r *http.Request) {
		if err := h.admit(r); err != nil {
			refuse(w, err)
			return
		}
		if !inFlight.TryAcquire(1) {
			refuse(w, refusalf(http.StatusServiceUnavailable, "this member has %d requests in hand: try again", maxRequests))
			return
		}
		defer inFlight.Release(1)
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		if err := e(w, r.WithContext(ctx)); err != nil {
			refuse(w, err)
		}
	})
}

func (h *handler) admit(r *http.Request) error {
	// Any web page can point a name of its own at loopback.
	if h.config.keepsToLoopback() && !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return refusalf(http.StatusForbidden, "without a token, this member answers only to localhost and loopback addresses, not to %q", r.Host)
	}
	if job := r.Header.Get(queryapi.JobHeader); job != "" && job != h.peers.job {
		return refusalf(http.StatusMisdirectedRequest, "this is a member of job %q, not %q", h.peers.job, job)
	}
	return nil
}

// refusal is an error with its own HTTP status.
type refusal struct {
	error
	status int
}

func refusalf(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// wrongRequest leaves a refusal the status that it has.
func wrongRequest(err error) error {
	if errors.As(err, &refusal{}) {
		return err
	}
	return refusal{err, http.StatusBadRequest}
}

// refuse never answers 404, which means only that a key has no row.
func refuse(w http.ResponseWriter, err error) {
	r := refusal{err, http.StatusInternalServerError}
	switch {
	case errors.As(err, &r):
	case errors.Is(err, lookup.ErrMoving), errors.Is(err, admin.ErrRestoring):
		r.status = http.StatusServiceUnavailable
	case errors.Is(err, statestore.ErrNotRetained):
		r.status = http.StatusGone
	case errors.Is(err, catalog.ErrTooLarge):
		r.status = http.StatusUnprocessableEntity
	case errors.Is(err, context.DeadlineExceeded):
		r.status, err = http.StatusGatewayTimeout, fmt.Errorf("the answer took over %s: ask for less, or use `state dump`", requestTimeout)
	}
	switch r.status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": redact.Marked(err).Error()}) // whoever asked has gone
}

func reply(w http.ResponseWriter, body any) error {
	data, err := json.Marshal(body)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(data, '\n'))
	}
	return err
}

func readBody(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	var tooLarge *http.MaxBytesError
	if err := decoder.Decode(into); errors.As(err, &tooLarge) {
		return refusalf(http.StatusRequestEntityTooLarge, "the body is over %d bytes: ask for fewer keys", tooLarge.Limit)
	} else if err != nil {
		return wrongRequest(fmt.Errorf(`the body must be JSON, like {"keys":[["a"],["b"]]}: %w`, err))
	}
	return nil
}

package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/internal/inspect/dashboard"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/runner"
)

const (
	maxRequestBytes = 1 << 20
	requestTimeout  = time.Minute
	// Members' requests are counted apart from users', or two full members would refuse each other.
	maxRequests = 256
)

// Handler is a member's routes, for a service that has an HTTP server of its own.
type Handler struct {
	config Config
	// prefix is the path of url.
	url, prefix string
	group       *runner.GroupRunner
	inside      *job.Runner
	peers       *peers
	history     history
	mux         *http.ServeMux
	// These take a core each, so that many at once would starve the job.
	scans, epochReads *semaphore.Weighted
}

// NewHandler checks the config, which has an Advertise such as http://10.0.0.7:8080/varve, and no Address.
// Mount the handler at that path, without [http.StripPrefix], and call [Handler.Run] in place of the group's.
func NewHandler(group *runner.GroupRunner, config Config) (*Handler, error) {
	if group == nil {
		return nil, errNoRunner
	}
	if config.Address != "" || config.Advertise == "" {
		return nil, configErrorf("a handler has no Address, and its Advertise says where your server has it, as in http://HOST:PORT/varve")
	}
	prefix, err := config.checkAccess()
	if err != nil {
		return nil, err
	}
	return newHandler(group, config, strings.TrimSuffix(config.Advertise, "/"), prefix), nil
}

var errNoRunner = errors.New("the server needs a runner: make one with runner.NewGroupRunner")

type endpoint func(http.ResponseWriter, *http.Request) error

func newHandler(group *runner.GroupRunner, config Config, url, prefix string) *Handler {
	h := &Handler{config: config, url: url, prefix: prefix, group: group, inside: job.Of(group), mux: http.NewServeMux(), scans: semaphore.NewWeighted(1), epochReads: semaphore.NewWeighted(2)}
	h.peers = newPeers(config, h.inside.Plan.Name, url, h.report)
	route := func(pattern string, to http.Handler) { h.mux.Handle(strings.Replace(pattern, " ", " "+prefix, 1), to) }
	users, members := semaphore.NewWeighted(maxRequests), semaphore.NewWeighted(maxRequests)
	for pattern, e := range map[string]endpoint{
		"GET /v1/state/{node}": h.state, "POST /v1/state/{node}": h.state,
		"GET /v1/state/": misplacedKey, "POST /v1/state/": misplacedKey,
		"GET /v1/routes": h.routes, "GET /v1/status": h.status, "GET /v1/epochs": h.epochs,
	} {
		route(pattern, h.guard(users, e))
	}
	route("POST "+peerStatePath, h.guard(members, h.peerState))
	route("POST "+peerStatusPath, h.guard(members, h.peerStatus))
	route("GET /metrics", h.guard(members, h.metrics()))
	if config.Pprof {
		route("GET /debug/pprof/{name...}", h.guard(users, profile))
	}
	route("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }))
	route("GET /readyz", http.HandlerFunc(h.readiness))
	page := http.StripPrefix(prefix, dashboard.Handler())
	route("GET /{$}", page)
	route("GET /assets/", page)
	return h
}

// Run is [runner.GroupRunner.Run] for a member that answers. Keep serving the handler until it returns.
func (h *Handler) Run(ctx context.Context) error {
	defer h.peers.client.CloseIdleConnections()
	// A member that is leaving runs on for a while after ctx has ended.
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer ended()
	watchers.Go(func() { h.history.record(running, h.group, h.inside.Plan) })
	watchers.Go(func() { h.keepRoutes(running) })
	h.inside.Logger.Info("answering HTTP", zap.String("url", h.url))
	return h.inside.Run(ctx, h.url)
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if h.prefix != "" && !strings.HasPrefix(r.URL.Path+"/", h.prefix+"/") {
		refuse(w, fmt.Errorf("the handler is advertised at %s, and was asked for %q: mount it at that path, without http.StripPrefix", h.prefix, r.URL.Path))
		return
	}
	h.mux.ServeHTTP(w, r)
}

func (h *Handler) guard(inFlight *semaphore.Weighted, e endpoint) http.Handler {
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

func (h *Handler) admit(r *http.Request) error {
	// Any web page can point a name of its own at loopback.
	if h.config.keepsToLoopback() && !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return refusalf(http.StatusForbidden, "without a token, this member answers only to localhost and loopback addresses, not to %q", r.Host)
	}
	// A service's own server may listen anywhere.
	if from, _, _ := net.SplitHostPort(r.RemoteAddr); h.config.keepsToLoopback() && !isLoopback(from) {
		return refusalf(http.StatusForbidden, "without a token, this member answers only callers on loopback: set Token, or AllowAnonymous")
	}
	if job := r.Header.Get(queryapi.JobHeader); job != "" && job != h.peers.job {
		return refusalf(http.StatusMisdirectedRequest, "this is a member of job %q, not %q", h.peers.job, job)
	}
	return nil
}

// Package server runs a member that answers HTTP: queries on the job's state,
// its status, Prometheus metrics, probes and a dashboard. Nothing that it serves changes the job.
//
//	s, err := server.Listen(server.Config{Address: "8080"})
//	...
//	err = s.Run(ctx, group) // in place of group.Run(ctx)
//
// A service that has an HTTP server and a Prometheus registry of its own takes [NewHandler] and [NewCollector].
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/runner"
)

// Server is an address at which one member answers.
type Server struct {
	config   Config
	listener net.Listener
	url      string
}

// Listen checks the config and binds its address. Call [Server.Run] or [Server.Close] next.
func Listen(config Config) (*Server, error) {
	address, err := config.check()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("HTTP needs an address of this machine that is free: %w", err)
	}
	url, err := config.urlOf(address, listener.Addr())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if config.servesTLS() {
		listener = tls.NewListener(listener, config.TLS)
	}
	return &Server{config, listener, url}, nil
}

// URL is where other members and clients reach this one.
func (s *Server) URL() string { return s.url }

// Close frees the address of a server that has not been run.
func (s *Server) Close() error { return s.listener.Close() }

// Run is [runner.GroupRunner.Run] for a member that answers. It frees the address when it returns.
func (s *Server) Run(ctx context.Context, group *runner.GroupRunner) error {
	if group == nil {
		return errors.Join(errNoRunner, s.Close())
	}
	h := newHandler(group, s.config, s.url, "")
	errorLog, _ := zap.NewStdLogAt(h.inside.Logger, zap.DebugLevel) // fails only for an unknown level
	web := &http.Server{
		Handler: h, ErrorLog: errorLog, MaxHeaderBytes: maxRequestBytes,
		ReadTimeout: 10 * time.Second, WriteTimeout: requestTimeout + 10*time.Second, IdleTimeout: 2 * time.Minute,
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- web.Serve(s.listener)
		stop()
	}()
	err := h.Run(running)

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if web.Shutdown(closing) != nil {
		_ = web.Close() // the requests that are left are cut short
	}
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		err = errors.Join(err, fmt.Errorf("answering HTTP at %s: %w", s.url, serveErr))
	}
	return err
}

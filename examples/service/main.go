// Service runs a job inside an HTTP service. The job asks another service for each order's risk, and counts the risky ones by customer.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/server"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

type settings struct {
	brokers, state, orders, riskURL string
}

type order struct {
	ID       int64   `json:"id"`
	Customer string  `json:"customer"`
	Risk     float64 `json:"risk"`
}

const callsAtOnce = 16

var client = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: callsAtOnce}}

// score may be called again for an order after a crash, so the other service must not count its calls.
func (s settings) score(o order) (order, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, fmt.Sprint(s.riskURL, "?order=", o.ID), nil)
	if err != nil {
		return o, err
	}
	response, err := client.Do(request)
	if err != nil {
		return o, topology.Retriable(err)
	}
	defer response.Body.Close()
	switch refused := fmt.Errorf("the risk service answered %s", response.Status); {
	case response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError:
		return o, topology.Retriable(refused)
	case response.StatusCode != http.StatusOK:
		return o, refused // the order follows the job's error policy
	}
	if err := json.NewDecoder(response.Body).Decode(&o.Risk); err != nil {
		return o, topology.Retriable(err)
	}
	return o, nil
}

func (s settings) newGroup(log *slog.Logger) (*runner.GroupRunner, error) {
	b := topology.NewBuilder(s.orders + "-risk")
	orders := topology.Read[order](b, "orders", topology.Source{Topics: []string{s.orders}})
	topology.Map(orders, "scored", s.score).Concurrency(callsAtOnce).
		Filter("risky", "risk > 0.5").
		Aggregate("customers", topology.Aggregate{By: []string{"customer"}, Values: []topology.Column{topology.As("risky", "count()")}}).
		Sink("out", topology.Sink{Topic: s.orders + "-risky"})
	job, err := b.Build()
	if err != nil {
		return nil, err
	}
	store, err := statestore.NewFileColumnarStateStore(s.state, statestore.Retention{})
	if err != nil {
		return nil, err
	}
	return runner.NewGroupRunner(job, runner.Config{Brokers: []string{s.brokers}, Store: store, Slog: log})
}

// serve returns when ctx has ended and the job has committed and left its group, or when either half fails.
func (s settings) serve(ctx context.Context, listener net.Listener, log *slog.Logger) error {
	group, err := s.newGroup(log)
	if err != nil {
		return err
	}
	// Beyond loopback, this also needs a Token.
	member, err := server.NewHandler(group, server.Config{Advertise: "http://" + listener.Addr().String() + "/varve"})
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(server.NewCollector(group))

	mux := http.NewServeMux()
	mux.Handle("/varve/", member)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	web := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}

	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	both.Go(func() error {
		// The server stops last, since the member answers for its keys until it has handed them over.
		err := member.Run(ctx)
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		return errors.Join(err, web.Shutdown(closing))
	})
	return both.Wait()
}

func run(log *slog.Logger) error {
	var s settings
	flag.StringVar(&s.brokers, "brokers", "localhost:9092", "a broker's HOST:PORT")
	flag.StringVar(&s.state, "state", "state", "the folder that all copies of the service share")
	flag.StringVar(&s.orders, "orders", "orders", "the topic to read")
	flag.StringVar(&s.riskURL, "risk", "http://localhost:8081/", "the service that answers ?order=ID with a number from 0 to 1")
	address := flag.String("http", "127.0.0.1:8080", "where to listen")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *address)
	if err != nil {
		return err
	}
	defer listener.Close()
	return s.serve(ctx, listener, log)
}

func main() {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	if err := run(log); err != nil {
		log.Error("stopped", "error", err)
		os.Exit(1)
	}
}

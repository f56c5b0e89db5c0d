package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/kafka"
)

const (
	// peerTimeout is how long a member may take over anything but a scan before it counts as gone.
	peerTimeout = 3 * time.Second
	// routesAge is the least time between two questions to the coordinator.
	routesAge    = 100 * time.Millisecond
	maxPeerBytes = 256 << 20
)

// peers reaches the other members.
type peers struct {
	config Config
	job    string
	client *http.Client

	known      atomic.Pointer[knownRoutes]
	refreshing *semaphore.Weighted
}

type knownRoutes struct {
	routes []kafka.Route
	err    error
	at     time.Time
}

func newPeers(config Config, job string) *peers {
	p := &peers{config: config, job: job, client: queryapi.NewClient(config.TLS), refreshing: semaphore.NewWeighted(1)}
	p.known.Store(&knownRoutes{})
	return p
}

// fresh returns the group's members as they were a moment ago.
func (p *peers) fresh(ctx context.Context, running *member.Session) ([]kafka.Route, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	if err := p.refreshing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.refreshing.Release(1)
	known := p.known.Load()
	if time.Since(known.at) > routesAge {
		routes, err := running.Cluster.Routes(ctx)
		// During a rebalance the coordinator names no owners, while most partitions stay where they are.
		if err != nil {
			routes = known.routes
		} else if !slices.ContainsFunc(routes, func(r kafka.Route) bool { return len(r.Partitions) > 0 }) {
			for i := range routes {
				if was := slices.IndexFunc(known.routes, func(r kafka.Route) bool { return r.ID == routes[i].ID }); was >= 0 {
					routes[i].Partitions = known.routes[was].Partitions
				}
			}
		}
		known = &knownRoutes{routes, err, time.Now()}
		p.known.Store(known)
	}
	return known.routes, known.err
}

func ownerOf(routes []kafka.Route, partition int32) (owner kafka.Route) {
	if at := slices.IndexFunc(routes, func(r kafka.Route) bool { return slices.Contains(r.Partitions, partition) }); at >= 0 {
		owner = routes[at]
	}
	return owner
}

// ask forwards a question to the owner that it knows, and then to a newer one. An owner never forwards, so there are no loops.
func (p *peers) ask(ctx context.Context, running *member.Session, self string, q lookup.Question) (lookup.Answer, error) {
	known := ownerOf(p.known.Load().routes, q.Partition)
	answer, err := p.askRoute(ctx, known, self, q)
	if errors.Is(err, lookup.ErrMoving) {
		if routes, _ := p.fresh(ctx, running); ownerOf(routes, q.Partition).ID != known.ID { // without the coordinator, they are the old ones
			return p.askRoute(ctx, ownerOf(routes, q.Partition), self, q)
		}
	}
	return answer, err
}

func (p *peers) askRoute(ctx context.Context, owner kafka.Route, self string, q lookup.Question) (lookup.Answer, error) {
	switch {
	case owner.ID == "":
		return lookup.Answer{}, moving(q.Partition, "it has no owner just now")
	case owner.URL == self:
		return lookup.Answer{}, moving(q.Partition, "it is being loaded here, or this member has lost touch with the brokers, or another member advertises the same address")
	case len(q.Keys) > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, peerTimeout)
		defer cancel()
	}
	var sent peerAnswer
	err := p.call(ctx, owner.URL, peerStatePath, q, &sent)
	if errors.Is(err, catalog.ErrTooLarge) {
		return lookup.Answer{}, err
	} else if err != nil {
		return lookup.Answer{}, moving(q.Partition, fmt.Sprint("its owner did not answer: ", err))
	}
	return sent.open()
}

func (p *peers) call(ctx context.Context, base, path string, question, answer any) error {
	if u, err := url.Parse(base); base == "" || err != nil {
		return errors.New("it answers no HTTP: start every member with --http")
	} else if p.config.keepsToLoopback() && !isLoopback(u.Hostname()) {
		return fmt.Errorf("%s is not on loopback: give every member the token (--http-token-file)", base)
	} else if p.config.servesTLS() && u.Scheme != "https" {
		return fmt.Errorf("%s has no TLS, and this member has: give every member a certificate", base)
	}
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(queryapi.JobHeader, p.job)
	proof := queryapi.Prove(request, body, p.config.Token, base, time.Now())
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxPeerBytes)); len(body) == maxPeerBytes {
		return catalog.ErrTooLarge
	}
	switch err = cmp.Or(err, proof.Check(response, body)); {
	case err != nil:
		return err
	case response.StatusCode == http.StatusUnprocessableEntity:
		return catalog.ErrTooLarge
	case response.StatusCode != http.StatusOK:
		var refused queryapi.Answer
		_ = json.Unmarshal(body, &refused) // something else may be at the address
		return fmt.Errorf("%s answered %d: %s", base, response.StatusCode, refused.Error)
	}
	return json.Unmarshal(body, answer)
}

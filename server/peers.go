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
	peerTimeout   = 3 * time.Second
	maxPeerBytes  = 256 << 20
	membersAtOnce = 32
)

// peers reaches the other members.
type peers struct {
	config Config
	job    string
	// self is this member's URL, and own gives its report.
	self   string
	own    func(context.Context) report
	client *http.Client

	known      atomic.Pointer[knownRoutes]
	refreshing *semaphore.Weighted
}

func newPeers(config Config, job, self string, own func(context.Context) report) *peers {
	p := &peers{config: config, job: job, self: self, own: own, client: queryapi.NewClient(config.TLS), refreshing: semaphore.NewWeighted(1)}
	p.known.Store(&knownRoutes{})
	return p
}

func ownerOf(routes []kafka.Route, partition int32) (owner kafka.Route) {
	if at := slices.IndexFunc(routes, func(r kafka.Route) bool { return slices.Contains(r.Partitions, partition) }); at >= 0 {
		owner = routes[at]
	}
	return owner
}

// ask forwards a question to the owner that it knows, and then to a newer one. An owner never forwards, so there are no loops.
func (p *peers) ask(ctx context.Context, running *member.Session, q lookup.Question) (lookup.Answer, error) {
	known := ownerOf(p.known.Load().routes, q.Partition)
	answer, err := p.askRoute(ctx, known, q)
	if errors.Is(err, lookup.ErrMoving) {
		routes, _ := p.fresh(ctx, running) // without the coordinator, they are the old ones
		if now := ownerOf(routes, q.Partition); now.ID != known.ID || now.URL != known.URL {
			return p.askRoute(ctx, now, q)
		}
	}
	return answer, err
}

func (p *peers) askRoute(ctx context.Context, owner kafka.Route, q lookup.Question) (lookup.Answer, error) {
	switch {
	case owner.ID == "":
		return lookup.Answer{}, moving(q.Partition, "it has no owner just now")
	case owner.URL == p.self:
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
	} else if p.config.needsTLS() && u.Scheme != "https" {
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

// Package query reads a running job's committed state over HTTP.
//
//	client, err := query.NewClient(query.Config{URLs: []string{"http://localhost:8080"}})
//	...
//	answer, err := client.Node("totals").Get(ctx, "JFK")
//
// A client learns the members, asks a key's owner directly, and tries again while partitions move.
package query

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
)

// Config says how to reach a job.
type Config struct {
	// URLs are those of some members, or of a load balancer before them.
	URLs []string
	// Token is the job's bearer token, if it has one. It is sent only to URLs. Other members get a proof of it, and must prove their answers.
	Token string
	TLS   *tls.Config
	// OnlyURLs keeps to URLs, for a client that cannot reach the members at the addresses that they advertise.
	OnlyURLs bool
	// Patience is how long a call tries again for. It is a minute by default, and the call's context may end it sooner.
	Patience time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
	routes atomic.Pointer[routes]
	// learning is set while one call asks for routes. The others go on with the old ones.
	learning atomic.Bool
}

// NewClient checks the config. It connects to nothing.
func NewClient(config Config) (*Client, error) {
	urls := config.URLs
	config.URLs = nil
	if len(urls) == 0 {
		return nil, errors.New("the client needs the URL of at least one member")
	}
	for _, text := range urls {
		if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return nil, fmt.Errorf("a member's URL is like http://HOST:PORT, not %q", text)
		}
		config.URLs = append(config.URLs, strings.TrimSuffix(text, "/"))
	}
	config.Patience = cmp.Or(config.Patience, time.Minute)
	c := &Client{config: config, http: queryapi.NewClient(config.TLS)}
	c.routes.Store(&routes{})
	return c, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// maxAnswerBytes bounds what is read before it is known to be a member's.
const maxAnswerBytes = 1 << 30

// call is one request, which may be sent many times.
type call struct {
	node   string
	params url.Values
	// keys is nil for a scan.
	keys [][]any
}

// passing marks a failure that another try may not meet.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// tooLarge marks a refusal that fewer keys may not meet.
type tooLarge struct{ error }

func (c *Client) ask(ctx context.Context, q call) (answer queryapi.Answer, err error) {
	method, body, path := http.MethodGet, []byte(nil), "/v1/state/"+url.PathEscape(q.node)+"?"+q.params.Encode()
	// A member that has frozen must not take all the patience. Only a lookup is sure to be quick.
	limit := 70 * time.Second
	if q.keys != nil {
		if body, err = json.Marshal(queryapi.Keys{Keys: q.keys}); err != nil {
			return answer, fmt.Errorf("a key must encode as JSON: %w", err)
		}
		method = http.MethodPost
		if !q.params.Has("epoch") {
			limit = 10 * time.Second
		}
	}
	giveUp, backoff := time.Now().Add(c.config.Patience), retry.Backoff{First: 10 * time.Millisecond, Most: time.Second}
	for {
		answer = queryapi.Answer{}
		err = c.send(ctx, limit, method, c.choose(ctx, q, err), path, body, &answer)
		if !errors.As(err, &passing{}) {
			return answer, err
		}
		if time.Now().After(giveUp) {
			return answer, fmt.Errorf("no answer in %s: %w", c.config.Patience, err)
		}
		if retry.Sleep(ctx, backoff.Next()) != nil {
			return answer, fmt.Errorf("%w, after: %w", context.Cause(ctx), err)
		}
	}
}

func (c *Client) send(ctx context.Context, limit time.Duration, method, member, path string, body []byte, into any) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, member+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(queryapi.JobHeader, c.routes.Load().Job)
	var proof queryapi.Proof
	if slices.Contains(c.config.URLs, member) {
		queryapi.Authorize(request, c.config.Token)
	} else {
		proof = queryapi.Prove(request, body, c.config.Token, member, time.Now())
	}
	response, err := c.http.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return err
	} else if err != nil {
		return passing{err}
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)); len(body) == maxAnswerBytes {
		return tooLarge{fmt.Errorf("%s answered with %d MiB or more: ask for less", request.URL.Host, maxAnswerBytes>>20)}
	} else if err = cmp.Or(err, proof.Check(response, body)); err != nil {
		return passing{err}
	}
	var refused queryapi.Answer
	if response.StatusCode != http.StatusOK {
		_ = json.Unmarshal(body, &refused) // a proxy's refusal is not JSON
	}
	// Only a member's own 404 says that a key has no row.
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNotFound && len(refused.Missing) > 0 {
		return json.Unmarshal(body, into)
	}
	err = fmt.Errorf("%s answered %s: %s", request.URL.Host, response.Status, cmp.Or(refused.Error, "is it a member of the job?"))
	switch response.StatusCode {
	case http.StatusServiceUnavailable, http.StatusBadGateway, http.StatusMisdirectedRequest:
		return passing{err}
	case http.StatusUnprocessableEntity:
		return tooLarge{err}
	}
	return err
}

// Package oauthtoken gets and renews bearer tokens by OAuth's client credentials grant.
package oauthtoken

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/varve-stream/varve/internal/base/fatal"
)

const (
	// requestTimeout is below the wait for a first broker, so that the error names the right culprit.
	requestTimeout = 10 * time.Second
	// assumedLife is for a token that does not say when it expires.
	assumedLife = time.Minute
)

// standardCodes are RFC 6749's. No other part of a reply is repeated, since it may echo the secret.
var standardCodes = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

// A redirect would carry the secret to a server that nobody named.
var noRedirects = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Client is who asks for tokens, and where.
type Client struct {
	Endpoint, ID, Scope string
	// Secret is called for each request, so that it can change under a running job.
	Secret func() (string, error)
}

// Source shares one token among its callers. It is safe for concurrent use.
type Source struct {
	client Client
	now    func() time.Time
	// turn is a lock on the fields below, for which a context can stop waiting.
	turn             chan struct{}
	token            string
	renewAt, expires time.Time
}

// NewSource sends no request.
func NewSource(client Client) *Source {
	return &Source{client: client, now: time.Now, turn: make(chan struct{}, 1)}
}

// Token renews early, since a broker ends a session when its token expires. A refusal is fatal.
func (s *Source) Token(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for the token endpoint: %w", ctx.Err())
	}
	if s.now().Before(s.renewAt) {
		return s.token, nil
	}
	token, life, err := s.fetch(ctx)
	switch now := s.now(); {
	case err == nil:
		s.token, s.renewAt, s.expires = token, now.Add(life/4*3), now.Add(life)
	case fatal.Is(err) || !now.Before(s.expires):
		return "", err
	default: // The old token rides out the failure, and the next connections do not wait for another.
		s.renewAt = now.Add(s.expires.Sub(now) / 2)
	}
	return s.token, nil
}

func (s *Source) fetch(ctx context.Context) (token string, life time.Duration, err error) {
	config := clientcredentials.Config{TokenURL: s.client.Endpoint, ClientID: s.client.ID, Scopes: strings.Fields(s.client.Scope)}
	if config.ClientSecret, err = s.client.Secret(); err != nil {
		return "", 0, err
	}
	got, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, noRedirects))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", 0, explain(refusal)
	} else if err != nil {
		return "", 0, fmt.Errorf("asking the token endpoint: %w", err)
	}
	if got.Expiry.IsZero() {
		return got.AccessToken, assumedLife, nil
	}
	return got.AccessToken, time.Until(got.Expiry), nil
}

func explain(refusal *oauth2.RetrieveError) error {
	status := refusal.Response.StatusCode
	answer := fmt.Sprint("status ", status)
	if slices.Contains(standardCodes, refusal.ErrorCode) {
		answer += ", " + refusal.ErrorCode
	}
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return fmt.Errorf("the token endpoint failed (%s)", answer)
	}
	return fatal.Errorf("the token endpoint refused (%s): check its URL, and the client's id, secret and scope", answer)
}

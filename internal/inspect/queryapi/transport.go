package queryapi

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// NewClient returns a client that sends a token nowhere but to the address that it is given: it follows no redirect and uses no proxy.
func NewClient(config *tls.Config) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:     (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
			TLSClientConfig: config.Clone(), TLSHandshakeTimeout: 5 * time.Second,
			MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true,
		},
	}
}

// Authorize adds a bearer token to a request, if there is one.
func Authorize(request *http.Request, token string) {
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
}

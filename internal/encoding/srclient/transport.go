package srclient

import (
	"crypto/tls"
	"fmt"
	"net/http"
)

// NewHTTPClient returns one that sends its credentials only to the scheme, host and port that it asks.
func NewHTTPClient(config *tls.Config) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

// checkRedirect is stricter than net/http, which keeps them for another port, a subdomain, or plain HTTP after TLS.
func checkRedirect(next *http.Request, before []*http.Request) error {
	const most = 10
	if len(before) >= most {
		return fmt.Errorf("stopped after %d redirects", most)
	}
	if first := before[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/varve-stream/varve/internal/base/fatal"
)

// Secured returns the client options for TLS and SASL. Either may be nil.
func Secured(encryption *tls.Config, login sasl.Mechanism) (options []kgo.Opt) {
	if encryption != nil {
		options = append(options, kgo.DialTLSConfig(encryption))
	}
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	return options
}

// LoginError is a mechanism's failure to get its credentials, which is no fault of the brokers.
type LoginError struct{ Err error }

func (e LoginError) Error() string { return e.Err.Error() }
func (e LoginError) Unwrap() error { return e.Err }

// unreachable says which setting to look at when the first request fails. Only
// a broker's plain no is fatal: one that is restarting also drops connections.
func unreachable(client *kgo.Client, brokers []string, err error) error {
	at := strings.Join(brokers, ", ")
	encryption, _ := client.OptValue(kgo.DialTLSConfig).(*tls.Config)
	logins, _ := client.OptValue(kgo.SASL).([]sasl.Mechanism)
	var untrusted *tls.CertificateVerificationError
	var dropped *kgo.ErrFirstReadEOF
	// Only the text tells of a TLS alert, or of how far a dropped connection had got.
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case errors.As(err, new(LoginError)):
		return fmt.Errorf("logging in to the brokers at %s: %w", at, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fatal.Errorf("the brokers at %s rejected the credentials: check the SASL user and password, the token and its extensions, or the IAM policy (%w)", at, err)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fatal.Errorf("the brokers at %s do not offer this SASL mechanism: choose another with --sasl (SASL in Go) (%w)", at, err)
	case errors.Is(err, kerr.IllegalSaslState):
		return fatal.Errorf("the brokers at %s do not use SASL on this port: connect without it, or to their SASL port (%w)", at, err)
	case errors.As(err, &untrusted):
		return fatal.Errorf("the certificate of the brokers at %s is not trusted: give the authority that signed it with --tls-ca (TLS.RootCAs in Go), and use a host name that it lists (%w)", at, err)
	case encryption == nil && says("tls alert"):
		return fatal.Errorf("the brokers at %s expect TLS: add --tls (TLS in Go)", at)
	case says("remote error: tls:"):
		return fmt.Errorf("the brokers at %s turned the TLS connection down: if they ask for a client certificate, give one that they trust with --tls-cert and --tls-key (TLS.Certificates in Go) (%w)", at, err)
	case !errors.As(err, &dropped):
		return fmt.Errorf("no Kafka broker answers at %s: %w. Check the address and any TLS or SASL settings", at, err)
	case says("SASL missing") && len(logins) == 0:
		return fmt.Errorf("the brokers at %s closed the connection: they probably need --sasl (SASL in Go)", at)
	case encryption == nil:
		return fmt.Errorf("the brokers at %s closed the connection: they probably need --tls (TLS in Go)", at)
	}
	return fmt.Errorf("the brokers at %s closed the connection: they may not use TLS on this port, or may need --tls-cert (TLS.Certificates in Go)", at)
}

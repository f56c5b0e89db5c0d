package cli

import (
	"crypto/tls"
	"errors"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/server"
)

// httpFlags say where a member answers HTTP, and whom.
type httpFlags struct {
	config        server.Config
	cert, key, ca string
	tokenFile     string
}

func (f *httpFlags) bind(set *pflag.FlagSet) {
	set.StringVar(&f.config.Address, "http", "", "answer queries and serve the dashboard at `HOST:PORT`; a port alone is on loopback")
	set.StringVar(&f.config.Advertise, "http-advertise", "", "the `URL` at which other members reach this one, if not that of --http")
	set.StringVar(&f.tokenFile, "http-token-file", "", "the `FILE` that holds the bearer token that requests need, in place of $VARVE_HTTP_TOKEN")
	set.BoolVar(&f.config.AllowAnonymous, "http-allow-anonymous", false, "answer beyond loopback without a token")
	set.StringVar(&f.cert, "http-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	set.StringVar(&f.key, "http-key", "", "the PEM `FILE` with the key of --http-cert")
	set.StringVar(&f.ca, "http-ca", "", "trust other members' certificates by the PEM `FILE` of their authority")
	set.BoolVar(&f.config.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/")
}

// listen returns nil unless HTTP is asked for.
func (f *httpFlags) listen() (_ *server.Server, err error) {
	if f.config.Address == "" {
		if f.config.Pprof {
			return nil, wrongCallf("--pprof needs --http")
		}
		return nil, nil
	}
	if token := (secret{"--http-token-file", f.tokenFile, "VARVE_HTTP_TOKEN"}); token.isGiven() {
		if f.config.Token, err = token.read(); err != nil {
			return nil, wrongCall{err}
		}
	}
	if f.config.TLS, err = f.encryption(); err != nil {
		return nil, wrongCall{err}
	}
	s, err := server.Listen(f.config)
	if errors.Is(err, server.ErrConfig) {
		err = wrongCall{err}
	}
	return s, err
}

func (f *httpFlags) encryption() (_ *tls.Config, err error) {
	config := &tls.Config{}
	if config.RootCAs, err = readAuthorities("--http-ca", f.ca); err != nil || f.cert == "" && f.key == "" {
		return config, err
	}
	load, err := keyPair("--http", f.cert, f.key)
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return load() }
	return config, err
}

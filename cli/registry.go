package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/srclient"
)

// registryFlags say how to reach the schema registry.
type registryFlags struct {
	urls                          []string
	ca, cert, key                 string
	user, passwordFile, tokenFile string
}

func (f *registryFlags) bind(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.urls, "schema-registry", nil, "the schema registry, as `URL,...`")
	flags.StringVar(&f.ca, "schema-registry-ca", "", "trust the authorities in this PEM `FILE` for the registry")
	flags.StringVar(&f.cert, "schema-registry-cert", "", "the PEM `FILE` of a client certificate for the registry")
	flags.StringVar(&f.key, "schema-registry-key", "", "the PEM `FILE` of that certificate's key")
	flags.StringVar(&f.user, "schema-registry-user", "", "log in to the registry as this `USER`")
	flags.StringVar(&f.passwordFile, "schema-registry-password-file", "", "the `FILE` that holds the password, in place of $VARVE_SCHEMA_REGISTRY_PASSWORD")
	flags.StringVar(&f.tokenFile, "schema-registry-token-file", "", "the `FILE` that holds a bearer token, in place of $VARVE_SCHEMA_REGISTRY_TOKEN")
}

// open returns nil when there is no registry. It connects to nothing.
func (f *registryFlags) open() (codec.Registry, error) {
	if len(f.urls) == 0 {
		return nil, nil
	}
	for _, text := range f.urls {
		switch parsed, err := url.Parse(text); {
		case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
			return nil, errors.New("--schema-registry takes a URL, such as http://127.0.0.1:8081")
		case parsed.User != nil:
			return nil, errors.New("--schema-registry holds credentials, which other users could read: use --schema-registry-user and a password file")
		}
	}
	config, tlsErr := clientTLS("--schema-registry", f.ca, f.cert, f.key)
	login, loginErr := f.login()
	if err := cmp.Or(tlsErr, loginErr); err != nil {
		return nil, err
	}
	client, err := sr.NewClient(sr.URLs(f.urls...), sr.HTTPClient(srclient.NewHTTPClient(config)), sr.PreReq(login))
	if err != nil {
		return nil, fmt.Errorf("--schema-registry: %w", err)
	}
	return srclient.New(client), nil
}

// login returns what adds the credentials to a request.
func (f *registryFlags) login() (func(*http.Request) error, error) {
	password := secret{"--schema-registry-password-file", f.passwordFile, "VARVE_SCHEMA_REGISTRY_PASSWORD"}
	token := secret{"--schema-registry-token-file", f.tokenFile, "VARVE_SCHEMA_REGISTRY_TOKEN"}
	if f.user != "" && token.isGiven() || f.user == "" && password.isGiven() {
		return nil, errors.New("the registry takes --schema-registry-user with a password, or else a token")
	}
	login := func(request *http.Request) (err error) {
		var text string
		if f.user != "" {
			text, err = password.read()
			request.SetBasicAuth(f.user, text)
		} else if token.isGiven() {
			text, err = token.read()
			request.Header.Set("Authorization", "Bearer "+text)
		}
		return err
	}
	return login, login(&http.Request{Header: http.Header{}})
}

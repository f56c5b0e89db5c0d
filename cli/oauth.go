package cli

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/kafka/oauthtoken"
)

// validExtension is Kafka's own rule.
var validExtension = regexp.MustCompile(`^[A-Za-z]+=[\x21-\x7e \t\r\n]+$`).MatchString

// oauthFlags give a bearer token, or the client credentials that get one.
type oauthFlags struct {
	tokenFile                             string
	endpoint, clientID, secretFile, scope string
	extensions                            []string
}

func (f *oauthFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.tokenFile, "sasl-token-file", "", "the `FILE` that holds the oauth token, in place of $VARVE_SASL_TOKEN")
	flags.StringVar(&f.endpoint, "sasl-token-endpoint", "", "get oauth tokens from this `URL`, with a client's credentials")
	flags.StringVar(&f.clientID, "sasl-client-id", "", "the client's `ID` at the token endpoint")
	flags.StringVar(&f.secretFile, "sasl-client-secret-file", "", "the `FILE` that holds the client's secret, in place of $VARVE_SASL_CLIENT_SECRET")
	flags.StringVar(&f.scope, "sasl-scope", "", "the `SCOPE` to ask the token endpoint for")
	flags.StringArrayVar(&f.extensions, "sasl-extension", nil, "an oauth extension for the brokers, as `KEY=VALUE`; repeat it for each")
}

func (f *oauthFlags) isGiven() bool {
	return cmp.Or(f.tokenFile, f.endpoint, f.clientID, f.secretFile, f.scope) != "" || len(f.extensions) > 0
}

func (f *oauthFlags) mechanism() (sasl.Mechanism, error) {
	extensions := map[string]string{}
	for _, extension := range f.extensions {
		key, value, _ := strings.Cut(extension, "=")
		if !validExtension(extension) || key == "auth" {
			return nil, errors.New("--sasl-extension takes KEY=VALUE, with a key of letters other than auth, and a value in ASCII")
		}
		extensions[key] = value
	}
	tokens := f.givenToken
	if f.endpoint != "" {
		tokens = f.fetchedToken
	}
	token, err := tokens()
	if err != nil {
		return nil, err
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		text, err := token(ctx)
		if err != nil {
			return oauth.Auth{}, kafka.LoginError{Err: err}
		}
		return oauth.Auth{Token: text, Extensions: extensions}, nil
	}), nil
}

func (f *oauthFlags) givenToken() (func(context.Context) (string, error), error) {
	if cmp.Or(f.clientID, f.secretFile, f.scope) != "" {
		return nil, errors.New("a client's id, secret and scope need --sasl-token-endpoint")
	}
	token := secret{"--sasl-token-file", f.tokenFile, "VARVE_SASL_TOKEN"}
	_, err := token.read()
	return func(context.Context) (string, error) { return token.read() }, err
}

func (f *oauthFlags) fetchedToken() (func(context.Context) (string, error), error) {
	switch u, err := url.Parse(f.endpoint); {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil:
		return nil, errors.New("--sasl-token-endpoint takes a URL such as https://HOST/token, without credentials")
	case f.tokenFile != "":
		return nil, errors.New("give --sasl-token-endpoint or --sasl-token-file, not both")
	case f.clientID == "":
		return nil, errors.New("--sasl-token-endpoint needs --sasl-client-id")
	}
	clientSecret := secret{"--sasl-client-secret-file", f.secretFile, "VARVE_SASL_CLIENT_SECRET"}
	_, err := clientSecret.read()
	return oauthtoken.NewSource(oauthtoken.Client{Endpoint: f.endpoint, ID: f.clientID, Scope: f.scope, Secret: clientSecret.read}).Token, err
}

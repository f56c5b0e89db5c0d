package runner_test

import (
	"context"
	"crypto/tls"
	"fmt"

	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/varve-stream/varve/runner"
)

// An OAuth hook is asked for a token at each connection, and again before a
// broker's session expires. It should cache, as an oauth2.TokenSource does.
func ExampleConfig_oauth() {
	currentToken := func(context.Context) (string, error) { return "from your identity provider", nil }

	config := runner.Config{
		Brokers: []string{"kafka.example.com:9093"},
		TLS:     &tls.Config{},
		SASL: oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := currentToken(ctx)
			return oauth.Auth{Token: token}, err
		}),
	}
	fmt.Println(config.SASL.Name())
	// Output: OAUTHBEARER
}

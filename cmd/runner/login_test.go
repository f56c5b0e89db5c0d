package main

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/testrig/seaweed"
)

// tokenEndpoint gives the token to the client job, for the scope kafka.
func tokenEndpoint(t *testing.T, secret, token string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, given, _ := r.BasicAuth(); id != "job" || given != secret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// loginBroker lets anyone in over TLS, and keeps what the last login said.
type loginBroker struct {
	// command loads a row, and so logs in.
	command            []string
	mechanism, message atomic.Value
}

func newLoginBroker(t *testing.T, reply string) *loginBroker {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in"), kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	b := &loginBroker{command: []string{
		"load", writeFile(t, "job.yaml", "name: job\nnodes:\n  in: {source: {topic: in, columns: {id: int64}}}\n  out: {from: in, sink: {topic: out}}\n"),
		"in", writeFile(t, "in.csv", "id\n1\n"), "--log-level", "debug", "--brokers", cluster.ListenAddrs()[0],
		"--tls-ca", writeFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}))),
	}}
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		b.mechanism.Store(request.(*kmsg.SASLHandshakeRequest).Mechanism)
		return request.ResponseKind(), nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		b.message.Store(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.SASLAuthBytes = []byte(reply)
		return response, nil, true
	})
	return b
}

func TestOAuthSendsAFetchedTokenAndExtensions(t *testing.T) {
	t.Parallel()
	broker := newLoginBroker(t, "")
	args := slices.Concat(broker.command, []string{
		"--sasl", "oauth", "--sasl-token-endpoint", tokenEndpoint(t, "hunter2", "t0ken"), "--sasl-client-id", "job", "--sasl-scope", "kafka",
		"--sasl-extension", "logicalCluster=lkc-1", "--sasl-extension", "identityPoolId=pool-a,pool-b",
	})
	p := start(t, slices.Concat(args, []string{"--sasl-client-secret-file", writeFile(t, "secret", "hunter2\n")})...)
	require.NotRegexp(t, "hunter2|t0ken", p.succeeds()+p.stderr.String())
	require.Equal(t, "OAUTHBEARER", broker.mechanism.Load())
	require.Equal(t, "n,,\x01auth=Bearer t0ken\x01identityPoolId=pool-a,pool-b\x01logicalCluster=lkc-1\x01\x01", broker.message.Load())

	p = call{env: []string{"VARVE_SASL_CLIENT_SECRET=hunter3"}}.start(t, args...)
	p.fails(1, "logging in to the brokers", "invalid_client")
	require.NotContains(t, p.stderr.String(), "hunter3")
}

func TestMSKIAMSignsWithTheSDKsCredentials(t *testing.T) {
	t.Parallel()
	broker := newLoginBroker(t, `{"version": "2020_10_22", "request-id": "1"}`)
	// The environment has static credentials, and turns the metadata service off.
	aws := call{env: append(seaweed.Env("", "AKIDEXAMPLE", "hunter2"), "AWS_SESSION_TOKEN=t0ken", "AWS_REGION=eu-west-1")}
	p := aws.start(t, slices.Concat(broker.command, []string{"--sasl", "aws-msk-iam"})...)
	require.NotRegexp(t, "hunter2|t0ken", p.succeeds()+p.stderr.String())
	require.Equal(t, "AWS_MSK_IAM", broker.mechanism.Load())
	var signed map[string]string
	require.NoError(t, json.Unmarshal([]byte(broker.message.Load().(string)), &signed))
	require.Regexp(t, `^AKIDEXAMPLE/\d{8}/eu-west-1/kafka-cluster/aws4_request$`, signed["x-amz-credential"])
	require.Equal(t, "t0ken", signed["x-amz-security-token"])
	require.Len(t, signed["x-amz-signature"], 64)

	withoutTLSFlag := broker.command[:len(broker.command)-2]
	aws.start(t, slices.Concat(withoutTLSFlag, []string{"--sasl", "aws-msk-iam"})...).fails(1, "is not trusted")
}

//go:build kafka

package main

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/testrig/apachekafka"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

var warning = regexp.MustCompile(`WARN.*`)

// login is one way in: a listener, and the flags and variables for it.
type login struct {
	brokers    []string
	flags, env []string
}

func (l login) start(j *job, command string, args ...string) *process {
	j.t.Helper()
	all := slices.Concat(strings.Fields(command), []string{j.pipeline, "--log-level", "debug", "--brokers", strings.Join(l.brokers, ",")}, l.flags, args)
	return call{env: append(l.env, "VARVE_STATE="+j.state)}.start(j.t, all...)
}

func unsignedToken(user string) string {
	encode := base64.RawURLEncoding.EncodeToString
	now := time.Now().Unix()
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, user, now-60, now+3600)) + "."
}

func TestSecureBrokers(t *testing.T) {
	cluster, err := apachekafka.Start(t.Context(), apachekafka.Config{Secure: true})
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	t.Setenv("VARVE_TEST_BROKERS", strings.Join(cluster.Addrs(), ","))
	s := cluster.Security()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		added, err := kafkatest.New(t).Admin().AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: s.User, Mechanism: mechanism, Iterations: 4096, Password: s.Password}})
		require.NoError(t, err)
		require.NoError(t, added.Error())
	}
	token, password := unsignedToken(s.User), []string{"VARVE_SASL_PASSWORD=" + s.Password}
	key, err := os.ReadFile(s.KeyFile)
	require.NoError(t, err)
	secrets := []string{s.Password, token, strings.Split(string(key), "\n")[2], "wrong-secret"}
	trust := func(flags ...string) []string { return append([]string{"--tls-ca", s.CAFile}, flags...) }
	as := func(mechanism string, flags ...string) []string {
		return append(trust("--sasl", mechanism, "--sasl-user", s.User), flags...)
	}

	for name, l := range map[string]login{
		"TLS":           {s.TLS, trust(), nil},
		"mutual TLS":    {s.MutualTLS, trust("--tls-cert", s.CertFile, "--tls-key", s.KeyFile), nil},
		"PLAIN":         {s.SASL, as("plain"), password},
		"SCRAM-SHA-256": {s.SASL, as("scram-sha-256", "--sasl-password-file", writeFile(t, "password", s.Password+"\n")), nil},
		"SCRAM-SHA-512": {s.SASL, as("scram-sha-512"), password},
		"OAUTHBEARER":   {s.SASL, trust("--sasl", "oauth"), []string{"VARVE_SASL_TOKEN=" + token}},
		"OAuth client":  {s.SASL, trust("--sasl", "oauth", "--sasl-token-endpoint", tokenEndpoint(t, s.Password, token), "--sasl-client-id", "job", "--sasl-scope", "kafka", "--sasl-extension", "pool=a"), []string{"VARVE_SASL_CLIENT_SECRET=" + s.Password}},
	} {
		t.Run(name, func(t *testing.T) { operateWithDocumentedACLs(newJob(t), l, s.User, secrets) })
	}

	wrong := []string{"VARVE_SASL_PASSWORD=wrong-secret", "VARVE_SASL_TOKEN=wrong-secret"}
	for name, test := range map[string]struct {
		login
		phrase string
	}{
		"wrong PLAIN password": {login{s.SASL, as("plain"), wrong}, "rejected the credentials"},
		"wrong SCRAM password": {login{s.SASL, as("scram-sha-512"), wrong}, "rejected the credentials"},
		"wrong token":          {login{s.SASL, trust("--sasl", "oauth"), wrong}, "rejected the credentials"},
		"no TLS":               {login{s.TLS, nil, nil}, "add --tls"},
		"unknown CA":           {login{s.TLS, []string{"--tls"}, nil}, "--tls-ca"},
		"no certificate":       {login{s.MutualTLS, trust(), nil}, "--tls-cert"},
		"no SASL":              {login{s.SASL, trust(), nil}, "need --sasl"},
		"needless SASL":        {login{s.TLS, as("plain"), password}, "do not use SASL"},
		"needless TLS":         {login{cluster.Addrs(), trust(), nil}, "not use TLS"},
		"no ACLs":              {login{s.SASL, as("plain"), password}, "ACLs"},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			for _, p := range []*process{test.start(j, "run"), test.start(j, "load", "entries", writeFile(t, "e.csv", deposits(1)))} {
				p.fails(1, test.phrase)
				require.Equal(t, 1, strings.Count(p.stderr.String(), "\n"), "one message, and no retries")
				requireNoSecret(t, p.stderr.String(), secrets)
			}
		})
	}

	t.Run("a token file is read at each connection", func(t *testing.T) {
		j := newJob(t)
		j.grant(s.User, "run")
		j.deposit(1)
		file := writeFile(t, "token", token)
		member := login{s.SASL, trust("--sasl", "oauth", "--sasl-token-file", file), nil}.start(j, "run")
		kafkatest.Eventually(t, "output", func() bool { return len(j.published()) == accounts })
		require.NoError(t, os.WriteFile(file, []byte("wrong-secret"), 0o600))
		require.NoError(t, cluster.Restart(t.Context(), 0))
		member.fails(1, "credentials")
	})
}

// operateWithDocumentedACLs runs each command as a user that has only that command's ACLs.
func operateWithDocumentedACLs(j *job, l login, user string, secrets []string) {
	do := func(command string, args ...string) string {
		p := l.start(j, command, args...)
		out := p.succeeds()
		require.Empty(j.t, warning.FindAllString(p.stderr.String(), -1), command)
		requireNoSecret(j.t, out+p.stderr.String(), secrets)
		return out
	}
	j.grant(user, "load")
	do("load", "entries", writeFile(j.t, "entries.csv", deposits(2)))
	j.grant(user, "run")
	do("run", "--stop-at-end")
	require.Equal(j.t, everyAccountAt(2), j.published())
	epoch := strings.TrimSpace(do("cut"))
	do("restore", "--epoch", epoch, "--keep-output")
	j.grant(user, "restore")
	do("restore", "--epoch", epoch)
	do("epochs")
	require.Equal(j.t, everyAccountAt(2), lastTotals(j.t, do("state dump", "balances")))
	require.NoError(j.t, filepath.WalkDir(j.state, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		requireNoSecret(j.t, path+string(content), secrets)
		return err
	}))
	j.grant(user, "reset")
	do("reset", "--yes")
	do("run", "--stop-at-end", "--instance-id", "pod-0")
}

func requireNoSecret(t *testing.T, text string, secrets []string) {
	t.Helper()
	for _, secret := range secrets {
		require.NotContains(t, text, secret)
	}
}

// grant replaces the user's ACLs with the rows of the manual's table that a command needs.
func (j *job) grant(user, command string) {
	t, admin, name := j.t, j.cluster.Admin(), j.cluster.Name("ledger")
	everything := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations()
	_, err := admin.DeleteACLs(t.Context(), everything)
	require.NoError(t, err)
	manual, err := os.ReadFile("../../docs/kafka.md")
	require.NoError(t, err)
	granted := 0
	for line := range strings.Lines(string(manual)) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if len(cells) != 3 || cells[0] != "`"+command+"`" && (cells[0] != "`run`" || command != "reset" && command != "restore") {
			continue
		}
		acl := map[string]*kadm.ACLBuilder{
			"Each input topic":                   kadm.NewACLs().Topics(j.input),
			"Each output and dead-letter topic":  kadm.NewACLs().Topics(j.balance, name+"-dead-letters"),
			"Each sink's topic":                  kadm.NewACLs().Topics(j.balance),
			"Topic `NAME-barriers`":              kadm.NewACLs().Topics(name + "-barriers"),
			"Group `NAME`":                       kadm.NewACLs().Groups(name),
			"Transactional ids prefixed `NAME-`": kadm.NewACLs().TransactionalIDs(name + "-"),
		}[cells[1]]
		require.NotNil(t, acl, line)
		pattern := kadm.ACLPatternLiteral
		if strings.Contains(cells[1], "prefixed") {
			pattern = kadm.ACLPatternPrefixed
		}
		var operations []kadm.ACLOperation
		for word := range strings.SplitSeq(cells[2], ", ") {
			operation, err := kmsg.ParseACLOperation(word)
			require.NoError(t, err)
			operations = append(operations, operation)
		}
		created, err := admin.CreateACLs(t.Context(), acl.ResourcePatternType(pattern).Allow("User:"+user).Operations(operations...))
		require.NoError(t, err)
		for _, result := range created {
			require.NoError(t, result.Err)
		}
		granted += len(created)
	}
	kafkatest.Eventually(t, "the ACLs to take effect", func() bool {
		described, err := admin.DescribeACLs(t.Context(), everything)
		return err == nil && len(described) == 1 && len(described[0].Described) == granted
	})
}

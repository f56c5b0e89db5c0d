package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWrongConnectionFlagsAreWrongCalls(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	empty, junk := writeFile(t, "empty", "\n"), writeFile(t, "junk", "hunter2")
	const endpoint = "--sasl oauth --sasl-token-endpoint http://127.0.0.1:1"
	for flags, phrase := range map[string]string{
		"--sasl kerberos":                            "plain, scram-sha-256",
		"--sasl-user ann":                            "need --sasl",
		"--sasl plain":                               "takes --sasl-user",
		"--sasl plain --sasl-user ann":               "VARVE_SASL_PASSWORD",
		"--sasl oauth":                               "VARVE_SASL_TOKEN",
		"--sasl oauth --sasl-user ann":               "no user or password",
		"--sasl oauth --sasl-token-file hunter2":     "--sasl-token-file names",
		"--sasl oauth --sasl-token-file " + empty:    "is empty",
		"--sasl-extension a=b":                       "need --sasl",
		"--sasl oauth --sasl-extension hunter2":      "KEY=VALUE",
		"--sasl oauth --sasl-extension auth=hunter2": "KEY=VALUE",
		"--sasl oauth --sasl-client-id job":          "need --sasl-token-endpoint",
		"--sasl aws-msk-iam --sasl-user ann":         "usual AWS chain",
		endpoint:                                     "needs --sasl-client-id",
		endpoint + " --sasl-client-id job":           "VARVE_SASL_CLIENT_SECRET",
		endpoint + " --sasl-token-file " + junk:      "not both",
		"--sasl oauth --sasl-token-endpoint http://job:hunter2@127.0.0.1:1": "without credentials",
		"--sasl-client-secret=hunter2":                                      "unknown flag",
		"--sasl-password=hunter2":                                           "unknown flag",
		"--tls-ca " + junk:                                                  "no PEM certificate",
		"--tls-cert " + junk:                                                "go together",
		"--tls-cert " + junk + " --tls-key " + junk:                         "PEM",
		"--start-at yesterday":                                              "earliest, latest",
		"--instance-id a/b":                                                 "instance id",
	} {
		p := j.start("run", strings.Fields(flags)...)
		p.fails(2, phrase)
		require.NotContains(t, p.stderr.String(), "hunter2")
	}
}

func TestStartAtAndInstanceIDReachTheMember(t *testing.T) {
	t.Parallel()
	for start, total := range map[string]int{"earliest": 3, "2001-01-01T00:00:00+02:00": 3, "latest": 1} {
		j := newJob(t)
		flags := []string{"--stop-at-end", "--instance-id", "pod-0", "--session-timeout", "4m"}
		j.deposit(2)
		j.start("run", slices.Concat(flags, []string{"--start-at", start})...).succeeds()
		j.deposit(1)
		j.start("run", flags...).succeeds()
		require.Equal(t, everyAccountAt(total), j.dump(), start)
		j.start("reset", "--yes").fails(1, "still has 1 running")
	}
}

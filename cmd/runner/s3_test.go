//go:build s3

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/seaweed"
)

func TestAJobOnS3(t *testing.T) {
	t.Parallel()
	server, err := seaweed.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer server.Close()
	j := newJob(t)
	// The environment names a closed port, so only the flag can find the server.
	env := seaweed.Env("http://"+closedAddress(t), server.AccessKey, server.SecretKey)
	on := func(command string, args ...string) *process {
		job := []string{j.pipeline, "--brokers", j.brokers(), "--state", "s3://" + server.Bucket + "/jobs/ledger", "--s3-endpoint", server.Endpoint}
		return call{env: env}.start(t, slices.Concat(strings.Fields(command), job, args)...)
	}
	for _, each := range []int{3, 2} {
		j.deposit(each)
		on("run", "--stop-at-end").succeeds()
	}
	first := fmt.Sprint(parseLines[[]listedEpoch](t, on("epochs", "--json").succeeds())[0][0].Epoch)
	require.Equal(t, everyAccountAt(5), lastTotals(t, on("state dump", "balances").succeeds()))
	require.Equal(t, everyAccountAt(3), lastTotals(t, on("state dump", "balances", "--epoch", first).succeeds()))
	on("restore", "--epoch", first).succeeds()
	require.Equal(t, everyAccountAt(3), lastTotals(t, on("state dump", "balances").succeeds()))
	on("run", "--stop-at-end").succeeds()
	require.Equal(t, everyAccountAt(5), j.published())
	require.Contains(t, on("verify").succeeds(), "Nothing is damaged")

	on("run", "--state", "s3://no-such-bucket/ledger").fails(1, `bucket "no-such-bucket" does not exist`)
	on("run", "--state", "s3://").fails(2, "needs a name")
	on("run", "--state", t.TempDir()).fails(2, "--s3-endpoint is set")
	env = append(env, "AWS_SECRET_ACCESS_KEY=mistyped")
	on("run").fails(1, "access is denied")
}

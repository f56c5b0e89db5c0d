package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/runner"
)

func TestPinForkAndCutOver(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	require.Contains(t, j.start("pin", "good").succeeds(), "epoch 1 as good")
	j.start("pin", "good").fails(1, "in use")
	j.start("pin", "7").fails(2, "cannot name")
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, []string{"good"}, parseLines[[]runner.Epoch](t, j.start("epochs", "--json").succeeds())[0][0].Names)
	require.Equal(t, everyAccountAt(1), j.dump("--epoch", "good"))
	require.Contains(t, j.start("state diff", "balances", "--from", "good").succeeds(), "changed")
	j.start("reset").fails(2, "pinned as good")

	trial, name := *j, j.cluster.Name("trial")
	trial.state, trial.balance = t.TempDir(), name+"-"+j.balance
	trial.start("fork", "--epoch", "good").fails(2, "--from-state")
	trial.start("fork", "--epoch", "good", "--from-state", j.state).fails(1, "in use", "--name")
	require.Contains(t, trial.start("fork", "--epoch", "good", "--from-state", j.state, "--name", name).succeeds(), trial.balance)
	j.deposit(1)
	trial.start("run", "--stop-at-end").fails(1, "belongs to job")
	trial.start("run", "--stop-at-end", "--name", name).succeeds()
	require.Equal(t, everyAccountAt(3), trial.published())
	require.Equal(t, everyAccountAt(2), j.published())

	green, name := *j, j.cluster.Name("green")
	green.state = t.TempDir()
	green.start("fork", "--epoch", "latest", "--from-state", j.state, "--name", name, "--same-outputs").succeeds()
	green.start("run", "--stop-at-end", "--name", name, "--same-outputs").succeeds()
	require.Equal(t, everyAccountAt(3), j.published())

	require.Contains(t, j.start("restore", "--epoch", "good").succeeds(), "to epoch 1")
	j.start("unpin", "good").succeeds()
	j.start("restore", "--epoch", "good").fails(1, `named "good"`)
}

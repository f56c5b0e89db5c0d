package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/runner"
)

func TestVerifyListsDamageAndFails(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	verify := func(args ...string) *process {
		return start(t, append([]string{"verify", j.pipeline, "--state", j.state, "--brokers", closedAddress(t)}, args...)...)
	}
	verify().fails(1, "holds no state of job")
	verify("--state", "none").fails(2, "nothing to verify")
	for range 2 {
		j.deposit(1)
		j.start("run", "--stop-at-end").succeeds()
	}
	require.Regexp(t, `(?s)epochs \(1-2\).*newest whole epoch is 2.*Nothing is damaged`, verify().succeeds())

	pointers, err := filepath.Glob(filepath.Join(j.state, "partitions/2/epochs/*"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(pointers[1], 20))
	text, asJSON := verify(), verify("--json")
	text.exits(1)
	require.Regexp(t, `(?m)^partitions/2/epochs/`+filepath.Base(pointers[1])+` +2 `, text.stdout.String())
	require.Contains(t, text.stderr.String(), "restore --epoch 1")
	asJSON.exits(1)
	found := parseLines[runner.Verification](t, asJSON.stdout.String())[0]
	require.EqualValues(t, 1, *found.NewestWhole)
	require.Equal(t, []int64{2}, found.Damage[0].Epochs)
}

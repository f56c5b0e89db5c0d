package main

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

type checked struct {
	Version string
	Against struct {
		Versions []string
		Nodes    []plan.Fit
	}
}

// edited is the same job with pairs of texts replaced in its pipeline.
func (j *job) edited(pairs ...string) *job {
	text, err := os.ReadFile(j.pipeline)
	require.NoError(j.t, err)
	other := *j
	other.pipeline = writeFile(j.t, "pipeline.yaml", strings.NewReplacer(pairs...).Replace(string(text)))
	return &other
}

func (j *job) version() string {
	return parseLines[checked](j.t, start(j.t, "check", j.pipeline, "--json").succeeds())[0].Version
}

// fits checks against the job's store, and expects the exit code.
func (j *job) fits(code int) []plan.Fit {
	j.t.Helper()
	check := start(j.t, "check", j.pipeline, "--against", j.state, "--json")
	check.exits(code)
	return parseLines[checked](j.t, check.stdout.String())[0].Against.Nodes
}

func TestCheckAgainstAStore(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	start(t, "check", j.pipeline, "--against", j.state).fails(1, "holds no job")
	require.NoDirExists(t, j.state)
	start(t, "check", j.pipeline, "--against", "").fails(2, "--against takes")
	j.deposit(2)
	j.start("run", "--stop-at-end").succeeds()
	start(t, "check", j.pipeline, "--against", j.state, "--name", "other").fails(1, "belongs to job")

	require.Equal(t, []plan.Fit{{Node: "balances", Outcome: plan.Keeps}}, j.edited("sum(amount)", "sum(amount * 2)").fits(0))
	renamed := j.edited("  balances:", "  sums:", "from: balances", "from: sums")
	require.Equal(t, []plan.Fit{{Node: "sums", Outcome: plan.Keeps, RenamedFrom: "balances"}}, renamed.edited("  sums:", "  sums:\n    renamed_from: balances").fits(0))
	require.Equal(t, []plan.Fit{{Node: "sums", Outcome: plan.StartsEmpty}, {Node: "balances", Outcome: plan.Dropped}}, renamed.edited("nodes:", "drop_state: [balances]\nnodes:").fits(0))

	for _, refused := range []*job{renamed, j.edited("sum(", "max("), j.edited(", partitioned_by: [id]", "")} {
		fits := refused.fits(1)
		last := fits[len(fits)-1]
		require.Equal(t, plan.Refused, last.Outcome)
		require.Len(t, last.Reasons, 1)
		refused.start("run").fails(1, last.Reasons[0])
	}
	text := start(t, "check", renamed.pipeline, "--against", j.state)
	text.exits(1)
	require.Regexp(t, `written by version `+j.version()+`\.\n\nsums: starts empty.*\nbalances: refused\n .*renamed_from: balances`, text.stdout.String())

	renamed.edited("nodes:", "drop_state: [balances]\nnodes:").start("run", "--stop-at-end").succeeds()
	back := j.edited("nodes:", "drop_state: [sums]\nnodes:")
	fits := back.fits(1)
	require.Contains(t, fits[0].Reasons[0], `has dropped the state of node "balances"`)
	back.start("run").fails(1, fits[0].Reasons[0])
}

func TestCheckAgainstARunningJobSeesRowsInFlight(t *testing.T) {
	t.Parallel()
	j := newJob(t).edited(", partitioned_by: [id]", "")
	j.deposit(2)
	member := j.start("run", "--barrier-interval", "0")
	j.start("cut").succeeds()
	j.deposit(1)
	j.awaitPublished(3)
	wider := j.edited("total: sum(amount)", "total: sum(amount)\n        most: max(amount)")
	require.Equal(t, []plan.Fit{{Node: "balances", Outcome: plan.Keeps}}, j.fits(0))
	require.Contains(t, wider.fits(1)[0].Reasons[0], "run `cut` with the old topology")
	member.signal(syscall.SIGTERM).succeeds()
	j.start("cut").succeeds()
	require.Equal(t, []plan.Fit{{Node: "balances", Outcome: plan.Keeps}}, wider.fits(0))
}

func (j *job) awaitPublished(total int) {
	kafkatest.Eventually(j.t, "the output catches up", func() bool { return maps.Equal(j.published(), everyAccountAt(total)) })
}

func TestCommandsShowVersions(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	bad := j.edited("sum(amount)", "sum(amount * 2)")
	member := bad.start("run")
	member.await(&member.stderr, "partition loaded")
	j.start("cut").succeeds()

	require.Regexp(t, `This command has version `+j.version()+`\.\nRunning another version, `+bad.version()+`: \S+\.\n`, j.start("status").succeeds())
	require.Regexp(t, `VERSION.*\n1 .* `+j.version()+` .*\n2 .* `+bad.version(), j.start("epochs").succeeds())
	j.start("restore", "--epoch", "1").fails(1, bad.version(), "Stop them")
	bad.start("restore", "--epoch", "1").succeeds()
}

func TestAGoJobHasTheVersionOfItsBinary(t *testing.T) {
	t.Parallel()
	versionOf := func(binary string) string {
		return parseLines[checked](t, call{binary: binary}.start(t, "check", "--json").succeeds())[0].Version
	}
	require.Regexp(t, `^[0-9a-f]{12}$`, versionOf("ownjob"))
	require.Equal(t, versionOf("ownjob"), versionOf("ownjob"))

	// Another process writes the copy: a file that is open here while a test forks cannot be run. The change is to code alone.
	script := `cp "$1/ownjob" "$1/ownjob-moved" && { cat testdata/ownjob/main.go; echo 'func init() { print() }'; } > "$2/main.go" &&
		echo "{\"Replace\": {\"testdata/ownjob/main.go\": \"$2/main.go\"}}" > "$2/overlay" && go build -overlay "$2/overlay" -o "$1/ownjob-changed" ./testdata/ownjob`
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", binaries, t.TempDir()).CombinedOutput()
	require.NoError(t, err, string(printed))
	require.Equal(t, versionOf("ownjob"), versionOf("ownjob-moved"))
	require.NotEqual(t, versionOf("ownjob"), versionOf("ownjob-changed"))
}

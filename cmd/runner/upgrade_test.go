//go:build peers

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// release is the commit whose stored state every later one must open.
const release = "ffb6f7dfecb20f6170955a63f78bb9708e307736"

// The folders, within binaries, of the two builds.
const released, today = "release", "."

func buildBoth(t *testing.T) {
	do := func(args ...string) {
		output, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput()
		require.NoError(t, err, "%v\n%s", args, output)
	}
	isInHistory := exec.CommandContext(t.Context(), "git", "cat-file", "-e", release).Run()
	require.NoError(t, isInHistory, "the release is built from the git history: in a shallow clone, run git fetch --unshallow")
	dir := t.TempDir()
	do("git", "-C", "../..", "archive", "-o", filepath.Join(dir, "release.tar"), release)
	do("tar", "-C", dir, "-xf", filepath.Join(dir, "release.tar"))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "everynode"), os.DirFS("testdata/everynode")))
	do("go", "build", "-C", dir, "-o", filepath.Join(binaries, released)+"/", "./cmd/runner", "./everynode")
	do("go", "build", "-o", binaries, "./testdata/everynode")
}

// everyNode is a job with every kind of node that one front end has.
type everyNode struct {
	binary string
	// pipeline is empty for a job in Go.
	pipeline string
	// outputs each have a topic of their name. Stateful are the nodes whose state can be dumped.
	outputs, stateful []string
}

func everyNodeInAFile(t *testing.T) everyNode {
	text, err := os.ReadFile("testdata/everynode.yaml")
	require.NoError(t, err)
	written := strings.Fields(`once ever priced quoted near kept paired tagged overall recent functions tumbles slides visits
		sessions hops local uncombined early early-hops early-sessions clocked best lowest`)
	for _, node := range append(written, "shown") {
		text = fmt.Appendf(text, "  %s-out: {from: %[1]s, sink: {topic: JOB-%[1]s}}\n", node)
	}
	return everyNode{"runner", string(text), slices.Concat(written, []string{"shown", "copies"}), slices.Concat(written, []string{"totals"})}
}

func everyNodeInGo() everyNode {
	stateful := strings.Fields("states timers wall unkeyed ruled tumbles hops sessions rows")
	return everyNode{"everynode", "", slices.Concat(stateful, strings.Fields("stateless repeats tabled numbered")), stateful}
}

type everyNodeJob struct {
	*job
	everyNode
	name      string
	args, env []string
}

func (e everyNode) newJob(t *testing.T) everyNodeJob {
	j := everyNodeJob{job: newJob(t), everyNode: e}
	j.name = j.cluster.Name("job")
	j.env = []string{"JOB=" + j.name, "DATABASE=" + filepath.Join(t.TempDir(), "tables.db")}
	j.args = []string{"--brokers", j.brokers(), "--state", j.state}
	if e.pipeline != "" {
		j.args = slices.Insert(j.args, 0, writeFile(t, "pipeline.yaml", strings.ReplaceAll(e.pipeline, "JOB", j.name)))
	}
	j.cluster.CreateTopic(j.name+"-orders", 3)
	j.cluster.CreateTopic(j.name+"-prices", 3)
	return j
}

func (j everyNodeJob) on(build, command string, args ...string) *process {
	j.t.Helper()
	return call{binary: filepath.Join(build, j.binary), env: j.env}.start(j.t, slices.Concat(strings.Fields(command), j.args, args)...)
}

func (j everyNodeJob) send(from, to int) {
	var records []*kgo.Record
	for second := from; second < to; second++ {
		user := second * second % 23
		records = append(records, &kgo.Record{
			Topic: j.name + "-orders", Key: fmt.Append(nil, user),
			Value: fmt.Appendf(nil, `{"id":%d,"user":%d,"sku":%d,"tags":["a%d","b"],"cost":%d.25,"weight":%d.5,"note":"n%d","t":%d}`,
				second-second%7/6*20, user, second%5, second%4, second%31, second%13, second%37, second),
		}, &kgo.Record{
			Topic: j.name + "-prices", Key: fmt.Append(nil, second%17), Value: fmt.Appendf(nil, `{"sku":%d,"price":%d,"since":%[2]d}`, second%17, second),
		})
	}
	j.cluster.Produce(records...)
}

// results are the records of an output, or each key's last where they have keys.
func (j everyNodeJob) results(output string) (lines []string) {
	last := map[string]string{}
	for i, r := range j.cluster.ReadCommitted(j.name + "-" + output) {
		if output == "overall" {
			r.Key = []byte("[]") // the release gave the updates of an aggregate without by no key
		}
		last[cmp.Or(string(r.Key), fmt.Sprint("#", i))] = string(r.Value)
	}
	for _, value := range last {
		if value != "" {
			lines = append(lines, value)
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func (j everyNodeJob) dump(build, node string) []string {
	return slices.Sorted(strings.Lines(j.on(build, "state dump", node).succeeds()))
}

func TestAJobThatTheReleaseBeganIsFinishedToday(t *testing.T) {
	t.Parallel()
	buildBoth(t)
	t.Run("file", everyNodeInAFile(t).isFinishedToday)
	t.Run("go", everyNodeInGo().isFinishedToday)
}

func (e everyNode) isFinishedToday(t *testing.T) {
	t.Parallel()
	whole, want := e.newJob(t), map[string][]string{}
	whole.send(0, 600)
	whole.on(today, "run", "--drain").succeeds()
	for _, output := range e.outputs {
		want[output] = whole.results(output)
		require.NotEmpty(t, want[output], output)
	}
	want["late"] = whole.results("late")

	j := e.newJob(t)
	j.send(0, 200)
	j.on(released, "run", "--stop-at-end").succeeds()
	for _, node := range e.stateful {
		held := j.dump(released, node)
		require.NotEmpty(t, held, "%s has no state to hand over", node)
		require.Equal(t, held, j.dump(today, node), node)
	}
	// With so long between commits, the one that it stops with leaves rows in every repartition.
	running := j.on(released, "run", "--commit-interval", "1h")
	running.await(&running.stderr, "partition loaded")
	j.send(200, 400)
	running.signal(syscall.SIGTERM).succeeds()

	j.send(400, 600)
	j.on(today, "run", "--drain").succeeds()
	for output, lines := range want {
		require.Equal(t, lines, j.results(output), output)
	}

	j.on(today, "verify").succeeds()
	j.on(today, "restore", "--epoch", "1", "--keep-external-state").succeeds()
	j.on(today, "run", "--drain").succeeds()
	delete(want, "tabled") // a SQL table does not go back, so it counts the replayed rows again
	for output, lines := range want {
		require.Equal(t, slices.Compact(lines), slices.Compact(j.results(output)), "%s, after a restore", output)
	}
}

//go:build peers

package main

import (
	"cmp"
	"fmt"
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
const release = "ffb6f7d"

func buildRelease(t *testing.T) call {
	dir := t.TempDir()
	for _, args := range [][]string{
		{"git", "-C", "../..", "archive", "-o", filepath.Join(dir, "release.tar"), release},
		{"tar", "-C", dir, "-xf", filepath.Join(dir, "release.tar")},
		{"go", "build", "-C", dir, "-o", filepath.Join(binaries, "release"), "./cmd/runner"},
	} {
		output, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return call{binary: "release"}
}

const everyNodePipeline = `name: JOB
nodes:
  orders: {source: {topic: JOB-orders, columns: {id: int64, user: int64, sku: int64, tags: [string], t: timestamp(s)}, event_time: t}}
  users: {source: {topic: JOB-orders, columns: {user: int64, id: int64}, partitioned_by: [user]}}
  prices: {source: {topic: JOB-prices, columns: {sku: int64, price: int64, since: timestamp(s)}, event_time: since}}
  once: {from: orders, dedupe: {by: [id], within: 1m}}
  priced: {from: [once, prices], join: {by: [sku], as_of: true, type: left}}
  near: {from: [orders, prices], join: {by: [sku], within: 5s, type: full}}
  even: {from: orders, filter: id % 2 == 0}
  odd: {from: orders, filter: id % 2 == 1}
  both: {from: [even, odd], merge: {}}
  moved: {from: both, repartition: {by: [user]}}
  sessions: {from: moved, aggregate: {by: [user], window: {session: 8s}, values: {n: count(), newest: last(id)}}}
  hops: {from: orders, aggregate: {by: [sku], window: {size: 30s, every: 10s}, values: {users: count_distinct(user), mean: avg(id)}}}
  best: {from: hops, top: {n: 2, of: mean, window: {tumble: 1m}}}
  tags: {from: orders, unnest: tags}
  tagged: {from: tags, aggregate: {by: [tags], values: {n: count()}}}
  totals: {from: users, aggregate: {by: [user], values: {total: sum(id)}}}
  halves: {from: totals, derive: {half: total / 2}}
  large: {from: halves, filter: total % 3 != 0}
  shown: {from: large, select: [user, half]}
`

var everyNodeOutputs = []string{"once", "priced", "near", "sessions", "best", "tagged", "shown"}

type everyNodeJob struct {
	*job
	name string
}

func newEveryNodeJob(t *testing.T) everyNodeJob {
	j, text := newJob(t), everyNodePipeline
	for _, node := range everyNodeOutputs {
		text += fmt.Sprintf("  %s-out: {from: %[1]s, sink: {topic: JOB-%[1]s}}\n", node)
	}
	name := j.cluster.Name("job")
	j.pipeline = writeFile(t, "pipeline.yaml", strings.ReplaceAll(text, "JOB", name))
	j.cluster.CreateTopic(name+"-orders", 3)
	j.cluster.CreateTopic(name+"-prices", 3)
	return everyNodeJob{j, name}
}

func (j everyNodeJob) send(from, to int) {
	var records []*kgo.Record
	for second := from; second < to; second++ {
		user := second * second % 23
		records = append(records, &kgo.Record{
			Topic: j.name + "-orders", Key: fmt.Append(nil, user),
			Value: fmt.Appendf(nil, `{"id":%d,"user":%d,"sku":%d,"tags":["a%d","b"],"t":%d}`, second-second%7/6*20, user, second%5, second%4, second),
		}, &kgo.Record{
			Topic: j.name + "-prices", Key: fmt.Append(nil, second%17), Value: fmt.Appendf(nil, `{"sku":%d,"price":%d,"since":%[2]d}`, second%17, second),
		})
	}
	j.cluster.Produce(records...)
}

// results are the records of each output, or each key's last where they have keys.
func (j everyNodeJob) results() (lines []string) {
	for _, node := range append(everyNodeOutputs, "late") {
		last := map[string]string{}
		for i, r := range j.cluster.ReadCommitted(j.name + "-" + node) {
			last[cmp.Or(string(r.Key), fmt.Sprint("#", i))] = string(r.Value)
		}
		for _, value := range last {
			if value != "" {
				lines = append(lines, node+" "+value)
			}
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func TestAJobThatTheReleaseBeganIsFinishedToday(t *testing.T) {
	t.Parallel()
	old := buildRelease(t)
	whole := newEveryNodeJob(t)
	whole.send(0, 600)
	whole.start("run", "--drain").succeeds()

	j := newEveryNodeJob(t)
	runOld := func(args ...string) *process {
		return old.start(t, append([]string{"run", j.pipeline, "--brokers", j.brokers(), "--state", j.state}, args...)...)
	}
	j.send(0, 200)
	runOld("--stop-at-end").succeeds()
	// With so long between commits, the one that it stops with leaves rows in every repartition.
	running := runOld("--commit-interval", "1h")
	running.await(&running.stderr, "partition loaded")
	j.send(200, 400)
	running.signal(syscall.SIGTERM).succeeds()
	require.NotEmpty(t, j.results())

	j.send(400, 600)
	j.start("run", "--drain").succeeds()
	require.Equal(t, whole.results(), j.results())

	j.start("verify").succeeds()
	j.start("restore", "--epoch", "1").succeeds()
	j.start("run", "--drain").succeeds()
	require.Equal(t, whole.results(), slices.Compact(j.results()))
}

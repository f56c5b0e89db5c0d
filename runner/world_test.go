package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
	"go.uber.org/zap/zaptest"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counts maps a key to its number of records.
type counts map[int64]int64

// world is one counting job: its topics, its store and what has been sent to it.
type world struct {
	*testing.T
	kafka         *kafkatest.Cluster
	name, in, out string
	dir           string
	job           *topology.Topology
	config        runner.Config
	sent          counts
}

func newWorld(t *testing.T, partitions int32) *world {
	t.Parallel()
	kafka := kafkatest.New(t)
	w := &world{T: t, kafka: kafka, name: kafka.Name("job"), in: kafka.Name("in"), out: kafka.Name("out"), dir: t.TempDir(), sent: counts{}}
	kafka.CreateTopic(w.in, partitions)
	w.config = runner.Config{
		Brokers: kafka.Brokers(), Store: w.fileStore(w.dir, statestore.Retention{}), Logger: zaptest.NewLogger(t),
		CommitInterval: 50 * time.Millisecond, BarrierInterval: -1,
	}
	w.define(func(in topology.Stream) { w.count(in, "count") })
	return w
}

func (w *world) fileStore(dir string, retention statestore.Retention) *statestore.FileColumnarStateStore {
	store, err := statestore.NewFileColumnarStateStore(dir, retention)
	require.NoError(w, err)
	return store
}

// define replaces the job with one that reads the input topic.
func (w *world) define(nodes func(in topology.Stream), options ...func(*topology.Builder)) {
	b := topology.NewBuilder(w.name)
	nodes(b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64, text: string", PartitionedBy: []string{"id"}}))
	for _, option := range options {
		option(b)
	}
	var err error
	w.job, err = b.Build()
	require.NoError(w, err)
}

func (w *world) count(in topology.Stream, name string) topology.Stream {
	counted := in.Aggregate(name, topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}})
	counted.Sink("out", topology.Sink{Topic: w.out})
	return counted
}

// send produces each records for every key below keys, and returns all that has been sent.
func (w *world) send(keys, each int64) counts {
	var records []*kgo.Record
	for range each {
		for key := range keys {
			records = append(records, &kgo.Record{Topic: w.in, Key: strconv.AppendInt(nil, key, 10), Value: fmt.Appendf(nil, `{"id":%d}`, key)})
			w.sent[key]++
		}
	}
	w.kafka.Produce(records...)
	return maps.Clone(w.sent)
}

func (w *world) runner(changes ...func(*runner.Config)) *runner.GroupRunner {
	config := w.config
	for _, change := range changes {
		change(&config)
	}
	r, err := runner.NewGroupRunner(w.job, config)
	require.NoError(w, err)
	return r
}

// ctx bounds one step of a test.
func (w *world) ctx() context.Context {
	ctx, cancel := context.WithTimeout(w.Context(), 90*time.Second)
	w.Cleanup(cancel)
	return ctx
}

// member is a runner that is running.
type member struct {
	*runner.GroupRunner
	w      *world
	cancel context.CancelFunc
	wait   func() error
}

func (w *world) start(changes ...func(*runner.Config)) *member {
	// A member outlasts all the waits of its test, each of which has a limit of its own.
	ctx, cancel := context.WithTimeout(w.Context(), 6*time.Minute)
	m, result := &member{GroupRunner: w.runner(changes...), w: w, cancel: cancel}, make(chan error, 1)
	go func() { result <- m.Run(ctx) }()
	m.wait = sync.OnceValue(func() error { return <-result })
	w.Cleanup(func() { cancel(); _ = m.wait() })
	return m
}

func (m *member) stop() {
	m.cancel()
	require.NoError(m.w, m.wait())
}

// awaitOwning waits until the member has loaded exactly that many partitions.
func (m *member) awaitOwning(partitions int) {
	kafkatest.Eventually(m.w, fmt.Sprint("the member owns ", partitions), func() bool {
		status := m.Status(m.w.Context())
		for _, p := range status.Partitions {
			if p.Loading {
				return false
			}
		}
		return len(status.Partitions) == partitions
	})
}

func stopAtEnd(c *runner.Config) { c.StopAtEnd = true }

func (w *world) tryToEnd(changes ...func(*runner.Config)) error {
	ctx := w.ctx()
	err := w.runner(append(changes, stopAtEnd)...).Run(ctx)
	require.NoError(w, ctx.Err(), "the job did not end")
	return err
}

func (w *world) runToEnd(changes ...func(*runner.Config)) { require.NoError(w, w.tryToEnd(changes...)) }

// output returns each key's last committed count, and whether counts only ever rose on a timeline.
func (w *world) output() (last counts, rising bool) {
	last, rising = counts{}, true
	timelines := map[int64]string{}
	for _, r := range w.kafka.ReadCommitted(w.out) {
		var row struct{ ID, N int64 }
		if r.Value == nil {
			require.NoError(w, json.Unmarshal(r.Key, &row.ID))
			delete(last, row.ID)
			continue
		}
		require.NoError(w, json.Unmarshal(r.Value, &row))
		timeline := header(r, "varve-timeline")
		rising = rising && (row.N > last[row.ID] || timeline != timelines[row.ID])
		last[row.ID], timelines[row.ID] = row.N, timeline
	}
	return last, rising
}

func header(r *kgo.Record, key string) string {
	for _, h := range r.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

func (w *world) awaitOutput(want counts) {
	kafkatest.Eventually(w, "the output catches up", func() bool {
		got, _ := w.output()
		return maps.Equal(got, want)
	})
}

// requireExact checks that output and state both count every record once.
func (w *world) requireExact() {
	got, rising := w.output()
	require.Equal(w, w.sent, got)
	require.True(w, rising, "a key's count repeated or fell")
	require.Equal(w, w.sent, w.state("count", statestore.LiveEpoch))
}

func (w *world) readState(node string, epoch int64, each func(*columnar.Batch) error) error {
	snapshot, err := w.runner().Snapshot(w.ctx(), epoch)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return snapshot.Read(w.ctx(), node, each)
}

func (w *world) state(node string, epoch int64) counts {
	got := counts{}
	require.NoError(w, w.readState(node, epoch, func(b *columnar.Batch) error {
		for row := range b.Rows {
			_, seen := got[b.Columns[0].Ints[row]]
			require.False(w, seen, "a key has two homes")
			got[b.Columns[0].Ints[row]] = b.Columns[1].Ints[row]
		}
		return nil
	}))
	return got
}

func (w *world) cut() runner.Epoch {
	epoch, err := w.runner().Cut(w.ctx())
	require.NoError(w, err)
	return epoch
}

func (w *world) restore(epoch int64) runner.Restored {
	restored, err := w.runner().RestoreToEpoch(w.ctx(), epoch)
	require.NoError(w, err)
	return restored
}

// below counts the input directly, up to an epoch's cut.
func (w *world) below(epoch runner.Epoch) counts {
	want := counts{}
	for _, r := range w.kafka.ReadCommitted(w.in) {
		if r.Offset < epoch.Offsets[w.in][r.Partition] {
			var row struct{ ID int64 }
			require.NoError(w, json.Unmarshal(r.Value, &row))
			want[row.ID]++
		}
	}
	return want
}

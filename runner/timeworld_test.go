package runner_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// timeWorld is a job in event time, which may have a second input.
type timeWorld struct {
	*world
	right      string
	partitions int32
	// zero is where a test's times count from: on the hour, and within any broker's retention.
	zero     time.Time
	producer *kgo.Client
}

func newTimeWorld(t *testing.T, partitions int32) *timeWorld {
	w := newWorld(t, partitions)
	return &timeWorld{
		world: w, right: w.kafka.Name("right"), partitions: partitions, zero: time.Now().Add(-48 * time.Hour).Truncate(time.Hour),
		producer: w.kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())),
	}
}

func (w *timeWorld) parse(nodes string) {
	text := strings.NewReplacer("$in", w.in, "$right", w.right, "$out", w.out).Replace("name: " + w.name + "\nnodes:" + nodes)
	var err error
	w.job, err = topology.ParsePipeline("job.yaml", []byte(text))
	require.NoError(w, err)
}

// countWindows makes the job count each id in tumbling windows, behind a repartition.
func (w *timeWorld) countWindows(size time.Duration, eventTime string) {
	w.parse(fmt.Sprintf(`
  in: {source: {topic: $in, columns: {id: int64, t: timestamp(ms)}, event_time: {%s}}}
  count: {from: in, aggregate: {by: [id], window: {tumble: %v}, values: {n: count()}}}
  out: {from: count, sink: {topic: $out}}`, eventTime, size))
}

// join makes the job join its two inputs by id, at their records' timestamps.
func (w *timeWorld) join(rightPartitions int32, settings string) {
	w.kafka.CreateTopic(w.right, rightPartitions)
	w.rejoin(settings)
}

func (w *timeWorld) rejoin(settings string) {
	w.parse(`
  in: {source: {topic: $in, columns: {id: int64, text: string}}}
  right: {source: {topic: $right, columns: {id: int64, value: string}}}
  pairs: {from: [in, right], join: {by: [id], ` + settings + `}}
  out: {from: pairs, sink: {topic: $out}}`)
}

// row is a record whose timestamp and column t are both at.
func (w *timeWorld) row(topic string, partition int32, id int, at time.Duration, text string) *kgo.Record {
	t := w.zero.Add(at)
	return &kgo.Record{
		Topic: topic, Partition: partition, Timestamp: t, Key: []byte(strconv.Itoa(id)),
		Value: fmt.Appendf(nil, `{"id":%d,"t":%d,"text":%q,"value":%[3]q}`, id, t.UnixMilli(), text),
	}
}

func (w *timeWorld) event(partition int32, id int, at time.Duration) *kgo.Record {
	return w.row(w.in, partition, id, at, "")
}

func (w *timeWorld) produce(records ...*kgo.Record) {
	require.NoError(w, w.producer.ProduceSync(w.ctx(), records...).FirstErr())
}

// moveJoinTo sends a row that matches nothing to every partition of both inputs.
func (w *timeWorld) moveJoinTo(at time.Duration) {
	for partition := range w.partitions {
		w.produce(w.row(w.in, partition, -1, at, ""), w.row(w.right, partition, -2, at, ""))
	}
}

// results spells each committed window as "id@start=count", and each pair as "id:text=value".
func (w *timeWorld) results() (results []string) {
	for _, r := range w.kafka.ReadCommitted(w.out) {
		if header(r, "varve-mend") != "" {
			continue
		}
		var row struct {
			ID, N       int64
			Text, Value string
			Start       time.Time `json:"window_start"`
		}
		require.NoError(w, json.Unmarshal(r.Value, &row))
		if !row.Start.IsZero() {
			results = append(results, fmt.Sprintf("%d@%v=%d", row.ID, row.Start.Sub(w.zero), row.N))
		} else if row.ID >= 0 {
			results = append(results, fmt.Sprintf("%d:%s=%s", row.ID, row.Text, cmp.Or(row.Value, "null")))
		}
	}
	return slices.Sorted(slices.Values(results))
}

func (w *timeWorld) awaitResults(want ...string) {
	kafkatest.Eventually(w, "the results come", func() bool { return len(w.results()) >= len(want) })
	require.Equal(w, slices.Sorted(slices.Values(want)), w.results())
}

func (w *timeWorld) late() []*kgo.Record { return w.kafka.ReadCommitted(w.name + "-late") }

func drain(c *runner.Config) { c.Drain = true }

// awaitRead waits until the member has committed all of a topic, in the partitions that it owns.
func (m *member) awaitRead(topic string) {
	ends, err := m.w.kafka.Admin().ListEndOffsets(m.w.ctx(), topic)
	require.NoError(m.w, err)
	kafkatest.Eventually(m.w, "the member has read "+topic, func() bool {
		owned := m.Status(m.w.Context()).Partitions
		return len(owned) > 0 && !slices.ContainsFunc(owned, func(p runner.PartitionStatus) bool {
			return p.Loading || p.Offsets[topic] < ends[topic][p.Partition].Offset
		})
	})
}

package runner_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestWindowsCloseBesidePartitionsThatWereNeverWritten(t *testing.T) {
	w := newTimeWorld(t, 6)
	w.kafka.CreateTopic(w.repartition("count"), 5) // so that one of the two hears nothing from the rest
	w.countWindows(time.Hour, "")
	w.passFirstHour(0, 1, 2, 3)
	for partition := range int32(4) {
		w.produce(w.event(partition, 2, 2*time.Hour+time.Second))
	}
	w.start()
	w.awaitResults("1@0s=4")
	require.Empty(t, w.late())
}

func TestALaterRowStopsTheJobAndNamesItsLateness(t *testing.T) {
	w := newTimeWorld(t, 1)
	w.countWindows(time.Second, "column: t")
	w.produce(w.event(0, 1, 100*time.Second), w.event(0, 1, 101*time.Second), w.event(0, 1, 99*time.Second), w.event(0, 1, 60*time.Second))
	w.requireRefused("offset 3", "lateness: 41s would have held it")
	w.countWindows(time.Second, "column: t, lateness: 41s")
	w.runToEnd(drain)
	require.Len(t, w.results(), 4)
}

func TestOneRecordFromAFastClockCostsNoOtherLiveOrOnAReplay(t *testing.T) {
	w := newTimeWorld(t, 1)
	w.zero = time.Now().Truncate(time.Second)
	w.countWindows(time.Second, "")
	empty := w.cut()
	send := func(from, to int) {
		var records []*kgo.Record
		for i := from; i < to; i++ {
			records = append(records, w.event(0, 1, time.Duration(i)*time.Millisecond))
		}
		w.produce(records...)
	}
	m := w.start()
	send(0, 100)
	w.produce(w.event(0, 2, 55*time.Minute))
	m.awaitRead(w.in)
	send(100, 999)
	m.awaitRead(w.in)
	m.stop()
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=999", "2@55m0s=1"}, w.results())
	w.restore(empty.Epoch)
	w.runToEnd(drain)
	require.Equal(t, []string{"1@0s=999", "1@0s=999", "2@55m0s=1", "2@55m0s=1"}, w.results())
}

func TestABroadcastIsReadToItsEndFirst(t *testing.T) {
	const rules, clicks = 5000, 20_000
	for name, promise := range map[string][]string{"local": {"id"}, "repartitioned": nil} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			table := w.kafka.Name("rules")
			w.kafka.CreateTopic(table, 2)
			var records []*kgo.Record
			for id := range rules {
				records = append(records, &kgo.Record{Topic: table, Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d,"n":1}`, id)})
			}
			w.kafka.Produce(records...)
			w.send(rules, clicks/rules)
			b, known := topology.NewBuilder(w.name), state.Broadcast[int64, int64]("known")
			read := func(name, topic string, promise []string) topology.Typed[numbered] {
				return topology.Read[numbered](b, name, topology.Source{Topics: []string{topic}, PartitionedBy: promise})
			}
			topology.PerKey(read("in", w.in, promise), "look", topology.Keyed[int64, numbered, numbered]{
				By: []string{"id"}, State: []state.Descriptor{known},
				OnRow: func(k *topology.Key[int64, numbered], row numbered) error {
					k.Emit(numbered{0, known.Of(k).At(row.ID).OrDefault(0)})
					return nil
				},
				Broadcast: topology.Broadcast[int64, numbered, numbered]{From: read("rules", table, nil), OnRow: func(all *topology.AllKeys[int64, numbered], row numbered) error {
					known.Edit(all).At(row.ID).Set(row.N)
					return nil
				}},
			}).Sink("out", topology.Sink{Topic: w.out})
			w.build(b)
			w.runToEnd(func(c *runner.Config) { c.BarrierInterval = 30 * time.Millisecond })
			got := w.numberedOutput()
			require.Len(t, got, clicks)
			require.Equal(t, []numbered{{0, 1}}, slices.Compact(got))
		})
	}
}

func TestAFalsePromiseStopsTheJobWithTheKeyAndBothPartitions(t *testing.T) {
	w := newWorld(t, 3)
	w.send(40, 2)
	m := w.start(func(c *runner.Config) { c.BarrierInterval = 100 * time.Millisecond })
	w.awaitOutput(w.sent)
	w.cut()
	var moved []string
	for key := range int64(40) {
		moved = append(moved, fmt.Sprintf(`{"id":%d}`, key))
		w.sent[key]++
	}
	w.kafka.ProduceTo(w.in, 0, moved...)
	require.Regexp(t, `has had the key \(hidden\) in partitions 0 and [12] .* partitioned_by`, m.wait())
	w.requireRefused("partitioned_by")

	w.countBehindRepartition()
	w.rescale(runner.RescaleOptions{})
	w.runToEnd()
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))
}

func TestCopartitionedIsCheckedForAnyPartitioner(t *testing.T) {
	w := newTimeWorld(t, 3)
	w.join(3, "within: 1h, copartitioned: true")
	for id := range 30 {
		left, right := w.row(w.in, int32(id%3), id, 0, "l"), w.row(w.right, int32(id/2%3), id, 0, "r")
		left.Key, right.Key = nil, nil
		w.produce(left, right)
	}
	w.requireRefused("matches are being missed", "copartitioned")
}

func TestAPartitionAddedUnderStartAtLatestIsReadFromItsStart(t *testing.T) {
	w := newWorld(t, 2)
	w.config.StartAt = runner.Latest()
	w.countBehindRepartition()
	w.kafka.ProduceTo(w.in, 0, `{"id":9}`)
	w.runToEnd()
	w.growInputTo(4)
	w.send(20, 3)
	w.runToEnd()
	w.requireExact()
}

func TestStateIsWrittenAgainWhenItsDirectoryIsRemoved(t *testing.T) {
	for name, next := range map[string]func(*world){
		"at a stop": func(*world) {},
		"at an epoch": func(w *world) {
			kafkatest.Eventually(w, "an epoch that can be loaded", func() bool {
				epoch, err := w.runner().Cut(w.ctx())
				return err == nil && maps.Equal(w.sent, w.state("count", epoch.Epoch))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3)
			if name == "at an epoch" {
				w.config.BarrierInterval = time.Second
			}
			w.send(30, 2)
			m := w.start()
			w.awaitOutput(w.sent)
			kafkatest.Eventually(t, "the directory is gone", func() bool { return os.RemoveAll(w.dir) == nil })
			next(w)
			w.awaitOutput(w.send(3, 1))
			m.stop()
			w.send(30, 1)
			w.runToEnd()
			w.requireExact()
		})
	}
}

func TestAnIdleJobWritesNothing(t *testing.T) {
	w := newTimeWorld(t, 8)
	w.parse(`
  in: {source: {topic: $in, columns: {id: int64, t: timestamp(ms)}, event_time: {lateness: 0s, idle_after: 200ms}}}
  count: {from: in, aggregate: {by: [id], window: {tumble: 1s}, values: {n: count()}}}
  all: {from: count, aggregate: {window: {tumble: 1h}, values: {n: sum(n)}}}
  short: {from: count, sink: {topic: $out}}`)
	w.produce(w.event(0, 1, 0))
	m := w.start()
	w.awaitResults("1@0s=1")
	commits, since := int64(0), time.Now()
	kafkatest.Eventually(t, "a second without a commit", func() bool {
		if now := m.Status(w.Context()).Commits.Count; now != commits {
			commits, since = now, time.Now()
		}
		return time.Since(since) > time.Second
	})
}

func TestOneRecordThatUnnestsIntoManyCommitsIsFinishedBeforeTheEnd(t *testing.T) {
	const items = 4000
	w := newWorld(t, 1)
	w.kafka.ProduceTo(w.in, 0, fmt.Sprintf(`{"pad":"%s","items":[%s1]}`, strings.Repeat("p", 200_000), strings.Repeat("1,", items-1)))
	b := topology.NewBuilder(w.name)
	b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "pad: string, items: list<int64>"}).
		Unnest("each", topology.Unnest{Column: "items", As: "id"}).
		Derive("sized", topology.As("n", "len(pad)")).Select("shown", "id", "n").Sink("out", topology.Sink{Topic: w.out})
	w.build(b)
	w.runToEnd(func(c *runner.Config) { c.CommitInterval, c.BarrierInterval = 5*time.Millisecond, 30*time.Millisecond })
	require.Equal(t, slices.Repeat([]numbered{{1, 200_000}}, items), w.numberedOutput())
}

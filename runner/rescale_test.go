package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// countBehindRepartition is the world's job without its promise.
func (w *world) countBehindRepartition() {
	b := topology.NewBuilder(w.name)
	w.count(b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64"}), "count")
	w.build(b)
}

func (w *world) tryRescale(options runner.RescaleOptions) (runner.Rescaled, error) {
	return w.runner().Rescale(w.ctx(), options)
}

func (w *world) rescale(options runner.RescaleOptions) runner.Rescaled {
	done, err := w.tryRescale(options)
	require.NoError(w, err)
	return done
}

func (w *world) requireRescaleRefused(options runner.RescaleOptions, phrase string) {
	_, err := w.tryRescale(options)
	require.ErrorContains(w, err, phrase)
}

func (w *world) partitionsOf(topic string) int {
	ends, err := w.kafka.Admin().ListEndOffsets(w.Context(), topic)
	if err != nil || ends.Error() != nil {
		return 0
	}
	return len(ends[topic])
}

func (w *world) growInputTo(count int) {
	_, err := w.kafka.Admin().UpdatePartitions(w.ctx(), count, w.in)
	require.NoError(w, err)
	kafkatest.Eventually(w, "the topic grows", func() bool { return w.partitionsOf(w.in) == count })
}

func (w *world) sendAndRequireExact() {
	w.send(40, 1)
	w.runToEnd()
	w.requireExact()
}

func TestRescalingARepartition(t *testing.T) {
	w := newWorld(t, 4)
	w.countBehindRepartition()
	w.sendAndRequireExact()
	early := w.cut().Epoch
	for _, counts := range [][2]int32{{4, 7}, {7, 2}} {
		w.send(40, 1)
		done := w.rescale(runner.RescaleOptions{Partitions: counts[1]})
		require.Equal(t, []runner.MovedNode{{Node: "count", From: counts[0], To: counts[1]}}, done.Moved)
		require.Equal(t, done.Before, done.Offsets, "no output is sent again")
		require.EqualValues(t, counts[1], w.partitionsOf(w.name+"-count-repartition"))
		w.sendAndRequireExact()
	}
	require.Zero(t, w.rescale(runner.RescaleOptions{Partitions: 2}).Timeline, "there is nothing to do")
	found, err := w.runner().Verify(w.ctx())
	require.NoError(t, err)
	require.Empty(t, found.Damage)

	w.growInputTo(6) // partitions that a rescale did away with come back
	w.sendAndRequireExact()
	w.sendAndRequireExact()

	_, err = w.runner().RestoreToEpoch(w.ctx(), early)
	require.ErrorContains(t, err, fmt.Sprint("rescale --epoch ", early))
	w.rescale(runner.RescaleOptions{Epoch: &early})
	w.sendAndRequireExact()
	_, err = w.runner().RestoreToLatestCut(w.ctx())
	require.NoError(t, err)

	w.start().awaitOwning(6)
	w.requireRescaleRefused(runner.RescaleOptions{Partitions: 3}, "stop every member first")
}

func TestRescalingAnInputThatHasGrown(t *testing.T) {
	w := newWorld(t, 4)
	w.sendAndRequireExact()
	w.growInputTo(7)
	w.send(40, 1)
	require.ErrorContains(t, w.tryToEnd(), "`rescale`")
	w.requireRescaleRefused(runner.RescaleOptions{}, "--partitioner")
	w.requireRescaleRefused(runner.RescaleOptions{Partitioner: "crc32"}, "holds a key that its partitioner puts in another")
	w.requireRescaleRefused(runner.RescaleOptions{Partitions: 7}, "has no repartition")
	w.config.StartAt = runner.Latest() // which is not for the partitions that it has gained
	w.rescale(runner.RescaleOptions{Partitioner: "murmur2"})
	w.sendAndRequireExact()

	w.send(40, 1) // these stay in their keys' old partitions
	w.growInputTo(9)
	w.requireRescaleRefused(runner.RescaleOptions{Partitioner: "murmur2"}, "remove partitioned_by")
	w.countBehindRepartition()
	w.rescale(runner.RescaleOptions{Partitions: 2})
	w.sendAndRequireExact()
}

func TestRescaleRefusesAKeyWithTwoHomes(t *testing.T) {
	w := newWorld(t, 2)
	w.kafka.ProduceTo(w.in, 0, `{"id":1}`)
	w.kafka.ProduceTo(w.in, 1, `{"id":1}`)
	// Among so many other keys, the sample at an epoch misses it.
	var values [2][]string
	for id := 2; id < 4000; id += 2 {
		values[0], values[1] = append(values[0], fmt.Sprintf(`{"id":%d}`, id)), append(values[1], fmt.Sprintf(`{"id":%d}`, id+1))
	}
	w.kafka.ProduceTo(w.in, 0, values[0]...)
	w.kafka.ProduceTo(w.in, 1, values[1]...)
	w.runToEnd()
	w.countBehindRepartition()
	w.requireRescaleRefused(runner.RescaleOptions{}, "state in two partitions")
	require.Zero(t, w.partitionsOf(w.name+"-count-repartition"), "nothing has changed")
}

func TestAWindowThatOnePartitionClosedIsNotOpenedAgain(t *testing.T) {
	w := newWorld(t, 2)
	w.countInWindows(topology.Window{Size: time.Second}, "id")
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"at":100}`, `{"id":1,"at":1100}`)
	w.kafka.ProduceTo(w.in, 1, `{"id":2,"at":100}`, `{"id":2,"at":200}`)
	w.runToEnd()
	w.growInputTo(3)
	w.kafka.ProduceTo(w.in, 2, `{"id":1,"at":300}`, `{"id":2,"at":1200}`)
	w.countInWindows(topology.Window{Size: time.Second})
	w.requireRescaleRefused(runner.RescaleOptions{}, "--allow-late")
	require.Equal(t, time.UnixMilli(1100).UTC(), w.rescale(runner.RescaleOptions{AllowLate: true}).Moved[0].LateBefore)
	w.runToEnd(func(c *runner.Config) { c.Drain = true })
	require.ElementsMatch(t, []numbered{{1, 1}, {1, 1}, {2, 2}, {2, 1}}, w.numberedOutput())
	require.Len(t, w.kafka.ReadCommitted(w.name+"-late"), 1)
}

func TestRescaleRefusesHoppingWindowsThatAreNotLevel(t *testing.T) {
	w := newWorld(t, 2)
	w.countInWindows(topology.Window{Size: 3 * time.Second, Every: time.Second}, "id")
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"at":100}`, `{"id":1,"at":1100}`)
	w.kafka.ProduceTo(w.in, 1, `{"id":2,"at":100}`)
	w.runToEnd()
	w.countInWindows(topology.Window{Size: 3 * time.Second, Every: time.Second})
	w.requireRescaleRefused(runner.RescaleOptions{}, "had closed different hopping windows")
}

func (w *world) countInWindows(window topology.Window, partitionedBy ...string) {
	b := topology.NewBuilder(w.name)
	b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64, at: timestamp(ms)", PartitionedBy: partitionedBy, EventTime: topology.EventTime{Column: "at", Lateness: topology.ZeroLateness}}).
		Aggregate("count", topology.Aggregate{By: []string{"id"}, Window: window, Values: []topology.Column{topology.As("n", "count()")}}).
		Sink("out", topology.Sink{Topic: w.out})
	w.build(b)
}

func (w *world) numberedOutput() (rows []numbered) {
	for _, r := range w.kafka.ReadCommitted(w.out) {
		rows = append(rows, numbered{})
		require.NoError(w, json.Unmarshal(r.Value, &rows[len(rows)-1]))
	}
	return rows
}

func TestARescaleSurvivesADeathAtEachStep(t *testing.T) {
	afterPut := func(parts ...string) func(*rig) {
		return func(r *rig) {
			r.bucket.After(func(_ context.Context, op faults.Op, name string) error {
				if op == faults.Put && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(name, part) }) {
					r.die()
				}
				return nil
			})
		}
	}
	atRequest := func(key kmsg.Key, when faults.Moment) func(*rig) {
		return func(r *rig) { r.network.Once(key.Int16(), when, r.die) }
	}
	var beforeRequest faults.Moment
	steps := map[string]struct {
		arm     func(*rig)
		decided bool
	}{
		"in the fresh epoch":     {atRequest(kmsg.EndTxn, faults.BeforeReply), false},
		"while staging":          {afterPut("partitions/1/epochs/4611"), false},
		"before the record":      {afterPut("leases/", ".restore"), false},
		"after the record":       {atRequest(kmsg.DeleteTopics, beforeRequest), true},
		"with the topic deleted": {atRequest(kmsg.DeleteTopics, faults.BeforeReply), true},
		"with the topic made":    {atRequest(kmsg.CreateTopics, faults.BeforeReply), true},
		"in the restore":         {afterPut("partitions/5/segments/"), true},
	}
	for name, step := range steps {
		for _, next := range []string{"a rerun", "a member"} {
			t.Run(name+", then "+next, func(t *testing.T) {
				w := newWorld(t, 4)
				w.config.SessionTimeout = briefSession
				w.countBehindRepartition()
				w.sendAndRequireExact()
				r, options := w.rig(), runner.RescaleOptions{Partitions: 7}
				step.arm(r)
				ctx, cancel := context.WithCancel(w.ctx())
				result := make(chan error)
				go func() {
					_, err := w.runner(func(c *runner.Config) {
						c.Store, c.KafkaOptions = segstore.FacadeOf(segstore.New(r.bucket, segstore.Options{})), []kgo.Opt{r.network.Option()}
					}).Rescale(ctx, options)
					result <- err
				}()
				w.awaitClosed("the death", r.dead)
				cancel()
				require.Error(t, <-result)
				want := 4
				if next == "a rerun" {
					kafkatest.Eventually(t, "the dead stand-in's session to end", func() bool {
						_, err := w.tryRescale(options)
						require.True(t, err == nil || strings.Contains(err.Error(), "stop every member"), "%v", err)
						return err == nil
					})
				}
				if next == "a rerun" || step.decided {
					want = 7
				}
				w.sendAndRequireExact()
				require.Equal(t, want, w.partitionsOf(w.name+"-count-repartition"))
				require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))
			})
		}
	}
}

func TestADiffAcrossARescaleIsRefused(t *testing.T) {
	w := newWorld(t, 2)
	w.countBehindRepartition()
	w.sendAndRequireExact()
	before, group := w.latest(), w.runner()
	w.rescale(runner.RescaleOptions{Partitions: 4})
	w.runToEnd()
	earlier, err := group.Snapshot(w.ctx(), before)
	require.NoError(t, err)
	defer earlier.Close()
	later, err := group.Snapshot(w.ctx(), statestore.LiveEpoch)
	require.NoError(t, err)
	defer later.Close()
	require.ErrorContains(t, earlier.Diff(w.ctx(), later, "count", func(_, _ *columnar.Batch) error { return nil }), "keys have moved")
}

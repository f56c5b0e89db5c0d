package runner_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// spread scatters every key over all partitions, so that counting needs a second repartition.
func spread(in topology.Stream, by ...string) topology.Stream {
	return in.Derive("deal", topology.As("hand", "__offset % 64")).Repartition("spread", append(by, "hand")...)
}

func stagedWorld(t *testing.T, partitions int32) *world {
	w := newWorld(t, partitions)
	w.define(func(in topology.Stream) { w.count(spread(in), "count") })
	return w
}

func (w *world) repartition(node string) string { return w.name + "-" + node + "-repartition" }

// strandRows leaves a running member with rows that it has sent to a node's repartition and cannot read.
func (w *world) strandRows(node string) (*member, *valve) {
	fetches := stalling(w.repartition(node), 0, 1)
	m := w.start(fetches.fit)
	w.send(20, 10)
	m.awaitRead(w.in)
	kafkatest.Eventually(w, "rows are in flight", func() bool {
		ends, err := w.kafka.Admin().ListCommittedOffsets(w.ctx(), w.repartition(node))
		return err == nil && slices.ContainsFunc(m.Status(w.Context()).Partitions, func(p runner.PartitionStatus) bool {
			return p.Offsets[w.repartition(node)]+1 < ends[w.repartition(node)][p.Partition].Offset // a lone marker is no row
		})
	})
	return m, fetches
}

func (w *world) requireRefusedBeforeJoining(parts ...string) {
	r := w.rig()
	err := r.start().wait()
	for _, part := range parts {
		require.ErrorContains(w, err, part)
	}
	require.Empty(w, r.logged("partitions assigned"))
}

func TestStagesStayExactThroughRebalances(t *testing.T) {
	w := stagedWorld(t, 4)
	first := w.start()
	w.awaitOutput(w.send(20, 100))
	w.send(20, 500)
	second := w.start()
	w.send(20, 500)
	second.awaitOwning(2)
	w.send(20, 500)
	first.stop()
	w.awaitOutput(w.send(20, 100))
	w.requireExact()
}

func TestEachEpochOfAStagedJobHoldsExactlyItsInput(t *testing.T) {
	w := stagedWorld(t, 4)
	first, second := w.start(), w.start()
	first.awaitOwning(2)
	second.awaitOwning(2)
	var epochs []runner.Epoch
	for range 3 {
		w.send(20, 500)
		taken := w.cutLater(nil)
		w.send(20, 500)
		epochs = append(epochs, taken())
	}
	for _, epoch := range epochs {
		require.Len(t, epoch.Offsets, 1, "repartitions are no part of a cut")
		require.Equal(t, w.below(epoch), w.state("count", epoch.Epoch))
	}
	w.awaitOutput(w.sent)
	w.requireExact()
}

// cutLater asks for a cut, declared unless target is nil, and returns a wait for it.
func (w *world) cutLater(target barrier.Offsets) func() runner.Epoch {
	var epoch runner.Epoch
	r, ctx, done := w.runner(), w.ctx(), make(chan error, 1)
	go func() {
		var err error
		if target == nil {
			epoch, err = r.Cut(ctx)
		} else {
			epoch, err = r.CutAt(ctx, target)
		}
		done <- err
	}()
	return func() runner.Epoch {
		require.NoError(w, <-done)
		return epoch
	}
}

// The kinds of control record that tests wait for.
const requestKind, reportKind = 101, 103

func (w *world) awaitControl(kind uint16) {
	kafkatest.Eventually(w, "the control record comes", func() bool {
		return slices.ContainsFunc(w.kafka.ReadCommitted(w.name+"-barriers"), func(r *kgo.Record) bool { return binary.BigEndian.Uint16(r.Key[2:]) == kind })
	})
}

func TestADeclaredCutCrossesStages(t *testing.T) {
	w := stagedWorld(t, 2)
	w.send(10, 100)
	target := barrier.Offsets{w.in: {0: 37, 1: 201}}
	taken := w.cutLater(target)
	w.awaitControl(requestKind)
	w.start()
	w.start()
	epoch := taken()
	require.Equal(t, target, epoch.Offsets)
	require.Equal(t, w.below(epoch), w.state("count", epoch.Epoch))
	w.awaitOutput(w.sent)
	w.requireExact()
}

func TestARestoreDropsRowsInFlight(t *testing.T) {
	for _, node := range []string{"spread", "count"} {
		for _, how := range []string{"running", "stopped"} {
			t.Run(how+" before "+node, func(t *testing.T) {
				w := stagedWorld(t, 2)
				before := w.send(20, 10)
				w.runToEnd()
				m, fetches := w.strandRows(node)
				if how == "stopped" {
					m.stop()
					w.restore(1)
					require.Equal(t, before, w.state("count", statestore.LiveEpoch))
					w.start()
				} else {
					w.restore(1)
					fetches.open()
				}
				w.awaitOutput(w.send(20, 1))
				require.Equal(t, w.sent, w.state("count", w.cut().Epoch))
				w.requireExact()
			})
		}
	}
}

func TestDeathInTheMiddleOfAligning(t *testing.T) {
	w := stagedWorld(t, 4)
	w.config.SessionTimeout = briefSession
	fetches := stalling(w.repartition("count"), 0, 1, 2, 3)
	r := w.rig()
	doomed, survivor := r.start(fetches.fit), w.start()
	doomed.awaitOwning(2)
	survivor.awaitOwning(2)
	before := w.send(40, 50)
	doomed.awaitRead(w.in)
	survivor.awaitRead(w.in)
	taken := w.cutLater(nil)
	// The survivor has had every marker, and the other cannot read its own.
	w.awaitControl(reportKind)
	w.send(40, 50)
	r.die()
	r.awaitDeath(doomed)
	epoch := taken()
	require.Equal(t, before, w.below(epoch))
	require.Equal(t, before, w.state("count", epoch.Epoch))
	w.awaitOutput(w.sent)
	w.requireExact()
}

func TestConsumedRepartitionRecordsAreDeleted(t *testing.T) {
	w := stagedWorld(t, 2)
	m := w.start()
	w.awaitOutput(w.send(20, 100))
	admin, topics := w.kafka.Admin(), []string{w.repartition("spread"), w.repartition("count")}
	kafkatest.Eventually(t, "the repartitions are empty", func() bool {
		starts, startErr := admin.ListStartOffsets(w.ctx(), topics...)
		ends, endErr := admin.ListEndOffsets(w.ctx(), topics...)
		empty := startErr == nil && endErr == nil && len(ends) == len(topics)
		ends.Each(func(end kadm.ListedOffset) {
			empty = empty && end.Offset > 0 && starts[end.Topic][end.Partition].Offset == end.Offset
		})
		return empty
	})
	m.stop()
	w.send(20, 1)
	w.runToEnd()
	w.requireExact()
}

func TestAnInputMayGrowUnderARepartition(t *testing.T) {
	w := stagedWorld(t, 2)
	w.start()
	w.awaitOutput(w.send(40, 10))
	early := w.cut()
	w.send(40, 100)
	admin := w.kafka.Admin()
	_, err := admin.UpdatePartitions(w.ctx(), 5, w.in)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the topic has grown", func() bool {
		ends, err := admin.ListEndOffsets(w.ctx(), w.in)
		return err == nil && ends.Error() == nil && len(ends[w.in]) == 5
	})
	w.awaitOutput(w.send(40, 10))
	epoch := w.cut()
	require.Len(t, epoch.Offsets[w.in], 5)
	require.Equal(t, w.sent, w.state("count", epoch.Epoch))
	require.Equal(t, w.below(early), w.state("count", early.Epoch))
	w.requireExact()
}

func TestAnUndrainedRepartitionIsKeptUntilACut(t *testing.T) {
	for name, change := range map[string]struct {
		stranded, counter string
		nodes             func(*world, topology.Stream)
	}{
		"removed": {"spread", "count", func(w *world, in topology.Stream) { w.count(in.Repartition("other", "text"), "count") }},
		"changed": {"spread", "count", func(w *world, in topology.Stream) { w.count(spread(in, "text"), "count") }},
		"renamed": {"count", "tally", func(w *world, in topology.Stream) { w.count(spread(in), "tally").RenamedFrom("count") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := stagedWorld(t, 2)
			w.send(20, 10)
			w.runToEnd()
			m, _ := w.strandRows(change.stranded)
			m.stop()
			old := w.runner()
			w.define(func(in topology.Stream) { change.nodes(w, in) })
			w.requireRefusedBeforeJoining(w.repartition(change.stranded), "run `cut` with the old topology")

			_, err := old.Cut(w.ctx())
			require.NoError(t, err)
			w.send(20, 10)
			w.runToEnd()
			w.awaitOutput(w.sent)
			require.Equal(t, w.sent, w.state(change.counter, statestore.LiveEpoch))
		})
	}
}

func TestResetRemovesTheRepartitionTopics(t *testing.T) {
	w := stagedWorld(t, 2)
	m, _ := w.strandRows("count")
	m.stop()
	require.NoError(t, w.runner().Reset(w.ctx()))
	kafkatest.Eventually(t, "the topics go", func() bool {
		topics, err := w.kafka.Admin().ListTopics(w.ctx())
		return err == nil && !topics.Has(w.repartition("spread")) && !topics.Has(w.repartition("count"))
	})
	w.runToEnd()
	w.requireExact()
}

func TestARepartitionNeedsABuiltInStore(t *testing.T) {
	w := stagedWorld(t, 1)
	own := struct{ statestore.ColumnarStateStore }{w.config.Store}
	for _, store := range []statestore.ColumnarStateStore{own, statestore.None()} {
		_, err := runner.NewGroupRunner(w.job, runner.Config{Store: store, AllowAtLeastOnce: true, AllowStateLoss: true})
		require.ErrorContains(t, err, w.repartition("count")+`", which needs a built-in store`)
	}
}

package runner_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// ranWorld has counted some records, taken epoch 1 and stopped.
func ranWorld(t *testing.T, partitions int32) *world {
	w := newWorld(t, partitions)
	w.send(8, 5)
	w.runToEnd()
	return w
}

func (w *world) requireRefused(parts ...string) {
	err := w.tryToEnd()
	for _, part := range parts {
		require.ErrorContains(w, err, part)
	}
}

func (w *world) deleteBefore(partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(w.in, partition, offset, -1)
	deleted, err := w.kafka.Admin().DeleteRecords(w.ctx(), offsets)
	require.NoError(w, err)
	require.NoError(w, deleted.Error())
}

func TestARenamedNodeIsRefusedAndThenAccepted(t *testing.T) {
	w := ranWorld(t, 2)
	w.send(8, 5)
	w.define(func(in topology.Stream) { w.count(in, "tally") })
	w.requireRefused(`node "count"`, "renamed_from: count", "drop_state: [count]")

	w.define(func(in topology.Stream) { w.count(in, "tally").RenamedFrom("count") })
	w.runToEnd()
	require.Equal(t, w.sent, w.state("tally", statestore.LiveEpoch))
	w.define(func(in topology.Stream) { w.count(in, "tally") })
	w.send(8, 5)
	w.runToEnd()
	require.Equal(t, w.sent, w.state("tally", statestore.LiveEpoch), "the hint is needed only once")

	w.define(func(in topology.Stream) { w.count(in, "count") }, func(b *topology.Builder) { b.DropState("tally") })
	w.send(1, 2)
	w.runToEnd()
	require.Equal(t, counts{0: 2}, w.state("count", statestore.LiveEpoch))
}

func TestStateThatNoLongerFitsIsRefused(t *testing.T) {
	w := ranWorld(t, 1)
	w.define(func(in topology.Stream) {
		in.Aggregate("count", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "max(text)")}})
	})
	w.requireRefused(`value "n" was count and is now max of string`)
}

func TestTheWrongStoreIsRefused(t *testing.T) {
	w := ranWorld(t, 2)
	own, empty := w.config.Store, filepath.Join(t.TempDir(), "typo")
	w.config.Store = w.fileStore(empty, statestore.Retention{})
	w.requireRefused("has run before", empty)
	require.NoDirExists(t, empty)

	w.config.Store, w.config.AllowStateLoss = statestore.None(), true
	w.requireRefused("has run with a built-in store and now has no store")

	w.config.Store, w.name = own, w.kafka.Name("other")
	w.define(func(in topology.Stream) { w.count(in, "count") })
	w.requireRefused("belongs to job")
	require.ErrorContains(t, w.runner().Reset(w.ctx()), "belongs to job")
}

func TestALostControlTopicIsRefusedUntilReset(t *testing.T) {
	w := ranWorld(t, 2)
	w.kafka.DeleteTopic(w.name + "-barriers")
	w.requireRefused("these brokers have no record of it")
	require.NoError(t, w.runner().Reset(w.ctx()))
	w.runToEnd()
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))
}

func TestResetRefusesARunningJob(t *testing.T) {
	w := newWorld(t, 1)
	w.start().awaitOwning(1)
	require.ErrorContains(t, w.runner().Reset(w.ctx()), "stop every member")
}

func TestADamagedSegmentIsRefusedUntilARestore(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"missing":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 30) },
	} {
		t.Run(name, func(t *testing.T) {
			w := ranWorld(t, 1)
			m := w.start()
			w.awaitOutput(w.send(8, 5))
			m.stop()
			offsets, err := w.kafka.Admin().FetchOffsets(w.ctx(), w.name)
			require.NoError(t, err)
			head := strings.Fields(offsets[w.in][0].Metadata)[1]
			paths, err := filepath.Glob(filepath.Join(w.dir, "*", "*", "segments", head))
			require.NoError(t, err)
			require.Len(t, paths, 1)
			require.NoError(t, damage(paths[0]))

			w.requireRefused(head, "restore --epoch latest")
			w.restore(1)
			w.runToEnd()
			w.requireExact()
		})
	}
}

func TestOffsetsSetByHandAreRefusedUntilARestore(t *testing.T) {
	w := ranWorld(t, 2)
	var offsets kadm.Offsets
	offsets.AddOffset(w.in, 1, 3, -1)
	require.NoError(t, w.kafka.Admin().CommitAllOffsets(w.ctx(), w.name, offsets))
	w.send(8, 5)
	w.requireRefused("partition 1 was set to 3 by hand")
	w.restore(1)
	w.runToEnd()
	w.requireExact()
}

func TestExpiredOffsetsResumeFromLiveEpochOnlyWhenItIsNewest(t *testing.T) {
	w := ranWorld(t, 2)
	expire := func() {
		_, err := w.kafka.Admin().DeleteGroup(w.ctx(), w.name)
		require.NoError(t, err)
		w.send(8, 5)
	}
	expire()
	w.runToEnd()
	w.requireExact()

	// Without its pointers the store looks as it does after a crash.
	pointers, err := filepath.Glob(filepath.Join(w.dir, "*", "*", "live", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, pointers)
	for _, pointer := range pointers {
		require.NoError(t, os.Remove(pointer))
	}
	expire()
	w.requireRefused("the group has no offsets")
	w.restore(2)
	w.runToEnd()
	w.requireExact()
}

func TestARecreatedTopicIsRefused(t *testing.T) {
	w := ranWorld(t, 2)
	w.kafka.DeleteTopic(w.in)
	w.requireRefused(w.in, "does not exist")
	w.kafka.CreateTopic(w.in, 2)
	w.send(8, 50)
	w.requireRefused(w.in, "deleted and created again")
}

func TestAKeyedInputThatGrowsStopsTheJob(t *testing.T) {
	w := newWorld(t, 4)
	m := w.start()
	before := w.send(40, 5)
	w.awaitOutput(before)
	_, err := w.kafka.Admin().UpdatePartitions(w.ctx(), 8, w.in)
	require.NoError(t, err)
	kafkatest.Eventually(t, "the topic has grown", func() bool {
		ends, err := w.kafka.Admin().ListEndOffsets(w.ctx(), w.in)
		return err == nil && ends.Error() == nil && len(ends[w.in]) == 8
	})
	w.send(40, 5)
	require.ErrorContains(t, m.wait(), "had 4 partitions and now has 8")
	w.requireRefused("had 4 partitions and now has 8")
	got, _ := w.output()
	require.Equal(t, before, got)
}

func TestInputLostToRetentionIsRefusedUnlessSkipped(t *testing.T) {
	w := newWorld(t, 1)
	w.send(1, 100)
	w.runToEnd()
	w.send(1, 500)
	w.deleteBefore(0, 500)
	w.requireRefused("offsets 100 to 499", "--skip-lost-input")
	skip := func(c *runner.Config) { c.SkipLostInput = true }
	w.runToEnd(skip)
	require.Equal(t, counts{0: 200}, w.state("count", statestore.LiveEpoch))

	_, err := w.runner().RestoreToEpoch(w.ctx(), 1)
	require.ErrorContains(t, err, "nothing has changed")
	require.ErrorContains(t, err, "offsets 100 to 499")
	require.Equal(t, counts{0: 200}, w.state("count", statestore.LiveEpoch))
	_, err = w.runner(skip).RestoreToEpoch(w.ctx(), 1)
	require.NoError(t, err)
	require.Equal(t, counts{0: 100}, w.state("count", statestore.LiveEpoch))
	w.runToEnd()
	require.Equal(t, counts{0: 200}, w.state("count", statestore.LiveEpoch))
}

func TestAnUnreachableBrokerIsNamed(t *testing.T) {
	w := newWorld(t, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	w.config.Brokers = []string{listener.Addr().String()}
	w.requireRefused("no Kafka broker answers at " + listener.Addr().String())
}

func TestABadRecordStopsTheJobUntilThePolicyChanges(t *testing.T) {
	w := newWorld(t, 1)
	w.send(3, 2)
	w.kafka.ProduceTo(w.in, 0, `{"id":"seven"}`)
	w.send(3, 2)
	w.config.LogRows = true
	w.requireRefused("offset 6", "seven", "on_error")
	w.define(func(in topology.Stream) { w.count(in, "count") }, func(b *topology.Builder) { b.OnError(topology.DeadLetter) })
	w.runToEnd()
	w.requireExact()
	letters := w.kafka.ReadCommitted(w.name + "-dead-letters")
	require.Len(t, letters, 1)
	require.Equal(t, []string{`{"id":"seven"}`, "6"}, []string{string(letters[0].Value), header(letters[0], "varve-offset")})
}

func TestOutputOverItsTopicsLimit(t *testing.T) {
	w := newWorld(t, 1)
	w.kafka.CreateTopic(w.out, 1, "max.message.bytes=2000")
	w.kafka.CreateTopic(w.name+"-dead-letters", 1, "max.message.bytes=1500")
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"text":"`+strings.Repeat("x", 3000)+`"}`, `{"id":2,"text":"`+strings.Repeat("y", 1800)+`"}`)
	copyRows := func(in topology.Stream) { in.Sink("out", topology.Sink{Topic: w.out, Key: []string{"id"}}) }
	w.define(copyRows)
	w.config.LogRows = true
	w.requireRefused(`key "1"`, "3179 bytes", "2000")
	w.define(copyRows, func(b *topology.Builder) { b.OnError(topology.DeadLetter) })
	w.runToEnd()
	require.Len(t, w.kafka.ReadCommitted(w.out), 1)
	letters := w.kafka.ReadCommitted(w.name + "-dead-letters")
	require.Len(t, letters, 1)
	require.Equal(t, "3018", header(letters[0], "varve-truncated-from"))
}

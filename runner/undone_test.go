package runner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// undoABadDeploy leaves the job at its good epoch 1, with the input of the bad epoch 2 to read again.
func (w *world) undoABadDeploy(placedBy ...string) {
	define := func(condition string) {
		b := topology.NewBuilder(w.name)
		w.count(b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64", PartitionedBy: placedBy}).Filter("kept", condition), "count")
		w.build(b)
	}
	for _, condition := range []string{"id >= 0", "id > 4"} {
		define(condition)
		w.send(10, 10)
		w.runToEnd()
	}
	define("id >= 0")
	w.restore(1)
}

func TestNothingGoesBackToAnUndoneEpochUnasked(t *testing.T) {
	w := newWorld(t, 2)
	w.undoABadDeploy("id")

	s, err := w.runner().SnapshotAt(w.ctx(), time.Now().Add(time.Hour))
	require.NoError(t, err)
	defer s.Close()
	replayed, err := allOf[tally](w, s, "count", "", 0)
	require.NoError(t, err)
	require.Equal(t, []tally{{20}}, replayed)

	require.EqualValues(t, 1, *w.verify().NewestWhole)

	engine, _ := segstore.Of(w.config.Store)
	lease, err := engine.Retain(w.ctx(), 1)
	require.NoError(t, err)
	require.NoError(t, lease.HoldForRestore(w.ctx()))
	_, err = w.runner(withoutBrokers).FindEpoch(w.ctx(), "latest")
	require.ErrorContains(t, err, "a restore is under way")
	require.Nil(t, w.verify().NewestWhole)
	require.NoError(t, w.runner().BreakLease(w.ctx(), lease.ID()))

	w.overwrite("timelines/000000000001", "damaged")
	require.Equal(t, "timelines/000000000001", w.verify().Damage[0].File)
	require.Nil(t, w.verify().NewestWhole)
	w.runToEnd()
	require.Empty(t, w.verify().Damage, "the leader writes the mark again")
}

type tally struct {
	N int64 `varve:"n"`
}

func TestLatestIsNotChosenBehindARequestedRestore(t *testing.T) {
	w := newWorld(t, 1)
	for range 2 {
		w.send(10, 10)
		w.runToEnd()
	}
	request := control.Encode(w.name, control.Request{ID: "left behind", Restore: &control.Restore{Epoch: 1}})
	w.kafka.Produce(&kgo.Record{Topic: w.name + "-barriers", Key: request.Key, Value: request.Value})
	_, err := w.runner().RestoreToLatestCut(w.ctx())
	require.ErrorContains(t, err, "a restore is under way")
	_, err = w.runner().RestoreToTime(w.ctx(), time.Now())
	require.ErrorContains(t, err, "a restore is under way")
	w.requireRescaleRefused(runner.RescaleOptions{}, "a restore is under way")
	require.EqualValues(t, 1, w.cut().Timeline)
}

func TestARestoreDoesNotCountAWiderInputAgainWhenItComesBack(t *testing.T) {
	w := newWorld(t, 2)
	wide := w.kafka.Name("wide")
	w.kafka.CreateTopic(wide, 4)
	runOn := func(topics ...string) {
		b := topology.NewBuilder(w.name)
		w.count(b.Source("in", topology.Source{Topics: topics, Columns: "id: int64"}), "count")
		w.build(b)
		w.runToEnd()
	}
	runOn(w.in)
	w.kafka.ProduceTo(wide, 3, `{"id":0}`)
	runOn(w.in, wide)
	runOn(w.in)
	runOn(w.in, wide)
	require.Equal(t, counts{0: 1}, w.state("count", statestore.LiveEpoch))
	_, err := w.runner().RestoreToEpoch(w.ctx(), 3)
	require.ErrorContains(t, err, "would be counted again")
	w.restore(2)
	w.runToEnd()
	require.Equal(t, counts{0: 1}, w.state("count", statestore.LiveEpoch))
}

func TestAnUndoneEpochDoesNotShowThatOutputWasSent(t *testing.T) {
	w := newWorld(t, 2)
	w.undoABadDeploy()
	m := w.start(func(c *runner.Config) { c.BarrierInterval = -1 })
	w.awaitOutput(w.sent)
	m.stop()
	_, err := w.runner().RestoreToTime(w.ctx(), time.Now().Add(time.Hour))
	require.ErrorContains(t, err, "run `cut` first")
}

func TestARestoreReadsAllOfAPartitionThatItsEpochLacks(t *testing.T) {
	w := newWorld(t, 2)
	w.countBehindRepartition()
	w.send(10, 10)
	w.runToEnd()
	w.growInputTo(4)
	w.kafka.ProduceTo(w.in, 3, `{"id":0}`, `{"id":0}`)
	w.sent[0] += 2
	w.runToEnd()

	w.config.StartAt = runner.Latest()
	w.restore(1)
	w.runToEnd()
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))

	w.deleteBefore(3, 1)
	_, err := w.runner().RestoreToEpoch(w.ctx(), 1)
	require.ErrorContains(t, err, "retention has deleted them")
}

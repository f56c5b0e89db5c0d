package runner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

const leavingAlone = "leaving a partition to members of another version"

// countTwice is a version whose state the plain count cannot load.
func (w *world) countTwice() {
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		in.Aggregate("again", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}})
	})
}

func (m *member) version() string { return m.Status(m.w.Context()).Version }

// awaitCommitsBy waits until that many partitions were last committed by the member's version.
func (m *member) awaitCommitsBy(partitions int) {
	kafkatest.Eventually(m.w, "the version has committed", func() bool {
		overview, err := m.Overview(m.w.Context())
		left := partitions
		for _, p := range overview.Partitions {
			if p.Version == m.version() {
				left--
			}
		}
		return err == nil && left == 0
	})
}

// midDeploy has an old member that has handed two of four partitions to a new one, and been given them back.
func midDeploy(w *world, redefine func(), changes ...func(*runner.Config)) (*member, *rig) {
	logs := w.rig()
	old := logs.start(changes...)
	w.awaitOutput(w.send(16, 3))
	redefine()
	newer := w.start()
	newer.awaitOwning(2)
	newer.awaitCommitsBy(2)
	newer.stop()
	logs.awaitLogged(leavingAlone, 2)
	old.awaitOwning(2)
	return old, logs
}

func TestAnOldMemberLeavesAloneWhatItCannotLoad(t *testing.T) {
	w := newWorld(t, 4)
	old, logs := midDeploy(w, w.countTwice)
	w.send(16, 3)
	newer := w.start()
	w.awaitOutput(w.sent)
	old.awaitOwning(2)
	logs.requireOneSession()
	require.ElementsMatch(t, []string{old.version(), newer.version()}, w.cut().Versions)

	old.stop()
	newer.awaitOwning(4)
	w.awaitOutput(w.send(16, 3))
	require.Equal(t, []string{newer.version()}, w.cut().Versions)
	w.requireExact()
}

func TestAnOldMemberStopsWhenNobodyCanLoadAPartition(t *testing.T) {
	w := newWorld(t, 4)
	first := w.job
	old, _ := midDeploy(w, w.countTwice, func(c *runner.Config) { c.SessionTimeout = 2 * briefSession })
	require.ErrorContains(t, old.wait(), `the store holds state for node "again", which the topology does not have`)
	w.job = first
	w.requireRefused(`the store holds state for node "again"`)
}

const wasDropped = `has dropped the state of node "again"`

func (w *world) dropAgain() {
	w.define(func(in topology.Stream) { w.count(in, "count") }, func(b *topology.Builder) { b.DropState("again") })
}

func TestAnOldMemberDoesNotCountAgainWhatWasDropped(t *testing.T) {
	w := newWorld(t, 4)
	w.countTwice()
	first := w.job
	old, logs := midDeploy(w, w.dropAgain)
	require.Contains(t, logs.logged(leavingAlone)[0].ContextMap()["error"], wasDropped)
	old.stop()

	w.job = first
	w.requireRefused(wasDropped, "restore an epoch", "a new name")
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		in.Aggregate("renamed", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}}).RenamedFrom("again")
	})
	w.requireRefused(wasDropped)
}

func TestARestartedOldMemberDoesNotCountAgainWhatWasDropped(t *testing.T) {
	w := newWorld(t, 4)
	w.countTwice()
	first := w.job
	old, _ := midDeploy(w, w.dropAgain)
	second := w.job

	w.job = first
	logs := w.rig()
	restarted := logs.start()
	kafkatest.Eventually(t, "it has joined", func() bool { return restarted.Status(t.Context()).Ready })
	old.stop()
	logs.awaitLogged(leavingAlone, 2)
	restarted.awaitOwning(2)
	w.job = second
	w.start()
	w.awaitOutput(w.send(16, 3))
}

func TestADropIsRememberedUntilARestoreUndoesIt(t *testing.T) {
	w := newWorld(t, 2)
	w.countTwice()
	first := w.job
	w.send(8, 3)
	w.runToEnd()
	w.dropAgain()
	w.runToEnd()
	w.define(func(in topology.Stream) { w.count(in, "count") })
	w.send(8, 3)
	w.runToEnd()

	w.job = first
	w.requireRefused(wasDropped)
	_, err := w.runner().RestoreToEpoch(w.ctx(), 2)
	require.ErrorContains(t, err, wasDropped)
	w.restore(1)
	w.runToEnd()
	require.Equal(t, w.sent, w.state("again", statestore.LiveEpoch))
}

func TestARenameTakesADroppedNameBack(t *testing.T) {
	w := ranWorld(t, 2)
	w.define(func(in topology.Stream) { w.count(in, "fresh") }, func(b *topology.Builder) { b.DropState("count") })
	between := w.job
	w.send(1, 2)
	w.runToEnd()
	for _, from := range []string{"fresh", ""} {
		w.define(func(in topology.Stream) { w.count(in, "count").RenamedFrom(from) })
		w.send(1, 2)
		w.runToEnd()
	}
	require.Equal(t, counts{0: 6}, w.state("count", statestore.LiveEpoch))
	w.job = between // which would drop the state, and begin its own again
	w.requireRefused(`has dropped the state of node "fresh"`)
}

func keepStruct[T any](w *world) {
	type row struct {
		ID int64 `json:"id"`
	}
	w.define(func(in topology.Stream) {
		w.count(in, "count")
		kept := state.Value[T]("kept")
		topology.PerKey(topology.Rows[row](in), "own", topology.Keyed[int64, row, row]{
			By: []string{"id"}, State: []state.Descriptor{kept},
			OnRow: func(k *topology.Key[int64, row], _ row) error { kept.Of(k).Set(*new(T)); return nil },
		})
	})
}

func TestAnOldMemberDoesNotLoseAFieldOfAState(t *testing.T) {
	narrow, wide := keepStruct[struct{ A int64 }], keepStruct[struct{ A, B int64 }]
	for name, versions := range map[string][2]func(*world){"added": {narrow, wide}, "removed": {wide, narrow}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			versions[0](w)
			_, logs := midDeploy(w, func() { versions[1](w) })
			require.Contains(t, logs.logged(leavingAlone)[0].ContextMap()["error"], `added or removed field "B"`)
		})
	}
}

func TestAStaticMemberOfTheNewVersionTakesWhatOthersDecline(t *testing.T) {
	w := newWorld(t, 4)
	static := func(c *runner.Config) { c.InstanceID = "a" }
	old, _ := midDeploy(w, w.countTwice, static)
	old.stop()
	w.start(static).awaitOwning(4)
	w.awaitOutput(w.send(16, 3))
}

func TestAnOldMemberMayRestartDuringADeploy(t *testing.T) {
	w := newWorld(t, 4)
	first, old := w.job, w.start()
	w.awaitOutput(w.send(16, 3))
	w.countTwice()
	newer := w.start()
	newer.awaitOwning(2)
	newer.awaitCommitsBy(2)

	w.define(func(in topology.Stream) { w.count(in, "unrelated") })
	w.requireRefused("which the topology does not have")
	w.job = first
	another := w.start()
	kafkatest.Eventually(t, "it has joined", func() bool { return another.Status(t.Context()).Ready })
	old.stop()
	w.awaitOutput(w.send(16, 3))
	another.stop()
}

func TestARestoreTakesBackTheDeployThatLeftPartitionsWithoutAnOwner(t *testing.T) {
	w := newWorld(t, 4)
	first := w.job
	w.runToEnd()
	old, _ := midDeploy(w, w.countTwice)
	w.job = first
	w.restore(1)
	old.awaitOwning(4)
	w.awaitOutput(w.send(16, 3))
}

func TestARestoreRefusesWhileAnotherVersionRuns(t *testing.T) {
	w := ranWorld(t, 2)
	good := w.job
	w.countTwice()
	bad := w.start()
	bad.awaitOwning(2)
	w.job = good
	overview, err := w.runner().Overview(w.ctx())
	require.NoError(t, err)
	require.Equal(t, bad.version(), overview.Members[0].Version)
	require.Equal(t, []string{overview.Version}, overview.Latest.Versions)

	_, byEpoch := w.runner().RestoreToEpoch(w.ctx(), 1)
	_, byTime := w.runner().RestoreToTime(w.ctx(), time.Now())
	for _, err := range []error{byEpoch, byTime} {
		for _, part := range []string{overview.Members[0].ID, bad.version(), overview.Version, "Stop them"} {
			require.ErrorContains(t, err, part)
		}
	}
	_, err = w.runner().FindEpoch(w.ctx(), "latest")
	require.NoError(t, err, "a refused restore leaves no lease")
	bad.stop()
	require.EqualValues(t, 1, w.restore(1).Timeline)
}

func TestACutOfAStoppedJobNamesTheVersionThatDidTheWork(t *testing.T) {
	w := ranWorld(t, 2)
	worked := w.runner().Status(t.Context()).Version
	w.define(func(in topology.Stream) { w.count(in.Filter("kept", "id > 0"), "count") })
	require.NotEqual(t, worked, w.runner().Status(t.Context()).Version)
	require.Equal(t, []string{worked}, w.cut().Versions)
}

func TestASecondJobUnderTheSameNameIsRefused(t *testing.T) {
	w := newWorld(t, 2)
	logs := w.rig()
	first, out := logs.start(), w.out
	first.awaitOwning(2)
	w.out = w.kafka.Name("other")
	w.define(func(in topology.Stream) { w.count(in, "count") })
	err := w.start().wait()
	for _, part := range []string{"another job is running under the name", out, w.out} {
		require.ErrorContains(t, err, part)
	}
	w.out = out
	w.awaitOutput(w.send(16, 3))
	require.Len(t, logs.logged("partitions assigned"), 1)
}

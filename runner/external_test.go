package runner_test

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// tableWorld counts in a SQL table.
type tableWorld struct {
	*world
	db *sql.DB
}

func newTableWorld(t *testing.T, partitions int32) *tableWorld {
	w := &tableWorld{world: newWorld(t, partitions)}
	var err error
	w.db, err = sql.Open("sqlite", filepath.Join(t.TempDir(), "counts.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	t.Cleanup(func() { w.db.Close() })
	_, err = w.db.Exec(`CREATE TABLE counts (id integer PRIMARY KEY, value integer)`)
	require.NoError(t, err)
	w.redefine(nil)
	return w
}

// gatedTable asks before each write.
type gatedTable struct {
	scope.External
	before func(write func() error) error
}

func (g gatedTable) Write(ctx context.Context, fence scope.Fence, set, deleted *columnar.Batch) error {
	return g.before(func() error { return g.External.Write(context.WithoutCancel(ctx), fence, set, deleted) })
}

// redefine gives the members that start from now a way of their own to the table.
func (w *tableWorld) redefine(before func(write func() error) error) {
	b, count := topology.NewBuilder(w.name), sqlstate.Value[int64](w.db, "counts")
	if declaration := scope.Declarations(count)[0]; before != nil {
		declaration.External = gatedTable{declaration.External, before}
	}
	in := topology.Read[numbered](b, "in", topology.Source{Topics: []string{w.in}, PartitionedBy: []string{"id"}})
	topology.PerKey(in, "count", topology.Keyed[int64, numbered, numbered]{
		By: []string{"id"}, State: []state.Descriptor{count},
		OnRow: func(k *topology.Key[int64, numbered], row numbered) error {
			n := count.Of(k).OrDefault(0)
			*n++
			k.Emit(numbered{row.ID, *n})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: w.out, Key: []string{"id"}})
	w.build(b)
}

func (w *tableWorld) table() counts {
	rows, err := w.db.Query(`SELECT id, value FROM counts`)
	require.NoError(w, err)
	defer rows.Close()
	got := counts{}
	for rows.Next() {
		var row numbered
		require.NoError(w, rows.Scan(&row.ID, &row.N))
		got[row.ID] = row.N
	}
	return got
}

func (w *tableWorld) awaitTable(want counts) {
	kafkatest.Eventually(w, "the table catches up", func() bool { return maps.Equal(want, w.table()) })
}

func brief(c *runner.Config) { c.SessionTimeout = briefSession }

func TestATableNeverShowsWhatWasNotCommitted(t *testing.T) {
	w := newTableWorld(t, 2)
	rig := w.rig()
	first := rig.start(brief)
	committed := w.send(5, 2)
	w.awaitTable(committed)
	first.awaitIdle()
	rig.bucket.Before(onSegmentWrite(func(context.Context) error { go rig.die(); return errDead }))
	w.send(5, 1)
	w.awaitClosed("the death", rig.dead)
	require.Equal(t, committed, w.table())
	first.cancel()

	w.runToEnd(brief)
	require.Equal(t, w.sent, w.table())
}

// dieBeforeWriting commits a record for each key, and dies with the writes still to make. It returns them.
func (w *tableWorld) dieBeforeWriting(keys int64) (staleWrite func() error) {
	rig, held := w.rig(), atomic.Pointer[func() error]{}
	w.redefine(func(write func() error) error {
		held.Store(&write)
		rig.die()
		return errors.New("the process is dead")
	})
	w.send(keys, 1)
	doomed := rig.start(brief)
	w.awaitClosed("the death", rig.dead)
	doomed.cancel()
	w.redefine(nil)
	return *held.Load()
}

func TestTheNextOwnerWritesWhatTheLastCommittedAndFencesIt(t *testing.T) {
	w := newTableWorld(t, 1)
	staleWrite := w.dieBeforeWriting(5)
	require.Empty(t, w.table())
	w.send(5, 1)
	w.runToEnd(brief)
	require.NoError(t, staleWrite())
	require.Equal(t, w.sent, w.table())
	got, rising := w.output()
	require.Equal(t, w.sent, got)
	require.True(t, rising)
}

func TestARestoreLeavesTheTableAndMustBeAccepted(t *testing.T) {
	w := newTableWorld(t, 1)
	w.send(3, 1)
	w.runToEnd()
	epoch := w.cut().Epoch
	w.dieBeforeWriting(3)

	_, err := w.runner().RestoreToEpoch(w.ctx(), epoch)
	require.ErrorContains(t, err, `writes table "counts", which cannot go back`)
	require.ErrorContains(t, w.runner().Reset(w.ctx()), "--keep-external-state")
	_, err = w.runner(brief, func(c *runner.Config) { c.KeepExternalState = true }).RestoreToEpoch(w.ctx(), epoch)
	require.NoError(t, err)
	require.Equal(t, w.sent, w.table(), "the last commit before the restore is in the table")
	w.runToEnd()
	require.Equal(t, counts{0: 3, 1: 3, 2: 3}, w.table())

	_, err = runner.NewGroupRunner(w.job, runner.Config{Store: statestore.None(), AllowStateLoss: true})
	require.ErrorContains(t, err, "needs a built-in store")
}

func TestAResetFirstWritesWhatWasCommitted(t *testing.T) {
	w := newTableWorld(t, 1)
	w.dieBeforeWriting(3)
	w.awaitMembers(0)
	require.NoError(t, w.runner(func(c *runner.Config) { c.KeepExternalState = true }).Reset(w.ctx()))
	require.Equal(t, w.sent, w.table())
}

func (w *world) awaitMembers(count int) {
	admin := w.kafka.Admin()
	kafkatest.Eventually(w, "the group to shrink", func() bool {
		groups, err := admin.DescribeGroups(w.Context(), w.name)
		return err == nil && len(groups[w.name].Members) == count
	})
}

func TestAVersionThatWouldLoseTheLastWritesIsRefused(t *testing.T) {
	w := newTableWorld(t, 1)
	w.dieBeforeWriting(3)
	old := w.job
	w.define(func(in topology.Stream) { w.count(in, "recount") }, func(b *topology.Builder) { b.DropState("count") })
	next := w.job
	require.ErrorContains(t, w.tryToEnd(brief), `the last writes of node "count" to table "counts" may not be in it yet`)
	w.job = old
	_, err := w.runner(brief).Cut(w.ctx())
	require.NoError(t, err)
	require.Equal(t, w.sent, w.table())

	// A clean stop leaves no writes behind.
	w.send(3, 1)
	member := w.start()
	w.awaitTable(w.sent)
	member.stop()
	w.job = next
	w.runToEnd()
}

package runner_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// deployNodes gives the job some nodes after the table sums. In them, JOB is its name.
func (w *world) deployNodes(amount, nodes string, options ...topology.BuildOption) {
	var err error
	w.job, err = topology.ParsePipeline("shop.yaml", []byte(strings.ReplaceAll(`
name: JOB
nodes:
  in: {source: {topic: `+w.in+`, columns: {id: int64, amount: int64}}}
  sums: {from: in, aggregate: {by: id, values: {total: sum(`+amount+`)}}}
  plain: {from: sums, sink: {topic: JOB-plain}}`+nodes, "JOB", w.name)), options...)
	require.NoError(w, err)
}

func nettedSinks(shown string) string {
	return `
  moved: {from: sums, derive: {id: id + 100, shown: '` + shown + `'}}
  own: {from: moved, sink: {topic: JOB-own, key: [id]}}
  settled: {from: sums, sink: {topic: JOB-settled, emit: epochs}}
  events: {from: sums, sink: {topic: JOB-events, changes: debezium}}`
}

func (w *world) requireSameNetted(other *world) {
	for _, sink := range []string{"own", "settled"} {
		require.NotEmpty(w, other.table(sink))
		require.Equal(w, other.table(sink), w.table(sink), sink)
	}
}

func TestARestoreMendsATablesSinks(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(1, 19))
	sound := w.twin()
	w.deployNodes("amount", nettedSinks("total"))
	sound.deployNodes("amount", nettedSinks("total"))
	sell(random, 0, 10, w, sound)
	w.runToEnd()
	sound.runToEnd()
	epoch := w.latest()

	w.deployNodes("amount * 7", nettedSinks("total + 1"))
	sell(random, 10, 40, w)
	w.runToEnd()
	require.NotEqual(t, sound.table("own"), w.table("own"))
	w.deployNodes("amount", nettedSinks("total"))
	output := w.restore(epoch).Output
	w.requireSameNetted(sound)
	events := output[slices.IndexFunc(output, func(m runner.MendedTopic) bool { return m.Topic == w.name+"-events" })]
	require.NotEmpty(t, events.Undone)
}

func TestATablesSinksAreRefilledAfterADeployAndAfterARestoreToBeforeIt(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(2, 19))
	sound := w.twin()
	sell(random, 0, 40, w, sound)
	sound.deployNodes("amount", nettedSinks("total * 2"))
	sound.runToEnd()
	w.deployNodes("amount", "")
	w.runToEnd()
	without := w.latest()
	w.deployNodes("amount", nettedSinks("total"))
	w.runToEnd()
	older := w.latest()

	w.deployNodes("amount", nettedSinks("total * 2"))
	w.runToEnd()
	w.requireSameNetted(sound)
	for _, epoch := range []int64{older, without} {
		w.restore(epoch)
		w.runToEnd()
		w.requireSameNetted(sound)
	}
	w.rescale(runner.RescaleOptions{Epoch: &older, Partitions: 3})
	w.runToEnd()
	w.requireSameNetted(sound)

	rows := 0
	require.NoError(t, w.readState("own", w.latest(), func(b *columnar.Batch) error { rows += b.Rows; return nil }))
	require.Len(t, sound.table("own"), rows)
}

func TestASinkThatWaitsForEpochsNeedsThem(t *testing.T) {
	w := newWorld(t, 2)
	w.deployNodes("amount", nettedSinks("total"))
	require.ErrorContains(t, w.runner(func(c *runner.Config) { c.BarrierInterval = -1 }).Run(w.ctx()), `node "settled" has emit: epochs`)

	w.kafka.CreateTopic(w.name+"-settled", 2)
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"amount":5}`)
	w.start(func(c *runner.Config) { c.BarrierInterval = 200 * time.Millisecond })
	kafkatest.Eventually(t, "the quiet job has sent its last change", func() bool { return w.table("settled")["1"] == `{"id":1,"total":5}` })
}

func TestARefillBehindARepartitionWaitsForOtherVersionsToLeave(t *testing.T) {
	nodes := func(shown string) string {
		return `
  moved: {from: sums, repartition: {by: [total]}}
  shown: {from: moved, derive: {shown: '` + shown + `'}}
  own: {from: shown, sink: {topic: JOB-own}}`
	}
	w := newWorld(t, 2)
	w.deployNodes("amount", nodes("total"))
	w.kafka.ProduceTo(w.in, 0, `{"id":1,"amount":5}`)
	w.runToEnd()
	old := w.start()
	old.awaitOwning(2)

	w.deployNodes("amount", nodes("total * 2"))
	core, logs := observer.New(zap.WarnLevel)
	w.start(func(c *runner.Config) { c.Logger = zap.New(core) })
	kafkatest.Eventually(t, "the new member says why it waits", func() bool { return strings.Contains(fmt.Sprint(logs.All()), "cannot roll") })
	old.stop()
	kafkatest.Eventually(t, "the sink is refilled", func() bool { return w.table("own")["1"] == `{"id":1,"total":5,"shown":10}` })
}

func (w *world) readAs(settings string) {
	var err error
	w.job, err = topology.ParsePipeline("shop.yaml", fmt.Appendf(nil, `
name: %s
nodes:
  in: {source: {topic: %s, columns: {id: int64, amount: int64}%s}}
  out: {from: in, sink: {topic: %[1]s-rows}}`, w.name, w.in, settings))
	require.NoError(w, err)
}

const asChanges = ", changes: upsert, primary_key: [id]"

func TestANewSourceOfChangesNeedsAllOfItsTopic(t *testing.T) {
	w := newWorld(t, 1)
	w.readAs("")
	w.send(3, 1)
	w.runToEnd()
	w.readAs(asChanges)
	require.ErrorContains(t, w.tryToEnd(), `source "in" is a new table`)
}

func TestATableGainsNoTopicThatAnotherSourceHasRead(t *testing.T) {
	// Each version is the topics of the table and of a stream. The job runs all but the last, which gives the table both.
	for name, c := range map[string]struct {
		versions  [][2]string
		isRefused bool
	}{
		"still read":     {[][2]string{{"A", "B"}}, true},
		"dormant":        {[][2]string{{"A", "B"}, {"A", "A"}}, true},
		"its own before": {[][2]string{{"A, B", "A"}, {"A", "A"}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			first := w.kafka.Name("first")
			w.kafka.CreateTopic(first, 1)
			read := func(table, stream string) {
				topics := strings.NewReplacer("A", first, "B", w.in)
				var err error
				w.job, err = topology.ParsePipeline("shop.yaml", fmt.Appendf(nil, `
name: %s
nodes:
  rows: {source: {topics: [%s], columns: {id: int64}%s}}
  in: {source: {topic: %s, columns: {id: int64}}}
  out: {from: in, sink: {topic: %[1]s-in}}
  too: {from: rows, sink: {topic: %[1]s-rows}}`, w.name, topics.Replace(table), asChanges, topics.Replace(stream)))
				require.NoError(t, err)
			}
			w.send(3, 1)
			for _, version := range c.versions {
				read(version[0], version[1])
				w.runToEnd()
			}
			latest := w.latest()
			if read("A, B", "A"); !c.isRefused {
				w.runToEnd()
				return
			}
			require.ErrorContains(t, w.tryToEnd(), "has a new topic")
			w.requireRescaleRefused(runner.RescaleOptions{Epoch: &latest}, "has a new topic")
		})
	}
}

func TestASourceOfChangesIsRescaledOnlyWhereItsKeysCanBePlaced(t *testing.T) {
	for _, partitions := range []int32{1, 2} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			w := newWorld(t, partitions)
			w.readAs(asChanges)
			w.send(20, 1)
			w.runToEnd()
			w.growInputTo(3)
			if partitions == 1 {
				w.requireRescaleRefused(runner.RescaleOptions{Partitioner: "murmur2"}, "to a new topic")
				return
			}
			w.requireRescaleRefused(runner.RescaleOptions{Partitioner: "crc32"}, "to a new topic")
			w.rescale(runner.RescaleOptions{Partitioner: "murmur2"})
			w.send(20, 1)
			w.runToEnd()
			require.Len(t, w.table("rows"), 20)
			require.Len(t, w.kafka.ReadCommitted(w.name+"-rows"), 20, "each repeat has met its row")
		})
	}
}

func TestAForkAndACutOverBringATablesSinksToTheNewDefinition(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(3, 19))
	sound := w.twin()
	sell(random, 0, 40, w, sound)
	w.deployNodes("amount", nettedSinks("total"))
	w.runToEnd()

	sound.deployNodes("amount", nettedSinks("total + 1"))
	sound.runToEnd()
	fork := w.sibling("fork")
	fork.deployNodes("amount", nettedSinks("total + 1"))
	require.NoError(t, fork.forkFrom(w, "latest"))
	fork.runToEnd()
	require.Equal(t, sound.table("own"), fork.table("own"))

	sound = w.sibling("doubled")
	sound.deployNodes("amount * 2", nettedSinks("total"))
	sound.runToEnd()
	backfill := *w
	backfill.config.Store = w.fileStore(t.TempDir(), statestore.Retention{})
	backfill.deployNodes("amount * 2", nettedSinks("total"), topology.Fork(w.kafka.Name("backfill")))
	backfill.runToEnd()
	w.deployNodes("amount * 2", nettedSinks("total"))
	_, err := w.runner().CutOver(w.ctx(), backfill.runner())
	require.NoError(t, err)
	w.requireSameNetted(sound)
}

func TestASinkThatGainsAFilterRemovesKeysThroughPartitionsThatAreNew(t *testing.T) {
	w := newWorld(t, 1)
	w.kafka.CreateTopic(w.name+"-larger", 4)
	deploy := func(nodes string) {
		var err error
		w.job, err = topology.ParsePipeline("shop.yaml", []byte(strings.ReplaceAll(`
name: JOB
nodes:
  in: {source: {topic: `+w.in+`, partitioned_by: [shop], columns: {shop: string, id: int64}}}
  counts: {from: in, aggregate: {by: [shop, id], values: {n: count()}}}`+nodes, "JOB", w.name)))
		require.NoError(t, err)
		w.runToEnd()
	}
	w.send(20, 1)
	w.send(2, 1)
	deploy(`
  out: {from: counts, sink: {topic: JOB-own, key: [id]}}`)
	require.Len(t, w.table("own"), 20)
	deploy(`
  larger: {source: {topic: JOB-larger, columns: {id: int64}}}
  copy: {from: larger, sink: {topic: JOB-copy}}
  some: {from: counts, filter: n > 1}
  out: {from: some, sink: {topic: JOB-own, key: [id]}}`)
	require.Equal(t, map[string]string{"0": `{"shop":null,"id":0,"n":2}`, "1": `{"shop":null,"id":1,"n":2}`}, w.table("own"))
}

// scalers has a node for each name, which gives every row the sum of a topic's factors.
func (w *world) scalers(topics map[string]string, dropped ...string) *topology.Builder {
	b, factors := topology.NewBuilder(w.name), state.Broadcast[int64, int64]("factors")
	b.DropState(dropped...)
	in := topology.Read[numbered](b, "in", topology.Source{Topics: []string{w.in}, PartitionedBy: []string{"id"}})
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		topology.PerKey(in, name, topology.Keyed[int64, numbered, numbered]{
			By: []string{"id"}, State: []state.Descriptor{factors},
			OnRow: func(k *topology.Key[int64, numbered], row numbered) error {
				k.Emit(numbered{row.ID, factors.Of(k).At(0).OrDefault(-1)})
				return nil
			},
			Broadcast: topology.Broadcast[int64, numbered, numbered]{
				From: topology.Read[numbered](b, name+"-factors", topology.Source{Topics: []string{topics[name]}}),
				OnRow: func(all *topology.AllKeys[int64, numbered], row numbered) error {
					*factors.Edit(all).At(0).OrDefault(0) += row.N
					return nil
				},
			},
		}).Sink(name+"-out", topology.Sink{Topic: w.name + "-" + name, Key: []string{"id"}})
	}
	return b
}

// factorsTopic makes one whose factors add up to 7.
func (w *world) factorsTopic(name string) string {
	topic := w.kafka.Name(name)
	w.kafka.CreateTopic(topic, 1)
	w.kafka.ProduceTo(topic, 0, `{"n":3}`, `{"n":4}`)
	return topic
}

// requireScaled sends rows while the job is stopped, so that they must wait for the factors.
func (w *world) requireScaled(nodes ...string) {
	w.send(4, 1)
	w.runToEnd()
	for _, node := range nodes {
		require.Equal(w, map[string]string{"0": `{"id":0,"n":7}`, "1": `{"id":1,"n":7}`, "2": `{"id":2,"n":7}`, "3": `{"id":3,"n":7}`}, w.table(node), node)
	}
}

func (w *world) outcomeOf(node string) plan.Outcome {
	fits, _, err := admin.Admin{Runner: job.Of(w.runner())}.Fit(w.ctx())
	require.NoError(w, err)
	return fits[slices.IndexFunc(fits, func(fit plan.Fit) bool { return fit.Node == node })].Outcome
}

func TestANodeThatStartsEmptyReadsItsBroadcastAgain(t *testing.T) {
	w := newWorld(t, 2)
	factors := w.factorsTopic("factors")
	w.build(w.scalers(map[string]string{"first": factors}))
	w.requireScaled("first")
	before := w.latest()

	w.build(w.scalers(map[string]string{"second": factors}, "first"))
	require.Equal(t, plan.StartsEmpty, w.outcomeOf("second"))
	w.requireScaled("second")
	w.restore(before)
	w.requireScaled("second") // and only once
}

func TestANewNodeOnABroadcastThatAnotherHasIsRefusedWithWaysOut(t *testing.T) {
	w := newWorld(t, 2)
	factors := w.factorsTopic("factors")
	w.build(w.scalers(map[string]string{"first": factors}))
	w.requireScaled("first")

	w.build(w.scalers(map[string]string{"first": factors, "second": factors}))
	require.Equal(t, plan.Refused, w.outcomeOf("second"))
	w.requireRefused(`node "second" would lack the rows`, "a copy of that topic", "`cut-over`")

	copied := w.factorsTopic("copy")
	w.build(w.scalers(map[string]string{"first": factors, "second": copied}))
	w.requireScaled("first", "second")

	all, backfill := w.scalers(map[string]string{"first": factors, "second": copied, "third": factors}), *w
	var err error
	backfill.config.Store = w.fileStore(t.TempDir(), statestore.Retention{})
	backfill.job, err = all.Build(topology.Fork(w.kafka.Name("backfill")))
	require.NoError(t, err)
	backfill.runToEnd()
	w.build(all)
	_, err = w.runner().CutOver(w.ctx(), backfill.runner())
	require.NoError(t, err)
	w.requireScaled("first", "second", "third")
}

func TestAJoinThatStartsEmptyReadsItsRightSideAgain(t *testing.T) {
	for _, kind := range []string{"lookup", "as_of"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, 2)
			w.kafka.CreateTopic(w.name+"-names", 1)
			w.kafka.ProduceTo(w.name+"-names", 0, `{"id":1,"name":"one","since":1}`, `{"id":2,"name":"two","since":1}`)
			for i, version := range []string{"first", "second"} {
				var err error
				w.job, err = topology.ParsePipeline("shop.yaml", []byte(strings.NewReplacer("JOB", w.name, "NODE", version).Replace(`
name: JOB
drop_state: [`+strings.Repeat("first", i)+`]
nodes:
  in: {source: {topic: `+w.in+`, event_time: at, columns: {id: int64, at: timestamp(s)}}}
  names: {source: {topic: JOB-names, event_time: since, columns: {id: int64, name: string, since: timestamp(s)}}}
  NODE: {from: [in, names], join: {by: [id], type: left, `+kind+`: true}}
  few: {from: NODE, select: [id, name]}
  out: {from: few, sink: {topic: JOB-NODE, key: [id]}}`)))
				require.NoError(t, err)
				w.kafka.ProduceTo(w.in, 1, fmt.Sprintf(`{"id":%d,"at":%d}`, i+1, 100*(i+1)))
				w.runToEnd(func(c *runner.Config) { c.Drain = true })
			}
			require.Equal(t, map[string]string{"2": `{"id":2,"name":"two"}`}, w.table("second"))
		})
	}
}

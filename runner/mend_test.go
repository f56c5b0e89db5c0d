package runner_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// market is a job whose every part a deploy can get wrong. Its topics are named after its sinks.
type market struct {
	keep, by, amount, shown, big string
}

var goodMarket = market{keep: "amount > 0", by: "id", amount: "amount", shown: "total", big: "total > 20"}

var mistakes = []func(*market){
	func(s *market) { s.keep = "true" },
	func(s *market) { s.keep = "amount > 5" },
	func(s *market) { s.by = "id + 100" },
	func(s *market) { s.by = "id % 3" },
	func(s *market) { s.amount = "amount * 7" },
	func(s *market) { s.shown = "total + 1" },
	func(s *market) { s.big = "total < 20" },
}

var keyedSinks = []string{"totals", "big", "hours", "open", "visits", "best", "winners"}

func (w *world) deploy(s market, options ...topology.BuildOption) {
	var sinks string
	for _, sink := range append(keyedSinks, "kept") {
		sinks += fmt.Sprintf("\n  %s-out: {from: %[1]s, sink: {topic: %s-%[1]s}}", sink, w.name)
	}
	var err error
	w.job, err = topology.ParsePipeline("shop.yaml", fmt.Appendf(nil, `
name: %s
nodes:
  in: {source: {topic: %s, columns: {id: int64, amount: int64, at: timestamp(s)}, event_time: {column: at, lateness: 0s, idle_after: never}}}
  kept: {from: in, filter: '%s'}
  sales: {from: kept, derive: {k: '%s', amount: '%s'}}
  sums: {from: sales, aggregate: {by: k, values: {total: sum(amount)}}}
  totals: {from: sums, derive: {total: '%s'}}
  big: {from: sums, filter: '%s'}
  hours: {from: sales, aggregate: {by: k, window: {size: 20s, every: 10s}, values: {total: sum(amount)}}}
  open: {from: sales, aggregate: {by: k, window: {tumble: 30s, emit: updates}, values: {total: sum(amount)}}}
  visits: {from: sales, aggregate: {by: k, window: {session: 5s, emit: updates}, values: {total: sum(amount)}}}
  best: {from: sales, top: {n: 2, of: amount, by: k}}
  winners: {from: sales, top: {n: 2, of: amount, window: {tumble: 10s}}}`+sinks, w.name, w.in, s.keep, s.by, s.amount, s.shown, s.big), options...)
	require.NoError(w, err)
}

// sell sends the same sales to each world, one a second from a time on, and to every partition in turn.
func sell(random *rand.Rand, from, count int, worlds ...*world) {
	var values [2][]string
	for at := from; at < from+count; at++ {
		values[at%2] = append(values[at%2], fmt.Sprintf(`{"id":%d,"amount":%d,"at":%d}`, random.IntN(12), random.IntN(14)-3, 1_000_000+at))
	}
	for _, w := range worlds {
		for partition, share := range values {
			w.kafka.ProduceTo(w.in, int32(partition), share...)
		}
	}
}

// table is what a consumer holds that keeps each key's last record.
func (w *world) table(sink string) map[string]string {
	table := map[string]string{}
	for _, r := range w.kafka.ReadCommitted(w.name + "-" + sink) {
		if r.Value == nil {
			delete(table, string(r.Key))
		} else {
			table[string(r.Key)] = string(r.Value)
		}
	}
	return table
}

func (w *world) requireSameTables(other *world) {
	for _, sink := range keyedSinks {
		require.NotEmpty(w, other.table(sink), sink)
		require.Equal(w, other.table(sink), w.table(sink), sink)
	}
}

// twin is another job on the same brokers.
func (w *world) twin() *world {
	other := *w
	other.name, other.in, other.dir = w.kafka.Name("twin"), w.kafka.Name("twin-in"), w.TempDir()
	other.config.Store = w.fileStore(other.dir, statestore.Retention{})
	w.kafka.CreateTopic(other.in, 2)
	return &other
}

func (w *world) latest() int64 {
	epoch, err := w.runner().FindEpoch(w.ctx(), "latest")
	require.NoError(w, err)
	return epoch
}

func TestAfterARestoreKeyedOutputIsThatOfAJobThatNeverWentWrong(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := newWorld(t, 2), rand.New(rand.NewPCG(seed, 17))
			sound, bad := w.twin(), goodMarket
			for _, i := range random.Perm(len(mistakes))[:2+random.IntN(2)] {
				mistakes[i](&bad)
			}
			w.deploy(goodMarket)
			sound.deploy(goodMarket)
			// The epoch is taken while output flows, so that some partitions write on as others take it.
			m := w.start()
			sell(random, 0, 40, w, sound)
			m.awaitOwning(2)
			sell(random, 40, 20, w, sound)
			epoch := w.cut()
			sell(random, 60, 20, w, sound)
			m.stop()

			w.deploy(bad)
			sell(random, 80, 40, w, sound)
			w.runToEnd()
			w.deploy(goodMarket)
			w.restore(epoch.Epoch)
			w.runToEnd()
			sound.runToEnd()
			w.requireSameTables(sound)
		})
	}
}

func TestAMendSendsOnlyWhatChangedAndLeavesOthersKeysAlone(t *testing.T) {
	w := newWorld(t, 2)
	w.send(50, 1)
	w.runToEnd()
	epoch := w.latest()
	w.send(2, 1)
	w.kafka.Produce(&kgo.Record{Topic: w.in, Key: []byte("70"), Value: []byte(`{"id":70}`)}, &kgo.Record{Topic: w.in, Key: []byte("71"), Value: []byte(`{"id":71}`)})
	w.runToEnd()
	w.kafka.Produce(&kgo.Record{Topic: w.out, Key: []byte("theirs"), Value: []byte(`{}`)}, &kgo.Record{Topic: w.out, Key: []byte("71"), Value: []byte(`{}`)})
	before := len(w.kafka.ReadCommitted(w.out))

	preview, err := w.runner().PreviewRestore(w.ctx(), epoch)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"0", "1", "70"}, preview.Output[0].Examples)
	require.Len(t, w.kafka.ReadCommitted(w.out), before)
	require.NotEqual(t, epoch, w.latest())

	done := w.restore(epoch).Output[0]
	require.Equal(t, []int64{2, 1, 2, 1}, []int64{done.Replaced, done.Deleted, preview.Output[0].Replaced, preview.Output[0].Deleted})
	require.Equal(t, map[string]string{"0": `{"id":0,"n":1}`, "1": `{"id":1,"n":1}`, "70": ""}, w.mends())
	require.Zero(t, w.restore(epoch).Output[0].Replaced, "a second restore finds nothing to do")
}

// mends returns the value of each key's mending record, of which there must be one at most.
func (w *world) mends() map[string]string {
	sent := map[string]string{}
	for _, r := range w.kafka.ReadCommitted(w.out) {
		if header(r, "varve-mend") != "" {
			require.NotContains(w, sent, string(r.Key))
			sent[string(r.Key)] = string(r.Value)
		}
	}
	return sent
}

func TestAMendThatIsCutOffGoesOnAndSendsNoKeyTwice(t *testing.T) {
	w := newWorld(t, 2)
	second := w.kafka.Name("z")
	w.define(func(in topology.Stream) { w.count(in, "count").Sink("again", topology.Sink{Topic: second}) })
	want := w.send(30, 1)
	w.runToEnd()
	epoch := w.latest()
	w.send(40, 1)
	w.runToEnd()

	// The member dies when it turns to the state for the second topic.
	dying := w.rig()
	dying.bucket.Before(func(_ context.Context, op faults.Op, _ string) error {
		if op == faults.Get && len(w.mends()) > 0 {
			go dying.die()
			return errDead
		}
		return nil
	})
	m := dying.start(func(c *runner.Config) { c.SessionTimeout = briefSession })
	m.awaitOwning(2)
	restored := make(chan runner.Restored, 1)
	go func() {
		done, err := w.runner().RestoreToEpoch(w.ctx(), epoch)
		assert.NoError(t, err)
		restored <- done
	}()
	w.awaitClosed("the member's death", dying.dead)
	for _, topic := range (<-restored).Output {
		require.Equal(t, []int64{30, 10}, []int64{topic.Replaced, topic.Deleted}, topic.Topic)
	}
	require.Len(t, w.mends(), 40)
	require.Equal(t, want, w.state("count", statestore.LiveEpoch))
	w.out = second
	require.Len(t, w.mends(), 40)
}

func TestAKeyThatExpiresAfterARestoreStaysDeleted(t *testing.T) {
	w := newWorld(t, 1)
	define := func(ttl time.Duration) {
		w.define(func(in topology.Stream) {
			in.Aggregate("count", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}, TTL: ttl}).
				Sink("out", topology.Sink{Topic: w.name + "-counts"})
		})
	}
	define(time.Hour)
	w.send(3, 1)
	w.runToEnd()
	epoch := w.latest()
	define(time.Nanosecond)
	w.runToEnd()
	require.Empty(t, w.table("counts"))
	w.restore(epoch)
	w.runToEnd()
	require.Empty(t, w.table("counts"))
}

func TestOutputWithNoIdentityIsReportedAndLeft(t *testing.T) {
	w := newWorld(t, 1)
	w.define(func(in topology.Stream) { in.Sink("out", topology.Sink{Topic: w.out, Key: []string{"id"}}) })
	w.send(3, 1)
	w.runToEnd()
	epoch := w.latest()
	w.send(4, 1)
	w.runToEnd()
	records := w.kafka.ReadCommitted(w.out)
	require.Equal(t, []runner.MendedTopic{{Topic: w.out, Undone: []runner.UndoneRecords{{First: records[3].Offset, Last: records[6].Offset, Records: 4}}}}, w.restore(epoch).Output)
	require.Len(t, w.kafka.ReadCommitted(w.out), 7)
}

func TestARestoreToAnUndoneEpochPutsBackWhatTheLastOneDeleted(t *testing.T) {
	w, random := newWorld(t, 2), rand.New(rand.NewPCG(5, 17))
	sound := w.twin()
	w.deploy(goodMarket)
	sound.deploy(goodMarket)
	var epochs []int64
	for from := 0; from < 120; from += 40 {
		sell(random, from, 40, w, sound)
		w.runToEnd()
		epochs = append(epochs, w.latest())
	}
	w.restore(epochs[0])
	w.restore(epochs[1])
	w.runToEnd()
	sound.runToEnd()
	w.requireSameTables(sound)
}

func TestAMendPutsBackWhatStateNoLongerHolds(t *testing.T) {
	const visits = "visits: {from: kept, aggregate: {by: id, window: {session: 5s, emit: updates}, values: {total: sum(amount)}}}\n  out: {from: visits, sink: {topic: %s, key: [id]}}"
	const once = "ids: {from: kept, select: [id]}\n  NAME: {from: ids, distinct: {}}\n  out: {from: NAME, sink: {topic: %s}}"
	for name, c := range map[string]struct{ good, bad string }{
		"a key that windows share": {visits, visits},
		"a distinct row":           {strings.ReplaceAll(once, "NAME", "seen"), strings.ReplaceAll(once, "NAME", "again") + "\ndrop_state: [seen]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			deploy := func(keep, nodes string) {
				var err error
				w.job, err = topology.ParsePipeline("shop.yaml", fmt.Appendf(nil, `
name: %s
nodes:
  in: {source: {topic: %s, columns: {id: int64, amount: int64, at: timestamp(s)}, partitioned_by: [id], event_time: {column: at, lateness: 0s, idle_after: never}}}
  kept: {from: in, filter: '%s'}
  `+nodes, w.name, w.in, keep, w.name+"-rows"))
				require.NoError(t, err)
			}
			deploy("amount > 0", c.good)
			w.kafka.ProduceTo(w.in, 0, `{"id":1,"amount":5,"at":1000000}`, `{"id":4,"amount":5,"at":1000000}`, `{"id":2,"amount":1,"at":1000008}`, `{"id":2,"amount":1,"at":1000012}`)
			w.runToEnd()
			epoch, want := w.cut().Epoch, w.table("rows")
			require.Len(t, want, 3)
			// Another producer erases a key.
			w.kafka.Produce(&kgo.Record{Topic: w.name + "-rows", Key: []byte("4")})
			delete(want, "4")

			deploy("true", c.bad)
			w.kafka.ProduceTo(w.in, 0, `{"id":1,"amount":-3,"at":1000013}`, `{"id":3,"amount":-3,"at":1000013}`, `{"id":4,"amount":-3,"at":1000013}`)
			w.runToEnd()
			require.Len(t, w.table("rows"), 4)

			deploy("amount > 0", c.good)
			w.restore(epoch)
			w.runToEnd()
			require.Equal(t, want, w.table("rows"))
		})
	}
}

func TestAMendDeletesNoResultThatWillNotComeAgain(t *testing.T) {
	for name, c := range map[string]struct {
		key      []string
		skipLost bool
	}{"input may be lost": {skipLost: true}, "the key does not tell windows apart": {key: []string{"id"}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.define(func(in topology.Stream) {
				in.Aggregate("count", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}, Window: topology.Window{Size: time.Hour, Updates: true}}).
					Sink("out", topology.Sink{Topic: w.out, Key: c.key})
			})
			empty := w.cut()
			w.send(3, 1)
			w.runToEnd(drain)
			_, err := w.runner(func(config *runner.Config) { config.SkipLostInput = c.skipLost }).RestoreToEpoch(w.ctx(), empty.Epoch)
			require.NoError(t, err)
			require.Empty(t, w.mends())
		})
	}
}

func TestAnOutputTopicThatWasMadeAgainGetsEveryRow(t *testing.T) {
	w := newWorld(t, 1)
	want := w.send(20, 1)
	w.runToEnd()
	epoch := w.latest()
	w.kafka.DeleteTopic(w.out)
	w.send(2, 1)
	w.runToEnd()
	w.kafka.Produce(&kgo.Record{Topic: w.out, Key: []byte("7"), Value: []byte(`{"id":7,"n":99}`)})
	require.True(t, w.restore(epoch).Output[0].Incomplete)
	want[7] = 99 // another producer's
	got, _ := w.output()
	require.Equal(t, want, got)
}

func TestAKeyIsDeletedInEveryPartitionThatHasHadIt(t *testing.T) {
	w := newWorld(t, 1)
	empty := w.cut()
	w.send(20, 1)
	w.runToEnd()
	_, err := w.kafka.Admin().UpdatePartitions(w.ctx(), 3, w.out)
	require.NoError(t, err)
	kafkatest.Eventually(t, "a key moves", func() bool {
		w.send(20, 1)
		w.runToEnd()
		return slices.ContainsFunc(w.kafka.ReadCommitted(w.out), func(r *kgo.Record) bool { return r.Partition > 0 })
	})
	w.restore(empty.Epoch)
	last := map[string][]byte{}
	for _, r := range w.kafka.ReadCommitted(w.out) {
		last[fmt.Sprint(r.Partition, "/", string(r.Key))] = r.Value
	}
	for key, value := range last {
		require.Nil(t, value, key)
	}
}

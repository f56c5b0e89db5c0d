package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// mostDeploys bounds the input, which the checker goes through for every epoch.
const mostDeploys = 10

// mistakes are the expressions that a wrong version has in place of the right ones. The zero value is the right version.
type mistakes struct{ Key, Amount, Shown, Keep string }

// randomMistakes go wrong both before and after the aggregates. Each key gives some that should not exist.
func randomMistakes(random *rand.Rand) mistakes {
	m := mistakes{Key: oneOf(random, "key - 30", "key * 1000", "key + 100000 * (n % 2)"), Amount: oneOf(random, "", "n * 7")}
	if random.IntN(2) == 0 {
		m.Shown = "sum + 1"
	} else {
		m.Keep = oneOf(random, "count > 0", "count % 2 == 1")
	}
	return m
}

// deploys is a running total and a window with compacted outputs, of which the harness deploys wrong versions.
type deploys struct {
	name    string
	names   check.DeploysTopics
	version mistakes
	// restored are the epochs that were taken just before each wrong version.
	restored []runner.Epoch
}

func newDeploys(s site) workload {
	return &deploys{name: s.Job, version: s.Mistakes, names: check.DeploysTopics{Input: s.Job + "-a", Totals: s.Job + "-totals", Windows: s.Job + "-windows"}}
}

// job is a pipeline file, since all the Go jobs of one executable have the same version.
func (d *deploys) job() (*topology.Topology, error) {
	m := d.version
	return topology.ParsePipeline("deploys.yaml", fmt.Appendf(nil, `
name: %s
nodes:
  in: {source: {topic: %s, columns: {key: int64, n: int64, at: timestamp(ms)}, event_time: {column: at, lateness: 0s, idle_after: never}}}
  read: {from: in, derive: {key: '%[5]s', n: '%[6]s'}}
  rows: {from: read, repartition: {by: key}}
  totals: {from: rows, aggregate: {by: key, values: {count: count(), sum: sum(n)}}}
  totals-shown: {from: totals, derive: {sum: '%[7]s'}}
  totals-kept: {from: totals-shown, filter: '%[8]s'}
  totals-out: {from: totals-kept, sink: {topic: %[3]s}}
  windows: {from: rows, aggregate: {by: key, window: {tumble: %[9]dms}, values: {count: count(), sum: sum(n)}}}
  windows-shown: {from: windows, derive: {sum: '%[7]s'}}
  windows-kept: {from: windows-shown, filter: '%[8]s'}
  windows-out: {from: windows-kept, sink: {topic: %[4]s}}
`, d.name, d.names.Input, d.names.Totals, d.names.Windows,
		cmp.Or(m.Key, "key"), cmp.Or(m.Amount, "n"), cmp.Or(m.Shown, "sum"), cmp.Or(m.Keep, "count > 1"), check.DeploysMs))
}

func (d *deploys) topics() (inputs, outputs []string) {
	return []string{d.names.Input}, []string{d.names.Totals, d.names.Windows}
}

// eagerCompaction has the brokers compact a record within seconds of its being replaced.
var eagerCompaction = map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("3000"), "min.cleanable.dirty.ratio": new("0.01")}

// record has hot keys, which a replay writes over, and cold ones, which only a mend puts right.
func (d *deploys) record(random *rand.Rand, n int64) *kgo.Record {
	return timedRecord(d.names.Input, random, n, oneOf(random, 60, 60, 60, 10_000))
}

func (*deploys) state() map[string]func(*columnar.Batch, int) string {
	return map[string]func(*columnar.Batch, int) string{
		"windows": windowText(check.WindowsStage),
		"totals": func(batch *columnar.Batch, row int) string {
			value := func(column string) int64 { return batch.Column(column).Ints[row] }
			return check.Total{Key: value("key"), Count: value("count"), Sum: value("sum")}.String()
		},
	}
}

func (d *deploys) model(input []check.Record) (check.Model, error) {
	return check.NewDeploys(d.names, input)
}

// forgetWrongEpochs leaves out those that were taken between a wrong deploy and its restore.
func (d *deploys) forgetWrongEpochs(h *check.History) {
	isWrong := func(e check.Epoch) bool {
		return slices.ContainsFunc(d.restored, func(good runner.Epoch) bool { return e.Timeline == good.Timeline && e.Number > good.Epoch })
	}
	maps.DeleteFunc(h.Snapshots, func(_ int64, s check.Snapshot) bool { return isWrong(s.Epoch) })
	h.Announced = slices.DeleteFunc(slices.Clone(h.Announced), isWrong)
}

// deployAndRestore does so once for each group of faults, and returns the count of those.
func (d *deploys) deployAndRestore(t *trial, o options) (done int, err error) {
	// A restore to any epoch might go back to a wrong one.
	kinds := slices.DeleteFunc(t.possible(o.kinds), func(k kind) bool { return k.name == "restore" })
	if len(kinds) == 0 {
		return 0, errors.New("-only leaves no fault to inject during a restore: add another, such as kill")
	}
	random, began := rand.New(rand.NewPCG(o.seed, 1)), time.Now()
	groups := plan(random, kinds, o.faults)
	for round, group := range groups[:min(len(groups), mostDeploys)] {
		wrong := randomMistakes(random)
		epoch, err := d.goWrong(t, wrong)
		if err != nil {
			return done, err
		}
		if err := t.restoreUnderFaults(random, epoch, group, round%2 == 0); err != nil {
			return done, err
		}
		done += len(group)
		fmt.Printf("%s %4.0f s %4d/%d  restored epoch %d after %+v\n", d.name, time.Since(began).Seconds(), done, o.faults, epoch, wrong)
	}
	return done, nil
}

// goWrong pins an epoch, and runs a wrong version until some of its output has been compacted. It leaves the right one running.
func (d *deploys) goWrong(t *trial, wrong mistakes) (epoch int64, err error) {
	var good runner.Epoch
	if err := retry(t.ctx, "an epoch to pin", func(ctx context.Context) (err error) {
		if good, err = t.auditor.job.Cut(ctx); err != nil {
			return err
		}
		return t.auditor.job.Pin(ctx, fmt.Sprint("before-", good.Epoch), good.Epoch)
	}); err != nil {
		return 0, err
	}
	d.restored = append(d.restored, good)
	if err := t.deploy(wrong); err != nil {
		return 0, err
	}
	if err := t.awaitProgress(); err != nil {
		return 0, err
	}
	if err := t.awaitCompaction(d.names.Totals); err != nil {
		return 0, err
	}
	return good.Epoch, t.deploy(mistakes{})
}

// deploy replaces every member with one of a version.
func (t *trial) deploy(version mistakes) error {
	t.log.Printf("deploying %+v", version)
	t.site.Mistakes = version
	for _, member := range t.fleet.all() {
		if err := member.stop(t.ctx); err != nil {
			return err
		}
		if _, err := t.fleet.replace(member); err != nil {
			return err
		}
	}
	return nil
}

// awaitCompaction waits until a record that is written from now on has been read, and is then gone.
func (t *trial) awaitCompaction(topic string) error {
	since, seen := time.Now(), map[[2]int64]bool{}
	return retry(t.ctx, "topic "+topic+" to be compacted", func(ctx context.Context) error {
		present := 0
		if err := kafka.ReadAll(ctx, t.site.Brokers, []string{topic}, func(r *kgo.Record) error {
			if r.Timestamp.After(since) {
				seen[[2]int64{int64(r.Partition), r.Offset}] = true
				present++
			}
			return nil
		}); err != nil {
			return err
		}
		if present == len(seen) {
			return fmt.Errorf("all %d new records are still there", present)
		}
		return nil
	})
}

// restoreUnderFaults kills the leader at the first transaction of its mend, and injects the group while the next one goes on.
func (t *trial) restoreUnderFaults(random *rand.Rand, epoch int64, group []fault, killCaller bool) error {
	began, at := time.Now(), oneOf(random, beforeEnd, afterEnd, afterEnd)
	caller, leader, err := t.holdMend(epoch, at)
	if err != nil {
		return err
	}
	defer caller.kill()
	t.log.Printf("killing %s in its mend, %s", leader.name, at.name)
	leader.kill()
	variant := "leader killed " + at.name
	if killCaller {
		caller.kill()
		variant += " with the caller"
	}
	if _, err := t.fleet.replace(leader); err != nil {
		return err
	}
	t.injectTogether(group)
	if err := await(t.ctx, caller.name+" to end", caller.hasExited); err != nil {
		return err
	}
	if !killCaller && caller.exitErr != nil {
		return fmt.Errorf("%s failed: %s", caller.name, caller.lastWords())
	}
	t.summary.add("restore", outcome{variant, time.Since(began)})
	return t.awaitProgress()
}

// holdMend starts a restore, and returns once the leader is held in a commit of its mend.
func (t *trial) holdMend(epoch int64, at moment) (caller, leader *process, err error) {
	hold, orders := at.hold, map[*process]order{}
	hold.Action = holdMend
	for _, member := range t.fleet.all() {
		if err := await(t.ctx, member.name+" to join", member.hasJoined); err != nil {
			return nil, nil, err
		}
		orders[member] = member.send(hold)
	}
	isHeld := func() bool {
		for member, o := range orders {
			if member.hasLanded(o) {
				leader = member
			}
		}
		return leader != nil
	}
	// The restore is refused until the group has forgotten the last wrong member.
	err = retry(t.ctx, "a mend to begin", func(ctx context.Context) (err error) {
		if caller, err = t.spawn("restore", &call{Restore: &epoch}); err != nil {
			return err
		}
		caller.send(order{Action: begin})
		if err := await(ctx, caller.name, func() bool { return isHeld() || caller.hasExited() }); err != nil {
			return err
		}
		if leader == nil {
			return fmt.Errorf("%s ended with no mend: %s", caller.name, caller.lastWords())
		}
		return nil
	})
	for member, o := range orders {
		if member != leader {
			member.release(o)
		}
	}
	return caller, leader, err
}

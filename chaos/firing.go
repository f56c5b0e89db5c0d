package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/topology"
)

const (
	// A wave opens about 95,000 windows, which take many times firingMemory.
	waveRecords, waveKeys = 100_000, 1_000_000
	firingMemory          = 1 << 20
	// The second kill is of the member that took over a half-done firing.
	killsPerWave = 2
	// mostWaves bounds the input and output, which the checker holds in memory.
	mostWaves = 8
)

// firing is one window for each of very many keys, behind a repartition. Its time stands still until the harness moves it.
type firing struct {
	input, output, name string
	// window is the number of the one that new records fall in.
	window atomic.Int64
	kills  []check.Kill
}

func newFiring(s site) workload {
	return &firing{input: s.Job + "-a", output: s.Job + "-windows", name: s.Job}
}

// job drops window_start, which leaves its sink without a key, so each partition of the output is written by the owner of that partition.
func (f *firing) job() (*topology.Topology, error) {
	b := topology.NewBuilder(f.name)
	b.Source("in", topology.Source{Topics: []string{f.input}, Columns: "key: int64, n: int64, at: timestamp(ms)", EventTime: levelTime}).
		Aggregate("firing", topology.Aggregate{
			By: []string{"key"}, Window: topology.Window{Size: check.FiringMs * time.Millisecond},
			Values: []topology.Column{topology.As("count", "count()"), topology.As("sum", "sum(n)")},
		}).Select("unkeyed", "key", "window_end", "count", "sum").Sink("windows", topology.Sink{Topic: f.output})
	return b.Build()
}

// topics lists the late rows too, of which there must be none.
func (f *firing) topics() (inputs, outputs []string) {
	return []string{f.input}, []string{f.output, f.name + "-late"}
}

func (f *firing) record(random *rand.Rand, _ int64) *kgo.Record {
	return timedRecord(f.input, random, f.window.Load()*check.FiringMs+random.Int64N(check.FiringMs), waveKeys)
}

func (*firing) state() map[string]func(*columnar.Batch, int) string {
	return map[string]func(*columnar.Batch, int) string{"firing": windowText("firing")}
}

func (f *firing) model(input []check.Record) (check.Model, error) {
	return check.NewFiring(f.input, input)
}

// killWhileFiring opens windows in waves, and kills a partition's owners while each wave closes. It returns the count of kills.
func (f *firing) killWhileFiring(t *trial, o options) (int, error) {
	random, began := rand.New(rand.NewPCG(o.seed, 1)), time.Now()
	wanted := min(o.faults, killsPerWave*mostWaves)
	for len(f.kills) < wanted {
		if err := f.sendWave(t, random); err != nil {
			return 0, err
		}
		partition := random.Int32N(partitions)
		from, err := f.outputOffset(t, t.admin.ListEndOffsets, partition)
		if err != nil {
			return 0, err
		}
		f.window.Add(1)
		// The firing is sure to begin. It is not sure to outlast a kill.
		limit := patience
		for range min(killsPerWave, wanted-len(f.kills)) {
			if from, err = f.killOwner(t, random, partition, from, limit); err != nil {
				return 0, err
			}
			limit = 2 * sessionTimeout
		}
		if err := t.awaitProgress(); err != nil {
			return 0, err
		}
		fmt.Printf("%s %4.0f s %4d/%d  kills of partition %d's owner\n", f.name, time.Since(began).Seconds(), len(f.kills), wanted, partition)
	}
	return len(f.kills), nil
}

// sendWave returns once the job has read it.
func (f *firing) sendWave(t *trial, random *rand.Rand) error {
	records := make([]*kgo.Record, waveRecords)
	for i := range records {
		records[i] = f.record(random, 0)
	}
	if err := t.client.ProduceSync(t.ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("sending a wave: %w", err)
	}
	// The steady load's next records lie beyond the wave, and the second wait sees them.
	return errors.Join(t.awaitProgress(), t.awaitProgress())
}

// killOwner waits up to limit for a partition's owner to commit output past an offset, and kills it.
// It returns where the output ends once the partition has a new owner.
func (f *firing) killOwner(t *trial, random *rand.Rand, partition int32, from int64, limit time.Duration) (end int64, err error) {
	began := time.Now()
	within(t.ctx, limit, func() bool {
		stable, err := f.outputOffset(t, t.admin.ListCommittedOffsets, partition)
		return err == nil && stable > from+1 // a transaction's marker takes an offset too
	})
	var owner *process
	hasOwner := func() bool {
		owner = t.fleet.ownerOf(partition)
		return owner != nil
	}
	if err := await(t.ctx, "the partition to have an owner", hasOwner); err != nil {
		return 0, err
	}
	variant := anyMoment
	if at := oneOf(random, nil, &beforeTransaction, &beforeOffsets, &beforeEnd, &afterEnd); at != nil {
		if _, err := owner.inject(t.ctx, at.hold); err != nil {
			return 0, err
		}
		variant = at.name
	}
	t.log.Printf("killing %s %s", owner.name, variant)
	owner.kill()
	if err := f.noteKill(t, owner, partition); err != nil {
		return 0, err
	}
	if _, err := t.fleet.replace(owner); err != nil {
		return 0, err
	}
	if err := await(t.ctx, "the partition to have a new owner", hasOwner); err != nil {
		return 0, err
	}
	t.summary.add("kill", outcome{variant, time.Since(began)})
	return f.outputOffset(t, t.admin.ListEndOffsets, partition)
}

// noteKill records what the checker needs to place a kill in the output.
func (f *firing) noteKill(t *trial, dead *process, partition int32) error {
	end, err := f.outputOffset(t, t.admin.ListEndOffsets, partition)
	if err != nil {
		return err
	}
	described, err := t.admin.DescribeTransactions(t.ctx, dead.producer())
	producer := described[dead.producer()]
	if err := errors.Join(err, producer.Err); err != nil {
		return fmt.Errorf("looking up the producer of %s: %w", dead.name, err)
	}
	f.kills = append(f.kills, check.Kill{Partition: partition, Producer: producer.ProducerID, End: end})
	return nil
}

func (f *firing) outputOffset(t *trial, list func(context.Context, ...string) (kadm.ListedOffsets, error), partition int32) (int64, error) {
	listed, err := list(t.ctx, f.output)
	if err := errors.Join(err, listed.Error()); err != nil {
		return 0, fmt.Errorf("listing the output's offsets: %w", err)
	}
	return listed[f.output][partition].Offset, nil
}

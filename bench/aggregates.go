package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/varve-stream/varve/bench/internal/rig"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/topology"
)

const (
	asUpserts = ", changes: upsert, primary_key: [id]"
	// tableJob takes more settings for its source, and the value that it keeps for each group.
	tableJob = `name: bench
nodes:
  rows: {source: {topic: rows, columns: {id: int64, group: int64, price: int64}%s}}
  groups: {from: rows, aggregate: {by: [group], values: {value: %s}}}
  out: {from: groups, sink: {topic: out}}`
)

// probeRemoveMinimum times a group whose least row is replaced by a new greatest, again and again.
func probeRemoveMinimum(ctx context.Context, o options, r *report) error {
	var costs []time.Duration
	removals := max(1, o.records/20)
	for _, size := range []int{1000, 1_000_000} {
		// Fewer removals to a commit than the small group has rows, or the combiner would cancel most of them.
		job, err := openTableJob(asUpserts, "min(price)", 500)
		for row := 0; row < size+removals && err == nil; row++ {
			if row == size {
				err = job.restartClock(ctx)
			}
			if err == nil {
				err = job.add(ctx, row%size, 0, row)
			}
		}
		if err == nil {
			err = job.expect(ctx, removals)
		}
		if err != nil {
			return fmt.Errorf("in a group of %d: %w", size, err)
		}
		costs = append(costs, job.busy)
		r.Figures = append(r.Figures, figure{fmt.Sprint("remove-minimum-", size), float64(job.busy) / float64(removals), "ns of CPU a removal in the engine alone"})
	}
	r.addVerdict("remove-minimum", target{Unit: "times the cost in a group of 1,000, in one of 1M", Limit: 3}, float64(costs[1])/float64(costs[0]))
	return nil
}

// probeUpsertSum sums the same records as a stream and as upserts, each of which changes a row.
func probeUpsertSum(ctx context.Context, o options, r *report) error {
	const ids, groups, stride = 100_000, 1000, 7919
	var costs []time.Duration
	for _, source := range []struct{ name, settings string }{{"append-sum", ""}, {"upsert-sum", asUpserts}} {
		job, err := openTableJob(source.settings, "sum(price)", sealRecords)
		total, prices := 0, make([]int, ids)
		for row := 0; row < o.records && err == nil; row++ {
			id, price := row*stride%ids, row%9973
			if id%groups == 0 {
				total += price - prices[id]
			}
			if source.settings != "" {
				prices[id] = price
			}
			err = job.add(ctx, id, id%groups, price)
		}
		if err == nil {
			err = job.expect(ctx, total)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source.name, err)
		}
		costs = append(costs, job.busy)
		r.Figures = append(r.Figures, figure{source.name + "-cpu", float64(job.busy) / float64(o.records), "ns of CPU a record in the engine alone"})
	}
	r.addVerdict("upsert-sum", target{Unit: "times the append-only sum's CPU", Limit: 2.5}, float64(costs[1])/float64(costs[0]))
	return nil
}

// loneJob is a job of one partition with no broker, which is handed its own repartitions.
type loneJob struct {
	partition *exec.Partition
	perSeal   int

	batch    []record.In
	text     []byte
	offsets  map[string]int64
	unsealed int
	// busy is the CPU time spent in the partition, and shown the last value written for group 0.
	busy  time.Duration
	shown string
	// committed, if not nil, sees each commit's output, off the clock.
	committed func(*record.Buffer)
}

func openTableJob(source, value string, perSeal int) (*loneJob, error) {
	return openLoneJob(fmt.Sprintf(tableJob, source, value), perSeal)
}

func openLoneJob(pipeline string, perSeal int) (*loneJob, error) {
	job, err := topology.ParsePipeline("bench.yaml", []byte(pipeline))
	if err != nil {
		return nil, err
	}
	plan, env := dataflow.PlanOf(job), exec.Environment{Partitions: 1, Counts: map[string]int32{}}
	for _, topic := range plan.Reads() {
		env.Counts[topic] = 1
	}
	partition, err := exec.Open(plan, env)
	runtime.GC()
	return &loneJob{partition: partition, perSeal: perSeal, offsets: map[string]int64{}}, err
}

func (j *loneJob) add(ctx context.Context, id, group, price int) error {
	start := len(j.text)
	j.text = fmt.Appendf(j.text, "%d", id)
	keyEnd := len(j.text)
	j.text = fmt.Appendf(j.text, `{"id":%d,"group":%d,"price":%d,"bidder":%d,"channel":"web","time_ms":%d,"extra":"`, id, group, price, 7*id, startMs+j.offsets["rows"])
	for len(j.text) < keyEnd+bidBytes-len(`"}`) { // as long as every other scenario's records
		j.text = append(j.text, 'x')
	}
	j.text = append(j.text, `"}`...)
	return j.queue(ctx, "rows", record.In{Key: j.text[start:keyEnd], Value: j.text[keyEnd:]})
}

// queue takes a record of the job's first input, whose bytes are in text.
func (j *loneJob) queue(ctx context.Context, topic string, r record.In) error {
	r.Offset = j.offsets[topic]
	j.batch = append(j.batch, r)
	j.offsets[topic]++
	j.unsealed++
	switch {
	case j.unsealed == j.perSeal:
		_, err := j.seal(ctx)
		return err
	case len(j.batch) == processRecords:
		return j.process(ctx)
	}
	return nil
}

func (j *loneJob) timeFrom(start time.Duration) { j.busy += rig.ProcessCPU() - start }

func (j *loneJob) process(ctx context.Context) error {
	defer j.timeFrom(rig.ProcessCPU())
	err := j.partition.Process(ctx, 0, j.batch)
	j.batch, j.text = j.batch[:0], j.text[:0]
	return err
}

// seal commits, takes in what that repartitions, and reports whether there was any.
func (j *loneJob) seal(ctx context.Context) (moved bool, err error) {
	if err := j.process(ctx); err != nil {
		return false, err
	}
	start := rig.ProcessCPU()
	j.unsealed = 0
	sealed, err := j.partition.Seal(ctx, exec.Sealing{Epoch: exchange.NoEpoch})
	if j.timeFrom(start); err != nil {
		return false, err
	}
	if j.committed != nil {
		j.committed(&sealed.Output)
	}
	defer j.timeFrom(rig.ProcessCPU())
	own := map[string][]record.In{}
	for r := range sealed.Output.All() {
		if r.Topic != "out" {
			own[r.Topic] = append(own[r.Topic], record.In{Value: r.Value, Offset: j.offsets[r.Topic]})
			j.offsets[r.Topic]++
		} else if string(r.Key) == "0" {
			j.shown = string(r.Value)
		}
	}
	for topic, records := range own {
		for taken := 0; len(records) > 0 && err == nil; records = records[taken:] {
			taken, err = j.partition.Receive(ctx, topic, records, exchange.NoEpoch)
		}
	}
	return len(own) > 0, err
}

func (j *loneJob) settle(ctx context.Context) (err error) {
	for moved := true; moved && err == nil; {
		moved, err = j.seal(ctx)
	}
	return err
}

func (j *loneJob) restartClock(ctx context.Context) error {
	err := j.settle(ctx)
	runtime.GC()
	j.busy = 0
	return err
}

// expect verifies group 0, once all the rows have gone through.
func (j *loneJob) expect(ctx context.Context, value int) error {
	if err := j.settle(ctx); err != nil {
		return err
	}
	if want := fmt.Sprintf(`{"group":0,"value":%d}`, value); j.shown != want {
		return fmt.Errorf("the last result is %s, and should be %s", j.shown, want)
	}
	return nil
}

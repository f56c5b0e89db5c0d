package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/topology"
)

// workload is a job, its input and its expected results.
type workload interface {
	job() (*topology.Topology, error)
	topics() (inputs, outputs []string)
	// record returns the nth input record, with its topic and partition set.
	record(random *rand.Rand, n int64) *kgo.Record
	// state maps each node with state to the text of one of its rows, as the model words it.
	state() map[string]func(batch *columnar.Batch, row int) string
	model(input []check.Record) (check.Model, error)
}

var workloads = map[string]func(site) workload{"totals": newTotals, "stages": newStages, "bursts": newBursts, "firing": newFiring, "deploys": newDeploys, "tables": newTables, "sql": newQueries}

// totals keeps count, sum and max per key over two topics, and copies every record.
type totals struct {
	name  string
	names check.TotalsTopics
}

func newTotals(s site) workload {
	job := s.Job
	return totals{job, check.TotalsTopics{Inputs: [2]string{job + "-a", job + "-b"}, Totals: job + "-totals", Copies: job + "-copies"}}
}

func (t totals) job() (*topology.Topology, error) {
	b := topology.NewBuilder(t.name)
	in := b.Source("in", topology.Source{Topics: t.names.Inputs[:], Columns: "key: int64, amount: int64", PartitionedBy: []string{"key"}})
	in.Sink("copies", topology.Sink{Topic: t.names.Copies, Raw: true})
	in.Aggregate("totals", topology.Aggregate{By: []string{"key"}, Values: []topology.Column{
		topology.As("count", "count()"), topology.As("sum", "sum(amount)"), topology.As("max", "max(amount)"),
	}}).Sink("out", topology.Sink{Topic: t.names.Totals})
	return b.Build()
}

func (t totals) topics() (inputs, outputs []string) {
	return t.names.Inputs[:], []string{t.names.Totals, t.names.Copies}
}

func (t totals) record(random *rand.Rand, n int64) *kgo.Record {
	// Hot keys change in every commit, and cold ones live on in old and merged segments.
	key := random.Int64N(60)
	if random.IntN(10) == 0 {
		key = random.Int64N(2400)
	}
	return &kgo.Record{
		Topic: t.names.Inputs[random.IntN(2)], Partition: int32(key % partitions), Key: strconv.AppendInt(nil, key, 10),
		Value: fmt.Appendf(nil, `{"key":%d,"amount":%d,"n":%d}`, key, 1+random.Int64N(1<<40), n),
	}
}

func (totals) state() map[string]func(*columnar.Batch, int) string {
	return map[string]func(*columnar.Batch, int) string{"totals": func(batch *columnar.Batch, row int) string {
		value := func(column string) int64 { return batch.Column(column).Ints[row] }
		return check.Total{Key: value("key"), Count: value("count"), Sum: value("sum"), Max: value("max")}.String()
	}}
}

func (t totals) model(input []check.Record) (check.Model, error) {
	return check.NewTotals(t.names, input)
}

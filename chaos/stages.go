package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/topology"
)

// stages is a two-stage windowed job and a left join, all behind repartitions.
type stages struct {
	name  string
	names check.StagesTopics
	keys  int
}

const fewKeys = 200

func newStages(s site) workload {
	job, keys := s.Job, fewKeys
	if s.StateMemory > 0 {
		keys *= 10
	}
	return stages{job, check.StagesTopics{Left: job + "-a", Right: job + "-b", Windows: job + "-windows", Pairs: job + "-pairs"}, keys}
}

// levelTime makes each watermark follow from the cut alone, so that the checker can work out an epoch's state.
var levelTime = topology.EventTime{Column: "at", Lateness: topology.ZeroLateness, IdleAfter: topology.NeverIdle}

func (s stages) job() (*topology.Topology, error) {
	b := topology.NewBuilder(s.name)
	left := b.Source("left", topology.Source{Topics: []string{s.names.Left}, Columns: "key: int64, n: int64, at: timestamp(ms)", EventTime: levelTime})
	right := b.Source("right", topology.Source{Topics: []string{s.names.Right}, Columns: "key: int64, n: int64, at: timestamp(ms)", EventTime: levelTime})
	left.Aggregate("narrow", topology.Aggregate{
		By: []string{"key"}, Window: topology.Window{Size: check.NarrowMs * time.Millisecond},
		Values: []topology.Column{topology.As("count", "count()"), topology.As("sum", "sum(n)")},
	}).Derive("banded", topology.As("key", fmt.Sprint("key % ", check.Bands))).Aggregate("wide", topology.Aggregate{
		By: []string{"key"}, Window: topology.Window{Size: check.WideMs * time.Millisecond},
		Values: []topology.Column{topology.As("count", "sum(count)"), topology.As("sum", "sum(sum)")},
	}).Sink("windows", topology.Sink{Topic: s.names.Windows})
	partners := right.Derive("renamed", topology.As("m", "n")).Select("partners", "key", "m")
	left.Join("joined", partners, topology.Join{By: []string{"key"}, Type: topology.Left, Within: check.WithinMs * time.Millisecond}).
		Select("pair", "n", "m").Sink("pairs", topology.Sink{Topic: s.names.Pairs})
	return b.Build()
}

// topics lists the late rows too, of which there must be none.
func (s stages) topics() (inputs, outputs []string) {
	return []string{s.names.Left, s.names.Right}, []string{s.names.Windows, s.names.Pairs, s.name + "-late"}
}

func (s stages) record(random *rand.Rand, n int64) *kgo.Record {
	return timedRecord([]string{s.names.Left, s.names.Right}[random.IntN(2)], random, n, s.keys)
}

// timedRecord has the time n, in milliseconds, and a partition that has nothing to do with its key.
func timedRecord(topic string, random *rand.Rand, n int64, keys int) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: random.Int32N(partitions), Value: fmt.Appendf(nil, `{"key":%d,"n":%d,"at":%d}`, random.IntN(keys), n, n)}
}

func windowText(stage string) func(*columnar.Batch, int) string {
	return func(batch *columnar.Batch, row int) string {
		value := func(column string) int64 { return batch.Column(column).Ints[row] }
		return check.Window{Stage: stage, Key: value("key"), EndMs: value("window_end") / 1e6, Count: value("count"), Sum: value("sum")}.String()
	}
}

func (stages) state() map[string]func(*columnar.Batch, int) string {
	return map[string]func(*columnar.Batch, int) string{
		"narrow": windowText("narrow"), "wide": windowText("wide"),
		"joined": func(batch *columnar.Batch, row int) string {
			return check.Waiting(batch.Column("__time").Ints[row] / 1e6)
		},
	}
}

func (s stages) model(input []check.Record) (check.Model, error) {
	return check.NewStages(s.names, input)
}

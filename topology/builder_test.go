package topology_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/topology"
)

func words(b *topology.Builder) topology.Stream {
	return b.Source("in", topology.Source{Topics: []string{"in"}, Columns: "word: string", PartitionedBy: []string{"word"}})
}

var countWords = topology.Aggregate{By: []string{"word"}, Values: []topology.Column{topology.As("n", "count()")}}

func TestBuildReportsEveryMistakeTogether(t *testing.T) {
	b := topology.NewBuilder("no spaces")
	b.OnError(7)
	in := words(b)
	in.Select("typo", "wrod").Sink("no-echo", topology.Sink{Topic: "a", Key: []string{"word"}})
	in.Sink("twice", topology.Sink{Topic: "a"})
	in.Sink("twice", topology.Sink{Topic: "b"})
	in.Apply("no-new", topology.Operator{})
	in.Apply("panics", topology.Operator{New: func(int32) topology.BatchOperator { panic("boom") }})
	b.Source("bad-type", topology.Source{Columns: "n: int"})
	b.Merge("foreign", in, words(topology.NewBuilder("other")))
	b.Merge("zero", in, topology.Stream{})
	_, err := b.Build()
	wanted := []string{
		`"no spaces" is not one`, "7 is not an error policy", `"typo": no column "wrod"`, `"twice": two nodes`, `"no-new": its operator has no New`,
		`"panics": panic: boom`, `"bad-type": column "n"`, `"foreign": it reads a stream`, `"zero": it reads a stream`,
	}
	for _, want := range wanted {
		require.ErrorContains(t, err, want)
	}
	require.Len(t, strings.Split(strings.ReplaceAll(err.Error(), "\n    ", " "), "\n"), len(wanted))
}

func TestNodesAddedToAZeroStreamAreMissed(t *testing.T) {
	b := topology.NewBuilder("job")
	var forgotten topology.Stream
	words(b).Filter("long", "len(word) > 3")
	forgotten.Filter("a", "true").Derive("b").Select("c").Apply("d", topology.Operator{}).
		Aggregate("e", countWords).RenamedFrom("f").Sink("g", topology.Sink{Topic: "out"})
	_, err := b.Build()
	require.ErrorContains(t, err, `node "long": nothing reads it`)
}

func TestATopologyNeverChanges(t *testing.T) {
	b := topology.NewBuilder("job")
	topics := []string{"in"}
	counts := b.Source("in", topology.Source{Topics: topics, Columns: "word: string", PartitionedBy: []string{"word"}}).Aggregate("counts", countWords)
	topics[0] = "reused"
	built, err := b.Build()
	require.NoError(t, err)
	counts.Sink("out", topology.Sink{Topic: "out"})
	_, err = b.Build()
	require.NoError(t, err)
	require.Equal(t, []string{"in"}, dataflow.PlanOf(built).Inputs)
	require.Len(t, dataflow.PlanOf(built).Nodes(), 2)
}

func TestAnOperatorsPromiseDoesNotCoverAMerge(t *testing.T) {
	b := topology.NewBuilder("job")
	in := words(b)
	split := in.Apply("split", topology.Operator{Columns: "word: string", PartitionedBy: []string{"word"}, New: newSplitter})
	split.Aggregate("alone", countWords)
	b.Merge("both", in, split).Aggregate("merged", countWords)
	built, err := b.Build()
	require.NoError(t, err)
	require.Equal(t, []string{"job-merged-repartition"}, dataflow.PlanOf(built).Repartitions)
}

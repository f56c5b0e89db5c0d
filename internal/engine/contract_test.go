package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/ops/source"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

// numbering is a kind of node that the engine has never heard of. It numbers the rows of each key.
type numbering struct {
	by     string
	key    columnar.Schema
	clocks op.Clocks
}

var numberSchema = columnar.Schema{{Name: "number", Type: op.Int64Type}}

func (*numbering) Kind() op.Kind { return op.Kind{Name: "number"} }

func (n *numbering) Plan(in []op.Edge, report op.Reporter) op.Props {
	by := []string{n.by}
	n.key = in[0].Fields(by, report)
	return op.Props{
		Out:    op.Edge{Columns: slices.Concat(n.key, numberSchema), PlacedBy: in[0].PlacedBy},
		Keyed:  &op.Keying{By: by, Local: in[0].Keeps(by)},
		State:  &op.State{Key: n.key, Parts: parts.Keyed(n.key, nil)},
		Clocks: n.clocks,
	}
}

func (n *numbering) Needs(op.Names) op.Names { return op.NamesIn(n.key) }

func (n *numbering) Open(at *op.Context) (op.Operator, error) {
	return &numberer{Context: at, by: n.by, counts: at.NewTable("counts", n.key, numberSchema), carry: at.Carry(at.Out.Columns)}, nil
}

type numberer struct {
	*op.Context
	op.NoFlush
	op.Unindexed
	by     string
	counts *keyed.Table
	carry  *op.Projection
}

func (n *numberer) Push(_ int, in *op.Batch) error {
	out, ids, counts := op.NewBatch(n.Out.Columns), make([]int32, in.Rows), n.counts.Values[0]
	out.Columns[0], out.Rows = in.Column(n.by), in.Rows
	n.counts.Intern(out.Columns[:1], ids)
	n.counts.Touch(ids...)
	for _, id := range ids {
		counts.Ints[id]++
		counts.Valid[id] = true
		out.Columns[1].Ints = append(out.Columns[1].Ints, counts.Ints[id])
	}
	return n.Emit(n.carry.Of(out))
}

func numberingPlan(t *testing.T, step *numbering) *plan.Plan {
	compiled, problems := plan.Compile(plan.Definition{Name: "job", Nodes: []plan.NodeDef{
		{Name: "in", Step: &source.Source{Topics: []string{"in"}, Columns: columnar.Schema{{Name: "k", Type: op.Int64Type}}}},
		{Name: "numbered", From: []string{"in"}, Step: step},
		{Name: "out", From: []string{"numbered"}, Step: &sink.Sink{Topic: "out"}},
	}})
	require.Empty(t, problems)
	return compiled
}

func TestANewKindOfNodeIsPlacedPagedQueriedAndRescaledByWhatItDeclares(t *testing.T) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	random, counts := rand.New(rand.NewPCG(1, 16)), map[int]int{}
	var log [][]record.In
	var want, got []string
	for range 3 {
		var lines []string
		for range 400 {
			k := random.IntN(50)
			counts[k]++
			lines, want = append(lines, fmt.Sprintf(`{"k":%d}`, k)), append(want, fmt.Sprintf(`{"k":%d,"number":%d}`, k, counts[k]))
		}
		log = append(log, oneLog(lines...)...)
	}
	c := newCluster(t, random, numberingPlan(t, &numbering{by: "k"}), map[string][][]record.In{"in": log}, 3, 4000)
	c.budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
	c.stumble(150, 10)
	c.rescale(5)
	c.queried = true
	for _, m := range c.members {
		c.reload(m)
	}
	c.settle(10)
	for _, m := range c.members {
		require.True(t, m.HasSpilled())
		requireViewShowsTheCommit(t, c.plan, m.view, m.committed)
	}
	c.collect()
	for _, r := range c.earlier.output {
		got = append(got, string(r.Value))
	}
	requireSameLines(t, "out", want, got)
}

func TestAnOperatorIsHeldToWhatItsStepDeclares(t *testing.T) {
	_, err := exec.Open(numberingPlan(t, &numbering{by: "k", clocks: op.Clocks{Ticks: true}}), exec.Environment{})
	require.ErrorContains(t, err, "op.Ticker")
}

package expr

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestAKernelIsCalledOnlyForTheRowsThatNeedIt(t *testing.T) {
	var seen []int64
	n, batch := Column("n"), columnar.NewBatch(columnar.Schema{{Name: "n", Type: intType}})
	noting := Apply(Kernel{Type: intType, Open: func() RowFunc {
		return func(out *column, in []*column, row int) error {
			seen, out.Ints = append(seen, in[0].Ints[row]), append(out.Ints, 10*in[0].Ints[row])
			return nil
		}
	}}, n)
	below := func(x *Tree, limit int64) *Tree { return Binary("<", x, Literal(limit)) }
	batch.Columns[0].Ints, batch.Rows = []int64{0, 1, 2, 3, 4}, 5
	for _, c := range []struct {
		tree       *Tree
		seen, want []int64
	}{
		{If(below(n, 1), n, If(below(n, 3), noting, n)), []int64{1, 2}, []int64{0, 10, 20, 3, 4}},
		{Binary("or", below(n, 3), below(noting, 35)), []int64{3, 4}, []int64{1, 1, 1, 1, 0}},
		{Binary("??", If(below(n, 4), n, Null()), noting), []int64{4}, []int64{0, 1, 2, 3, 40}},
	} {
		program, err := CompileTree(c.tree, batch.Schema)
		require.NoError(t, err)
		for range 2 {
			seen = nil
			got, failed := program.Eval(batch)
			require.Empty(t, failed)
			require.Empty(t, got.Nulls)
			require.Equal(t, c.want, got.Ints)
			require.Equal(t, c.seen, seen)
		}
	}
}

package control

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/barrier"
)

func TestARestoreUndoesWhatItDoesNotDescendFrom(t *testing.T) {
	l, taken := New("job"), []Verdict{}
	take := func(count int) {
		for range count {
			taken = append(taken, Verdict{Cut: barrier.Cut{Epoch: int64(len(taken))}, Timeline: l.Timeline.Number})
		}
	}
	undoneByRestoring := func(epoch int64) (undone []int64) {
		require.NoError(t, l.Apply(Encode("job", Timeline{Number: l.Timeline.Number + 1, Restore: Restore{Epoch: epoch, Parent: taken[epoch].Timeline}})))
		take(2)
		for _, v := range taken {
			if l.Ancestry().Undid(v) {
				undone = append(undone, v.Epoch)
			}
		}
		return undone
	}
	take(3)
	require.Equal(t, []int64{1, 2}, undoneByRestoring(0))
	require.Equal(t, []int64{1, 2, 4}, undoneByRestoring(3))
	require.Equal(t, []int64{2, 3, 4, 5, 6}, undoneByRestoring(1))
	require.Equal(t, []int64{1, 2, 4, 6, 7, 8}, undoneByRestoring(5))
}

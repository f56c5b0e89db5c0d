package multiset

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSetsEqualSortedLists(t *testing.T) {
	const sets, ids = 3, 120
	var f Forest
	random, weights := rand.New(rand.NewPCG(1, 2)), make([]int64, ids)
	for range 3000 {
		id, weight := random.Int32N(ids), random.Int64N(4)
		set := id % sets
		switch {
		case random.IntN(300) == 0:
			f.Clear(set)
			for member := set; member < ids; member += sets {
				weights[member] = 0
			}
			weight = 0
		case weights[id] != 0 && weight == 0:
			f.Remove(set, id)
		case weights[id] != 0:
			f.SetWeight(id, weight)
		case weight != 0:
			f.Insert(set, id, weight, cmp.Compare)
		}
		weights[id] = weight

		var want, ranked []int32
		next, last := f.First(set), None
		for member := set; member < ids; member += sets {
			require.Equal(t, weights[member], f.Weight(member))
			if weights[member] != 0 {
				require.Equal(t, member, next)
				require.EqualValues(t, len(want), f.Rank(member))
				want = append(want, slices.Repeat([]int32{member}, int(weights[member]))...)
				next, last = f.Next(member), member
			}
		}
		for rank := range f.Total(set) {
			ranked = append(ranked, f.At(set, rank))
		}
		require.Equal(t, want, ranked)
		require.Equal(t, []int32{None, None, last}, []int32{next, f.At(set, f.Total(set)), f.Last(set)})
	}
}

func TestSortedInputTakesFewComparisons(t *testing.T) {
	const ids = 1 << 14
	var f Forest
	comparisons := 0
	for id := range int32(ids) {
		f.Insert(0, id, 1, func(a, b int32) int { comparisons++; return cmp.Compare(a, b) })
	}
	require.Less(t, comparisons, 40*ids)
}

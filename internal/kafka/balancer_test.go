package kafka

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// round runs one rebalance and checks that no partition changes hands within it.
func round(t *testing.T, claims []claim) (moved int) {
	for member, share := range assign(claims) {
		for _, partition := range share {
			for other, c := range claims {
				require.False(t, other != member && c.generation == 0 && slices.Contains(c.owned, partition), "partition %d has two owners", partition)
			}
		}
		for _, partition := range claims[member].owned {
			if !slices.Contains(share, partition) {
				moved++
			}
		}
		defer func() { claims[member].owned = share }()
	}
	return moved
}

func TestTwoRoundsBalanceTheGroupAndMoveNoMoreThanTheyMust(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		partitions := 1 + random.Int32N(40)
		var claims []claim
		for range 20 {
			mustMove := 0
			if len(claims) > 1 && random.IntN(3) == 0 {
				gone := random.IntN(len(claims))
				claims = slices.Delete(claims, gone, gone+1)
			} else {
				claims = slices.Insert(claims, random.IntN(len(claims)+1), claim{partitions: partitions})
				mustMove = int(partitions) / len(claims)
			}
			require.LessOrEqual(t, round(t, claims), mustMove, "seed %d", seed)
			require.Zero(t, round(t, claims), "seed %d", seed)
			var all []int32
			for _, c := range claims {
				all = append(all, c.owned...)
				require.InDelta(t, float64(partitions)/float64(len(claims)), len(c.owned), 0.99, "seed %d", seed)
			}
			slices.Sort(all)
			require.Len(t, all, int(partitions))
			require.Len(t, slices.Compact(all), int(partitions))
		}
	}
}

func TestTheNewerClaimWins(t *testing.T) {
	shares := assign([]claim{{2, 3, []int32{0}}, {2, 5, []int32{0}}})
	require.Equal(t, [][]int32{{1}, {0}}, shares)
}

func TestAMemberIsNotGivenAPartitionThatItDoesNotKnow(t *testing.T) {
	require.Equal(t, [][]int32{{0}, {1, 2, 3}}, assign([]claim{{partitions: 1}, {partitions: 4}}))
}

package kafka

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func owned(claims []claim) (all [][]int32) {
	for _, s := range assign(claims) {
		all = append(all, s.owned)
	}
	return all
}

// round runs one rebalance and checks that no partition changes hands within it.
func round(t *testing.T, claims []claim) (moved int) {
	for member, share := range owned(claims) {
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
	shares := owned([]claim{{2, 3, []int32{0}, Stance{}}, {2, 5, []int32{0}, Stance{}}})
	require.Equal(t, [][]int32{{1}, {0}}, shares)
}

func TestAMemberIsNotGivenAPartitionThatItDoesNotKnow(t *testing.T) {
	require.Equal(t, [][]int32{{0}, {1, 2, 3}}, owned([]claim{{partitions: 1}, {partitions: 4}}))
}

// group plays members that obey their orders, and warm when they are let.
type group struct {
	*testing.T
	claims []claim
	large  []int32
}

// rebalance runs rounds until no partition is in the air.
func (g *group) rebalance() {
	for again := true; again; {
		again = false
		shares, owners := assign(g.claims), map[int32]int{}
		for member, s := range shares {
			for _, partition := range s.owned {
				require.NotContains(g, owners, partition)
				owners[partition] = member
			}
		}
		for member, c := range g.claims {
			for _, partition := range c.owned {
				owner, isOwned := owners[partition]
				require.True(g, !isOwned || owner == member, "partition %d has two owners", partition)
				if again = again || !isOwned; !isOwned && slices.Contains(g.large, partition) {
					heir := slices.IndexFunc(shares, func(s share) bool { return slices.Contains(s.Next, partition) })
					require.Contains(g, g.claims[heir].Warm, partition, "a large partition moves cold")
				}
			}
			require.Subset(g, shares[member].owned, c.Orders.Next, "a freed partition missed its heir")
		}
		for member, s := range shares {
			c, followed := &g.claims[member], slices.Concat(s.Prepare, s.Next, s.Standby)
			c.owned, c.Orders, c.Warm, c.Large = s.owned, s.Orders, among(c.Warm, followed), among(s.owned, g.large)
		}
	}
}

func among(some, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(some), func(p int32) bool { return !slices.Contains(others, p) })
}

func (g *group) warm(member int) {
	c := &g.claims[member]
	c.Warm = slices.Concat(c.Orders.Prepare, c.Orders.Standby)
}

// settle warms one waiting member at a time, until none waits and those that were leaving have left.
func (g *group) settle() {
	for rounds := 0; ; rounds++ {
		require.Less(g, rounds, 3*len(g.claims)+3, "the group does not settle")
		g.rebalance()
		waiting := slices.IndexFunc(g.claims, func(c claim) bool { return len(c.Orders.Prepare) > 0 })
		if waiting < 0 {
			break
		}
		g.warm(waiting)
	}
	g.claims = slices.DeleteFunc(g.claims, func(c claim) bool { return c.Leaving && len(c.owned) == 0 })
	for member := range g.claims {
		g.warm(member)
	}
}

func (g *group) requireSettled(partitions int32, standbys int) {
	copies, owned := map[int32]int{}, 0
	for member, s := range assign(g.claims) {
		c := g.claims[member]
		require.Equal(g, share{c.owned, c.Orders}, s, "a settled group changes")
		require.False(g, c.Leaving)
		require.InDelta(g, float64(partitions)/float64(len(g.claims)), len(s.owned), 0.99)
		require.InDelta(g, float64(int(partitions)*standbys)/float64(len(g.claims)), len(s.Standby), 2)
		require.Empty(g, among(s.Standby, s.owned))
		for _, partition := range s.Standby {
			copies[partition]++
		}
		owned += len(s.owned)
	}
	require.EqualValues(g, partitions, owned)
	for partition := range partitions {
		require.Equal(g, standbys, copies[partition])
	}
}

func TestWarmMovesSettleAndLandWhereTheStateIs(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random, g := rand.New(rand.NewPCG(seed, 1)), &group{T: t}
			partitions, standbys := 1+random.Int32N(24), random.IntN(3)
			for partition := range partitions {
				if random.IntN(4) > 0 {
					g.large = append(g.large, partition)
				}
			}
			join := func() {
				g.claims = slices.Insert(g.claims, random.IntN(len(g.claims)+1), claim{partitions: partitions, Stance: Stance{Warms: true, Standbys: standbys}})
			}
			for range 15 {
				switch event, member := random.IntN(5), random.IntN(max(1, len(g.claims))); {
				case len(g.claims) < 2 || event < 2:
					join()
				case event == 2:
					g.claims[member].Leaving = true
				case event == 3: // a rolling restart, whose steps overlap
					join()
					g.rebalance()
					g.claims[member].Leaving = true
				default:
					orphans := g.claims[member].owned
					g.claims = slices.Delete(g.claims, member, member+1)
					for heir, s := range assign(g.claims) {
						if standbys > 0 {
							require.Subset(t, g.claims[heir].Warm, among(s.owned, orphans), "an orphan missed its standbys")
						}
					}
				}
				g.settle()
				g.rebalance()
				g.requireSettled(partitions, min(standbys, len(g.claims)-1))
			}
		})
	}
}

func TestNobodyWaitsInVain(t *testing.T) {
	owner := claim{partitions: 2, owned: []int32{0, 1}, Stance: Stance{Warms: true, Large: []int32{0, 1}}}
	shares := assign([]claim{owner, {partitions: 2}})
	require.Equal(t, []int32{1}, shares[1].Next, "a member that never warms")
	owner.Leaving = true
	shares = assign([]claim{owner, {partitions: 2, Stance: Stance{Warms: true, Leaving: true}}})
	require.Equal(t, []share{{owned: []int32{0, 1}}, {}}, shares, "all are leaving")
}

func TestADeclinedPartitionGoesToAMemberThatTakesIt(t *testing.T) {
	for seed := range uint64(300) {
		random, g := rand.New(rand.NewPCG(seed, 2)), &group{T: t}
		partitions, standbys := 1+random.Int32N(12), random.IntN(2)
		for range 1 + random.IntN(4) {
			g.claims = append(g.claims, claim{partitions: partitions, Stance: Stance{Warms: true, Standbys: standbys}})
		}
		for range 10 {
			c := &g.claims[random.IntN(len(g.claims))]
			c.Declines = append(c.Declines, random.Int32N(partitions))
			g.settle()
			shares := assign(g.claims)
			for partition := range partitions {
				isWanted := slices.ContainsFunc(g.claims, func(c claim) bool { return !slices.Contains(c.Declines, partition) })
				require.Equal(t, isWanted, slices.ContainsFunc(shares, func(s share) bool { return slices.Contains(s.owned, partition) }), "seed %d", seed)
				require.Equal(t, !isWanted, slices.Contains(shares[0].Orphans, partition), "seed %d", seed)
			}
			for member, s := range shares {
				require.Empty(t, among(slices.Concat(s.owned, s.Next, s.Prepare, s.Standby), g.claims[member].Declines), "seed %d", seed)
			}
		}
	}
}

func TestTheGroupStaysWithTheJobThatWasInItFirst(t *testing.T) {
	first := Profile{Version: "1", Reads: []string{"in"}, Writes: []string{"out"}}
	offers := []offer{
		{Profile: Profile{Version: "2", Reads: []string{"in"}, Writes: []string{"other"}}},
		{Profile: first},
		{Profile: Profile{Version: "3", Reads: []string{"other"}, Writes: []string{"out"}}},
		{Profile: Profile{Version: "4", Reads: []string{"in", "more"}}},
		{}, // the first release
	}
	claims := slices.Repeat([]claim{{partitions: 6, generation: -1}}, len(offers))
	claims[1].generation = 4
	require.Equal(t, []*Profile{&first, nil, &first, nil, nil}, shutOutOtherJobs(offers, claims))
	for member, partitions := range owned(claims) {
		require.Len(t, partitions, []int{0, 2, 0, 2, 2}[member])
	}
}

package kafka

import "slices"

// Orders is what the balancer tells a member, beside the partitions that it owns.
type Orders struct {
	// Prepare stay with their owners until the member rejoins, warm for them.
	Prepare []int32 `json:"prepare,omitempty"`
	// Next are being let go, and come to the member in the next round.
	Next    []int32 `json:"next,omitempty"`
	Standby []int32 `json:"standby,omitempty"`
	// Heirs counts the other members that are staying and can warm.
	Heirs int `json:"heirs,omitempty"`
	// Orphans have no owner, since every member declines them.
	Orphans []int32 `json:"orphans,omitempty"`
	// TakenBy is set when the group is another job's, and the member must stop.
	TakenBy *Profile `json:"taken_by,omitempty"`
}

// Stance is what a member tells the balancer. The zero value never warms, and makes nobody wait.
type Stance struct {
	// Orders are the last that it had. They are the balancer's only memory.
	Orders Orders `json:"orders,omitzero"`
	// Warm are those that it has caught up with, or is to wait for no longer.
	Warm []int32 `json:"warm,omitempty"`
	// Large are those of its own that are worth warming.
	Large    []int32 `json:"large,omitempty"`
	Warms    bool    `json:"warms,omitempty"`
	Leaving  bool    `json:"leaving,omitempty"`
	Standbys int     `json:"standbys,omitempty"`
	// Declines are those whose state it cannot load.
	Declines []int32 `json:"declines,omitempty"`
}

// claim is what one member can run, and what it runs now.
type claim struct {
	partitions int32
	generation int32
	owned      []int32
	Stance
}

// share is one member's part of a round.
type share struct {
	owned []int32
	Orders
}

// tie is a set of reasons to put a partition on a member. A larger one is stronger.
type tie int

const (
	standsBy tie = 1 << iota
	prepares
	isWarm
	isNext
	owns

	follows = standsBy | prepares | isWarm
	awaits  = prepares | isNext
	nobody  = -1
)

// placement works out each partition's home: where it will be once every move is done.
type placement struct {
	claims []claim
	ties   [][]tie // by partition and member
	// holder is a partition's owner or, if it has none, the follower that can run it soonest.
	holder, home []int
	load         []int
}

// assign returns each member's share for this round. A partition that must move stays until its
// home is warm. It then goes to nobody: its owner lets go and rejoins, and the next round places it.
func assign(claims []claim) []share {
	p := newPlacement(claims)
	p.place()
	for p.moveOne() {
	}
	shares := make([]share, len(claims))
	var orphans []int32
	for i, home := range p.home {
		if home == nobody {
			orphans = append(orphans, int32(i))
			continue
		}
		partition, holder, to := int32(i), p.holder[i], &shares[home]
		canWarm := claims[home].Warms && p.ties[i][home]&isWarm == 0
		isOwned := holder != nobody && p.ties[i][holder]&owns != 0
		switch {
		case holder == nobody || holder == home || !isOwned && !canWarm:
			to.owned, p.holder[i] = append(to.owned, partition), home
		case canWarm && (!isOwned || p.ties[i][home]&prepares != 0 || slices.Contains(claims[holder].Large, partition)):
			shares[holder].owned, to.Prepare = append(shares[holder].owned, partition), append(to.Prepare, partition)
		default:
			to.Next = append(to.Next, partition)
		}
	}
	p.addStandbys(shares)
	for member := range shares {
		shares[member].Orphans = orphans
		for other, c := range claims {
			if other != member && c.Warms && !c.Leaving {
				shares[member].Heirs++
			}
		}
	}
	return shares
}

func newPlacement(claims []claim) *placement {
	p := &placement{claims: claims, load: make([]int, len(claims))}
	for _, c := range claims {
		for len(p.ties) < int(c.partitions) {
			p.ties, p.holder, p.home = append(p.ties, make([]tie, len(claims))), append(p.holder, nobody), append(p.home, nobody)
		}
	}
	for member, c := range claims {
		for reason, partitions := range map[tie][]int32{standsBy: c.Orders.Standby, prepares: c.Orders.Prepare, isWarm: c.Warm, isNext: c.Orders.Next, owns: c.owned} {
			for _, partition := range partitions {
				switch {
				case partition < 0 || partition >= c.partitions:
				case reason != owns:
					p.ties[partition][member] |= reason
				case p.holder[partition] == nobody || c.generation > claims[p.holder[partition]].generation:
					p.holder[partition] = member
				}
			}
		}
	}
	for partition, owner := range p.holder {
		if owner != nobody {
			p.ties[partition][owner] = owns
		}
	}
	return p
}

func (p *placement) canRun(member, partition int) bool {
	return partition < int(p.claims[member].partitions) && !slices.Contains(p.claims[member].Declines, int32(partition))
}

func (p *placement) takes(member, partition int) bool {
	return p.canRun(member, partition) && !p.claims[member].Leaving
}

// best returns the fit member with the strongest tie to a partition, and of those the lightest.
func (p *placement) best(partition int, fits func(member int, t tie) bool) int {
	best, ties := nobody, p.ties[partition]
	for member, t := range ties {
		if fits(member, t) && (best == nobody || t > ties[best] || t == ties[best] && p.load[member] < p.load[best]) {
			best = member
		}
	}
	return best
}

// place gives every partition a first home. Each pass takes those that the ones before it left.
func (p *placement) place() {
	for _, fits := range []func(member, partition int, t tie) bool{
		func(m, i int, t tie) bool { return p.takes(m, i) && t&awaits != 0 && p.holder[i] != nobody }, // a move under way goes on
		func(m, i int, t tie) bool { return p.takes(m, i) && t&(owns|isNext) != 0 },
		func(m, i int, t tie) bool { return p.takes(m, i) && t != 0 },
		func(m, i int, _ tie) bool { return p.takes(m, i) },
		func(m, i int, _ tie) bool { return p.canRun(m, i) }, // all who can run it are leaving
	} {
		for partition, home := range p.home {
			if home != nobody {
				continue
			}
			if home = p.best(partition, func(member int, t tie) bool { return fits(member, partition, t) }); home == nobody {
				continue
			}
			p.home[partition] = home
			p.load[home]++
			if p.holder[partition] == nobody && p.ties[partition][home]&follows != 0 {
				p.holder[partition] = home
			}
		}
	}
}

// moveOne makes the cheapest of the moves that do most for balance, if there is one.
func (p *placement) moveOne() bool {
	moved, to, widest, gain := nobody, nobody, 2, -2*owns
	heaviest := slices.Max(p.load)
	for partition, from := range p.home {
		if from == nobody || p.load[from] < heaviest {
			continue
		}
		for member, t := range p.ties[partition] {
			gap, g := heaviest-p.load[member], t-p.ties[partition][from]
			if p.takes(member, partition) && (gap > widest || gap == widest && g >= gain) {
				moved, to, widest, gain = partition, member, gap, g
			}
		}
	}
	if moved == nobody {
		return false
	}
	p.load[p.home[moved]]--
	p.load[to]++
	p.home[moved] = to
	return true
}

// addStandbys keeps the standbys that there are, adds those that are missing, and evens them out.
func (p *placement) addStandbys(shares []share) {
	wanted := 0
	for _, c := range p.claims {
		wanted = max(wanted, c.Standbys)
	}
	chosen, load := make([][]int, len(p.home)), make([]int, len(shares))
	lightest := func(partition int, needs tie) int {
		best := nobody
		for member, t := range p.ties[partition] {
			isFree := member != p.home[partition] && member != p.holder[partition] && !slices.Contains(chosen[partition], member)
			if isFree && t&needs == needs && p.claims[member].Warms && p.takes(member, partition) && (best == nobody || load[member] < load[best]) {
				best = member
			}
		}
		return best
	}
	for _, needs := range []tie{standsBy, 0} {
		for partition := range chosen {
			for len(chosen[partition]) < wanted {
				member := lightest(partition, needs)
				if member == nobody {
					break
				}
				chosen[partition] = append(chosen[partition], member)
				load[member]++
			}
		}
	}
	for moved := true; moved; {
		moved = false
		for partition, members := range chosen {
			for i, from := range members {
				if to := lightest(partition, 0); to != nobody && load[to] < load[from]-1 {
					members[i], load[from], load[to], moved = to, load[from]-1, load[to]+1, true
				}
			}
		}
	}
	for partition, members := range chosen {
		for _, member := range members {
			shares[member].Standby = append(shares[member].Standby, int32(partition))
		}
	}
}
